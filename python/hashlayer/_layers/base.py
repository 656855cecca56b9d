"""Layers as values: their fields, their text and their pickles."""

import enum
import itertools
from collections.abc import Iterable
from typing import Any

from hashlayer._checks import check_dtype, check_layout
from hashlayer._core import Layer, UniformHash

_unnamed = itertools.count()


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
    from hashlayer._random.weights import Weights

    return _checked_list(weights, "weights", Weights)


def check_field(value: object, field: str) -> object:
    """Checks what is assigned to a layer's name, parents, children or weights."""
    if field != "name":
        return checked_weights(value) if field == "weights" else checked_names(value, field)
    if not isinstance(value, str):
        raise TypeError(f"a layer's name must be a str, not {type(value).__name__}")
    if not value:
        raise ValueError("a layer's name must not be empty")
    return str.__str__(value)


def first_fields(dtype: Any, layout: str, device: str, name: object) -> tuple[object, ...]:
    """A new layer's name, parents, children, weights, dtype, layout and device."""
    form = check_dtype(dtype), check_layout(layout), device
    name = f"layer{next(_unnamed)}" if name is None else check_field(name, "name")
    return name, [], [], [], *form


def _arguments(layer: Layer) -> dict[str, Any]:
    """Those of Layer.__init__."""
    return {
        "dtype": layer.dtype.name,
        "layout": layer.layout,
        "device": layer.device,
        "name": layer.name,
    }


def describe(layer: Layer) -> str:
    arguments = {**layer.get_config(), **_arguments(layer)}
    return f"{type(layer).__name__}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})"


def reduce(layer: Layer) -> tuple[Any, ...]:
    """A subclass's own attributes travel as any object's do, so it need not be registered."""
    links = layer.parents, layer.children, layer.weights, layer.input_dims
    arguments = (type(layer), _arguments(layer), links, layer.output_dims)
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


# Pickles name that module, which never moves.
Backprop.__module__ = rebuild.__module__ = "hashlayer._layer"
