"""A container is read in its own dtype, with its own nulls, or it is refused."""

import collections
import itertools
import uuid

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from hashlayer.reference import uniform_hash as expected
from support import assert_same_bits
from support.ids import assert_digests

TABLE = hl.RandomTable(1)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([-1, 2**63, 2**63 + 1], r"not object.*hashlayer\.ids"),
        ([np.int64(1), np.uint64(2)], r"not object.*hashlayer\.ids"),
        ([2**53, 2**53 + 1, 0.5], "the int 9007199254740993, which would be rounded"),
        ([[0.5], range(2**53 + 1, 2**53 + 2)], "would be rounded"),
        ([collections.deque([np.float32(1)]), [1.0]], "mixes float32 with float64"),
        ([True, 0.5], "mixes bool with float64"),
    ],
)
def test_a_list_is_not_promoted(x, message):
    with pytest.raises(TypeError, match=message):
        hl.uniform_hash(x)


def test_an_int_among_floats_is_taken_if_it_is_exact():
    assert_same_bits(hl.uniform_hash([1, 2.5, 2**60]), expected(np.array([1, 2.5, 2**60], "f8")))
    with pytest.raises(TypeError, match="would be rounded, with float32"):
        hl.UniformHash("float32")([2**24 + 1, 0.5])


@pytest.mark.parametrize("rows", [[True, 5], [[5], [np.True_]], [np.array([True]), [5]], [True]])
def test_a_bool_is_no_row(rows):
    for call in lambda: TABLE[rows, :1], lambda: hl.RandomProjection(2)(rows):
        with pytest.raises(TypeError, match="bool"):
            call()


def test_a_mask_inside_a_list_is_not_dropped():
    x = np.ma.array(np.float32([1, 2]), mask=[0, 1])
    for call in hl.uniform_hash, hl.init.Values, lambda rows: TABLE[rows, :1]:
        for hidden in [x], [1.0, np.ma.masked]:
            with pytest.raises(ValueError, match="an array in the list has a null or masked"):
                call(hidden)
    assert_same_bits(hl.uniform_hash([x[:1]]), expected(np.float32([[1]])))


class Foreign:
    """A container of a library that we do not know."""

    dtype = None

    def __init__(self, array, dtype):
        self.array, self.dtype = array, dtype

    def __array__(self, dtype=None, copy=None):
        return self.array


def test_an_unknown_container_gives_floats_only_if_it_says_that_it_holds_them():
    x = np.array([1.0, np.nan])
    assert_same_bits(hl.uniform_hash(Foreign(x, x.dtype)), expected(x))
    for dtype in np.dtype("int64"), np.dtype("float32"), "NullableFloat64":
        with pytest.raises(TypeError, match=f"the Foreign holds {dtype}"):
            hl.uniform_hash(Foreign(x, dtype))
    with pytest.raises(ValueError, match="masked entry at position 1"):
        hl.uniform_hash(Foreign(np.ma.masked_invalid(x), x.dtype))


def test_labels_that_are_times_stay_times():
    labels = np.array(["2024-01-19"], "M8[ns]")
    label = hl.ids.split(1, [1], salt=1, labels=labels)
    assert (type(label), label) == (np.datetime64, labels[0])


@pytest.fixture
def libraries():
    return map(pytest.importorskip, ["pandas", "polars", "pyarrow", "narwhals", "xarray"])


class Exporter:
    """Offers Arrow's interface and __array__, as the wrappers of unknown libraries do."""

    def __init__(self, column):
        self.__arrow_c_stream__, self.__array__ = column.__arrow_c_stream__, column.__array__


