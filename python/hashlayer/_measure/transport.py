"""MPI's collectives on messages of any size. With one rank, none of them touches MPI.

A `root` of None means every rank. Whatever might fail on one rank alone, which here is allocating,
happens in an agreement.
"""

from array import array
from collections.abc import Iterator
from itertools import accumulate, pairwise

from hashlayer import _core, _mpi
from hashlayer._mpi import Group


def _pieces(message: bytes | bytearray, unit: int = 1) -> Iterator[memoryview]:
    """Views of whole units, each small enough for one MPI call."""
    step = max(_mpi.MAX_MESSAGE_BYTES // unit, 1) * unit
    return (memoryview(message)[start : start + step] for start in range(0, len(message), step))


def any_rank(group: Group, flag: bool) -> bool:
    """Whether `flag` is set on some rank."""
    votes = bytearray(array("q", [flag]))
    maximize(group, votes)
    return any(votes)


def broadcast(group: Group, message: bytes, root: int) -> bytes | bytearray:
    """Returns the root's `message` on every rank."""
    if group.size == 1:
        return message
    comm = group.private
    size = array("q", [len(message)])
    comm.Bcast(size, root)
    with group.agreement():
        received = message if group.rank == root else bytearray(size[0])
    for piece in _pieces(received):
        comm.Bcast(piece, root)
    return received


def maximize(group: Group, numbers: bytearray) -> None:
    """Replaces each int64 with its maximum across ranks."""
    if group.size == 1:
        return
    comm, mpi = group.private, _mpi.mpi()
    for piece in _pieces(numbers, 8):
        comm.Allreduce(mpi.IN_PLACE, [piece, mpi.INT64_T], mpi.MAX)


def combine(group: Group, summaries: bytearray, root: int | None) -> None:
    """Replaces the root's summaries with those of all ranks together."""
    if group.size == 1:
        return
    comm, mpi = group.private, _mpi.mpi()
    own: bytes | bytearray = summaries
    if root:  # MPICH 4.0 crashes on a long reduction in place at any root but 0
        with group.agreement():
            own = bytes(summaries) if group.rank == root else summaries

    # These are made for each call, since nothing would free them before MPI is finalized.
    size = _core.SUMMARY_SIZE
    datatype = mpi.BYTE.Create_contiguous(size).Commit()
    operation = mpi.Op.Create(_core.combine_summaries, commute=True)
    try:
        for sent, result in zip(_pieces(own, size), _pieces(summaries, size), strict=True):
            if root is None:
                comm.Allreduce(mpi.IN_PLACE, [result, datatype], operation)
            elif group.rank == root == 0:
                comm.Reduce(mpi.IN_PLACE, [result, datatype], operation, root)
            else:
                into = [result, datatype] if group.rank == root else None
                comm.Reduce([sent, datatype], into, operation, root)
    finally:
        operation.Free()
        datatype.Free()


def concatenate(group: Group, message: bytes, root: int | None) -> bytes | bytearray:
    """All ranks' messages end to end on the root, and an empty one elsewhere."""
    if group.size == 1:
        return message
    comm, byte = group.private, _mpi.mpi().BYTE
    sizes = array("q", [0]) * group.size
    comm.Allgather(array("q", [len(message)]), sizes)
    bounds = [0, *accumulate(sizes)]
    receives = root in (None, group.rank)
    with group.agreement():
        whole = bytearray(bounds[-1] if receives else 0)

    # Offsets are 32-bit too, so it is the whole that is cut in windows, not each rank's part.
    for start in range(0, bounds[-1], _mpi.MAX_MESSAGE_BYTES):
        stop = start + _mpi.MAX_MESSAGE_BYTES
        cuts = [min(max(bound, start), stop) - start for bound in bounds]
        counts = [high - low for low, high in pairwise(cuts)]
        sent = memoryview(message)[max(start - bounds[group.rank], 0) :][: counts[group.rank]]
        window = [memoryview(whole)[start:stop], (counts, cuts[:-1]), byte] if receives else None
        if root is None:
            comm.Allgatherv([sent, byte], window)
        else:
            comm.Gatherv([sent, byte], window, root)
    return whole
