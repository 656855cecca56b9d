"""The Python half of Layer: other libraries' arrays, and whole layers as values."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable
from copy import copy as copy
from typing import Any

import hashlayer
from hashlayer import _arrays
from hashlayer._arrays.host import Scalar, from_numbers
from hashlayer._core import Layer, UniformHash


class Backprop(enum.IntFlag):
    """What a layer's backward pass needs to have been kept."""

    ERROR_SIGNALS = 1
    PREV_ACTIVATIONS = 2
    ACTIVATIONS = 4
    WEIGHTS = 8


def backprop_requirements(layer: Layer) -> Backprop:
    """A layer that does not say is taken to need everything."""
    return Backprop.ERROR_SIGNALS if isinstance(layer, UniformHash) else ~Backprop(0)


def _checked_list(items: Any, what: str, kind: type) -> list[Any]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise TypeError(f"{what} must be a list of {kind.__name__}, not {type(items).__name__}")
    checked = list(items)
    for item in checked:
        if not isinstance(item, kind):
            raise TypeError(f"{what} must hold only {kind.__name__}, not {type(item).__name__}")
    return checked


def checked_names(names: object, what: str) -> list[str]:
    return [str(name) for name in _checked_list(names, what, str)]


def checked_weights(weights: object) -> list[Any]:
    if isinstance(weights, list) and not weights:
        return []
    return _checked_list(weights, "weights", hashlayer.Weights)


def checked_dims(dims: Any) -> tuple[int, ...]:
    try:
        checked = tuple(map(operator.index, dims if isinstance(dims, Iterable) else [dims]))
    except TypeError:
        raise TypeError(f"dims must be an int or a sequence of ints, not {dims!r}") from None
    if len(checked) > 63 or not all(0 <= length < 2**63 for length in checked):
        raise ValueError(f"dims must be at most 63 lengths, each from 0 to 2**63 - 1, not {dims!r}")
    return checked


def forward(layer: Layer, x: Any, out: Any) -> Any:
    """Layer.forward(), for all but ndarrays and DeviceArrays."""
    if getattr(x, "_is_distributed", False):
        from hashlayer._layers import distributed

        return distributed.forward(layer, x, out)
    kind = _arrays.kind_of(x)
    if isinstance(kind, Scalar):
        convert = getattr(layer, "_from_numbers", None)  # IDs must not take the layer's dtype
        result = layer.forward(convert(x) if convert else from_numbers(x, layer.dtype), out)
        return kind.finish(x, result) if out is None else result
    source = kind.borrow(x)
    if type(layer) is UniformHash:  # spares a second borrowing
        return _arrays.apply(layer.forward, x, out, source=source)
    layer._check_call(source, None if out is None else _arrays.kind_of(out).borrow_out(out))
    return layer.forward_local(x, out)


def backward(layer: Layer, grad: Any) -> Any:
    if getattr(grad, "_is_distributed", False):
        from hashlayer._layers import distributed

        return distributed.backward(layer, grad)
    kind = _arrays.kind_of(grad)
    if isinstance(kind, Scalar):
        return kind.finish(grad, backward(layer, from_numbers(grad, layer.dtype)))
    source = kind.borrow(grad)
    layer._check_gradient(source.shape, source.dtype)
    return layer.backward_local(grad)


def _arguments(layer: Layer) -> dict[str, Any]:
    """Those of Layer.__init__."""
    return {
        "dtype": layer.dtype.name,
        "layout": layer.layout,
        "device": layer.device,
        "name": layer.name,
    }


def _links(layer: Layer) -> tuple[Any, ...]:
    return layer.parents, layer.children, layer.weights, layer.input_dims


def describe(layer: Layer) -> str:
    arguments = {**layer.get_config(), **_arguments(layer)}
    return f"{type(layer).__name__}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})"


def equals(a: Layer, b: Layer) -> bool:
    return (_arguments(a), a.get_config(), _links(a)) == (_arguments(b), b.get_config(), _links(b))


def reduce(layer: Layer) -> tuple[Any, ...]:
    """A subclass's own attributes travel as any object's do, so it need not be registered."""
    arguments = (type(layer), _arguments(layer), _links(layer), layer.output_dims)
    return rebuild, arguments, layer.__getstate__()


def rebuild(
    cls: type[Layer], arguments: dict[str, Any], links: tuple[Any, ...], output_dims: object
) -> Layer:
    """Pickles name this function. It runs no code of `cls`, whose own attributes come later."""
    layer = Layer.__new__(cls)
    Layer.__init__(layer, **arguments)
    layer.parents, layer.children, layer.weights, input_dims = links
    if input_dims is not None:
        layer._set_dims(input_dims, output_dims)
    return layer