def containers(data, nulls, part, libraries):
    """`data[part]`, with nulls, in each container that can hold that. The slicing is its own."""
    pd, pl, pa, nw, xr = libraries
    arrow = pa.array(data, mask=nulls)
    masked = pd.arrays.FloatingArray if data.dtype.kind == "f" else pd.arrays.IntegerArray
    categories, codes = np.unique(data, return_inverse=True)
    fill = pd.NA if nulls.any() else data[0].item()
    stored = ~nulls if nulls.any() else data != fill
    columns = {
        "masked": np.ma.MaskedArray(data, nulls),
        "nullable": masked(data, nulls),
        "arrow-backed": pd.arrays.ArrowExtensionArray(arrow),
        "categorical": pd.Categorical.from_codes(np.where(nulls, -1, codes), categories),
        "sparse": pd.arrays.SparseArray.from_indices(
            data[stored], indices=np.flatnonzero(stored), length=len(data), fill_value=fill
        ),
        "pyarrow": arrow,
        "chunks": pa.chunked_array([arrow[:3], arrow[3:]]),
        "dictionary": pa.DictionaryArray.from_arrays(np.arange(len(data)), arrow),
        "polars": pl.Series(arrow),
    }
    if not nulls.any():
        columns |= {"numpy": data, "index": pd.Index(data), "list": list(data)}
    columns = {name: column[part] for name, column in columns.items()}
    for name in "nullable", "arrow-backed", "categorical", "sparse":
        columns[f"{name} series"] = pd.Series(columns[name])
    for name in "polars", "chunks", "nullable series":
        columns[f"narwhals over {name}"] = nw.from_native(columns[name], series_only=True)
    columns["xarray"] = xr.DataArray(columns["numpy" if "numpy" in columns else "categorical"])
    return columns | {"exporter": Exporter(columns["polars"])}


def check_numbers(column, data, nulls):
    """As values if they are floats, and as rows if not; alone, and inside a list."""
    floats = data.dtype.kind == "f"
    take, refuse = hl.uniform_hash, lambda rows: TABLE[rows, :2]
    take, refuse = (take, refuse) if floats else (refuse, take)
    want = expected(data) if floats else hl.reference.table(1, data.tolist(), range(2))
    if not nulls.any():
        assert_same_bits(np.asarray(take(column)), want)
        assert_same_bits(take([column]), want[None])
        with pytest.raises(TypeError):
            refuse(column)
        return
    with pytest.raises(ValueError, match=f"entry at position {nulls.argmax()},"):
        take([column])
    if isinstance(column, np.ma.MaskedArray):
        assert take(column).mask.reshape(len(nulls), -1).all(1).tolist() == nulls.tolist()
    else:
        with pytest.raises(ValueError, match=f"entry at position {nulls.argmax()},"):
            take(column)


def check_ids(column, data, nulls):
    found = hl.ids.bucket(column, 2**40, salt=1, missing="mask")
    assert found.mask.tolist() == nulls.tolist()
    assert found.compressed().tolist() == reference.bucket(data[~nulls], 2**40, salt=1).tolist()


def check_labels(column, data, nulls):
    """Every part is reached, since no part is empty and the IDs are many."""
    fractions = [1 / len(data)] * len(data)
    parts = reference.split(range(60), fractions, salt=1)
    labels = hl.ids.split(range(60), fractions, salt=1, labels=column)
    assert labels[~nulls[parts]].tolist() == data[parts][~nulls[parts]].tolist()
    assert all(str(label) in ("None", "<NA>", "nan") for label in labels[nulls[parts]])


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float32", "float64"])
def test_every_container_dtype_null_and_slice(dtype, libraries):
    libraries, rng = list(libraries), np.random.default_rng(list(dtype.encode()))
    for share, step in itertools.product([0, 0.4], [1, 2]):
        if dtype[0] == "f":  # whole, so that they are IDs too
            data = rng.integers(1, 2 ** (np.finfo(dtype).nmant + 1), 12).astype(dtype)
        else:  # over the whole range, most of which float64 would round
            data = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 12, dtype)
        data[6] = data[0]
        nulls, part = rng.random(12) < share, slice(rng.integers(4), rng.integers(9, 13), step)
        for name, column in containers(data, nulls, part, libraries).items():
            print(name, share, part)
            check_numbers(column, data[part], nulls[part])
            check_ids(column, data[part], nulls[part])
            if name != "exporter":
                check_labels(column, data[part], nulls[part])


