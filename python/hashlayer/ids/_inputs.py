"""Sends each kind of input on its way, and gives the result the form that goes with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _arrays, _core
from hashlayer._arrays import libraries
from hashlayer._messages import shorten, show
from hashlayer.ids import _columns, _frames, _keys, _rules
from hashlayer.ids._keys import AS_THEY_ARE, Part
from hashlayer.ids._rules import Rule


def _masked(result: NDArray[Any], missing: NDArray[np.uint8], rule: Rule) -> Any:
    """NumPy's own fill values, True and 999999, would assign those who have no ID."""
    blank = _columns.hash_nothing(rule, 1)
    mask = _columns.unpack_bits(missing, result.size // blank.size)
    mask = np.repeat(mask, blank.size) if blank.size > 1 else mask
    fill: Any = blank.ravel()[0, ...]  # an array, since a bare None would mean the default
    return np.ma.MaskedArray(result, mask.reshape(result.shape), fill_value=fill)


def _from_tensor(ids: Any, rule: Rule) -> Any:
    def plan(source: _arrays.Native) -> tuple[tuple[int, ...], np.dtype[Any]]:
        if source.dtype.kind not in "iu":
            raise TypeError(
                f"a tensor of IDs must hold integers, not {shorten(source.dtype)}: "
                "load them as such"
            )
        like = _columns.hash_nothing(rule)
        return (*source.shape, *like.shape[1:]), like.dtype

    if rule.function == _rules.HEX or rule.labels:  # no tensor can hold strings
        plan(source := _arrays.borrow(ids))
        return _columns.hash_parts(((_arrays.to_host(source), AS_THEY_ARE),), rule, False)[0]
    return _arrays.apply(
        lambda source, target: _core.hash_ids_into(source, rule, target), (ids,), plan=plan
    )


def _refuse_null(ids: object) -> TypeError:
    found, advice = type(ids).__name__, "wrap the IDs in such a column, or pass missing='mask'"
    if hasattr(type(ids), "map_partitions"):
        found, advice = f"partitioned {found}", "hash each partition, with map_partitions()"
    return TypeError(
        "missing='null' takes a column of pandas, polars or pyarrow, whose results can hold nulls, "
        f"not a {found}: {advice}"
    )


def _from_one(id: Any, rule: Rule, missing: str) -> Any:
    single = _core.hash_id(id, rule, missing != "raise")
    if single is None:  # not np.ma.masked, which holds a 0: the first part, the first bucket
        return apply(rule, np.array(None), missing) if missing == "mask" else None
    return single if rule.labels is None else rule.labels[single]


def _from_columns(parts: tuple[Part, ...], rule: Rule, missing: str) -> Any:
    if missing == "null":
        _columns.check_not_table(parts[0][0])
        if (model := _frames.model_of(parts)) is None:
            raise _refuse_null(parts[0][0])
        return _frames.hash_like(model, parts, rule)
    result, bits = _columns.hash_parts(parts, rule, missing == "mask")
    return result if bits is None else _masked(result, bits, rule)


def _from_lazy(parts: tuple[Part, ...], rule: Rule, missing: str) -> Any:
    if any(_frames.is_expression(ids) for ids, _ in parts):
        if missing == "mask":
            raise TypeError("a polars expression cannot give a masked array: pass missing='null'")
        return _frames.expression(parts, rule, missing == "null")
    if any(_columns.is_many(ids) for ids, _ in parts):
        _keys.check_aligned(parts)  # again, since a Series may have been sorted in place
        return _from_columns(parts, rule, missing)
    result, bits = _columns.hash_parts(parts, rule, missing != "raise")
    if bits is not None and bits.any():
        return _from_one(None, rule, missing)
    return result.tobytes() if rule.function == _rules.MD5 else result.item()


def apply(rule: Rule, ids: Any, missing: str) -> Any:
    if not isinstance(missing, str) or missing not in ("raise", "null", "mask"):
        raise ValueError(f"missing must be 'raise', 'null' or 'mask', not {show(missing)}")
    if type(ids) is list or (type(ids) is np.ndarray and ids.dtype.isnative):
        if missing == "raise":  # the way through _from_columns would add a fifth to a small call
            return _core.hash_ids(((ids, None, None, False, AS_THEY_ARE),), rule, False)[0]
        return _from_columns(((ids, AS_THEY_ARE),), rule, missing)
    if _columns.is_single(ids):
        return _from_one(ids, rule, missing)
    if isinstance(ids, _keys.Lazy):
        return _from_lazy(ids.parts, rule, missing)
    if _columns.is_column(ids):
        return _from_columns(((libraries.unwrap(ids), AS_THEY_ARE),), rule, missing)
    if libraries.is_tensor(ids):
        if missing == "null":
            raise _refuse_null(ids)
        return _from_tensor(ids, rule)
    if _frames.is_expression(ids):
        return _from_lazy(((ids, AS_THEY_ARE),), rule, missing)
    return _from_one(ids, rule, missing)
