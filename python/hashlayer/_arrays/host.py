"""Masked arrays, scalars and lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer._arrays.kind import DType, Kind, Native, refuse_out


def _mask_for(x: Any, result: NDArray[Any]) -> Any:
    """A copy of `x`'s mask, repeated along any axes that `result` adds."""
    mask = np.ma.getmask(x)
    if mask is np.ma.nomask or result.shape[: mask.ndim] != mask.shape:
        return np.ma.nomask
    added = tuple(range(mask.ndim, result.ndim))
    return np.broadcast_to(np.expand_dims(mask, added), result.shape).copy()


class Masked(Kind):
    def wrote(self, out: Any, x: Any) -> None:
        out.mask = _mask_for(x, out)

    def finish(self, x: Any, result: Any) -> Any:
        return np.ma.MaskedArray(result, _mask_for(x, result))


class Scalar(Kind):
    def borrow(self, x: Any) -> Native:
        return np.asarray(x)

    def borrow_out(self, out: Any) -> Native:
        raise refuse_out(out)

    def finish(self, x: Any, result: Any) -> Any:
        if result.ndim:
            return result
        return result[()] if isinstance(x, np.generic) else result.item()


def _leaf_types(items: Any) -> set[Any]:
    """The Python types of the plain numbers in nested lists, and the dtypes of all else."""
    found: set[Any] = set(map(type, items))
    if not found <= {int, float}:
        found &= {int, float}
        for item in items:
            if isinstance(item, list | tuple | range):
                found |= _leaf_types(item)
            elif type(item) not in (int, float):
                found.add(np.asarray(item).dtype.newbyteorder("="))
    return found


def from_numbers(x: Any, dtype: DType | None = None) -> NDArray[Any]:
    """A number or nested lists as an array. Python's floats have no dtype, and so take `dtype`."""
    array = np.asarray(x)
    if array.dtype.kind != "f":
        return array
    leaves = _leaf_types([x])
    dtypes = {leaf for leaf in leaves if isinstance(leaf, np.dtype)}
    if cast := dtypes - {array.dtype.newbyteorder("=")}:
        raise TypeError(
            f"the list mixes {min(map(str, cast))} with {array.dtype}, and a cast changes the "
            "hash: make it one array yourself, as with np.array(x, dtype='float32')"
        )
    return array if dtypes or dtype is None else array.astype(dtype, copy=False)


class Sequence(Scalar):
    def borrow(self, x: Any) -> Native:
        return from_numbers(x)
