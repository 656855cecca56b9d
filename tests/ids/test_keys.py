"""Keys of several columns."""

import pickle
import tracemalloc
import uuid
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hashlayer as hl
from hashlayer.ids import as_date, as_uuid, key
from hashlayer.reference import ids as reference
from support import load_vectors
from support.gpu import InterfaceArray
from support.ids import CALLS, WORDS, assert_digests, assert_hashes_as, edge_integers
from support.leaks import assert_no_leak

ROWS = load_vectors("keys.json")["rows"]


def parts_of(row):
    return [date.fromisoformat(x["date"]) if isinstance(x, dict) else x for x in row["parts"]]


def test_the_vectors_hold_for_the_reference():
    for row in ROWS:
        text = reference.key(*parts_of(row))
        assert text == row["text"].encode()
        assert reference.bucket(text, 1000, salt="v1") == row["bucket"]
        assert reference.key(*([part] for part in parts_of(row))).tolist() == [text]


def test_the_vectors_hold_for_single_ids_and_for_columns(backend):
    for row in ROWS:
        assert hl.ids.bucket(key(*parts_of(row)), 1000, salt="v1") == row["bucket"]
        columns = [np.array([x], "M8[D]" if isinstance(x, date) else None) for x in parts_of(row)]
        assert hl.ids.bucket(key(*columns), 1000, salt="v1").tolist() == [row["bucket"]]


def assert_joins(*parts):
    assert_digests(key(*parts), reference.key(*parts))


def test_every_function_takes_a_key():
    parts = range(-200, 300), np.arange(500).astype("M8[D]"), "a/b"
    assert_hashes_as(key(*parts), reference.key(*parts))
    for name, arguments, keywords, _ in CALLS:
        actual = getattr(hl.ids, name)(key(1, "~"), *arguments, **keywords)
        expected = getattr(reference, name)("1/~0", *arguments, **keywords)
        assert (type(actual), actual) == (type(expected), expected)


@pytest.mark.parametrize("dtype", ["int8", ">i4", "int64", "uint64"])
def test_integers_of_every_length(dtype, backend):
    numbers = edge_integers(dtype)
    assert_joins(numbers, numbers[::-1])
    assert_joins("x", numbers[(numbers >= 0) & (numbers.astype(float) < 2**53)])


def test_an_integer_keeps_its_text_when_a_nan_makes_its_column_float():
    assert_hashes_as(key(np.array([1, np.nan]), "x"), ["1/x", None])


def test_marks_in_a_part_are_escaped_wherever_they_fall(backend):
    for place in range(0, 800, 53):
        words = ["abc"] * 800
        words[place] = "~/"[place % 2]
        assert_joins(range(800), words)
    assert_joins(np.array(["/" * 700] * 400), "~" * 300)


ids = (
    st.text("a/~01é", max_size=5) | st.binary(max_size=70) | st.integers() | st.dates() | st.uuids()
)


@given(st.integers(2, 5).flatmap(lambda n: st.lists(st.tuples(*[ids] * n), min_size=1)))
def test_any_mixture(rows):
    assert_joins(*map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize("dtype", ["U", "U600", "T", "O"])
def test_strings_in_any_array(dtype):
    assert_joins(np.array(WORDS * 40, dtype), np.array(WORDS[::-1] * 40, dtype)[::-1])


def test_columns_that_are_collected_in_steps_of_different_sizes(threads):
    threads(3)
    count = 70_000
    names = ["x" * (i % 90) for i in range(count)]
    texts = [f"{i}/{name}/{i % 7}/7" for i, name in enumerate(names)]
    assert_digests(key(list(range(count)), names, np.arange(count) % 7, 7), texts)


def test_keys_too_long_for_one_batch():
    sizes = [10, 2**20 + 1, 0] + [30_000] * 50 + [1] * 400
    assert_joins(["/" * size for size in sizes], range(len(sizes)))


def test_arrays_of_one_shape_keep_it():
    assert_joins(np.arange(6).reshape(2, 3), np.arange(6).reshape(3, 2).T, np.array(5))
    assert_joins([], np.zeros(0, int), 1)


def test_a_key_with_a_missing_part_is_missing():
    users, days = np.ma.masked_equal(np.arange(900) % 70, 69), ["a", "b", "c", "d", None] * 180
    rows = zip(users.tolist(), days, strict=True)
    texts = [None if u is None or not d else f"{u}/{d}" for u, d in rows]
    assert_hashes_as(key(users, days), texts)
    assert_hashes_as(key([1, 2], None), [None, None])
    with pytest.raises(ValueError, match="part 1 of the key at position 69 is missing"):
        hl.ids.md5(key(range(900), users, 1))
    assert hl.ids.bucket(key(1, None), 5, salt=1, missing="mask").mask
    assert hl.ids.bucket(key(1, None), 5, salt=1, missing="null") is None


def test_an_error_names_the_first_key_at_fault_and_its_part():
    early, late = np.ones(1000), np.ones(1000)
    early[500], late[600] = 0.5, 0.25
    for parts, part in ((early, late), 0), ((late, early), 1):
        with pytest.raises(ValueError, match=rf"part {part} .* position 500 is the float 0\.5"):
            hl.ids.md5(key(*parts))
    with pytest.raises(TypeError, match="part 1 of the key at position 0 has type bool"):
        hl.ids.md5(key([1], True))


@pytest.mark.parametrize(
    ("parts", "error", "message"),
    [
        ([[1, 2]], TypeError, "two or more parts, not 1"),
        ([key(1, 2), 3], TypeError, "cannot be a part of a key"),
        ([[1, 2], [1]], ValueError, "one length, not 2 and 1"),
        ([np.ones(2), np.ones((2, 1))], ValueError, r"\(2,\) and part 1 has shape \(2, 1\)"),
    ],
)
def test_parts_that_make_no_key(parts, error, message):
    with pytest.raises(error, match=message):
        hl.ids.md5(key(*parts))


@pytest.mark.gpu
def test_a_column_on_a_gpu_is_refused():
    with pytest.raises(TypeError, match="a column is on cuda:0"):
        hl.ids.md5(key(InterfaceArray(np.arange(3)), 1))


def test_a_key_can_be_shown_and_pickled():
    lazy = key(np.arange(2), as_date([date(2024, 1, 19)] * 2))
    assert repr(lazy) == "key(<ndarray>, as_date(<list>))"
    assert_digests(pickle.loads(pickle.dumps(lazy)), ["0/2024-01-19", "1/2024-01-19"])


@pytest.mark.memory
def test_no_column_of_texts_is_made():
    numbers = np.arange(10**6)
    lazy = key(numbers, numbers.view("M8[D]"), "x")
    tracemalloc.start()
    result = hl.ids.sample(lazy, 0.5, salt=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < 10**5


@pytest.mark.memory
def test_nothing_leaks():
    long = "x" * 2000
    parts = [long, long], range(2**70, 2**70 + 2), as_uuid(uuid.UUID(int=1)), as_date(date.min)
    assert_no_leak(lambda: hl.ids.md5(key(*parts)), long)
    assert_no_leak(lambda: hl.ids.md5(key(*parts, [1, None])), long, raises=ValueError)
    assert_no_leak(lambda: hl.ids.md5(key(*parts, np.zeros(2, bool))), long, raises=TypeError)
