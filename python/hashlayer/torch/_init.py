"""init_: fills a tensor, or a block of a larger one, with the numbers that Weights would hold."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, SupportsIndex, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from hashlayer import _arrays, init
from hashlayer._arrays import Native
from hashlayer._checks import check_int, check_name, check_seed, check_shape
from hashlayer._messages import show
from hashlayer.torch import _blocks
from hashlayer.torch._blocks import Box
from hashlayer.torch._dtypes import table_dtype
from hashlayer.torch._shards import is_dtensor

Shape = tuple[int, ...]
Region = slice | int | EllipsisType | Sequence[slice | int | EllipsisType]
T = TypeVar("T", bound=torch.Tensor)


def _check_offset(offset: Any, block: Shape, shape: Shape) -> Shape:
    if offset is None:
        offset = [0] * len(shape)
    starts = tuple(
        check_int(start, "offset", "a sequence of ints")
        for start in (offset if hasattr(offset, "__iter__") else [offset])
    )
    if not len(starts) == len(block) == len(shape) or any(
        not 0 <= start <= whole - size
        for start, size, whole in zip(starts, block, shape, strict=True)
    ):
        raise ValueError(
            f"a block of shape {block} at offset {show(starts)} does not lie within global_shape "
            f"{shape}: give the whole tensor's shape, and the block's first index along each axis"
        )
    return starts


def _check_span(index: object, size: int) -> range:
    if isinstance(index, slice):
        if (span := range(size)[index]).step < 0:
            raise ValueError(f"a step in region must be positive, not {show(span.step)}")
        return span if len(span) > 1 else range(span.start, span.start + len(span))
    at = check_int(index, "each entry of region", "a slice or an int")
    if not -size <= at < size:
        raise IndexError(f"region has the index {show(at)} for an axis of size {size}")
    return range(at % size, at % size + 1)


def _check_region(region: Region | None, shape: Shape) -> Box:
    """Reads `region` as an index of the whole tensor would be read."""
    if region is None:
        return _blocks.whole_box(shape)
    if isinstance(region, list) and not any(isinstance(index, slice) for index in region):
        raise TypeError("region must be slices, not a list of rows: give an axis a slice or an int")
    indices = list(region) if isinstance(region, tuple | list) else [region]
    gap = next((i for i, index in enumerate(indices) if index is ...), len(indices))
    before, after = indices[:gap], indices[gap + 1 :]
    if (left_out := len(shape) - len(before) - len(after)) < 0:
        raise IndexError(f"region {show(region)} has too many entries for the shape {shape}")
    return tuple(map(_check_span, before + [slice(None)] * left_out + after, shape))


def _longest_run(sizes: Shape, steps: list[int]) -> range:
    """The axes, after the first, along which the most of a block's columns are evenly spaced."""
    runs = [
        range(first, end)
        for first, end in itertools.combinations(range(1, len(sizes) + 1), 2)
        if all(steps[axis - 1] == sizes[axis] * steps[axis] for axis in range(first + 1, end))
    ]
    return max(runs, key=lambda run: math.prod(sizes[run.start : run.stop]), default=range(1, 1))


def _fill_random(
    fill: Callable[[range, range, Native], None], shape: Shape, block: torch.Tensor, box: Box
) -> None:
    """Takes the whole as a matrix, and fills the block's rows by one run of columns at a time."""
    rows = box[0] if box else range(1)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    steps = [span.step * stride for span, stride in zip(box, strides, strict=True)]
    run = _longest_run(tuple(block.shape), steps)
    step, count = steps[run[-1]] if run else 1, math.prod(block.shape[run.start : run.stop])
    others = [axis for axis in range(1, len(shape)) if axis not in run]
    corner = sum(span.start * stride for span, stride in zip(box[1:], strides[1:], strict=True))
    parts = block.movedim(others, list(range(len(others))))
    for index in itertools.product(*(range(block.shape[axis]) for axis in others)):
        first = corner + sum(i * steps[axis] for i, axis in zip(index, others, strict=True))
        columns = range(first, first + count * step, step)
        _arrays.apply(functools.partial(fill, rows, columns), (), parts[index])


