"""missing="null", polars expressions, and keys and dates in the columns of data frames."""

import gc
import uuid
import weakref
from datetime import date, datetime

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core
from hashlayer.ids import as_date, as_uuid, key
from hashlayer.reference import ids as reference
from support import run_script
from support.ids import CALLS, assert_digests, assert_hashes_as

pytestmark = pytest.mark.heavy
pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])

LABELS = ["train", "test"]
MAKERS = {
    "pandas": lambda ids: pd.Series(ids, dtype="Int64"),
    "pandas categorical": lambda ids: pd.Series(ids, dtype="Int64").astype("category"),
    "pandas index": lambda ids: pd.Index(ids, dtype="Int64"),
    "pandas array": lambda ids: pd.array(ids, dtype="int64[pyarrow]"),
    "polars": lambda ids: pl.Series(ids, dtype=pl.Int64),
    "pyarrow": lambda ids: pa.array(ids, pa.int64()),
    "pyarrow chunks": lambda ids: pa.chunked_array([ids[:3], ids[3:]], pa.int64()),
}
DTYPES = {  # for each of CALLS
    "pandas": ["object", "string", "UInt64", "UInt32", "Float64", "boolean", "Int64"],
    "polars": [pl.Binary, pl.String, pl.UInt64, pl.UInt32, pl.Float64, pl.Boolean, pl.Int64],
    "pyarrow": [pa.binary(16), "large_string", "uint64", "uint32", "double", "bool", "int64"],
}
DTYPES["pandas"] += [pd.CategoricalDtype(LABELS), "Int64"]
DTYPES["polars"] += [pl.Enum(LABELS), pl.Int64]
DTYPES["pyarrow"] += [pa.dictionary(pa.int8(), pa.string()), "int64"]
each_maker = pytest.mark.parametrize("maker", MAKERS)


def items(column):
    if isinstance(column, pa.Array | pa.ChunkedArray):
        column.validate(full=True)
        return column.to_pylist()
    if isinstance(column, pl.Series):
        return column.to_list()
    return [None if null else x for x, null in zip(column, pd.isna(column), strict=True)]


def expected(name, ids, *arguments, **keywords):
    function = getattr(reference, name)
    return [None if id is None else function(id, *arguments, **keywords) for id in ids]


@each_maker
@pytest.mark.parametrize(
    "ids",
    [[], [None] * 3, [2**53 + 1, -1], [None if i % 7 == 0 else i % 50 for i in range(500)]],
    ids=["empty", "all null", "no null", "some null"],
)
def test_a_result_is_a_column_of_the_same_library_whose_dtype_ignores_the_nulls(maker, ids):
    column = MAKERS[maker](ids)
    for (name, arguments, keywords, _), dtype in zip(CALLS, DTYPES[maker.split()[0]], strict=True):
        result = getattr(hl.ids, name)(column, *arguments, **keywords, missing="null")
        assert items(result) == expected(name, ids, *arguments, **keywords)
        assert (result.type if maker.startswith("pyarrow") else result.dtype) == dtype
        for kind in pd.Series, pd.Index, pl.Series, pa.Array, pa.ChunkedArray:
            assert isinstance(result, kind) == isinstance(column, kind)


def test_rows_with_no_id_are_in_no_arm():
    frame = pd.DataFrame({"u": [7, None, 42]}, index=["c", "a", "b"])
    buckets = hl.ids.bucket(frame.u, 100, salt="v1", missing="null")
    assert buckets.index.equals(frame.index) and buckets.name == "u"
    assert sorted([*frame[buckets < 50].index, *frame[buckets >= 50].index]) == ["b", "c"]


def test_a_number_stays_exact_in_a_frame():
    frame = pd.DataFrame({"u": [7, None]})
    frame["n"] = hl.ids.md5_number(frame.u, missing="null")
    assert items(frame.n % 100) == [reference.md5_number(7) % 100, None]


@each_maker
@pytest.mark.parametrize(
    "labels",
    [["a", "b", "a"], [5, 2**40], *([f"p{i}" for i in range(n)] for n in (126, 127, 129))],
    ids=["repeated", "ints", "126", "127", "129"],
)
def test_labels(maker, labels):
    ids, fractions = [None, *range(300)], [1 / len(labels)] * len(labels)
    result = hl.ids.split(MAKERS[maker](ids), fractions, salt=1, labels=labels, missing="null")
    parts = reference.split(ids[1:], fractions, salt=1, labels=labels)
    assert items(result) == [None, *parts]


def test_more_labels_than_two_bytes_count():
    labels, fractions = range(40_000), [1 / 40_000] * 40_000
    result = hl.ids.split(pa.array(range(5)), fractions, salt=1, labels=labels, missing="null")
    assert items(result) == reference.split(range(5), fractions, salt=1).tolist()


@pytest.mark.parametrize("labels", [["a", None], ["a", 1], [True, False], [0.5, np.nan]])
def test_labels_that_make_no_categories_are_refused(labels):
    with pytest.raises(TypeError, match="all str or all int"):
        hl.ids.split(pd.Series([1]), [0.5, 0.5], salt=1, labels=labels, missing="null")


