"""Cutting the bytes of an array in a file into blocks, and finding each block's entries."""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from hashlayer import _mpi
from hashlayer._distributed.placement import Patch, Placement, tiles

BLOCK_BYTES = 2**22


class Block(NamedTuple):
    """A run of a file's entries. It is a box of the array, and it is made up of `patches`."""

    first: int
    box: tuple[int, ...]
    order: Literal["C", "F"]
    patches: list[Patch]

    @property
    def size(self) -> int:
        return math.prod(self.box)

    def split(self, buffer: NDArray[Any]) -> list[NDArray[Any]]:
        """The matrix of each patch, from the block's entries in the file's order."""
        if not self.patches:
            return []
        cube = buffer.reshape(self.box, order=self.order).reshape(self.box[0], -1, self.box[-1])
        return list(cube.transpose((1, 0, 2) if cube.shape[1] <= cube.shape[2] else (2, 0, 1)))


def rounds(blocks: Iterator[Block], ranks: int) -> Iterator[list[Block]]:
    """Deals the blocks to the ranks in turn. In the last round, some may get an empty one."""
    while dealt := list(islice(blocks, ranks)):
        yield dealt + [Block(0, (0,), "C", [])] * (ranks - len(dealt))


def block_limit(itemsize: int) -> int:
    """The most entries in a block."""
    return max(1, min(BLOCK_BYTES, _mpi.MAX_MESSAGE_BYTES) // itemsize)


def c_blocks(shape: tuple[int, ...], limit: int) -> Iterator[Block]:
    """The blocks of a C-ordered array, of at most `limit` entries and one patch each."""
    whole = Placement(shape).whole
    for rows, columns in tiles(whole, limit):
        first = rows.start * len(whole[1]) + columns.start
        yield Block(first, (len(rows), len(columns)), "C", [(rows, columns)])


def fortran_blocks(shape: tuple[int, ...], limit: int) -> Iterator[Block]:
    """The blocks of a Fortran-ordered array that has two or more axes and some entries.

    A block spans the axes before the first that does not fit, some of that axis, and one index of
    each later one. Features are numbered in C order, so a block's are not evenly spaced. They are
    along either side of a small matrix, though, and each line of that matrix gives a patch.
    """
    axis = next((k for k in range(len(shape)) if math.prod(shape[: k + 1]) > limit), len(shape) - 1)
    before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
    samples, features = Placement(shape).whole
    lines, first = math.prod(before[1:]), 0
    for backwards in product(*map(range, reversed(after))):
        offset = sum(i * math.prod(after[len(after) - k :]) for k, i in enumerate(backwards))
        plane = features[offset :: math.prod(after)]
        for _, span in tiles((range(1), range(length)), limit // math.prod(before)):
            if axis == 0:
                patches = [(span, plane)]
            elif lines <= len(span):
                rows = (plane[line * length :][span.start : span.stop] for line in range(lines))
                patches = [(samples, row) for row in rows]
            else:
                patches = [(samples, plane[i::length]) for i in span]
            box = (*before, len(span)) if axis else (len(span), 1)
            yield Block(first, box, "F", patches)
            first += math.prod(box)
