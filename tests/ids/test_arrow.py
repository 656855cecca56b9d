"""pyarrow and polars columns, which come through the Arrow PyCapsule interface."""

import itertools
import tracemalloc
import uuid
from decimal import Decimal

import numpy as np
import pytest

import hashlayer as hl
from support.ids import INTEGER_DTYPES, WORDS, assert_digests, assert_hashes_as, edge_integers
from support.leaks import assert_no_leak

pytestmark = pytest.mark.heavy
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

BLOBS = [word.encode() for word in WORDS] + [b"\xff\0"]
UUIDS = [uuid.UUID(int=i * 0x0123456789ABCDEF0FEDCBA987654321 % 2**128) for i in range(20)]
COLUMNS = [
    *[(kind, WORDS) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    *[(kind, BLOBS) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())],
    *[(pa.from_numpy_dtype(d), edge_integers(d).tolist()) for d in INTEGER_DTYPES],
    (pa.binary(3), [b"a\0\0", b"abc"]),
    (pa.binary(0), [b""]),
    (pa.float32(), [1.0, -5.0]),
    (pa.float64(), [2.0**53 - 1, 0.0]),
    (pa.decimal32(9, 0), [Decimal(-999_999_999), Decimal(7)]),
    (pa.decimal64(18, 0), [Decimal(1 - 10**18), Decimal(0)]),
    (pa.decimal128(20, 0), [Decimal(2**63 - 1), Decimal(-(2**63))]),
    (pa.decimal128(38, 0), [Decimal(x) for x in (0, -1, 2**63, 2**64, 10**27, 1 - 10**38)]),
    (pa.decimal256(76, 0), [Decimal(x) for x in (5, 2**128, 10**76 - 1, 1 - 10**76)]),
    (pa.uuid(), UUIDS),
]
each_column = pytest.mark.parametrize(("kind", "values"), COLUMNS, ids=[str(c[0]) for c in COLUMNS])


def with_nulls(values):
    return [None if i % 7 == 5 else values[i % len(values)] for i in range(450)]


@each_column
def test_arrays(kind, values):
    assert_hashes_as(pa.array(values, kind), values)


@each_column
def test_slices_and_chunks_with_nulls(kind, values):
    values = with_nulls(values)
    array = pa.array(values, kind)
    column = pa.chunked_array([array[:0], array[3:420], array[9:9], array[1:2], array[:0]])
    assert_hashes_as(column, values[3:420] + values[1:2])
    with pytest.raises(ValueError, match="position 4 is missing"):
        hl.ids.md5(pa.chunked_array([array[:2], array[3:]]))


@each_column
def test_dictionaries_with_offsets_and_nulls_of_their_own(kind, values):
    values = with_nulls(values)
    indices = with_nulls(range(40, 0, -3))
    array = pa.DictionaryArray.from_arrays(pa.array(indices), pa.array(values, kind)[3:])
    assert_hashes_as(array[2:50], [i and values[3 + i] for i in indices[2:50]])


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_any_type_of_index(dtype):
    last = min(np.iinfo(dtype).max, 40_000)
    array = pa.DictionaryArray.from_arrays(np.array([last, 0], dtype), np.arange(last + 1) * 2)
    assert_digests(array, [2 * last, 0])


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view", "int32", "uint32"])
def test_long_ascii_columns_with_nulls_on_every_back_end(kind, backend):
    values = with_nulls([str(7**i % 2**31) * (1 + i % 3 * ("int" not in kind)) for i in range(50)])
    array = pa.array(values).cast(kind)
    assert_hashes_as(array[3:], values[3:])


def test_views_into_several_buffers_and_in_any_order(backend):
    words = [f"a text of a view, {i}" for i in range(900)]
    array = pa.concat_arrays([pa.array(words[i : i + 450], pa.string_view()) for i in (0, 450)])
    assert_digests(array, words)
    assert_digests(pl.Series(array).reverse(), words[::-1])


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
@pytest.mark.parametrize("text", [b"short", b"too long for a view to hold"])
def test_one_bad_byte_is_found_anywhere_in_a_long_column(kind, text, backend):
    binary = getattr(pa, kind.replace("string", "binary"))()
    for position in (0, 1, 200, 383, 384, 499):
        for bad in (b"\xff" + text, text + b"\xff"):
            column = pa.array([bad if i == position else text for i in range(500)], binary)
            with pytest.raises(ValueError, match=f"position {position} "):
                hl.ids.md5(column.view(kind))


def test_each_chunk_has_its_own_dictionary():
    chunks = [pa.array(words).dictionary_encode() for words in (["a", "b"], ["b", "c", "a"])]
    assert_digests(pa.chunked_array(chunks), list("abbca"))


def test_threads_cross_chunks(threads):
    threads(4)
    ids = np.arange(60_000)
    assert_digests(pa.chunked_array(np.array_split(ids, 701)).cast(pa.string()), ids)


def test_columns_with_no_ids():
    assert_hashes_as(pa.chunked_array([], pa.string()), [])
    assert_hashes_as(pa.nulls(3), [None] * 3)
    assert_hashes_as(pa.array([None], pa.string()).dictionary_encode(), [None])


def test_nan_is_missing():
    assert_hashes_as(pa.array([1.0, np.nan]), [1, None])


