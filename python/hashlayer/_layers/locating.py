"""Layer.locate: where the array that a hook was given lies in the whole."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from hashlayer import _arrays
from hashlayer._arrays.kind import Shape
from hashlayer._distributed.placement import Patch, Placement, slices
from hashlayer._mpi.grid import Grid


@dataclass(frozen=True)
class Location:
    """The entries `x.reshape(len(x), -1)[index]` of an array `x` of `shape` on `grid`."""

    grid: Grid
    shape: Shape
    index: tuple[slice, slice]


@dataclass(frozen=True)
class Argument:
    """What a hook is given: the entries `patch` of the array `of`, in the shape `shape`."""

    of: Placement
    patch: Patch
    shape: Shape

    @classmethod
    def shard(cls, of: Placement) -> "Argument":
        return cls(of, of.patch, of.local_shape)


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
    assert given.of.grid is not None
    if shape == given.shape:
        return Location(given.of.grid, given.of.shape, slices(given.patch))
    if given.of.layout == "data_parallel" and shape[:1] == given.shape[:1]:
        patch = given.patch[0], range(math.prod(shape[1:]))
        return Location(given.of.grid, (given.of.shape[0], *shape[1:]), slices(patch))
    raise ValueError(
        f"locate takes the shard that the hook was given, of shape {given.shape}, "
        f"not an array of shape {shape}"
    )
