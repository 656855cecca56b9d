"""Moving a sharded array to and from the bytes of a file, in bounded blocks.

A cyclic shard is strewn over the whole file, and file systems want long runs. So the file is cut
into blocks that are dealt to the ranks in turn. In each round every rank reads or writes one block,
and an exchange carries its entries to or from their owners. Each byte is read or written once.

Callers supply the reading or writing as a function of an offset, in bytes from the array's first,
and a buffer of bytes. Each rank calls it for its own blocks, in rising order. If it raises on one
rank, all raise.
"""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer._distributed.blocks import Block, block_limit, c_blocks, fortran_blocks, rounds
from hashlayer._distributed.exchange import Exchange
from hashlayer._distributed.placement import NOTHING, Patch, Placement

Transfer = Callable[[int, memoryview], object]


def shifted(transfer: Transfer, start: int) -> Transfer:
    """The same transfer, for an array that begins `start` bytes further on."""
    return lambda offset, buffer: transfer(start + offset, buffer)


def _steps(dealt: list[Block], matrices: list[NDArray[Any]]) -> Iterator[tuple[Any, list[Patch]]]:
    """For each exchange of a round, this rank's matrix and every rank's patch."""
    own = iter(matrices)
    for patches in zip_longest(*(block.patches for block in dealt), fillvalue=NOTHING):
        yield next(own, None), list(patches)


def _transfer(function: Transfer, block: Block, entries: NDArray[Any]) -> None:
    if block.size:
        function(block.first * entries.itemsize, entries.view(np.uint8).data)


def read_shard(
    placement: Placement, dtype: np.dtype[Any], read: Transfer, *, fortran_order: bool = False
) -> NDArray[Any]:
    """This rank's shard of an array stored as `dtype`, in this machine's byte order. Collective."""
    with placement.group.agreement():
        group, shape, wanted = placement.group, placement.shape, placement.patches
        native, limit = dtype.newbyteorder("="), block_limit(dtype.itemsize)
        fortran_order = fortran_order and len(shape) > 1 and placement.size > 0
        in_place = group.size == 1 and not fortran_order
        local = np.empty(placement.local_shape, native)
        buffer = local.reshape(-1) if in_place else np.empty(limit, native)
        exchange = Exchange(group, native, placement.size)

        blocks = (fortran_blocks if fortran_order else c_blocks)(shape, limit)
        for dealt in rounds(blocks, group.size):
            block = dealt[group.rank]
            entries = buffer[block.first if in_place else 0 :][: block.size]
            _transfer(read, block, entries)
            if not dtype.isnative:
                entries.byteswap(inplace=True)
            if not in_place:
                for matrix, held in _steps(dealt, block.split(entries)):
                    exchange.run(local, wanted, matrix, held)
        return local


def write_shard(placement: Placement, local: NDArray[Any], write: Transfer) -> None:
    """Writes the array in C order, as `local.dtype`. Collective.

    The caller has checked the shards' shapes and dtypes. Of replicas, rank 0's is written.
    """
    with placement.group.agreement():
        group, limit = placement.group, block_limit(local.itemsize)
        held = placement.patches if placement.layout else placement.on_root(0)
        in_place = group.size == 1 and local.flags.c_contiguous
        source = local.reshape(tuple(map(len, placement.patch)))
        buffer = local.reshape(-1) if in_place else np.empty(limit, local.dtype)
        exchange = Exchange(group, local.dtype, placement.size)

        for dealt in rounds(c_blocks(placement.shape, limit), group.size):
            block = dealt[group.rank]
            entries = buffer[block.first if in_place else 0 :][: block.size]
            if not in_place:
                for matrix, wanted in _steps(dealt, block.split(entries)):
                    exchange.run(matrix, wanted, source, held)
            _transfer(write, block, entries)