def test_a_column_is_not_copied():
    column = pa.array(np.arange(1_000_000)).cast(pa.string())
    pool = pa.proxy_memory_pool(previous := pa.default_memory_pool())
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        result = hl.ids.sample(column, 0.5, salt=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(previous)
    assert peak + pool.max_memory() < result.nbytes + column.nbytes / 10


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([True]), "format 'b'"),
        (pa.array([1], pa.timestamp("s")), "timestamps.*as_date"),
        (pa.array([Decimal("1.00")]), "scale 0.*format 'd:3,2'"),
        (pa.array([[1]]), r"format '\+l'"),
        (pa.array([True]).dictionary_encode(), "format 'b'"),
        (pa.array([1], pa.bool8()), "extension type 'arrow.bool8'"),
        (pa.chunked_array([], pa.time32("s")), "format 'tts'"),
        (pa.table({"id": [1]}), "select the column"),
        (pl.DataFrame({"id": [1]}), r"select the column.*ids\.key"),
        (pa.array([{"id": 1}]), r"select the column.*ids\.key"),
    ],
)
def test_other_types_are_refused(column, message):
    with pytest.raises(TypeError, match=message):
        hl.ids.md5(column)


def is_utf8(blob):
    return blob.decode(errors="ignore").encode() == blob


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
def test_strings_must_be_what_python_calls_utf8(kind):
    leads = [0x7F, 0x80, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xF9]
    seconds = [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    binary = getattr(pa, kind.replace("string", "binary"))()
    for start, lead, second, size in itertools.product([b"", b"x" * 13], leads, seconds, range(4)):
        blobs = [b"a", start + bytes([lead, second, 0x80, 0xBF][: size + 1]), b"\x80"]
        column = pa.array(blobs, binary).view(getattr(pa, kind)())
        with pytest.raises(ValueError, match=f"position {1 + is_utf8(blobs[1])} is not valid Uni"):
            hl.ids.md5(column)


def corrupt_strings():
    offsets = np.array([0, 1, 2, 3], np.int32)
    array = pa.Array.from_buffers(pa.string(), 3, [None, *map(pa.py_buffer, (offsets, b"abc"))])
    offsets[2] = 1000
    return array


def corrupt_views(field, value):
    views = np.array([[0, 0, 0, 0], [20, 0, 0, 0]], np.int32)
    buffers = [None, pa.py_buffer(views), pa.py_buffer(bytes(20))]
    array = pa.Array.from_buffers(pa.string_view(), 2, buffers)
    views[1, field] = value
    return array


@pytest.mark.parametrize(
    "make",
    [
        corrupt_strings,
        lambda: corrupt_views(0, 21),
        lambda: corrupt_views(0, -1),
        lambda: corrupt_views(2, 1),
        lambda: corrupt_views(3, 1),
        lambda: corrupt_views(3, -1),
        lambda: pa.DictionaryArray.from_arrays([0, 1], ["a"], safe=False),
        lambda: pa.DictionaryArray.from_arrays([0, -1], ["a"], safe=False),
    ],
)
def test_an_entry_that_points_outside_its_buffer_is_refused(make):
    with pytest.raises(ValueError, match="position 1 points outside"):
        hl.ids.md5(make())


class Producer:
    def __init__(self, capsules):
        self.__arrow_c_array__ = lambda requested_schema=None: capsules


def test_a_schema_that_does_not_fit_its_array_is_refused():
    _, integers = pa.array([1]).__arrow_c_array__()
    with pytest.raises(ValueError, match="chunk 0 of the Arrow column is corrupt"):
        hl.ids.md5(Producer((pa.string().__arrow_c_schema__(), integers)))


def test_wrong_and_used_capsules_are_refused():
    capsules = pa.array([1]).__arrow_c_array__()
    with pytest.raises(TypeError, match="expected a capsule named 'arrow_schema'"):
        hl.ids.md5(Producer(capsules[::-1]))
    pa.array(Producer(capsules))
    with pytest.raises(ValueError, match="already been consumed"):
        hl.ids.md5(Producer(capsules))


@pytest.mark.memory
@pytest.mark.parametrize("error", [None, ValueError])
def test_every_chunk_is_released(error):
    def call():
        chunks = [["a"] * 100] * 5 + [[None if error else "b"]]
        hl.ids.md5(pa.chunked_array(chunks, pa.string()))
        hl.ids.md5(pa.array(chunks[0]))

    before = pa.total_allocated_bytes()
    assert_no_leak(call, raises=error)
    assert pa.total_allocated_bytes() == before


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (pl.String, WORDS),
        (pl.Binary, BLOBS),
        (pl.Categorical, WORDS),
        (pl.Enum(WORDS), WORDS),
        (pl.Int64, [2**53 + 1, -1]),
        (pl.UInt64, [2**64 - 1]),
        (pl.Int128, [2**127 - 1, -(2**127), 3]),
        (pl.UInt128, [2**128 - 1, 2**63]),
        (pl.Decimal(38, 0), [Decimal(10**30), Decimal(-4)]),
        (pl.Object, UUIDS),
        (pl.Null, [None]),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value).partition("(")[0],
)
def test_polars(dtype, values):
    values = with_nulls(values)
    series = pl.Series(values, dtype=dtype)
    assert_hashes_as(series, values)
    assert_hashes_as(
        pl.concat([series[3:40], series[:9]], rechunk=False), values[3:40] + values[:9]
    )
