"""Python objects as IDs: alone, and in lists, tuples and ranges."""

import collections
import enum
import sys
import uuid
from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hashlayer as hl
from hashlayer.reference import ids as reference
from support.ids import CALLS, WORDS, assert_digests, assert_hashes_as


class Color(enum.IntEnum):
    RED = 42


class Loud(str):
    def __str__(self):
        return "something else"


@pytest.mark.parametrize("container", [list, tuple, collections.deque])
def test_sequences(container):
    assert_hashes_as(container(WORDS), WORDS)


def test_an_empty_list():
    assert_hashes_as([], [])


@pytest.mark.parametrize(
    "id",
    [42, "42", b"42", bytearray(b"42"), 42.0, Decimal(42), Color.RED, Loud("42")]
    + [kind(42) for kind in (np.int8, np.uint64, np.float32, np.float64, np.str_)],
    ids=lambda id: type(id).__name__,
)
def test_every_form_of_42_is_the_same_id(id):
    assert hl.ids.md5_hex(id) == reference.md5_hex("42")
    assert_digests([id], ["42"])


def test_no_id_passes_through_a_float():
    ids = [2**53, 2**53 + 1, -1, 2**64 - 1, 2**70, -(2**63), -(2**63) - 1, 10**2000, 1.0]
    assert_digests(ids, [str(int(id)) for id in ids])


def test_an_int_past_pythons_limit_on_digits_names_that_limit():
    with pytest.raises(ValueError, match=r"position 1 is an int .*get_int_max_str_digits"):
        hl.ids.md5([1, 10**5000])


def test_negative_zeros_are_zero():
    assert_digests([-0.0, Decimal("-0"), np.float32(-0.0)], ["0"] * 3)


def test_a_uuid_is_its_lower_case_text():
    text = "0123ABCD-89ef-4def-8123-456789ABCDEF"
    assert hl.ids.md5(uuid.UUID(text)) == reference.md5(text.lower())


@given(
    st.lists(
        st.text()
        | st.binary()
        | st.integers()
        | st.uuids()
        | st.integers(1 - 2**53, 2**53 - 1).map(float)
        | st.integers().map(Decimal)
    ),
    st.text(),
)
def test_any_mixture(ids, prefix):
    assert_digests(ids, prefix=prefix)


@pytest.mark.parametrize("letter", "xé用💰")
def test_strings_of_any_width_and_length(letter):
    assert_digests([letter * size for size in (1, 63, 64, 65, 256, 257, 1024, 1025, 5000)])


def test_the_first_and_last_code_points_of_each_utf8_length():
    assert_digests(list("\0\x7f\x80\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"))


def test_hashing_leaves_no_utf8_copy_in_a_string():
    ids = ["é" * size for size in (10, 10_000)]
    sizes = list(map(sys.getsizeof, ids))
    hl.ids.md5(ids)
    assert list(map(sys.getsizeof, ids)) == sizes


def test_runs_of_integers_among_other_ids():
    assert_digests([*range(70_000), "a", *range(300), 2**64, *range(10), b"b"])


@pytest.mark.parametrize("count", [1, 300])
def test_negative_integers_and_those_above_int64_stay_apart(count):
    assert_digests([-1] * count + [2**64 - 1] * count + [-1] * count)


def test_more_text_than_is_collected_at_a_time():
    assert_digests([f"{i:01000}" for i in range(3000)])
    assert_digests([f"{i}" + "é" * 100_000 for i in range(50)])


@pytest.mark.parametrize(
    "ids",
    [
        range(0),
        range(5, 6),
        range(1000),
        range(500, -500, -7),
        range(-(2**63), 2**63, 2**64 - 1),
        range(2**63 - 3, 2**63 + 3),
        range(1, 2, 10**30),
        range(-(10**30), 10**30, 10**29),
    ],
    ids=str,
)
def test_ranges(ids):
    assert_digests(ids)


@pytest.mark.parametrize("marker", [None, np.nan, np.float32("nan"), Decimal("NaN"), np.ma.masked])
def test_a_missing_id_is_refused_or_masked(marker):
    ids = ["", "None", marker, "nan", marker]
    with pytest.raises(ValueError, match=r"position 2 is missing.*missing='mask'"):
        hl.ids.uniform(ids, salt=1)
    assert_hashes_as(ids, ["", "None", None, "nan", None])
    with pytest.raises(ValueError, match="the ID is missing"):
        hl.ids.uniform(marker, salt=1)


def test_one_missing_id_is_masked_over_a_blank():
    for name, arguments, keywords, blank in CALLS:
        result = getattr(hl.ids, name)(None, *arguments, **keywords, missing="mask")
        assert result.mask.all()
        np.testing.assert_array_equal(result.data, blank)


def test_one_present_id_is_a_scalar_even_when_masking():
    result = hl.ids.bucket(7, 10, salt=1, missing="mask")
    assert (type(result), result) == (int, reference.bucket(7, 10, salt=1))


def test_a_position_counts_from_the_start_of_a_long_list():
    with pytest.raises(ValueError, match="position 100000 is missing"):
        hl.ids.md5(["a"] * 100_000 + [None])


@pytest.mark.parametrize(
    ("id", "error", "message"),
    [
        (1.5, ValueError, "is the float 1.5"),
        (2.0**53, ValueError, r"below 2\*\*53"),
        (-(2.0**53), ValueError, r"below 2\*\*53"),
        (np.float32(2**24), ValueError, "is the float 16777216.0"),
        (np.inf, ValueError, "is the float inf"),
        (Decimal("42.00"), ValueError, "scale 0"),
        (Decimal("1E+3"), ValueError, "scale 0"),
        (Decimal("Infinity"), ValueError, "scale 0"),
        ("a\ud800", ValueError, "not valid Unicode"),
        ("a" * 5000 + "\udfff", ValueError, "not valid Unicode"),
        (True, TypeError, "has type bool"),
        (np.True_, TypeError, "has type numpy.bool"),
        (np.timedelta64(1, "s"), TypeError, "has type numpy.timedelta64"),
        (1j, TypeError, "has type complex"),
        (datetime(2020, 1, 1), TypeError, "has type datetime.datetime.*as_date"),
    ],
    ids=lambda value: ascii(value)[:20],
)
@pytest.mark.parametrize("missing", ["raise", "mask"])
def test_what_is_not_an_id_is_refused(id, error, message, missing):
    with pytest.raises(error, match=f"position 1 .*{message}"):
        hl.ids.md5([1, id], missing=missing)
    with pytest.raises(error, match=message):
        hl.ids.md5(id, missing=missing)
    with pytest.raises(error):
        reference.md5(id)


def test_nested_lists_are_refused():
    with pytest.raises(TypeError, match=r"position 0 has type tuple.*ids\.key.*NumPy array"):
        hl.ids.md5([(1, 2), (3, 4)])


@pytest.mark.parametrize("ids", [{1, 2}, {1: 2}, iter([1]), memoryview(b"ab")], ids=type)
def test_other_containers_are_refused(ids):
    with pytest.raises(TypeError, match="pass a list"):
        hl.ids.md5(ids)


def test_a_list_that_an_id_empties_is_an_error():
    class Emptying(uuid.UUID):
        def __getattribute__(self, name):
            ids.clear()
            return super().__getattribute__(name)

    ids = []
    ids += ["a" * 5000, Emptying(int=1), "b"]
    with pytest.raises(RuntimeError, match="changed size"):
        hl.ids.md5(ids)
