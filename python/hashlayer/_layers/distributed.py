"""A layer called on a DistArray: checking, redistributing, and the layer's own local step.

A model-parallel rank holds only some features of its samples. A layer that defines forward_shard
says by that that it needs them all, and its other hooks then see data-parallel shards only.
"""

import json
from collections.abc import Callable
from typing import Any

from hashlayer import _arrays
from hashlayer._arrays.kind import Shape
from hashlayer._checks import check_shape
from hashlayer._core import Layer
from hashlayer._distributed import shards
from hashlayer._distributed.array import DistArray
from hashlayer._distributed.placement import Placement
from hashlayer._layers import hooks


def _owner(layer: Layer, hook: str) -> type:
    """The class whose definition of `hook` the layer uses."""
    return next(cls for cls in type(layer).__mro__ if hook in vars(cls))


def _needs_whole_samples(layer: Layer) -> bool:
    return _owner(layer, "forward_shard") is not Layer


def _local_layout(layer: Layer) -> str:
    """The layout of the shards that forward_local and backward_local get."""
    return "data_parallel" if _needs_whole_samples(layer) else layer.layout


def _describe(layer: Layer, given: DistArray, result: Placement) -> dict[str, object]:
    """What the ranks must agree on, since they go on to exchange and compute together."""
    config = {
        f"the layer's {key}": value
        if isinstance(value, str)
        else json.dumps(value, default=lambda other: type(other).__name__, skipkeys=True)
        for key, value in layer.get_config().items()
    }
    return {
        **given._describe(),
        "layer": (type(layer).__qualname__, layer.dtype.name, layer.layout),
        **config,
        "the result's placement": result.describe(),
    }


def _output_shape(layer: Layer, shape: Shape) -> Shape:
    return (shape[0], *check_shape(layer.compute_output_dims(shape[1:])))


def _placed(a: DistArray, like: Placement, layout: str | None) -> DistArray:
    """`a` in `layout` on `like`'s grid: its own shard if that will do, and else a copy."""
    placement = Placement(a.shape, like.grid, layout)
    if a._placement.describe() == placement.describe():
        return DistArray._wrap(a.local, a.dtype, placement)
    assert layout is not None
    return a.redistribute(layout, like.grid)


def _run_hook(hook: str, call: Callable[[], Any], at: Placement, out: Any = None) -> DistArray:
    """Makes a DistArray of what a hook returns on each rank, which lands in `out` if given."""
    with at.group.agreement() as values:
        local = hooks.deliver(call(), out, hook)
        dtype = shards.borrow_shard(local, at, f"the result of {hook}").dtype
        values[f"the dtype from {hook}"] = dtype
    return DistArray._wrap(local, dtype, at)


def _check_out(layer: Layer, x: DistArray, out: object, placement: Placement) -> None:
    if not isinstance(out, DistArray):
        raise TypeError(f"out must be a DistArray, as the input is, not {type(out).__name__}")
    if out._placement != placement:
        raise ValueError(
            f"out must be {placement.layout} with shape {placement.shape}, on the input's grid, "
            f"not {out!r}"
        )
    if out.dtype.name != layer.dtype.name:
        raise TypeError(f"out must have dtype {layer.dtype}, not {out.dtype}")
    hooks.check_out(layer, x._borrow(), out.local)


def _gather_samples(x: DistArray, result: Placement) -> shards.Move:
    """Brings each rank all features of the samples that it holds in `result`, as a matrix."""
    given = x._placement
    wanted = [(samples, given.whole[1]) for samples, _ in result.patches]
    shape = tuple(map(len, wanted[given.group.rank]))
    return shards.Move(given, x.dtype, x._borrow(), given.patches, x.local, shape, wanted)


def forward(layer: Layer, x: DistArray, out: DistArray | None) -> DistArray:
    """Layer.forward. Collective."""
    layout = _local_layout(layer)
    # An inherited forward_shard knows nothing of a subclass's forward_local.
    by_shard = layout != layer.layout and issubclass(
        _owner(layer, "forward_shard"), _owner(layer, "forward_local")
    )
    with x._placement.group.agreement() as values:
        hooks.check_input(layer, x.shape, x._borrow().dtype)
        result = Placement(_output_shape(layer, x.shape), x.grid, layer.layout)
        if out is not None:
            _check_out(layer, x, out, result)
        values.update(call="forward", **_describe(layer, x, result))
        move = _gather_samples(x, result) if by_shard else None
    source = move.run() if move else _placed(x, result, layout).local
    target = None if out is None else out.local
    if by_shard:
        features = result.patch[1]
        y = _run_hook(
            "forward_shard", lambda: layer.forward_shard(source, features, target), result, target
        )
    elif layout == layer.layout:
        y = _run_hook("forward_local", lambda: layer.forward_local(source, target), result, target)
    else:
        whole = Placement(result.shape, x.grid, layout)
        y = _run_hook("forward_local", lambda: layer.forward_local(source, None), whole)
        moved = _placed(y, result, layer.layout)
        y = _run_hook("forward_local", lambda: moved.local, result, target)
    layer._input_placement = x._placement
    return y if out is None else out


def _home(layer: Layer, grad: DistArray) -> Placement:
    """The input's gradient goes where the last input lay, or failing one, where `grad` does."""
    hooks.check_gradient(layer, grad.shape, grad._borrow().dtype)
    home = layer._input_placement or grad._placement
    if home.group.comm != grad.grid.comm:
        raise ValueError("the gradient must be on the same communicator as the last input")
    return home


def backward(layer: Layer, grad: DistArray, dims: Shape) -> DistArray:
    """Layer.backward. `dims` are the input's, unless a call or setup() has said so. Collective."""
    with grad._placement.group.agreement() as values:
        home = _home(layer, grad)
        if layer._input_placement is not None:
            dims = home.shape[1:]
        elif layer.input_dims is not None:
            dims = layer.input_dims
        result = Placement((grad.shape[0], *dims), home.grid, home.layout)
        if grad.shape != (expected := _output_shape(layer, result.shape)):
            raise ValueError(
                f"the gradient must have the output's shape {expected}, not {grad.shape}"
            )
        own = Placement(result.shape, home.grid, _local_layout(layer))
        values.update(call="backward", **_describe(layer, grad, result))
        values["the layer's own placement"] = own.describe()
    source = _placed(grad, own, own.layout).local
    gradient = _run_hook("backward_local", lambda: layer.backward_local(source), own)
    return _placed(gradient, result, result.layout)


def zero_gradient(layer: Layer, grad: DistArray, shape_of: Callable[[Shape], Shape]) -> DistArray:
    """Layer.backward where the result is zeros of `shape_of(grad.shape)`, so no entry need move."""
    with grad._placement.group.agreement() as values:
        home = _home(layer, grad)
        result = Placement(shape_of(grad.shape), home.grid, home.layout)
        values.update(call="backward", **_describe(layer, grad, result))
        local = _arrays.zeros_like(grad.local, result.local_shape)
    return DistArray._wrap(local, layer.dtype, result)
