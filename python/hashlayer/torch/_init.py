"""init_: fills a tensor, or a block of a larger one, with the numbers that Weights would hold."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, SupportsIndex, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from hashlayer import _arrays, init
from hashlayer._arrays import Native
from hashlayer._checks import check_int, check_name, check_seed, check_shape
from hashlayer.torch._dtypes import table_dtype

Shape = tuple[int, ...]
T = TypeVar("T", bound=torch.Tensor)

PIECE = 2**22  # the most entries that are held in a temporary array


def _is_dtensor(tensor: torch.Tensor) -> bool:
    """Importing the class takes a second, and a DTensor proves that it has been imported."""
    homes = ("torch.distributed.tensor", "torch.distributed._tensor")  # the second, before 2.5
    return any(isinstance(tensor, _arrays.loaded(home, "DTensor")) for home in homes)


def _dtensor_offset(tensor: Any, local: torch.Tensor) -> Shape:
    """Where this rank's block begins. Each Shard cuts what is left as torch.chunk does."""
    mesh, offset, sizes = tensor.device_mesh, [0] * tensor.ndim, list(tensor.shape)
    for axis, (placement, at) in enumerate(
        zip(tensor.placements, mesh.get_coordinate(), strict=True)
    ):
        if placement.is_replicate():
            continue
        if type(placement).__name__ != "Shard":
            raise ValueError(
                f"a DTensor's placements must be Shard or Replicate, not {placement!r}: "
                "initialize it under those, and then redistribute it"
            )
        size = sizes[placement.dim]
        chunk = -(-size // mesh.size(axis))
        start = min(size, at * chunk)
        offset[placement.dim] += start
        sizes[placement.dim] = min(chunk, size - start)
    if list(local.shape) != sizes and (local.numel() or math.prod(sizes)):
        raise ValueError(
            f"the DTensor's placements give this rank a block of shape {tuple(sizes)}, but it "
            f"holds {tuple(local.shape)}: pass its to_local(), with global_shape and offset"
        )
    return tuple(offset)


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
            f"a block of shape {block} at offset {starts} does not lie within global_shape "
            f"{shape}: give the whole tensor's shape, and the block's first index along each axis"
        )
    return starts


def _pieces(block: torch.Tensor, offset: Shape) -> Iterator[tuple[torch.Tensor, Shape]]:
    """Views that make up `block`, of at most PIECE entries each, and their offsets."""
    if block.numel() <= PIECE:
        yield block, offset
        return
    axis = next(axis for axis, size in enumerate(block.shape) if size > 1)
    length = max(1, PIECE * block.shape[axis] // block.numel())
    for i, piece in enumerate(block.split(length, axis)):  # type: ignore[no-untyped-call]
        yield from _pieces(piece, (*offset[:axis], offset[axis] + i * length, *offset[axis + 1 :]))


def _longest_run(block: Shape, shape: Shape) -> range:
    """The axes, after the first, along which the most of a block's columns are evenly spaced."""
    runs = [
        range(first, end)
        for first, end in itertools.combinations(range(1, len(shape) + 1), 2)
        if block[first + 1 : end] == shape[first + 1 : end]
    ]
    return max(runs, key=lambda run: math.prod(block[run.start : run.stop]), default=range(1, 1))


def _fill_random(
    fill: Callable[[range, range, Native], None], shape: Shape, block: torch.Tensor, offset: Shape
) -> None:
    """Takes the whole as a matrix, and fills the block's rows by one run of columns at a time."""
    rows = range(offset[0], offset[0] + len(block)) if shape else range(1)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    run = _longest_run(tuple(block.shape), shape)
    step, count = strides[run[-1]] if run else 1, math.prod(block.shape[run.start : run.stop])
    others = [axis for axis in range(1, len(shape)) if axis not in run]
    corner = sum(start * stride for start, stride in zip(offset[1:], strides[1:], strict=True))
    parts = block.movedim(others, list(range(len(others))))
    for index in itertools.product(*(range(block.shape[axis]) for axis in others)):
        first = corner + sum(i * strides[axis] for i, axis in zip(index, others, strict=True))
        columns = range(first, first + count * step, step)
        _arrays.apply(functools.partial(fill, rows, columns), (), parts[index])


def _write_random(
    fill: Callable[[range, range, Native], None], shape: Shape, block: torch.Tensor, offset: Shape
) -> None:
    dtype = torch.float64 if block.dtype == torch.float64 else torch.float32
    device = block.device if block.is_cuda else torch.device("cpu")
    if (block.dtype, block.device) == (dtype, device):
        _fill_random(fill, shape, block, offset)
        return
    for piece, start in _pieces(block, offset):
        values = torch.empty(piece.shape, dtype=dtype, device=device)
        _fill_random(fill, shape, values, start)
        piece.copy_(values)


def _write_given(
    array: NDArray[Any], dtype: np.dtype[Any], block: torch.Tensor, offset: Shape
) -> None:
    if not any(array.strides):  # a constant
        block.copy_(torch.tensor(init._cast(array.flat[0], dtype), device="cpu").to(block))
        return
    for piece, start in _pieces(block, offset):
        box = tuple(
            slice(first, first + size) for first, size in zip(start, piece.shape, strict=True)
        )
        piece.copy_(torch.from_numpy(init._cast(array[box], dtype).copy()))


def init_(
    tensor: T,
    initializer: init.Initializer,
    *,
    name: str,
    seed: SupportsIndex | str = 0,
    global_shape: Sequence[int] | None = None,
    offset: Sequence[int] | None = None,
) -> T:
    """Fills `tensor` in place as Weights(name, ..., initializer, seed=seed) is filled. Returns it.

    float16 and bfloat16 tensors get the float32 values, rounded to nearest. Given `global_shape`,
    `tensor` is the block of that larger tensor whose first index is `offset`. A DTensor of Shard
    and Replicate placements supplies both itself. Nothing is sent, and no gradient is recorded.
    """
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(
            f"tensor must be a torch.Tensor, not {type(tensor).__name__}; "
            "for other arrays, use hashlayer.Weights"
        )
    checked = init._check(initializer)
    shape = check_shape(tensor.shape if global_shape is None else global_shape)
    whole = init._Whole(check_name(name), shape, table_dtype(tensor.dtype), check_seed(seed))
    if isinstance(checked, init._Random):
        write = functools.partial(_write_random, checked._filler(whole), shape)
    else:
        write = functools.partial(_write_given, checked._array(whole), whole.dtype)

    with torch.no_grad():
        block: Any = tensor
        if not _is_dtensor(tensor):
            start = _check_offset(offset, tuple(tensor.shape), shape)
        elif global_shape is not None or offset is not None:
            raise ValueError("a DTensor knows its own global_shape and offset: leave them out")
        elif block.device_mesh.get_coordinate() is None:  # this rank is not in the mesh
            return tensor
        else:
            block = block.to_local()
            start = _dtensor_offset(tensor, block)
        if block.numel() and not block.is_meta:
            write(block.detach(), start)
    if not tensor.is_inference():  # a DTensor counts its writes apart from its block's
        torch.autograd.graph.increment_version(tensor)
    return tensor
