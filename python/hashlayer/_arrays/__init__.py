"""Lends every kind of array to C as an ndarray or a DeviceArray, and gives results their kind.

An operation is written once for those two, as `fill(*sources, target)`, and apply() does the rest.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _core
from hashlayer._arrays import libraries
from hashlayer._arrays.host import Container, Masked, Scalar, Sequence
from hashlayer._arrays.kind import DType, Kind, Native, Shape
from hashlayer._arrays.libraries import loaded
from hashlayer._arrays.protocols import Producer
from hashlayer._checks import gpu_ordinal
from hashlayer._messages import shorten

__all__ = ["Native", "apply", "borrow", "borrow_out", "empty", "loaded", "to_host"]

# (a library's module, its array types, our adapter).
_LIBRARIES = (
    ("torch", "Tensor", "pytorch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("jax.core", "Tracer", "jax"),
)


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
    if libraries.family_of_class(cls) not in (None, "expression"):
        return Container()
    return Producer()


def kind_of(x: object) -> Kind:
    return _kind_of(type(x))  # type: ignore[arg-type]


_NO_BFLOAT16 = (
    "bfloat16 is not supported: expected float32 or float64 values, or integer IDs. "
    "A cast changes the hash, so make it yourself, as with x.float()"
)


def borrow(x: object, bfloat16: bool = False) -> Native:
    """`x`'s own memory, to read. Use it at once: it remembers the library's current stream.

    NumPy has no bfloat16, so a caller that takes it must say so. It comes as `_core.BFLOAT16`.
    """
    source = _kind_of(type(x)).borrow(x)  # type: ignore[arg-type]
    if source.dtype is _core.BFLOAT16 and not bfloat16:
        raise TypeError(_NO_BFLOAT16)
    return source


def borrow_numbers(x: object, name: str) -> Native:
    """The memory of the argument `name`, whose entries are to be sent to other ranks."""
    if x is None:
        raise TypeError(f"{name} must be an array, not NoneType")
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} must be an array without a mask, not {type(x).__name__}")
    source = borrow(x)
    if source.dtype.kind not in "biufc":
        raise TypeError(
            f"{name} must hold integers, floats or other numbers, not {shorten(source.dtype)}"
        )
    return source


def borrow_out(out: object, bfloat16: bool = False) -> Native:
    """`out`'s own memory, to write."""
    target = kind_of(out).borrow_out(out)
    if target.dtype is _core.BFLOAT16 and not bfloat16:
        raise TypeError(_NO_BFLOAT16)
    return target


def apply(
    fill: Callable[..., object],
    inputs: tuple[object, ...],
    out: object = None,
    *,
    plan: Callable[..., tuple[Shape, DType]] | None = None,
    sources: tuple[Native, ...] | None = None,
    device: str = "auto",
    bfloat16: bool = False,
) -> Any:
    """Borrows `inputs`, calls `fill(*sources, target)`, and returns `out` or else a new array.

    `plan(*sources)` checks the inputs, and gives the result's shape and dtype. `out` must have
    those, and a new array has them, in C order. With no plan, `fill` checks `out`, and a new array
    is like the first input. A new array has the first input's kind and place; with no inputs it is
    NumPy's, or a DeviceArray on `device`. Pass `sources` if the inputs have been borrowed already.
    """
    if sources is None:
        sources = ()
        for each in inputs:  # a comprehension would add a tenth to a small tensor's time
            sources += (borrow(each, bfloat16),)
    shape, dtype = plan(*sources) if plan else (None, None)
    x = inputs[0] if inputs else None
    if out is not None:
        kind = kind_of(out)
        if isinstance(kind_of(x), Masked) and not isinstance(kind, Masked):
            raise TypeError("the input is a masked array, so out must be one too, to keep the mask")
        target = borrow_out(out, bfloat16)
        if dtype is not None and dtype != target.dtype and dtype != target.dtype.newbyteorder():
            raise TypeError(f"out must have dtype {dtype}, not {shorten(target.dtype)}")
        if shape is not None and target.shape != shape:
            raise ValueError(f"out must have shape {shape}, not {target.shape}")
        fill(*sources, target)
        kind.wrote(out, x)
        return out
    if not inputs:
        assert shape is not None and dtype is not None
        target = empty(shape, dtype, _core.choose_device(device))
        fill(target)
        return target[()] if not shape and isinstance(target, np.ndarray) else target
    kind = _kind_of(type(x))  # type: ignore[arg-type]
    result, target = kind.empty(x, sources[0], shape, dtype)
    fill(*sources, target)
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
    return apply(
        _zero,
        (x,),
        plan=None if shape is None else lambda like: (shape, like.dtype.newbyteorder("=")),
    )


def synchronize(x: object) -> None:
    """Waits for all work on the GPU that `x` lives on, if it lives on one."""
    if (device := borrow(x).device) != "cpu":
        _core.gpu_synchronize(gpu_ordinal(device))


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


def uniform_hash(x: object, out: object, device: str, sources: tuple[Native] | None = None) -> Any:
    def fill(source: Native, target: Native) -> None:
        _core.uniform_hash(source, out=target, device=device)

    return apply(fill, (x,), out, sources=sources)
