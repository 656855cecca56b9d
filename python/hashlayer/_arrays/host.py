"""Masked arrays, scalars, lists, and the columns and tables of data frame libraries."""

from collections import UserList, deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer._arrays import containers, libraries
from hashlayer._arrays.kind import DType, Kind, Native, refuse_out
from hashlayer._messages import show

_LISTS = (list, tuple, range, deque, UserList)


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


class Container(Kind):
    def borrow(self, x: Any) -> Native:
        return containers.to_numpy(x)

    def borrow_out(self, out: Any) -> Native:
        raise refuse_out(out)


class Scalar(Container):
    def borrow(self, x: Any) -> Native:
        return np.asarray(x)

    def finish(self, x: Any, result: Any) -> Any:
        if result.ndim:
            return result
        return result[()] if isinstance(x, np.generic) else result.item()


class Leaves:
    """Nested lists, and what they hold, which np.asarray() would promote to one type."""

    def __init__(self, x: Any) -> None:
        self.dtypes: set[DType] = set()  # of all but Python's own ints and floats
        self.has_floats = False  # of Python's own
        self.with_ints: list[Any] = []  # the innermost lists that hold Python's own ints
        # These have every container in them as an ndarray.
        self.lists = self._read(x) if isinstance(x, _LISTS) else self._read([x])[0]

    def _read(self, items: Any) -> Any:
        types = {int} if isinstance(items, range) else set(map(type, items))
        self.has_floats |= float in types
        if int in types:
            self.with_ints.append(items)
        return items if types <= {int, float} else [self._read_one(item) for item in items]

    def _read_one(self, item: Any) -> Any:
        if isinstance(item, _LISTS):
            return self._read(item)
        if type(item) not in (int, float):
            if type(item) is not np.ndarray and not isinstance(item, np.generic):
                is_container = libraries.exports_numpy(item) or libraries.exports_arrow(item)
                item = containers.to_numpy(item, "an array in the list") if is_container else item
            self.dtypes.add(np.asarray(item).dtype.newbyteorder("="))
        return item


def _refuse_mixture(what: object, dtype: DType) -> TypeError:
    return TypeError(
        f"the list mixes {what} with {dtype}, and a cast changes the hash: make it one array "
        "yourself, as with np.array(x, dtype='float32')"
    )


def from_numbers(x: Any, dtype: DType | None = None) -> NDArray[Any]:
    """A number or nested lists as an array. Python's floats have no dtype, and so take `dtype`.

    Integers that no one integer type holds, such as -1 and 2**63, stay objects.
    """
    if type(x) is float:
        return np.asarray(x, dtype)
    if type(x) is list and set(map(type, x)) == {int} and (array := np.array(x)).dtype.kind != "f":
        return array  # a list of IDs, which needs none of the checks below
    leaves = Leaves(x)
    array, kinds = np.asarray(leaves.lists), {own.kind for own in leaves.dtypes}
    if array.dtype.kind in "iu" and "b" in kinds:
        raise TypeError("the list mixes bools with integers: for a bool's number, use int()")
    if array.dtype.kind != "f":
        return array
    if array.size and not leaves.has_floats and kinds <= {"i", "u"}:
        return np.array(leaves.lists, object)
    if cast := leaves.dtypes - {array.dtype.newbyteorder("=")}:
        raise _refuse_mixture(min(map(str, cast)), array.dtype)
    if dtype is not None and not leaves.dtypes:
        array = array.astype(dtype, copy=False)
    for items in leaves.with_ints:
        for item in items:
            if type(item) is int and abs(item) > 2**24 and float(array.dtype.type(item)) != item:
                raise _refuse_mixture(f"the int {show(item)}, which would be rounded,", array.dtype)
    return array


class Sequence(Scalar):
    def borrow(self, x: Any) -> Native:
        return from_numbers(x)
