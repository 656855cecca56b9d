"""The one rule for containers: each is read in its own dtype, with its own nulls, or is refused.

np.asarray(), astype(object), tolist() and Arrow exports all convert without a word: they turn a
null into NaN and its integers into floats, widen float32, and drop masks. Each of those changes a
hash. So values, IDs, table rows, fractions and labels all come in through here, and so does
each container inside a list.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hashlayer._arrays import libraries
from hashlayer._arrays.libraries import family, loaded
from hashlayer._messages import shorten


class Entries(NamedTuple):
    data: Any  # an ndarray, a range, a list of objects, or a column that exports Arrow
    mask: NDArray[np.bool_] | None = None  # where there are nulls that `data` does not mark


def _from_numpy(x: NDArray[Any]) -> Entries:
    if type(x) is np.ndarray:
        return Entries(x)
    mask = np.ma.getmask(x) if isinstance(x, loaded("numpy.ma", "MaskedArray")) else None
    return Entries(np.asarray(x), mask if isinstance(mask, np.ndarray) else None)


def _from_sparse(array: Any) -> Entries:
    """pandas makes it dense in the type that also holds a Python fill value, such as float64."""
    values, stored = np.zeros(len(array), array.dtype.subtype), array.sp_index.indices
    fill, mask = array.fill_value, None
    is_value = values.dtype.kind == "f" and isinstance(fill, float | np.floating)  # even NaN
    if sys.modules["pandas"].isna(fill) and not is_value:
        mask = np.ones(len(array), bool)
        mask[stored] = False
    else:
        values[:] = fill
    values[stored] = array.sp_values
    return Entries(values, mask)


def _from_categorical(array: Any) -> Entries:
    codes, categories = array.codes, array.categories
    if len(categories) == 0 or not isinstance(categories.dtype, np.dtype):
        return _from_pandas(categories.array.take(codes, allow_fill=True))
    return Entries(np.asarray(categories)[codes], codes < 0)  # a fill would make floats of ints


def _from_pandas(x: Any) -> Entries:
    """Unlike pandas' Arrow export, this needs no pyarrow, and leaves mixed objects as they are."""
    pandas = sys.modules["pandas"]
    arrays = pandas.arrays
    if isinstance(x, pandas.RangeIndex):
        return Entries(range(x.start, x.stop, x.step))
    if isinstance(x, pandas.MultiIndex):
        raise TypeError(
            "expected one column of numbers or IDs, not a MultiIndex: use get_level_values(), and "
            "hashlayer.ids.key() to join several levels"
        )
    array = getattr(x, "array", x)
    if isinstance(array, arrays.NumpyExtensionArray) or isinstance(array.dtype, np.dtype):
        return Entries(np.asarray(array))
    if isinstance(array, arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray):
        return Entries(array._data, array._mask)  # the public ways copy
    if isinstance(array, arrays.ArrowExtensionArray):
        return Entries(array.__arrow_array__())
    if isinstance(array, arrays.SparseArray):
        return _from_sparse(array)
    if isinstance(array, pandas.Categorical):
        return _from_categorical(array)
    if isinstance(array, arrays.DatetimeArray | arrays.PeriodArray | arrays.IntervalArray):
        raise TypeError(
            f"a column of {shorten(array.dtype)} holds neither numbers nor IDs. If it stands for "
            "dates, make them timestamps with no time zone, and use hashlayer.ids.as_date()"
        )
    return Entries(np.fromiter(array, object, len(array)), np.asarray(array.isna()))


def unpack(x: Any) -> Entries | None:
    """A container's entries as it holds them. None for a tensor, and for what is no container."""
    if isinstance(x, np.ndarray):
        return _from_numpy(x)
    if family(x) == "pandas":
        return _from_pandas(x)
    if family(x) == "polars":  # the Arrow form of objects holds their addresses
        return Entries(x.to_list() if isinstance(x.dtype, loaded("polars", "Object")) else x)
    if libraries.exports_arrow(x):
        return Entries(x)
    if libraries.exports_numpy(x) and not libraries.is_tensor(x):
        return _from_numpy(np.asanyarray(x))
    return None


def to_list(x: Any) -> list[Any] | None:
    """The items of an array or a column. None if `x` is neither, or has more dimensions."""
    x = libraries.unwrap(x)
    if family(x) == "pyarrow":
        return x.to_pylist()
    if family(x) == "polars":
        return x.to_list()
    if getattr(x, "ndim", None) != 1:
        return None
    if isinstance(getattr(x, "dtype", None), loaded("pandas", "SparseDtype")):
        data, mask = _from_pandas(x)
        x = np.ma.MaskedArray(data, np.ma.nomask if mask is None else mask)
    items = x.tolist()
    if isinstance(x, np.ndarray) and x.dtype.kind in "mM":  # nanoseconds have become bare ints
        return [own if type(item) is int else item for own, item in zip(x, items, strict=True)]
    return items