def test_threads_share_the_bits_of_the_nulls(threads):
    threads(4)
    nulls = np.random.default_rng(0).random(300_000) < 0.5
    whole = pa.array(np.arange(len(nulls)), mask=nulls)
    column = pa.chunked_array(whole[i : i + 1001] for i in range(0, len(nulls), 1001))
    result = hl.ids.split(pl.Series(column), [1, 0], salt=1, labels=LABELS, missing="null")
    assert (result.is_null().to_numpy() == nulls).all()
    assert (np.asarray(hl.ids.sample(column, 1, salt=1, missing="null").is_null()) == nulls).all()


def test_what_can_hold_no_null():
    assert hl.ids.bucket(None, 10, salt=1, missing="null") is None
    assert hl.ids.bucket(7, 10, salt=1, missing="null") == reference.bucket(7, 10, salt=1)
    for ids in [1], np.arange(2), key([1], 2):
        with pytest.raises(TypeError, match="takes a column of pandas, polars or pyarrow"):
            hl.ids.md5(ids, missing="null")
    with pytest.raises(TypeError, match=r"not a DataFrame.*ids\.key"):
        hl.ids.md5(pd.DataFrame({"u": [1]}), missing="null")


def test_pandas_and_polars_need_no_pyarrow():
    printed = run_script("""
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd, polars as pl
        for ids in pd.Series([42, None]), pl.Series([42, None]):
            print(*hl.ids.md5_hex(ids, missing="null"))
            print(*hl.ids.split(ids, [1], salt=1, labels=["a"], missing="null"))
    """)
    digits = reference.md5_hex(42)
    assert printed.split() == [digits, "<NA>", "a", "nan", digits, "None", "a", "None"]


def test_an_exported_array_is_kept_as_long_as_it_is_used():
    class Export:
        def __arrow_c_array__(self, requested_schema=None):
            return _core.to_arrow("l", 2, np.uint8([1]), held.pop())

    held = [np.array([5, 6])]
    alive, array = weakref.ref(held[0]), pa.array(Export())
    assert alive() is not None and array.to_pylist() == [5, None]
    del array
    gc.collect()
    assert alive() is None
    for format, length in ("l", 3), ("l", -1), ("u", 1), ("b", 9):
        with pytest.raises(ValueError, match="the arrays are not"):
            _core.to_arrow(format, length, np.uint8([1]), np.array([5, 6]))


# Expressions.


def test_an_expression_is_lazy_and_has_the_dtype_of_the_eager_call():
    ids = [7, None, 42]
    frame = pl.LazyFrame({"u": ids})
    for (name, arguments, keywords, _), dtype in zip(CALLS, DTYPES["polars"], strict=True):
        query = frame.select(
            getattr(hl.ids, name)(pl.col("u"), *arguments, **keywords, missing="null")
        )
        assert query.collect_schema() == {"u": dtype}
        assert items(query.collect()["u"]) == expected(name, ids, *arguments, **keywords)


def test_an_expression_streams(tmp_path, monkeypatch):
    sizes, hash_ids = [], _core.hash_ids

    def noting(*arguments):
        hashed = hash_ids(*arguments)
        sizes.append(len(hashed[0]))
        return hashed

    monkeypatch.setattr(_core, "hash_ids", noting)
    ids = [*range(100)] * 4000 + [None]
    pl.DataFrame({"u": ids}).write_parquet(tmp_path / "in", row_group_size=20_000)
    lazy = key(pl.col("u"), pl.lit("x"))
    part = hl.ids.split(lazy, [0.5, 0.5], salt=1, labels=LABELS, missing="null")
    pl.scan_parquet(tmp_path / "in").select(part).sink_parquet(tmp_path / "out")
    assert sum(sizes) == len(ids) and max(sizes) < len(ids) / 2
    parts = reference.split(reference.key(range(100), "x"), [0.5, 0.5], salt=1, labels=LABELS)
    assert items(pl.read_parquet(tmp_path / "out")["u"]) == [*parts] * 4000 + [None]


def test_a_key_of_expressions_literals_and_single_ids():
    frame = pl.DataFrame({"u": [42, 1, None], "t": [datetime(2024, 1, 19)] * 3})
    digits = hl.ids.md5_hex(key(pl.lit("a/"), pl.col("u"), as_date(pl.col("t")), 5), missing="null")
    texts = ["a~1/42/2024-01-19/5", "a~1/1/2024-01-19/5", None]
    for rows in 3, 1, 0:
        assert items(frame[:rows].select(x=digits)["x"]) == expected("md5_hex", texts[:rows])


def test_an_expression_raises_for_a_null_unless_told_otherwise():
    bucket = hl.ids.bucket(pl.col("u"), 1000, salt="v1")
    assert pl.DataFrame({"u": [42]}).select(bucket).item() == reference.bucket(42, 1000, salt="v1")
    with pytest.raises(ValueError, match="is missing"):
        pl.DataFrame({"u": [42, None]}).select(bucket)
    with pytest.raises(TypeError, match="cannot give a masked array"):
        hl.ids.md5(pl.col("u"), missing="mask")
    with pytest.raises(TypeError, match="no other columns"):
        hl.ids.md5(key(pl.col("u"), [1]), missing="null")


