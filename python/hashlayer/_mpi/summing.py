"""Adding an array across ranks, in rank order.

MPI's own reduction may add in any order, and need not give each rank the same bits, so replicas
that trained on it could drift apart. Here each rank adds up one share of the entries and sends that
to all, which moves no more data than the best reduction does.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _arrays, _core
from hashlayer._messages import show
from hashlayer._mpi import channel
from hashlayer._mpi.groups import Group
from hashlayer._mpi.mpi_channel import mpi


def _add(group: Group, own: NDArray[Any], total: NDArray[Any]) -> None:
    """Both arrays are flat and contiguous."""
    most = max(1, channel.PIECE_BYTES // own.itemsize // group.size)
    share = min(most, (len(own) + group.size - 1) // group.size)
    step = share * group.size
    padded, shares = np.zeros(step, own.dtype), np.empty((group.size, share), own.dtype)
    first, second, *others = shares
    # An overflow gives inf, and must not raise a warning's error on the one rank that meets it.
    with np.errstate(all="ignore"), group.transfer() as ranks:
        for start in range(0, len(own), step):
            sent, into = own[start : start + step], total[start : start + step]
            is_short = len(sent) < step
            if is_short:
                padded[: len(sent)] = sent
                sent = padded
            ranks.call(ranks.comm.Alltoall, sent.view(np.uint8), shares.view(np.uint8))
            landing = padded if is_short else into
            mine = landing[group.rank * share :][:share]
            ranks.call(np.add, first, second, mine)
            for other in others:
                ranks.call(np.add, mine, other, mine)
            ranks.call(ranks.comm.Allgather, mpi().IN_PLACE, landing.view(np.uint8))
            if is_short:
                into[:] = padded[: len(into)]


def add_across(group: Group, array: Any) -> Any:
    """Grid.sum. Collective."""
    with group.agreement() as values:
        if type(array) is int and abs(array) * group.size >= 2**63:
            raise OverflowError(
                f"{show(array)} is too large to add across the ranks in 64 bits: pass a float, or "
                "a NumPy integer if the sum may wrap around"
            )
        source, kind = _arrays.borrow_numbers(array, "array"), _arrays.kind_of(array)
        if source.dtype == bool:
            raise TypeError("array must hold numbers, not bools: to count them, cast it to int")
        dtype = source.dtype.newbyteorder("=")
        values.update(call="Grid.sum", shape=source.shape, dtype=dtype)
        result, target = kind.empty(array, source, source.shape, dtype)
        _arrays.synchronize(source)
        own = np.asarray(_arrays.to_host(source), dtype, order="C")
        total = target if isinstance(target, np.ndarray) else np.empty_like(own)
        if group.size > 1 and own.size:
            _add(group, own.reshape(-1), total.reshape(-1))
        else:
            total[...] = own
        if total is not target:
            _core.copy(total, target)
        return kind.finish(array, result)
