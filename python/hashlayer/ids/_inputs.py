"""Brings each kind of container to C without a copy, and gives the result its form."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _arrays, _core
from hashlayer._arrays import loaded
from hashlayer.ids import _rules
from hashlayer.ids._rules import Rule

Hashed = tuple[NDArray[Any], NDArray[np.bool_] | None]  # the results, and which IDs are missing

_SINGLE = (str, int, bytes, float, np.generic, bytearray)


def _from_numpy(ids: NDArray[Any], rule: Rule, masking: bool) -> Hashed:
    masked = isinstance(ids, loaded("numpy.ma", "MaskedArray"))
    mask = np.ma.getmask(ids) if masked else None
    if ids.dtype.kind == "U" and not ids.dtype.isnative:
        ids = np.asarray(ids, ids.dtype.newbyteorder("="))
    return _core.hash_ids(ids, rule, masking, mask if isinstance(mask, np.ndarray) else None)


def _from_arrow(ids: Any, rule: Rule, masking: bool) -> Hashed:
    if isinstance(ids, loaded("polars", "Series")) and ids.dtype == loaded("polars", "Object"):
        return _core.hash_ids(ids.to_list(), rule, masking)  # its Arrow form holds addresses
    if hasattr(ids, "__arrow_c_array__"):
        schema, array = ids.__arrow_c_array__()
        return _core.hash_arrow_ids(array, rule, masking, schema)
    return _core.hash_arrow_ids(ids.__arrow_c_stream__(), rule, masking)


def _from_categorical(ids: Any, rule: Rule, masking: bool) -> Hashed:
    """Hashes each category once. If one is at fault, only the IDs can tell whether it is in use."""
    codes, categories = ids.codes, ids.categories
    if len(categories) <= len(codes) and (masking or codes.min(initial=0) == 0):
        with contextlib.suppress(TypeError, ValueError):
            results, _ = _from_pandas(categories, rule, False)
            blank, _ = _core.hash_ids([None], rule, True)
            return np.concatenate([results, blank])[codes], (codes < 0 if masking else None)
    if len(categories) == 0:
        return _core.hash_ids([None] * len(codes), rule, masking)
    values = np.asarray(categories)[codes]
    return _from_numpy(np.ma.MaskedArray(values, codes < 0), rule, masking)


def _from_pandas(ids: Any, rule: Rule, masking: bool) -> Hashed:
    """Unlike pandas' Arrow export, this needs no pyarrow, and leaves mixed objects as they are."""
    pandas = sys.modules["pandas"]
    if isinstance(ids, pandas.RangeIndex):
        return _core.hash_ids(range(ids.start, ids.stop, ids.step), rule, masking)
    if isinstance(ids, pandas.MultiIndex):
        raise TypeError("IDs must be one column, not a MultiIndex: use get_level_values()")
    array = ids.array if isinstance(ids, pandas.Series | pandas.Index) else ids
    if isinstance(array, pandas.Categorical):
        return _from_categorical(array, rule, masking)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), rule, masking)
    if hasattr(array, "_data") and hasattr(array, "_mask"):  # nullable; the public ways copy
        return _core.hash_ids(array._data, rule, masking, array._mask)
    if isinstance(array, pandas.arrays.NumpyExtensionArray) or array.dtype.kind in "mM":
        return _from_numpy(np.asarray(array), rule, masking)
    return _from_numpy(np.asarray(array.astype(object)), rule, masking)  # never by way of floats


def _from_column(ids: Any, rule: Rule, masking: bool) -> Hashed | None:
    if isinstance(ids, np.ndarray):
        return _from_numpy(ids, rule, masking)
    if isinstance(ids, list | tuple | range):
        return _core.hash_ids(ids, rule, masking)
    if pandas := sys.modules.get("pandas"):
        if isinstance(ids, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
            return _from_pandas(ids, rule, masking)
        if isinstance(ids, pandas.DataFrame):
            raise TypeError("IDs must be one column, not a DataFrame: select the column")
    if hasattr(ids, "__arrow_c_array__") or hasattr(ids, "__arrow_c_stream__"):
        return _from_arrow(ids, rule, masking)
    if _is_tensor(ids):
        return None
    if hasattr(ids, "__array__"):
        return _from_numpy(np.asanyarray(ids), rule, masking)
    if isinstance(ids, Sequence) and not isinstance(ids, memoryview):
        return _core.hash_ids(list(ids), rule, masking)
    return None


def _is_tensor(ids: object) -> bool:
    return hasattr(type(ids), "__dlpack__") or hasattr(ids, "__cuda_array_interface__")


def _from_tensor(ids: Any, rule: Rule) -> Any:
    def plan(source: _arrays.Native) -> tuple[tuple[int, ...], np.dtype[Any]]:
        if source.dtype.kind not in "iu":
            raise TypeError(
                f"a tensor of IDs must hold integers, not {source.dtype}: load them as such"
            )
        like, _ = _core.hash_ids((), rule, False)
        return (*source.shape, *like.shape[1:]), like.dtype

    if rule.function == _rules.HEX or rule.labels:  # no tensor can hold strings
        plan(source := _arrays.borrow(ids))
        return _core.hash_ids(_arrays.to_host(source), rule, False)[0]
    return _arrays.apply(
        lambda source, target: _core.hash_ids_into(source, rule, target), (ids,), plan=plan
    )


def _masked(result: NDArray[Any], mask: NDArray[np.bool_], rule: Rule) -> Any:
    """NumPy's own fill values, True and 999999, would assign those who have no ID."""
    blank, _ = _core.hash_ids([None], rule, True)
    if result.ndim > mask.ndim:
        mask = np.repeat(mask[..., None], result.shape[-1], axis=-1)
    fill: Any = blank.ravel()[0, ...]  # an array, since a bare None would mean the default
    return np.ma.MaskedArray(result, mask, fill_value=fill)


def apply(rule: Rule, ids: Any, missing: str) -> Any:
    if missing not in ("raise", "mask"):
        raise ValueError(f"missing must be 'raise' or 'mask', not {missing!r}")
    masking = missing == "mask"
    if not isinstance(ids, _SINGLE) and ids is not loaded("numpy.ma", "masked"):
        if hashed := _from_column(ids, rule, masking):
            result, mask = hashed
            return result if mask is None else _masked(result, mask, rule)
        if _is_tensor(ids):
            return _from_tensor(ids, rule)
    single = _core.hash_id(ids, rule, masking)
    if single is None:  # not np.ma.masked, which holds a 0: the first part, the first bucket
        return apply(rule, np.array(None), missing)
    return single if rule.labels is None else rule.labels[single]
