"""Results as columns of pandas, polars and pyarrow, with a null for each missing ID.

A column's dtype follows from the rule alone, so that every batch of a large file gets the same one.
"""

import functools
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashlayer import _core
from hashlayer._arrays.libraries import COLUMNS, family, loaded
from hashlayer._messages import show
from hashlayer.ids import _columns, _rules
from hashlayer.ids._keys import AS_THEY_ARE, Part
from hashlayer.ids._rules import Rule

_Bits = NDArray[np.uint8]
_Labels = list[str] | list[int] | None

_FORMATS = {"b1": "b", "i1": "c", "i2": "s", "i4": "i", "i8": "l", "u4": "I", "u8": "L", "f8": "g"}
_PIECE = 2**18  # rows whose labels polars looks up at a time, for each of which it makes an index


def _check_labels(labels: tuple[Any, ...] | None) -> _Labels:
    if labels is None:
        return None
    if all(isinstance(label, str) for label in labels):
        return [str.__str__(label) for label in labels]
    if all(isinstance(x, numbers.Integral) and not isinstance(x, bool) for x in labels):
        return [int(label) for label in labels]
    raise TypeError(f"labels for a frame's column must be all str or all int, not {show(labels)}")


def _categories(codes: NDArray[Any], labels: list[Any]) -> tuple[NDArray[Any], list[Any]]:
    """Parts may share a label, but categories must differ. A code of -1 stays as it is."""
    code_of = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    if len(code_of) < len(labels):
        codes = np.array([*map(code_of.get, labels), -1], codes.dtype)[codes]
    return codes, list(code_of)


class _Arrow:
    """Results as an Arrow array that shares their memory. Digests and hex digits are binary."""

    def __init__(self, results: NDArray[Any], missing: _Bits) -> None:
        size = results.itemsize * (results.shape[1] if results.ndim > 1 else 1)
        self.format = _FORMATS.get(results.dtype.str[1:], f"w:{size}")
        self.length, self.validity = len(results), np.invert(missing, out=missing)
        self.values = np.packbits(results, bitorder="little") if self.format == "b" else results

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _core.to_arrow(self.format, self.length, self.validity, self.values)


def _pyarrow(results: NDArray[Any], missing: _Bits, labels: _Labels) -> Any:
    import pyarrow

    if labels is not None:
        codes, categories = _categories(results, labels)
        indices = pyarrow.array(_Arrow(codes, missing))
        return pyarrow.DictionaryArray.from_arrays(indices, categories, safe=False)
    array = pyarrow.array(_Arrow(results, missing))
    return array.cast(pyarrow.large_string()) if results.dtype.kind == "S" else array


def _polars(results: NDArray[Any], missing: _Bits, labels: _Labels) -> Any:
    polars = sys.modules["polars"]
    series = polars.Series(_Arrow(results, missing))
    if labels is None:
        return series.cast(polars.String) if results.dtype.kind == "S" else series
    dtype = polars.Enum(list(dict.fromkeys(labels))) if isinstance(labels[0], str) else polars.Int64
    names, starts = polars.Series(labels, dtype=dtype), range(0, len(series) or 1, _PIECE)
    return polars.concat([names.gather(series[i : i + _PIECE]) for i in starts], rechunk=False)


def _pandas(results: NDArray[Any], missing: _Bits, labels: _Labels) -> Any:
    pandas, kind = sys.modules["pandas"], results.dtype.kind
    if labels is not None:
        return pandas.Categorical.from_codes(*_categories(results, labels), validate=False)
    if kind == "S" and pandas.StringDtype().storage == "pyarrow":
        return pandas.arrays.ArrowStringArray(_pyarrow(results, missing, None))
    mask = _columns.unpack_bits(missing, len(results))
    if kind == "S" or results.ndim > 1:  # without pyarrow, pandas holds texts only as objects
        objects = results.astype("T") if kind == "S" else results.view("V16")[:, 0]
        objects = objects.astype(object)
        objects[mask] = pandas.NA
        return pandas.array(objects, "string" if kind == "S" else object, copy=False)
    name = {"b": "BooleanArray", "f": "FloatingArray"}.get(kind, "IntegerArray")
    return getattr(pandas.arrays, name)(results, mask)


def model_of(parts: tuple[Part, ...]) -> Any:
    """The part that the result is to be like, or None. A pandas Series has an index to keep."""
    found = [ids for ids, _ in parts if family(ids) in COLUMNS]
    return min(found, key=lambda ids: not isinstance(ids, loaded("pandas", "Series")), default=None)


def hash_like(model: Any, parts: tuple[Part, ...], rule: Rule, masking: bool = True) -> Any:
    labels = _check_labels(rule.labels)
    compact = labels is not None or rule.function == _rules.HEX
    results, missing = _columns.hash_parts(parts, rule, masking, compact)
    if missing is None:
        missing = np.zeros(-(-len(results) // 8), np.uint8)
    if family(model) == "polars":
        return _polars(results, missing, labels).alias(model.name)
    if family(model) == "pyarrow":
        array, pyarrow = _pyarrow(results, missing, labels), sys.modules["pyarrow"]
        return array if isinstance(model, pyarrow.Array) else pyarrow.chunked_array([array])
    array, pandas = _pandas(results, missing, labels), sys.modules["pandas"]
    if isinstance(model, pandas.Series):
        return pandas.Series(array, model.index, name=model.name, copy=False)
    if isinstance(model, pandas.Index):
        return pandas.Index(array, array.dtype, copy=False, name=model.name)
    return array


def is_expression(ids: object) -> bool:
    return family(ids) == "expression"


def _hash_batch(parts: tuple[Part, ...], rule: Rule, masking: bool, batch: list[Any]) -> Any:
    """`batch` has a column for each part that is an expression. A literal's has just one row."""
    length = next((len(column) for column in batch if len(column) != 1), 1)
    columns = [x if len(x) != 1 else x.new_from_index(0, length) for x in batch]
    model, fill = columns[0], iter(columns)
    parts = tuple((next(fill) if is_expression(ids) else ids, form) for ids, form in parts)
    try:
        return hash_like(model, parts, rule, masking)
    except ValueError as error:  # polars keeps an error's message, but not its notes
        raise ValueError(
            f"{error}. polars counts positions from the start of a batch, and may hash rows that "
            "an earlier filter or drop_nulls() removes"
        ) from None


def expression(parts: tuple[Part, ...], rule: Rule, masking: bool) -> Any:
    """An elementwise polars expression, which polars may run on one batch at a time."""
    if any(_columns.is_many(ids) for ids, _ in parts):
        raise TypeError("a key of polars expressions takes single IDs too, but no other columns")
    for ids, form in parts:
        if isinstance(ids, str) and form == AS_THEY_ARE:
            raise TypeError(
                f"beside a polars expression, {show(ids)} could be a column's name or an ID: "
                "pass it to pl.col() or to pl.lit()"
            )
    polars, inputs = sys.modules["polars"], [ids for ids, _ in parts if is_expression(ids)]
    function = functools.partial(_hash_batch, parts, rule, masking)
    dtype = function([polars.Series([])] * len(inputs)).dtype
    return polars.map_batches(inputs, function, dtype, is_elementwise=True)
