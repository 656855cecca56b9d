"""Lends every kind of array to C as an ndarray or a DeviceArray, and gives results their kind.

An operation is written once for those two, as `fill(source, target)`, and apply() does the rest.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hashlayer import _core
from hashlayer._arrays.host import Masked, Scalar, Sequence
from hashlayer._arrays.kind import DType, Kind, Native, Shape
from hashlayer._arrays.protocols import Producer

__all__ = ["Native", "apply", "borrow", "empty", "fill_out", "loaded", "to_host"]

# (a library's module, its array types, our adapter). An array proves that its library is loaded.
_LIBRARIES = (
    ("torch", "Tensor", "pytorch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("jax.core", "Tracer", "jax"),
)


def loaded(module: str, name: str) -> Any:
    """A class, if its module is loaded. If not it has no instances, and nor has ()."""
    return getattr(sys.modules.get(module), name, ())


@functools.lru_cache(256)
def _kind_of(cls: type) -> Kind:
    if issubclass(cls, np.ndarray | _core.DeviceArray):
        masked = cls is not np.ndarray and issubclass(cls, np.ma.MaskedArray)
        return Masked() if masked else Kind()
    if issubclass(cls, np.generic | int | float | complex | str | bytes):
        return Scalar()
    if issubclass(cls, list | tuple | range):
        return Sequence()
    for module, name, adapter in _LIBRARIES:
        if issubclass(cls, loaded(module, name)):
            return importlib.import_module(f"{__name__}.{adapter}").KIND
    return Producer()


def kind_of(x: object) -> Kind:
    return _kind_of(type(x))  # type: ignore[arg-type]


def borrow(x: object) -> Native:
    """`x`'s own memory, to read. Use it at once: it remembers the library's current stream."""
    return kind_of(x).borrow(x)


def fill_out(out: Any, fill: Callable[[Native], object], x: object = None) -> Any:
    """Calls `fill` on `out`'s own memory, and returns `out`. `x` is the input, if there is one."""
    kind = kind_of(out)
    if isinstance(kind_of(x), Masked) and not isinstance(kind, Masked):
        raise TypeError("the input is a masked array, so out must be one too, to keep the mask")
    fill(kind.borrow_out(out))
    kind.wrote(out, x)
    return out


def apply(
    fill: Callable[[Any, Any], object],
    x: object,
    out: object = None,
    *,
    shape: Shape | None = None,
    dtype: DTypeLike | None = None,
    source: Native | None = None,
) -> Any:
    """Calls `fill(source, target)`, and returns `out` or else a new array of `x`'s kind and place.

    A new array has `x`'s shape and dtype unless others are given; given a shape, it is in C order.
    `fill` checks `out`. Pass `source` if `x` has been borrowed already.
    """
    kind = kind_of(x)
    if source is None:
        source = kind.borrow(x)
    if out is not None:
        return fill_out(out, functools.partial(fill, source), x)
    result, target = kind.empty(x, source, shape, None if dtype is None else np.dtype(dtype))
    fill(source, target)
    return kind.finish(x, result)


def empty(shape: Shape, dtype: DType, place: str) -> Native:
    """A new C-ordered array on "cpu" or "cuda:N"."""
    return np.empty(shape, dtype) if place == "cpu" else _core.device_empty(shape, dtype, place)


def to_host(x: object) -> NDArray[Any]:
    """`x` itself as an ndarray if it is on the host; else a copy, once pending work is done."""
    source = borrow(x)
    return source if isinstance(source, np.ndarray) else source.numpy()


def to_device(x: object, device: str = "cuda") -> _core.DeviceArray:
    """A copy of `x` on a GPU."""
    source = borrow(x)
    if _core.device_name(device) in ("auto", "cuda") and source.device != "cpu":
        device = source.device
    target = _core.device_empty(source.shape, source.dtype.newbyteorder("="), device)
    _core.copy(source, target)
    return target


def _zero(_source: Native, target: Native) -> None:
    if isinstance(target, np.ndarray):
        target.fill(0)
    else:
        _core.zero(target)


def zeros_like(x: object, shape: Shape | None = None) -> Any:
    return apply(_zero, x, shape=shape)


def synchronize(x: object) -> None:
    """Waits for all work on the GPU that `x` lives on, if it lives on one."""
    if (device := borrow(x).device) != "cpu":
        _core.gpu_synchronize(int(device.removeprefix("cuda:")))


class _Addresses:
    """Shows NumPy where a GPU array's entries are, for it to reason about and never to read."""

    def __init__(self, array: _core.DeviceArray) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (array._address, True),
            "shape": array.shape,
            "strides": array.strides,
            "typestr": array.dtype.str,
        }


def share_memory(*pair: Native) -> bool:
    """Whether two arrays in one place have a byte in common, or it is too hard to tell."""
    a, b = (x if isinstance(x, np.ndarray) else np.asarray(_Addresses(x)) for x in pair)
    try:
        return np.shares_memory(a, b, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def uniform_hash(x: object, out: object, device: str) -> Any:
    return apply(
        lambda source, target: _core.uniform_hash(source, out=target, device=device), x, out
    )
