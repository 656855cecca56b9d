"""A layer called on a DistArray: checking, redistributing, and the layer's own local step.

A model-parallel rank holds only some features of its samples. A layer that defines forward_shard
says by that that it needs them all, and its other hooks then see data-parallel shards only.
"""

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
from hashlayer._layers.comparing import spell
from hashlayer._layers.locating import Argument, call_hook
from hashlayer._messages import show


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
    config = {f"the layer's {key}": spell(value) for key, value in layer.get_config().items()}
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


def _run_hook(
    layer: Layer, hook: str, given: Argument, arguments: tuple[Any, ...], at: Placement, out: Any
) -> DistArray:
    """Makes a DistArray of what a hook returns on each rank, which lands in `out` if given."""
    at.group.agree()  # no hook may run, and write to `out`, unless every rank's checks have passed
    local = hooks.deliver(call_hook(getattr(layer, hook), given, *arguments), out, hook)
    dtype = shards.borrow_shard(local, at, f"the result of {hook}").dtype
    at.group.expect(**{f"the dtype from {hook}": dtype})
    return DistArray._wrap(local, dtype, at)


def _check_out(layer: Layer, x: DistArray, out: object, placement: Placement) -> None:
    if not isinstance(out, DistArray):
        raise TypeError(f"out must be a DistArray, as the input is, not {type(out).__name__}")
    if out._placement != placement:
        raise ValueError(
            f"out must be {placement.layout} with shape {placement.shape}, on the input's grid, "
            f"not {show(out)}"
        )
    if out.dtype.name != layer.dtype.name:
        raise TypeError(f"out must have dtype {layer.dtype}, not {out.dtype}")
    hooks.check_out(layer, x._borrow(), out.local)


def _forward_shard(layer: Layer, x: DistArray, result: Placement, out: Any) -> DistArray:
    """Brings each rank all features of the samples that it holds in `result`, as a matrix."""
    wanted = [(samples, x._placement.whole[1]) for samples, _ in result.patches]
    matrix = x._move(tuple(map(len, wanted[result.group.rank])), wanted)
    given = Argument(Placement(x.shape, x.grid, result.layout), has_all_features=True)
    arguments = matrix, result.patch[1], out
    return _run_hook(layer, "forward_shard", given, arguments, result, out)


def _forward_local(layer: Layer, x: DistArray, result: Placement, out: Any) -> DistArray:
    source = _placed(x, result, result.layout)
    given = Argument(source._placement)
    return _run_hook(layer, "forward_local", given, (source.local, out), result, out)


def forward(layer: Layer, x: DistArray, out: DistArray | None) -> DistArray:
    """Layer.forward. Collective."""
    with x._placement.group.agreement() as values:
        hooks.check_input(layer, x.shape, x._borrow().dtype)
        result = Placement(_output_shape(layer, x.shape), x.grid, layer.layout)
        if out is not None:
            _check_out(layer, x, out, result)
        values.update(call="forward", **_describe(layer, x, result))
        target, layout = None if out is None else out.local, _local_layout(layer)
        if layout == layer.layout:
            y = _forward_local(layer, x, result, target)
        elif issubclass(_owner(layer, "forward_shard"), _owner(layer, "forward_local")):
            y = _forward_shard(layer, x, result, target)
        else:  # an inherited forward_shard knows nothing of a subclass's forward_local
            y = _forward_local(layer, x, Placement(result.shape, x.grid, layout), None)
            y = _placed(y, result, layer.layout)
            hooks.deliver(y.local, target, "forward_local")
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
        source = _placed(grad, own, own.layout)
        given = Argument(source._placement)
        gradient = _run_hook(layer, "backward_local", given, (source.local,), own, None)
        return _placed(gradient, result, result.layout)


def zero_gradient(layer: Layer, grad: DistArray, shape_of: Callable[[Shape], Shape]) -> DistArray:
    """Layer.backward where the result is zeros of `shape_of(grad.shape)`, so no entry need move."""
    with grad._placement.group.agreement() as values:
        home = _home(layer, grad)
        result = Placement(shape_of(grad.shape), home.grid, home.layout)
        values.update(call="backward", **_describe(layer, grad, result))
        local = _arrays.zeros_like(grad.local, result.local_shape)
        return DistArray._wrap(local, layer.dtype, result)
