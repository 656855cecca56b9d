"""Which entries of a DTensor this rank holds, and how operators work on them."""

import math
from typing import Any, NamedTuple

import torch

from hashlayer._messages import show

# Coordinates along one axis, as the (start, stop) of each run of consecutive ones. They rise, and
# no run is empty or touches the next. Unlike ranges, pairs can hold torch.compile's symbolic sizes.
Runs = list[tuple[int, int]]


class _Cut(NamedTuple):
    """Keeps part `at` of `parts`, in each of `pieces` pieces. Both divide as torch.chunk does."""

    parts: int
    at: int
    pieces: int


def is_dtensor(tensor: object) -> bool:
    """Tells without importing the class, which takes a second."""
    return hasattr(tensor, "device_mesh") and hasattr(tensor, "placements")


def length(runs: Runs) -> int:
    """How many coordinates the runs hold."""
    return sum([stop - start for start, stop in runs])


def _chunk(start: int, stop: int, parts: int, at: int) -> tuple[int, int]:
    size = (stop - start + parts - 1) // parts
    return min(stop, start + at * size), min(stop, start + (at + 1) * size)


def _apply(cut: _Cut, runs: Runs) -> Runs:
    kept: Runs = []
    for piece in range(cut.pieces):
        first, end = _chunk(*_chunk(0, length(runs), cut.pieces, piece), cut.parts, cut.at)
        for start, stop in runs:  # `first` and `end` count from this run's start
            low, high = start + max(first, 0), min(start + end, stop)
            if low < high:
                kept.append((kept.pop()[0] if kept and kept[-1][1] == low else low, high))
            first, end = first - (stop - start), end - (stop - start)
    return kept


def _in_order(cuts: list[_Cut]) -> list[_Cut]:
    """Puts a mesh's cuts of one axis in the order in which they were made.

    FSDP2 cuts what tensor parallelism has cut already, though it comes first in the mesh. It says
    so by a strided shard with as many pieces as those later cuts make. Reading that as a cut of
    pieces would give other entries for some uneven sizes.
    """
    ordered: list[_Cut] = []
    for cut in reversed(cuts):
        made = [math.prod([c.parts for c in ordered[:i]]) for i in range(len(ordered) + 1)]
        if cut.pieces in made:
            ordered.insert(made.index(cut.pieces), _Cut(cut.parts, cut.at, 1))
        else:
            ordered.insert(0, cut)
    return ordered


def coordinates(tensor: Any, local: Any) -> list[Runs]:
    """For each axis of a DTensor, the global coordinates of `local`, which is its to_local().

    This rank must be in the tensor's mesh. Nothing is sent.
    """
    mesh = tensor.device_mesh
    cuts: list[list[_Cut]] = [[] for _ in tensor.shape]
    for i, (placement, at) in enumerate(zip(tensor.placements, mesh.get_coordinate(), strict=True)):
        if placement.is_replicate():
            continue
        # PyTorch 2.11 cannot compile hasattr() of a placement.
        is_strided = type(placement).__name__ == "_StridedShard"
        if not (is_strided or placement.is_shard()):
            raise ValueError(
                f"a DTensor's placements must be Shard or Replicate, not {show(placement)}: "
                "redistribute it to those"
            )
        pieces = placement.split_factor if is_strided else 1
        cuts[placement.dim].append(_Cut(mesh.size(i), at, pieces))

    axes = []
    for size, axis_cuts in zip(tensor.shape, cuts, strict=True):
        runs = [(0, size)] if size else []
        for cut in _in_order(axis_cuts):
            runs = _apply(cut, runs)
        axes.append(runs)
    shape = tuple([length(runs) for runs in axes])
    if tuple(local.shape) != shape and (local.numel() or math.prod(shape)):
        raise ValueError(
            f"the DTensor's placements give this rank a block of shape {shape}, but it holds "
            f"{tuple(local.shape)}: pass its to_local(), and say where that begins"
        )
    return axes


def gathered(tensor: Any) -> Any:
    """The whole of a DTensor, which is collective if it is sharded. Anything else is as it was."""
    return tensor.full_tensor() if is_dtensor(tensor) else tensor


def select(tensor: torch.Tensor, axis: int, runs: Runs) -> torch.Tensor:
    """The places along an axis that the runs name."""
    parts = [tensor.narrow(axis, start, stop - start) for start, stop in runs or [(0, 0)]]
    return parts[0] if len(parts) == 1 else torch.cat(parts, axis)


# These two import from the one home that DTensor has in every version since 2.4.
def reduced(tensor: Any) -> Any:
    """A DTensor with its partial sums added up, as PyTorch does before an entrywise function."""
    if not any(placement.is_partial() for placement in tensor.placements):
        return tensor
    from torch.distributed._tensor import Replicate  # type: ignore[attr-defined]

    wanted = [Replicate() if p.is_partial() else p for p in tensor.placements]
    return tensor.redistribute(placements=wanted)


def placed_like(tensor: Any, local: torch.Tensor, added: tuple[int, ...] = ()) -> torch.Tensor:
    """The DTensor of the shards `local`. Its shape is `tensor`'s, followed by `added`."""
    from torch.distributed._tensor import DTensor  # type: ignore[attr-defined]

    shape = (*tensor.shape, *added)
    stride = tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return DTensor.from_local(
        local.contiguous(),
        tensor.device_mesh,
        tensor.placements,
        shape=torch.Size(shape),
        stride=stride,
    )
