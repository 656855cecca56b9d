"""A layer called on a DistArray: checking, redistributing, and the layer's own local step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hashlayer import _arrays
from hashlayer._distributed import shards
from hashlayer._distributed.array import DistArray
from hashlayer._distributed.placement import Placement, check_shape


def describe(layer: Any, given: DistArray, result: Placement) -> dict[str, object]:
    """What the ranks must agree on, since they go on to exchange and compute together."""
    return {
        **given._describe(),
        "layer": (type(layer).__qualname__, layer.dtype.name, layer.layout),
        "the result's placement": result.describe(),
    }


def _output_shape(layer: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (shape[0], *check_shape(layer.compute_output_dims(shape[1:])))


def _placed(a: DistArray, placement: Placement) -> DistArray:
    """`a` at `placement`: its own shard if that will do, and else a redistributed copy."""
    if a._placement.describe() == placement.describe():
        return DistArray._wrap(a.local, a.dtype, placement)
    assert placement.layout is not None
    return a.redistribute(placement.layout, placement.grid)


def _run_local(step: Callable[[], Any], placement: Placement, name: str) -> DistArray:
    with placement.group.agreement() as values:
        local = step()
        dtype = shards.borrow_shard(local, placement, f"the result of {name}").dtype
        values[f"the dtype from {name}"] = dtype
    return DistArray._wrap(local, dtype, placement)


def check_out(layer: Any, x: DistArray, out: object, placement: Placement) -> None:
    """Refuses an `out` that cannot hold a result at `placement`. Call it in an agreement."""
    if not isinstance(out, DistArray):
        raise TypeError(f"out must be a DistArray, as the input is, not {type(out).__name__}")
    if out._placement != placement:
        raise ValueError(
            f"out must be {placement.layout} with shape {placement.shape}, on the input's grid, "
            f"not {out!r}"
        )
    if out.dtype.name != layer.dtype.name:
        raise TypeError(f"out must have dtype {layer.dtype}, not {out.dtype}")
    source, target = x._borrow(), _arrays.kind_of(out.local).borrow_out(out.local)
    if not (target.flags.writeable if isinstance(target, np.ndarray) else target.writable):
        raise ValueError("out is read-only: pass a DistArray of writable shards")
    if (
        source.device == target.device
        and not layer.can_run_inplace
        and _arrays.share_memory(source, target)
    ):
        raise ValueError(
            "out overlaps the input, and this layer cannot run in place: pass an array of its own"
        )


def forward(layer: Any, x: DistArray, out: DistArray | None) -> DistArray:
    """Layer.forward. Collective."""
    if hasattr(layer, "_forward_distributed"):
        return layer._forward_distributed(x, out)
    with x._placement.group.agreement() as values:
        layer._check_input(x.shape, x._borrow().dtype)
        result = Placement(_output_shape(layer, x.shape), x.grid, layer.layout)
        if out is not None:
            check_out(layer, x, out, result)
        values.update(call="forward", **describe(layer, x, result))
    source = _placed(x, Placement(x.shape, x.grid, layer.layout)).local
    target = None if out is None else out.local
    y = _run_local(lambda: layer.forward_local(source, target), result, "forward_local")
    layer._input_placement = x._placement
    return out if out is not None and y.local is target else y


def _gradient_placement(layer: Any, grad: DistArray) -> Placement:
    """The input's gradient goes where the last input lay, or failing one, where `grad` does."""
    last = layer._input_placement
    if last is None:
        dims = grad.shape[1:] if layer.input_dims is None else layer.input_dims
        return Placement((grad.shape[0], *dims), grad.grid, grad.layout)
    if last.grid.comm != grad.grid.comm:
        raise ValueError("the gradient must be on the same communicator as the last input")
    return Placement((grad.shape[0], *last.shape[1:]), last.grid, last.layout)


def backward(layer: Any, grad: DistArray) -> DistArray:
    """Layer.backward. Collective."""
    if hasattr(layer, "_backward_distributed"):
        return layer._backward_distributed(grad)
    with grad._placement.group.agreement() as values:
        layer._check_gradient(grad.shape, grad._borrow().dtype)
        result = _gradient_placement(layer, grad)
        if grad.shape != (expected := _output_shape(layer, result.shape)):
            raise ValueError(
                f"the gradient must have the output's shape {expected}, not {grad.shape}"
            )
        own = Placement(result.shape, result.grid, layer.layout)
        values.update(call="backward", **describe(layer, grad, result))
        values["the layer's own placement"] = own.describe()
    source = _placed(grad, Placement(grad.shape, result.grid, layer.layout)).local
    return _placed(_run_local(lambda: layer.backward_local(source), own, "backward_local"), result)
