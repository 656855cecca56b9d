"""Brings columns of IDs to C, without a copy wherever C can read their memory."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _arrays, _core
from hashlayer._arrays import containers, libraries
from hashlayer._arrays.containers import Entries
from hashlayer._arrays.libraries import COLUMNS, family, loaded
from hashlayer.ids._keys import AS_THEY_ARE, SINGLE, Part
from hashlayer.ids._rules import Rule

# The results, and if asked for, a bit for each ID that is missing, the first in the lowest.
Hashed = tuple[NDArray[Any], NDArray[np.uint8] | None]

_Column = tuple[object, NDArray[np.bool_] | None, object, bool, int]  # as _core.hash_ids takes it


def is_single(ids: Any) -> bool:
    """Whether `ids` is a number, or another single ID that might pass for a container."""
    return isinstance(ids, SINGLE) or ids is loaded("numpy.ma", "masked")


def is_column(ids: Any) -> bool:
    """Whether `ids` is any container but a tensor, which has a way of its own."""
    if found := family(ids):
        return found != "expression"
    if is_single(ids):
        return False
    if isinstance(ids, (np.ndarray, Sequence)) or libraries.exports_arrow(ids):
        return not isinstance(ids, memoryview)
    return libraries.exports_numpy(ids) and not libraries.is_tensor(ids)


def is_many(ids: Any) -> bool:
    return is_column(ids) or (libraries.is_tensor(ids) and not is_single(ids))


def check_not_table(ids: object) -> None:
    if family(ids) == "table":
        raise TypeError(
            f"IDs must be one column, not a {type(ids).__name__}: select the column, or join "
            "several with hashlayer.ids.key()"
        )


def _entries(ids: Any) -> Entries:
    if isinstance(ids, list | tuple | range):
        return Entries(ids)
    check_not_table(ids)
    if is_column(ids):
        return containers.unpack(ids) or Entries(list(ids))
    if not is_many(ids):
        return Entries(np.fromiter([ids], object).reshape(()))
    if not isinstance(source := _arrays.borrow(ids), np.ndarray):
        raise TypeError(
            "key(), as_date() and as_uuid() work on the CPU, but a column is on "
            f"{source.device}: copy it to the host"
        )
    return Entries(source)


def _column(ids: Any, form: int) -> _Column:
    data, mask = (ids, None) if type(ids) in (np.ndarray, list) else _entries(ids)
    if isinstance(data, np.ndarray):
        if data.dtype.kind == "U" and not data.dtype.isnative:
            data = np.asarray(data, data.dtype.newbyteorder("="))
    elif not isinstance(data, list | tuple | range):
        may_wrap_polars = "polars" in sys.modules and family(data) not in COLUMNS
        if hasattr(data, "__arrow_c_array__"):
            schema, array = data.__arrow_c_array__()
            return array, None, schema, may_wrap_polars, form
        return data.__arrow_c_stream__(), None, None, may_wrap_polars, form
    return data, mask, None, False, form


def hash_nothing(rule: Rule, count: int = 0, compact: bool = False) -> NDArray[Any]:
    """The results of `count` missing IDs, which show the dtype and what a missing ID gets."""
    return _core.hash_ids((([None] * count, None, None, False, AS_THEY_ARE),), rule, True, compact)[
        0
    ]


def _hash_categories(
    ids: Any, form: int, rule: Rule, masking: bool, compact: bool
) -> Hashed | None:
    """Hashes each category once. If one is at fault, only the IDs can tell whether it is in use."""
    if not isinstance(ids.dtype, sys.modules["pandas"].CategoricalDtype):
        return None
    array = getattr(ids, "array", ids)
    codes, categories = array.codes, array.categories
    if len(categories) <= len(codes) and (masking or codes.min(initial=0) == 0):
        with contextlib.suppress(TypeError, ValueError):
            results, _ = _core.hash_ids((_column(categories, form),), rule, False, compact)
            missing = np.packbits(codes < 0, bitorder="little") if masking else None
            return np.concatenate([results, hash_nothing(rule, 1, compact)])[codes], missing
    return None


def hash_parts(parts: tuple[Part, ...], rule: Rule, masking: bool, compact: bool = False) -> Hashed:
    """Hashes one column, or the keys that several make. `compact` is as for _core.hash_ids."""
    if len(parts) > 1:
        return _core.hash_ids(tuple([_column(*part) for part in parts]), rule, masking, compact)
    ids, form = parts[0]
    if family(ids) == "pandas" and (hashed := _hash_categories(ids, form, rule, masking, compact)):
        return hashed
    return _core.hash_ids((_column(ids, form),), rule, masking, compact)


def unpack_bits(bits: NDArray[np.uint8], count: int) -> NDArray[np.bool_]:
    return np.unpackbits(bits, count=count, bitorder="little").view(bool)
