"""What a user's layer would lose in a checkpoint, which holds only its config and its `weights`.

The findings are warnings and not errors, since a program may restore such things by itself.
"""

import functools
import inspect
from collections.abc import Container, Iterator
from numbers import Number

from hashlayer._core import Layer
from hashlayer._layers.comparing import spell
from hashlayer._layers.registry import RESERVED_KEYS
from hashlayer._messages import shorten, show
from hashlayer._random.weights import Weights


def _attributes(layer: Layer) -> dict[str, object]:
    return getattr(layer, "__dict__", {})


def _weights_in_attributes(layer: Layer) -> Iterator[tuple[str, Weights]]:
    """Looks inside lists, tuples, dicts and inner layers too."""
    seen = {id(layer)}
    for name, value in _attributes(layer).items():
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, Weights):
                yield name, item
            elif isinstance(item, Layer | list | tuple | dict) and id(item) not in seen:
                seen.add(id(item))
                if isinstance(item, Layer):
                    pending += [*item.weights, *_attributes(item).values()]
                else:
                    pending += item.values() if isinstance(item, dict) else item


@functools.lru_cache(256)
def _defaults(cls: type) -> dict[str, object]:
    """The constructor's own optional arguments."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.default is not parameter.empty and name not in RESERVED_KEYS
    }


def _is_same(value: object, default: object) -> bool:
    if isinstance(value, Number) and isinstance(default, Number):
        return value is default or value == default
    return spell(value) == spell(default)


def left_out(layer: Layer, config: Container[str], saved: Container[int]) -> Iterator[str]:
    """A warning for each thing that a file lacks. `saved` has the ids of the file's objects."""
    cls: type = type(layer)
    attributes = _attributes(layer)
    for name, default in _defaults(cls).items():
        value = attributes.get(name, attributes.get(f"_{name}", default))
        if name not in config and not _is_same(value, default):
            yield (
                f"layer {show(layer.name)} has {name}={show(value)}, which was not saved, so it "
                f"will load with {show(default)}: add it to {cls.__name__}.get_config()"
            )
    for name, weights in _weights_in_attributes(layer):
        if id(weights) not in saved:
            yield (
                f"layer {show(layer.name)} has weights {show(weights.name)} in "
                f"self.{shorten(name)}, which were not saved: put them in the list self.weights"
            )


def unused(layer: Layer, fresh: list[Weights], loaded: list[Weights]) -> Iterator[str]:
    """A warning for each sign that a layer ignores the weights that it was loaded with.

    `fresh` are the weights that its constructor made, which the `loaded` ones have replaced.
    """
    kept, replaced = set(map(id, layer.weights)), set(map(id, fresh))
    for weights in loaded:
        if id(weights) not in kept:
            yield (
                f"{type(layer).__name__}.setup() has replaced the saved weights "
                f"{show(weights.name)} of layer {show(layer.name)}: it should make weights only "
                "if self.weights is empty"
            )
    for name, weights in _weights_in_attributes(layer):
        if id(weights) in replaced:
            yield (
                f"self.{shorten(name)} of layer {show(layer.name)} holds the weights "
                f"{show(weights.name)} that its constructor made, and not the saved ones: reach "
                "them through self.weights each time"
            )