def _refuse_type(x: object, held: object) -> TypeError:
    return TypeError(
        f"the {type(x).__name__} holds {shorten(held)}, which NumPy cannot hold exactly. A cast "
        "changes the hash, so make it yourself; or for IDs, use hashlayer.ids"
    )


def _pyarrow_numbers(x: Any) -> Entries:
    types = sys.modules["pyarrow"].types
    if types.is_dictionary(x.type):
        x = x.cast(x.type.value_type)  # which also shows the dictionary's own nulls
    if x.null_count:
        return Entries(x, np.asarray(x.is_null()))
    is_tensor = isinstance(x, loaded("pyarrow", "FixedShapeTensorArray"))
    if is_tensor and not x.storage.flatten().null_count:
        return Entries(x.to_numpy_ndarray())
    if not (types.is_integer(x.type) or types.is_floating(x.type) or types.is_boolean(x.type)):
        raise _refuse_type(x, x.type)
    return Entries(np.asarray(x))


def _polars_numbers(x: Any) -> Entries:
    polars, dtype = sys.modules["polars"], x.dtype
    if x.has_nulls():
        return Entries(x, x.is_null().to_numpy())
    if dtype == polars.Struct:
        return _table_numbers(x.struct.unnest())
    if dtype == polars.Array:
        data, mask = _polars_numbers(x.reshape((-1,)))
        shape = len(x), *dtype.shape
        return Entries(data.reshape(shape)) if mask is None else Entries(x, mask.reshape(shape))
    is_wide = isinstance(dtype, (loaded("polars", "Int128"), loaded("polars", "UInt128")))
    if is_wide or not (dtype.is_integer() or dtype.is_float() or dtype == polars.Boolean):
        raise _refuse_type(x, dtype)
    return Entries(x.to_numpy())


def _table_numbers(x: Any) -> Entries:
    if not isinstance(x, loaded("pandas", "DataFrame")):
        columns = x.get_columns() if isinstance(x, loaded("polars", "DataFrame")) else x.columns
    elif len(dtypes := set(x.dtypes)) == 1 and isinstance(dtypes.pop(), np.dtype):
        return Entries(x.to_numpy())  # which needs no copy
    else:
        columns = [column for _, column in x.items()]
    if not columns:
        return Entries(np.empty(x.shape))
    arrays = [to_numpy(column, f"column {j}") for j, column in enumerate(columns)]
    dtypes = {array.dtype for array in arrays}
    exact = all(dtype.kind in "iu" for dtype in dtypes) and np.result_type(*dtypes).kind in "iu"
    if len(dtypes) > 1 and not exact:
        held = shorten(" and ".join(sorted(map(str, dtypes))))
        raise TypeError(
            f"the {type(x).__name__} holds {held}, which would be cast to one type. A cast changes "
            "the hash: make it yourself, or pass single columns"
        )
    return Entries(np.stack(arrays).swapaxes(0, 1))


def _check_declared(x: Any, array: NDArray[Any]) -> None:
    """Floats from an unknown container may be its integers and nulls, unless it says otherwise."""
    name = next((name for name in ("dtype", "dtypes") if hasattr(type(x), name)), None)
    if array.dtype.kind != "f" or name is None:
        return
    for own in x.dtypes if name == "dtypes" else [getattr(x, name)]:
        if own not in (array.dtype, array.dtype.newbyteorder()):
            raise _refuse_type(x, own)


def _numbers(x: Any) -> Entries:
    """The data is an ndarray, unless the mask marks a null."""
    if family(x) == "table":
        return _table_numbers(x)
    data, mask = unpack(x) or Entries(np.asarray(x))
    if family(data) == "pyarrow":
        return _pyarrow_numbers(data)
    if family(x) == "polars":
        return _polars_numbers(x)
    if isinstance(data, range):
        return Entries(np.arange(data.start, data.stop, data.step))
    if not isinstance(data, np.ndarray):  # only pyarrow can tell what another exporter holds
        import pyarrow

        column = pyarrow.chunked_array(x) if hasattr(x, "__arrow_c_stream__") else pyarrow.array(x)
        is_table = pyarrow.types.is_struct(column.type)
        return _numbers(pyarrow.table(column.flatten(), column.type.names) if is_table else column)
    if not family(x) and not libraries.is_tensor(x):
        _check_declared(x, data)
    return Entries(data, mask)


def to_numpy(x: Any, role: str = "the input") -> NDArray[Any]:
    """A column, a table or an array of any library, with no copy where it has the same layout."""
    data, mask = _numbers(libraries.unwrap(x))
    if mask is not None and mask.any():
        index = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
        position = index[0] if len(index) == 1 else index
        raise ValueError(
            f"{role} has a null or masked entry at position {position}, where a number is needed: "
            "drop or fill such entries"
        )
    return data