def test_an_expressions_error_says_that_polars_may_hash_filtered_rows():
    with pytest.raises(ValueError, match=r"is missing.*start of a batch.*drop_nulls"):
        pl.LazyFrame({"u": [42, None]}).select(hl.ids.md5(pl.col("u"))).collect()


def test_a_str_beside_an_expression_is_refused_as_it_may_name_a_column():
    with pytest.raises(TypeError, match="'day' could be a column's name or an ID"):
        hl.ids.md5(key(pl.col("u"), "day"))


def test_a_dask_column_is_sent_to_map_partitions():
    column = pytest.importorskip("dask.dataframe").from_pandas(pd.Series([1, 2]), 2)
    with pytest.raises(TypeError, match=r"partitioned Series.*map_partitions"):
        hl.ids.md5(column, missing="null")


# Keys, dates and UUIDs.


def test_a_key_cannot_be_stored_in_a_frame():
    frame = pd.DataFrame({"u": [1, 2]})
    for lazy in key(frame.u, 1), as_date(frame.u), as_uuid(frame.u):
        with pytest.raises(TypeError, match="not a column that can be stored"):
            frame["key"] = lazy


def test_a_key_joins_columns_of_any_library_and_chunks():
    names = [None if i % 9 == 0 else f"n/{i % 5}" for i in range(1000)]
    chunks = pa.chunked_array([[], range(333), range(333, 1000)], pa.int64())
    series = pd.Series(names, index=range(5, 1005), dtype="category")
    lazy = key(chunks, pl.Series(names), series, pd.Categorical([2**53 + 1] * 1000))
    texts = [name and reference.key(i, name, name, 2**53 + 1) for i, name in enumerate(names)]
    assert_hashes_as(lazy, texts)
    result = hl.ids.md5_hex(lazy, missing="null")
    assert result.index.equals(series.index) and items(result) == expected("md5_hex", texts)


def test_pandas_columns_of_a_key_must_have_one_index():
    a, b = pd.Series([2, 1]), pd.Series([3, 4])
    with pytest.raises(ValueError, match="different indexes"):
        key(a, as_uuid(b[::-1]))
    lazy = key(a, b)
    a.index = [1, 0]
    with pytest.raises(ValueError, match="different indexes"):
        hl.ids.md5(lazy)


def test_dates_are_ids_in_every_container():
    days = [date(2024, 1, 19), None, date(1, 1, 1), date(2024, 1, 19)]
    arrays = [pa.array(days), pa.array(days, pa.date64()), pa.array(days).dictionary_encode()]
    series = [pd.Series(days, dtype=dtype) for dtype in (object, "category", "date32[pyarrow]")]
    for column in *arrays, *series, pl.Series(days):
        assert_hashes_as(column, days)
        assert_hashes_as(as_date(column), days)


def timestamps(times):
    arrays = [pa.array(times, pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")]
    series = pd.Series(times)
    others = [series.astype(dtype) for dtype in (object, "category", "timestamp[us][pyarrow]")]
    return [*arrays, series, pd.Index(series), *others, pl.Series(times)]


def test_timestamps_are_ids_only_as_dates():
    for column in timestamps([datetime(1969, 12, 31), None]):
        assert_hashes_as(as_date(column), ["1969-12-31", None])
        with pytest.raises(TypeError, match="as_date"):
            hl.ids.md5(column, missing="null")
    for column in timestamps([datetime(1969, 12, 31), datetime(1969, 12, 31, 0, 0, 1)]):
        with pytest.raises(ValueError, match="position 1 has a time of day"):
            hl.ids.md5(as_date(column))
    with pytest.raises(ValueError, match="has a time of day"):
        hl.ids.md5(as_date(pd.Timestamp(1)))


def test_as_date_takes_no_time_zone():
    series = pd.Series(pd.to_datetime(["2024-01-19"], utc=True))
    for column in series, pa.array(series), pl.from_pandas(series):
        with pytest.raises(TypeError, match="time zone"):
            hl.ids.md5(as_date(column))


def test_a_parquet_uuid_column_is_the_same_ids_from_every_reader(tmp_path):
    from pyarrow import parquet

    ids, path = [uuid.UUID(int=i << 70) for i in range(9)] + [None], tmp_path / "users.parquet"
    parquet.write_table(pa.table({"u": pa.array(ids, pa.uuid())}), path)
    for read in pd.read_parquet, pl.read_parquet, parquet.read_table:
        assert_hashes_as(as_uuid(read(path)["u"]), ids)


def test_as_uuid_tells_arrow_strings_from_binary():
    id = uuid.UUID(bytes=b"sixteen bytes ok")
    assert_digests(as_uuid(pa.array([id.bytes])), [id])
    assert_digests(as_uuid(pl.Series([str(id).upper()], dtype=pl.Categorical)), [id])
    with pytest.raises(ValueError, match="is not a UUID"):
        hl.ids.md5(as_uuid(pa.array([id.bytes.decode()])))
