"""Layer.locate: where the array that a hook was given lies in the whole."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from hashlayer import _arrays
from hashlayer._arrays.kind import Shape
from hashlayer._distributed.placement import Placement, slices
from hashlayer._mpi.grid import Grid


@dataclass(frozen=True)
class Location:
    """The entries `x.reshape(len(x), -1)[index]` of an array `x` of `shape` on `grid`."""

    grid: Grid
    shape: Shape
    index: tuple[slice, slice]


class Argument(NamedTuple):
    """What a hook is given: this rank's shard `of` an array, or a matrix of its whole samples."""

    of: Placement
    has_all_features: bool = False


# It is not kept on the layer, so that a layer which a hook calls on its shard finds it too.
_ARGUMENT = ContextVar[Argument | None]("argument", default=None)


def call_hook(hook: Callable[..., Any], argument: Argument, *arguments: object) -> Any:
    token = _ARGUMENT.set(argument)
    try:
        return hook(*arguments)
    finally:
        _ARGUMENT.reset(token)


def locate(x: object) -> Location:
    shape, given = _arrays.borrow(x).shape, _ARGUMENT.get()
    if given is None:
        return Location(Grid("self"), shape, Placement(shape).index)
    of = given.of
    assert of.grid is not None
    samples, features = of.patch[0], (of.whole if given.has_all_features else of.patch)[1]
    expected = (len(samples), len(features)) if given.has_all_features else of.local_shape
    if shape == expected:
        return Location(of.grid, of.shape, slices((samples, features)))
    if of.layout == "data_parallel" and shape[:1] == expected[:1]:
        features = range(math.prod(shape[1:]))
        return Location(of.grid, (of.shape[0], *shape[1:]), slices((samples, features)))
    raise ValueError(
        f"locate takes the shard that the hook was given, of shape {expected}, "
        f"not an array of shape {shape}"
    )
