"""Messages over mpi4py, on a private duplicate of the user's communicator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from hashlayer._mpi import channel
from hashlayer._mpi.channel import Channel, Combine

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@functools.cache
def mpi() -> Any:
    """`mpi4py.MPI`, whose first import starts MPI, or None where no MPI library loads."""
    try:
        from mpi4py import MPI
    except (ImportError, OSError, RuntimeError):
        return None
    return MPI


def _check_alive(comm: Intracomm) -> None:
    if mpi().Is_finalized():
        raise ValueError("MPI has been finalized: make this call before MPI.Finalize()")
    if not mpi().Is_initialized():
        raise ValueError("MPI is not initialized: call MPI.Init() first")
    if not comm:
        raise ValueError(
            "comm is MPI.COMM_NULL or has been freed: pass a live communicator that holds this rank"
        )


class MpiChannel(Channel):
    def __init__(self, comm: Intracomm) -> None:
        super().__init__(comm.Get_rank(), comm.Get_size())
        self._original = comm
        self._duplicate: Intracomm | None = None

    @property
    def comm(self) -> Any:
        """The duplicate, which keeps our messages apart from the user's. A vote first makes it."""
        if self._duplicate is None:
            self._duplicate = self._original.Dup()
        return self._duplicate

    def close(self) -> None:
        self._original = mpi().COMM_NULL
        if self._duplicate is not None:
            self._duplicate.free()

    def check(self) -> None:
        _check_alive(self._original)

    def maximize(self, numbers: Any) -> None:
        library = mpi()
        self.call(self.comm.Allreduce, library.IN_PLACE, [numbers, library.INT64_T], library.MAX)

    def broadcast(self, piece: Any, root: int) -> None:
        self.call(self.comm.Bcast, [piece, mpi().BYTE], root)

    def gather(self, own: memoryview, window: Any, cuts: list[int], root: int | None) -> None:
        counts, byte = [high - low for low, high in pairwise(cuts)], mpi().BYTE
        into = [window, (counts, cuts[:-1]), byte] if root in (None, self.rank) else None
        if root is None:
            self.call(self.comm.Allgatherv, [own, byte], into)
        else:
            self.call(self.comm.Gatherv, [own, byte], into, root)

    @contextmanager
    def reduction(
        self, record_size: int, combine: Combine, root: int | None
    ) -> Iterator[Callable[[memoryview], None]]:
        # MPICH 4.0 crashes on a long reduction in place at any root but 0.
        needs_copy = root == self.rank and root != 0
        copy = memoryview(bytearray(max(channel.PIECE_BYTES, record_size) if needs_copy else 0))

        def reduce(records: memoryview) -> None:
            own = [records, datatype]
            if root is None:
                self.call(self.comm.Allreduce, mpi().IN_PLACE, own, operation)
            elif root != self.rank:
                self.call(self.comm.Reduce, own, None, operation, root)
            elif needs_copy:
                copy[: len(records)] = records
                self.call(self.comm.Reduce, [copy[: len(records)], datatype], own, operation, root)
            else:
                self.call(self.comm.Reduce, mpi().IN_PLACE, own, operation, root)

        # These are made for each call, since nothing would free them before MPI is finalized.
        with ExitStack() as stack:
            datatype = mpi().BYTE.Create_contiguous(record_size).Commit()
            stack.callback(datatype.Free)
            operation = mpi().Op.Create(combine, commute=True)
            stack.callback(operation.Free)
            yield reduce


@functools.cache
def _key() -> int:
    return mpi().Comm.Create_keyval(delete_fn=lambda _comm, _key, kept: kept.close())


def channel_of(comm: Intracomm) -> MpiChannel:
    """Checks a communicator and returns its channel, which is kept on it and is freed with it."""
    _check_alive(comm)
    if comm.Is_inter():
        raise ValueError("comm is an intercommunicator: pass an intracommunicator, as from Merge()")
    kept: Any = comm.Get_attr(_key())
    if kept is None:
        kept = MpiChannel(comm)
        if kept.size > 1:  # threads may share a communicator of one rank, so that keeps no state
            comm.Set_attr(_key(), kept)
    return kept