def _pieces(block: torch.Tensor, box: Box) -> list[tuple[torch.Tensor, Box]]:
    """Views that make up `block`, each small enough for a temporary array, and their boxes."""
    indices = map(_blocks.slices_of, _blocks.pieces(_blocks.whole_box(block.shape)))
    return [(block[index], tuple(map(range.__getitem__, box, index))) for index in indices]


def _write_random(
    fill: Callable[[range, range, Native], None], shape: Shape, block: torch.Tensor, box: Box
) -> None:
    dtype = torch.float64 if block.dtype == torch.float64 else torch.float32
    device = block.device if block.is_cuda else torch.device("cpu")
    if (block.dtype, block.device) == (dtype, device):
        _fill_random(fill, shape, block, box)
        return
    for piece, part in _pieces(block, box):
        values = torch.empty(piece.shape, dtype=dtype, device=device)
        _fill_random(fill, shape, values, part)
        piece.copy_(values)


def _write_given(array: NDArray[Any], dtype: np.dtype[Any], block: torch.Tensor, box: Box) -> None:
    if not any(array.strides):  # a constant
        block.copy_(torch.tensor(init._cast(array.flat[0], dtype), device="cpu").to(block))
        return
    for piece, part in _pieces(block, box):
        piece.copy_(torch.from_numpy(init._cast(array[_blocks.slices_of(part)], dtype).copy()))


def _share(
    tensor: torch.Tensor, shape: Shape, global_shape: object, offset: object
) -> _blocks.Share | None:
    if not is_dtensor(tensor):
        return _blocks.share_at(tensor, _check_offset(offset, tuple(tensor.shape), shape))
    if global_shape is not None or offset is not None:
        raise ValueError("a DTensor knows its own global_shape and offset: leave them out")
    if is_dtensor(tensor._base) and _blocks.is_copy(tensor, tensor._base):
        raise ValueError(
            "this slice of a DTensor is a copy, so a write to it would be lost: pass the whole "
            "DTensor, with the slices as region"
        )
    return _blocks.share_of(tensor)


def init_(
    tensor: T,
    initializer: init.Initializer,
    *,
    name: str,
    seed: SupportsIndex | str = 0,
    global_shape: Sequence[int] | None = None,
    offset: Sequence[int] | None = None,
    region: Region | None = None,
) -> T:
    """Fills `tensor` in place as Weights(name, ..., initializer, seed=seed) is filled. Returns it.

    float16 and bfloat16 tensors get the float32 values, rounded to nearest. Given `global_shape`,
    `tensor` is the block of that larger tensor whose first index is `offset`. A DTensor supplies
    both itself. Nothing is sent, and no gradient is recorded.

    `region` is a slice of the whole tensor, or one for each axis. Only the entries within it are
    written, with the numbers that they would get without it, so fans are still the whole's.
    """
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(
            f"tensor must be a torch.Tensor, not {type(tensor).__name__}; "
            "for other arrays, use hashlayer.Weights"
        )
    checked = init._check(initializer)
    shape = check_shape(tensor.shape if global_shape is None else global_shape)
    whole = init._Whole(check_name(name), shape, table_dtype(tensor.dtype), check_seed(seed))
    share = _share(tensor, shape, global_shape, offset)
    box = _check_region(region, shape)
    if isinstance(checked, init._Random):
        write = functools.partial(_write_random, checked._filler(whole), shape)
    else:
        write = functools.partial(_write_given, checked._array(whole), whole.dtype)

    if share is not None and not share.local.is_meta:
        with torch.no_grad():
            for block in share.within(box):
                write(block.entries, block.box)
    if not tensor.is_inference():  # a DTensor counts its writes apart from its block's
        torch.autograd.graph.increment_version(tensor)
    return tensor