@pytest.mark.heavy
def test_fractions_in_every_container(libraries):
    libraries, data = list(libraries), np.float32([0.1, 0.3, 0.2, 0.4])
    want = reference.split(range(300), data.tolist(), salt=1)
    for nulls in np.zeros(4, bool), np.arange(4) == 2:
        for name, column in containers(data, nulls, slice(4), libraries).items():
            if name == "exporter" or nulls.any():
                with pytest.raises((TypeError, ValueError), match="fraction"):
                    hl.ids.split(1, column, salt=1)
            else:
                assert hl.ids.split(range(300), column, salt=1).tolist() == want.tolist(), name


@pytest.mark.heavy
def test_nan_in_a_plain_float_column_is_a_value(libraries):
    pd, pl, pa, _, xr = libraries
    x = np.float32([1, np.nan])
    for make in pd.Series, pd.arrays.SparseArray, pl.Series, pa.array, xr.DataArray:
        assert_same_bits(hl.uniform_hash(make(x)), expected(x))


@pytest.mark.heavy
def test_a_table_is_read_column_by_column(libraries):
    pd, pl, pa, nw, _ = libraries
    x, rows = np.float32([1, 2]), np.array([2**53 + 1, 3])
    makers = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
    makers += [lambda c: nw.from_native(pl.DataFrame(c)), lambda c: Exporter(pa.table(c))]
    makers += [lambda c: pl.DataFrame(c).to_struct()]
    for table in makers:
        alike = hl.uniform_hash(table({"dtype": x, "b": x + 1}))
        assert_same_bits(alike, expected(np.stack([x, x + 1], 1)))
        with pytest.raises(TypeError, match="holds float32 and float64, which would be cast"):
            hl.uniform_hash(table({"a": x, "b": x.astype("f8")}))
        exact = TABLE[table({"a": rows, "b": np.int8([4, 5])}), :1].reshape(4, 1)
        assert_same_bits(exact, hl.reference.table(1, [2**53 + 1, 4, 3, 5], range(1)))
        with pytest.raises(TypeError, match="holds int64 and uint64"):
            TABLE[table({"a": rows, "b": rows.astype("u8")}), :1]
    gap = pa.table({"a": [1.0, 2.0], "b": [1.0, None]})
    for table in gap, pl.DataFrame(gap), gap.to_pandas().astype("Float64"):
        with pytest.raises(ValueError, match="column 1 has a null or masked entry at position 1"):
            hl.uniform_hash(table)


@pytest.mark.heavy
def test_columns_of_vectors(libraries):
    _, pl, pa, *_ = libraries
    x = np.arange(6, dtype="f4").reshape(3, 2)
    for column in pl.Series(x), pa.FixedShapeTensorArray.from_numpy_ndarray(x):
        assert_same_bits(hl.uniform_hash(column[1:]), expected(x[1:]))
    for rows, position in ([[1, 2], [3, None]], r"\(1, 1\)"), ([[1, 2], None], "1,"):
        with pytest.raises(ValueError, match=f"at position {position}"):
            hl.uniform_hash(pl.Series(rows, dtype=pl.Array(pl.Float32, 2)))


@pytest.mark.heavy
def test_a_type_that_numpy_lacks_is_refused(libraries):
    _, pl, pa, *_ = libraries
    for column in pl.Series([1], dtype=pl.Int128), pl.Series(["1"]), pa.array([1], pa.bool8()):
        with pytest.raises(TypeError, match="which NumPy cannot hold exactly"):
            TABLE[column, :1]


@pytest.mark.heavy
def test_the_addresses_of_objects_are_never_hashed(libraries):
    _, pl, pa, nw, _ = libraries
    series = pl.Series([uuid.UUID(int=i) for i in (1, 2, 3)], dtype=pl.Object)
    wrapped = nw.from_native(series, series_only=True)
    assert hl.ids.bucket(wrapped, 1000, salt="v1").tolist() == [346, 183, 391]
    with pytest.raises(TypeError, match="the addresses of objects"):
        hl.ids.md5(Exporter(series))
    assert_digests(pa.array([b"8 bytes!"], pa.binary(8)), [b"8 bytes!"])
