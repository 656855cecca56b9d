"""Dropout whose mask depends only on the entries' positions, and is never stored."""

from numbers import Real
from typing import Any, SupportsIndex

import torch
from torch.autograd import forward_ad

from hashlayer import _arrays, _core
from hashlayer._arrays.pytorch import needs_dispatch
from hashlayer._messages import show
from hashlayer._random.table import table_key
from hashlayer.torch import _shards
from hashlayer.torch._dtypes import check_real
from hashlayer.torch._positions import SCHEMA, Index, Positions, Step, locate, site_seed, table_rows


# The last four arguments are Positions.
def _compute(
    x: torch.Tensor,
    p: float,
    seed: str,
    starts: list[int],
    step: torch.Tensor | None,
    axes: list[int],
    coordinates: torch.Tensor | None,
) -> torch.Tensor:
    source = _arrays.borrow(x, bfloat16=True)
    rows = table_rows(x, x.shape, Positions(starts, step, axes, coordinates))
    result = x.new_empty(x.shape)
    _core.dropout(
        table_key(f"dropout:uint16:{seed}"),
        round(p * 2**16),
        _core.call_in_default_mode(lambda: 1 / (1 - p) if p < 1 else 0),
        starts[-1],
        _arrays.borrow(rows),
        source,
        _arrays.borrow_out(result, bfloat16=True),
    )
    return result


_operator = torch.library.custom_op(
    "hashlayer::dropout",
    _compute,
    mutates_args=(),
    schema=f"(Tensor x, float p, str seed, {SCHEMA}) -> Tensor",
)


@_operator.register_fake
def _fake(x: torch.Tensor, *_others: Any) -> torch.Tensor:
    return x.new_empty(x.shape)


class _Derivatives(torch.autograd.Function):
    """Dropout multiplies by a diagonal matrix, so it is its own derivative, in either direction."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> torch.Tensor:
        return _operator(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, ctx.p, ctx.seed, ctx.starts, step, ctx.axes, coordinates = inputs
        ctx.save_for_backward(step, coordinates)
        ctx.save_for_forward(step, coordinates)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> torch.Tensor:
        step, coordinates = ctx.saved_tensors
        return _drop(tangents[0], ctx.p, ctx.seed, ctx.starts, step, ctx.axes, coordinates)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[torch.Tensor | None, ...]:
        return _Derivatives.jvp(ctx, *grads), None, None, None, None, None, None


_operator.register_autograd(_Derivatives.backward, setup_context=_Derivatives.setup_context)


class _Direct(torch.autograd.Function):
    """Goes round the operator, whose dispatch takes longer than a small tensor's dropout."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> torch.Tensor:
        result = _compute(*arguments)
        _Derivatives.setup_context(ctx, arguments, result)
        return result

    backward = staticmethod(_Derivatives.backward)


def _drop(x: torch.Tensor, *others: Any) -> torch.Tensor:
    # A bare operator fails under torch.func.grad, and silently loses a forward-mode tangent.
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return _Derivatives.apply(x, *others)  # type: ignore[no-untyped-call]
    *_, step, _, coordinates = others
    if needs_dispatch(x, step, coordinates):
        return _operator(x, *others)
    if x.requires_grad and torch.is_grad_enabled():
        return _Direct.apply(x, *others)  # type: ignore[no-untyped-call]
    return _compute(x, *others)


def _drop_shard(x: Any, p: float, seed: str, step: Step, index: Index) -> torch.Tensor:
    if x.device_mesh.get_coordinate() is None:  # this rank is not in the mesh
        return x
    x = _shards.reduced(x)
    local = x.to_local()
    # An empty shard has its arguments checked too, so that a mistake raises on every rank.
    shard = [runs or [(0, 0)] for runs in _shards.coordinates(x, local)]
    if len(shard) == 0 or len(shard[-1]) == 1:
        dropped = _drop(local, p, seed, *locate(x.shape, x.device, step, index, shard))
        return _shards.placed_like(x, dropped)
    # A digest covers consecutive columns, so each run of them takes a call.
    parts = local.split([stop - start for start, stop in shard[-1]], -1)
    results = [
        _drop(part, p, seed, *locate(x.shape, x.device, step, index, [*shard[:-1], [run]]))
        for part, run in zip(parts, shard[-1], strict=True)
    ]
    return _shards.placed_like(x, torch.cat(results, -1))


def dropout(
    x: torch.Tensor,
    p: float,
    *,
    name: str,
    seed: SupportsIndex | str = 0,
    step: Step = 0,
    index: Index = (),
    training: bool = True,
) -> torch.Tensor:
    """Zeroes each entry of `x` with probability `p`, and scales the others by 1 / (1 - p).

    An entry's fate depends only on `name` (one for each place in a model), `seed` (an int or a
    str), `step` (an int or a 0-d integer tensor) and its coordinates. No mask is stored: the
    backward pass computes it again. `x` is a float32, float64, float16 or bfloat16 tensor, or
    DTensor. It is returned as it is if `training` is false or `p` is 0.

    `index` gives the coordinates. It has an entry for each axis, from the first:

        None, or left out   0, 1, 2 and so on
        an int              counting from there
        an integer tensor   one for each place on that axis; or, with `x.ndim - 1` dimensions,
                            broadcast over the leading axes. The last axis takes no tensor.

    For a DTensor, `index` describes the whole tensor, and each rank finds its own part.
    """
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    if isinstance(p, bool) or not isinstance(p, Real):
        raise TypeError(f"p must be a number, not {type(p).__name__}")
    if not 0 <= p <= 1:
        raise ValueError(f"p must be from 0 to 1, not {show(p)}")
    text = site_seed(seed, name)
    if not training or p == 0:
        return x
    check_real(x.dtype, "x's dtype")
    if _shards.is_dtensor(x):
        return _drop_shard(x, float(p), text, step, index)
    return _drop(x, float(p), text, *locate(x.shape, x.device, step, index))
