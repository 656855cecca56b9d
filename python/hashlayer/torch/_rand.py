"""rand and randn: random tensors whose entries depend only on their positions."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

import torch

from hashlayer._messages import show
from hashlayer._random.table import RandomTable
from hashlayer.torch._dtypes import check_real, table_dtype
from hashlayer.torch._positions import (
    SCHEMA,
    Index,
    Positions,
    Step,
    check_size,
    locate,
    site_seed,
    table_rows,
)


# `like` is empty, and gives the dtype and the device. The last four arguments are Positions.
@torch.library.custom_op(
    "hashlayer::random",
    mutates_args=(),
    schema=f"(Tensor like, SymInt[] shape, str distribution, str seed, {SCHEMA}) -> Tensor",
)
def _operator(
    like: torch.Tensor,
    shape: Sequence[int],
    distribution: str,
    seed: str,
    starts: list[int],
    step: torch.Tensor | None,
    axes: list[int],
    coordinates: torch.Tensor | None,
) -> torch.Tensor:
    rows = table_rows(like, shape, Positions(starts, step, axes, coordinates))
    columns = slice(starts[-1], starts[-1] + shape[-1]) if shape else starts[-1]
    values = RandomTable(seed, distribution, table_dtype(like.dtype)).take(rows, columns)
    if values.dtype == like.dtype:
        return values
    if distribution == "uniform":  # or rounding would make 1 of the largest
        values.clamp_(max=1 - torch.finfo(like.dtype).eps / 2)
    return values.to(like.dtype)


@_operator.register_fake
def _fake(like: torch.Tensor, shape: Sequence[int], *_others: Any) -> torch.Tensor:
    return like.new_empty(shape)


def _draw(
    distribution: str, shape: Any, seed: str, step: Step, index: Index, dtype: Any, device: Any
) -> torch.Tensor:
    given = shape if isinstance(shape, (tuple, list)) else [shape]
    sizes = [check_size(size, "shape", "an int or a tuple of ints") for size in given]
    if any(size < 0 for size in sizes):
        raise ValueError(f"shape must have no negative size, not {show(tuple(sizes))}")
    if dtype is not None:
        check_real(dtype, "dtype")
    like = torch.empty(0, dtype=dtype, device=device)
    return _operator(like, sizes, distribution, seed, *locate(sizes, like.device, step, index))


def rand(
    shape: SupportsIndex | Sequence[SupportsIndex],
    *,
    name: str,
    seed: SupportsIndex | str = 0,
    step: Step = 0,
    index: Index = (),
    dtype: torch.dtype | None = None,
    device: torch.device | str | None = None,
) -> torch.Tensor:
    """A tensor of `shape`, uniform on [0, 1), whose entries depend only on their positions.

    `name`, `seed`, `step` and `index` are as for dropout(). `dtype` is float32, float64, float16 or
    bfloat16; the last two round the float32 values, and stay below 1. `dtype` and `device` default
    to PyTorch's own.
    """
    return _draw("uniform", shape, site_seed(seed, name), step, index, dtype, device)


def randn(
    shape: SupportsIndex | Sequence[SupportsIndex],
    *,
    name: str,
    seed: SupportsIndex | str = 0,
    step: Step = 0,
    index: Index = (),
    dtype: torch.dtype | None = None,
    device: torch.device | str | None = None,
) -> torch.Tensor:
    """A standard normal tensor of `shape`, whose entries depend only on their positions.

    `name`, `seed`, `step` and `index` are as for dropout(), and `dtype` and `device` as for rand().
    """
    return _draw("normal", shape, site_seed(seed, name), step, index, dtype, device)
