"""Boxes of a tensor's global coordinates, and the views of this rank's entries that lie in them."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from hashlayer._arrays.pytorch import check_whole
from hashlayer.torch._shards import Runs, coordinates, is_dtensor

Box = tuple[range, ...]  # rising coordinates along each axis

PIECE = 2**22  # the most entries that are held in a temporary array


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(map(range, shape))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def slices_of(box: Box) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop, span.step) for span in box)


def pieces(box: Box) -> Iterator[Box]:
    """Boxes of at most PIECE entries, which make up `box` in C order."""
    if (size := math.prod(shape_of(box))) <= PIECE:
        yield box
        return
    axis = next(axis for axis, span in enumerate(box) if len(span) > 1)
    length = max(1, PIECE * len(box[axis]) // size)
    for first in range(0, len(box[axis]), length):
        yield from pieces((*box[:axis], box[axis][first : first + length], *box[axis + 1 :]))


class Block(NamedTuple):
    """A view of local entries, their global coordinates, and their place in the box asked for."""

    entries: torch.Tensor
    box: Box
    place: tuple[slice, ...]


def _overlaps(runs: Runs, span: range) -> Iterator[tuple[slice, range, slice]]:
    """One axis of each Block."""
    before = 0
    for start, stop in runs:
        place = slice(bisect.bisect_left(span, start), bisect.bisect_left(span, stop))
        if common := span[place]:
            shift = before - start
            yield slice(common[0] + shift, common[-1] + shift + 1, common.step), common, place
        before += stop - start


class Share(NamedTuple):
    """The entries of a tensor that this rank holds, and their coordinates along each axis."""

    local: torch.Tensor
    axes: list[Runs]

    def within(self, box: Box) -> Iterator[Block]:
        """The blocks that are not empty. Only a strided shard has more than one."""
        for overlaps in itertools.product(*map(_overlaps, self.axes, box)):
            index, spans, place = (tuple(each[i] for each in overlaps) for i in range(3))
            yield Block(self.local[index], spans, place)  # type: ignore[arg-type]


def local_of(tensor: Any) -> torch.Tensor:
    """A plain tensor, or a DTensor's shard. Unlike to_local(), it adds nothing for autograd."""
    return tensor._local_tensor if is_dtensor(tensor) else tensor


def share_at(tensor: torch.Tensor, offset: tuple[int, ...]) -> Share:
    """A plain tensor, as the block of a larger one that begins at `offset`."""
    check_whole(tensor)
    axes = [[(start, start + size)] for start, size in zip(offset, tensor.shape, strict=True)]
    return Share(tensor.detach(), axes)


def share_of(tensor: Any) -> Share | None:
    """All of a plain tensor, or a DTensor's shard. None if this rank is not in its mesh."""
    if not is_dtensor(tensor):
        return share_at(tensor, (0,) * tensor.ndim)
    if tensor.device_mesh.get_coordinate() is None:
        return None
    local = local_of(tensor).detach()
    return Share(local, coordinates(tensor, local))


def is_copy(view: Any, base: Any) -> bool:
    """Whether a would-be view has memory of its own, as a slice along a sharded axis does."""
    return not torch._C._is_alias_of(local_of(view), local_of(base))  # type: ignore[attr-defined]
