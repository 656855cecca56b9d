"""The position of each entry of a tensor: a step, and a global coordinate on each axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

import torch

from hashlayer import _arrays, _core
from hashlayer._checks import check_int, check_name
from hashlayer._messages import show
from hashlayer.torch import _shards
from hashlayer.torch._dtypes import as_text, check_integers
from hashlayer.torch._shards import Runs

Step = SupportsIndex | torch.Tensor
Index = Sequence[SupportsIndex | torch.Tensor | None]

MAX_AXES = 16

# Positions in an operator's schema, which PyTorch cannot infer from list[int] before 2.7.
SCHEMA = "SymInt[] starts, Tensor? step, SymInt[] axes, Tensor? coordinates"


class Positions(NamedTuple):
    """What `step` and `index` say, in types that an operator can take as its last arguments."""

    starts: list[int]  # the step, and then each axis's first coordinate
    step: torch.Tensor | None  # takes the place of starts[0]
    axes: list[int]  # the leading axes whose coordinates are listed instead
    coordinates: torch.Tensor | None  # with the leading axes, and a last one that follows `axes`


def site_seed(seed: object, name: object) -> str:
    """The seed of the tables of one place in a model."""
    return f"{as_text(seed, 'seed')}:{check_name(name)}"


def check_size(value: Any, role: str, expected: str) -> Any:
    """Like check_int(), but a tracer's symbolic int is left free to change."""
    return value if isinstance(value, torch.SymInt) else check_int(value, role, expected)


def _check_start(value: object, role: str, count: int, least: int = -(2**63)) -> int:
    start = check_size(value, role, "an int or an integer tensor")
    if not least <= start < 2**63 - max(count - 1, 0):
        reach = "from 0 to 2**63 - 1 on the last axis" if least == 0 else "within int64"
        raise ValueError(f"{role} must stay {reach}, but it starts at {show(start)}")
    return start


def _check_tensor(tensor: torch.Tensor, role: str, device: torch.device) -> torch.Tensor:
    check_integers(tensor, role)
    # As elsewhere in PyTorch, a number on the CPU goes with any device.
    if tensor.device != device and not (tensor.ndim == 0 and tensor.device.type == "cpu"):
        raise ValueError(
            f"{role} is on {tensor.device}, but the result is on {device}: move it there first, "
            "since a copy in every call would make the host wait"
        )
    return _shards.gathered(tensor).to(torch.int64)


def _listed(
    entry: torch.Tensor, axis: int, shape: Sequence[int], shard: list[Runs]
) -> torch.Tensor:
    """The shard's part of a tensor in `index`, with a dimension for each leading axis."""
    leading, given = len(shape) - 1, tuple(entry.shape)
    if axis == leading:
        raise ValueError(
            f"index[{axis}] is for the last axis, which takes no tensor: give its first "
            "coordinate as an int, or add a last axis of length 1"
        )
    held = [_shards.length(runs) for runs in shard]
    if entry.ndim == 1 and (given[0] == shape[axis] or given[0] == held[axis]):
        entry = entry.reshape([given[0] if other == axis else 1 for other in range(leading)])
    if entry.ndim != leading or not all(
        n == 1 or n == shape[i] or n == held[i] for i, n in enumerate(entry.shape)
    ):
        raise ValueError(
            f"index[{axis}] must have shape ({shape[axis]},), or {leading} dimensions that "
            f"broadcast to {tuple(shape[:-1])}, but it has shape {given}"
        )
    for other, size in enumerate(entry.shape):
        if size != held[other] and size != 1:
            entry = _shards.select(entry, other, shard[other])
    return entry


def locate(
    shape: Sequence[int],
    device: torch.device,
    step: Any,
    index: Any,
    shard: list[Runs] | None = None,
) -> Positions:
    """Checks `step` and `index` for a tensor of `shape`, or for a shard of it.

    The shard must have one run on its last axis. Nothing here reads a tensor's values.
    """
    if len(shape) == 0:
        shape, shard = (1,), None
    shard = [[(0, size)] for size in shape] if shard is None else shard
    if len(shape) > MAX_AXES:
        raise ValueError(f"a tensor with positions has at most {MAX_AXES} axes, not {len(shape)}")
    if not isinstance(index, (tuple, list)):
        raise TypeError(
            f"index must be a tuple with an entry for each axis, not {type(index).__name__}: "
            "for the first axis alone, write index=(samples,)"
        )
    if len(index) > len(shape):
        raise ValueError(f"index has {len(index)} entries, but there are only {len(shape)} axes")

    if not isinstance(step, torch.Tensor):
        starts, step = [_check_start(step, "step", 1)], None
    elif step.ndim == 0:
        starts, step = [0], _check_tensor(step, "step", device)
    else:
        raise ValueError(f"step must be an int or a 0-d tensor, not of shape {tuple(step.shape)}")

    axes, columns = [], []
    for axis, runs in enumerate(shard):
        entry, start = index[axis] if axis < len(index) else None, 0
        if isinstance(entry, torch.Tensor):
            entry = _listed(_check_tensor(entry, f"index[{axis}]", device), axis, shape, shard)
        elif entry is not None:
            least = 0 if axis == len(shape) - 1 else -(2**63)
            entry, start = None, _check_start(entry, f"index[{axis}]", shape[axis], least)
        if entry is None and len(runs) > 1:
            entry = _listed(torch.arange(shape[axis], device=device) + start, axis, shape, shard)
        starts.append(start + runs[0][0])
        if entry is not None:
            axes.append(axis)
            columns.append(entry)
    if len(columns) > 1:
        columns = torch.broadcast_tensors(*columns)  # type: ignore[no-untyped-call]
        return Positions(starts, step, axes, torch.stack(columns, -1))
    return Positions(starts, step, axes, columns[0].unsqueeze(-1) if columns else None)


def table_rows(like: torch.Tensor, shape: Sequence[int], positions: Positions) -> torch.Tensor:
    """The table's row for each row of a tensor of `shape`, on `like`'s device."""
    starts, step, axes, coordinates = positions
    leading, starts = tuple(shape[:-1]), starts[:-1]
    if step is not None and step.is_cpu:
        if like.is_cuda and torch.cuda.is_current_stream_capturing():
            raise ValueError(
                "step is on the CPU, so every replay of this CUDA graph would repeat one step's "
                "numbers: put step on the GPU"
            )
        starts, step = [int(step), *starts[1:]], None
    if coordinates is not None:
        coordinates = coordinates.expand(*leading, -1)
    lent = [None if tensor is None else _arrays.borrow(tensor) for tensor in (step, coordinates)]
    rows = like.new_empty(leading, dtype=torch.int64)
    _core.position_rows(tuple(starts), lent[0], tuple(axes), lent[1], _arrays.borrow_out(rows))
    return rows
