"""Multi-buffer MD5 and decimal formatting, at the edges of blocks, lanes, batches and threads."""

import ctypes
import mmap

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support.ids import INTEGER_DTYPES, assert_digests, assert_same, edge_integers

pytestmark = pytest.mark.usefixtures("backend")

PREFIX = bytes(range(100, 240))


def texts(sizes):
    rng = np.random.default_rng(0)
    return [rng.bytes(size) for size in sizes]


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_integers_of_every_length_and_sign(dtype):
    assert_digests(edge_integers(dtype))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_random_integers(dtype):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2**64, 10_000, np.uint64).view(dtype)
    assert_digests(bits >> rng.integers(0, 64, len(bits)).astype(dtype))


def test_every_group_of_four_digits():
    assert_digests(np.arange(10_000) * (10**12 + 10**8 + 10**4 + 1))


def test_integers_after_a_prefix_of_any_length():
    ids = np.array([sign * (10**k - 1) for sign in (1, -1) for k in range(19)] * 3)
    for size in range(len(PREFIX)):
        assert_digests(ids, prefix=PREFIX[:size])
        assert_digests(np.tile([0, 12345, 2**32 - 1], 40), prefix=PREFIX[:size])
        assert_digests(np.array([2**64 - 1, 0], np.uint64), prefix=PREFIX[:size])


@pytest.mark.parametrize("greatest", [2**32, 10**12 - 1, 10**12, 2**40, 2**63 - 1, -1])
def test_whole_groups_of_integers_and_then_a_part_of_one(greatest):
    """The greatest integer chooses the number of digits, and that the number of live words."""
    ids = np.resize([0, 9_999, 10**8, 10**12 - 1], 2 * 96 + 5)
    ids[100] = greatest
    for size in (0, 1, 2, 3, 11, 12, 19, 20, 35, 36, 43, 44, 63, 64, 83):
        assert_digests(ids, prefix=PREFIX[:size])


@pytest.mark.parametrize("end", [31, 32, 55, 56])
def test_whole_groups_of_texts_whose_longest_message_ends_at(end):
    for size in (0, 1, 3, 4, 10, end - 1, end):
        ids = texts(np.arange(96 + 5) % (end - size + 1))
        assert_digests(ids, prefix=PREFIX[:size])
        assert_digests(ids, prefix=PREFIX[: size + 64])


def test_texts_of_any_length_after_a_prefix_of_any_length():
    ids = texts(range(140))
    for size in range(len(PREFIX)):
        assert_digests(ids, prefix=PREFIX[:size])


def test_texts_that_all_have_one_length():
    for size in range(70):
        assert_digests(texts([size] * 20), prefix="p")


def test_one_text_of_any_length():
    for text in texts([*range(200), 1024, 1025]):
        assert hl.ids.md5(text, prefix="abc") == reference.md5(text, prefix="abc")


@pytest.mark.parametrize(
    "count", [0, 1, 2, 3, 4, 5, 15, 16, 17, 33, 95, 96, 97, 383, 384, 385, 769]
)
def test_any_number_of_ids(count):
    assert_digests(np.arange(count))
    assert_digests(texts([9] * count))
    assert_digests(texts([100] * count))


def test_lanes_take_new_texts_as_theirs_end():
    assert_digests(texts(np.random.default_rng(1).integers(0, 1500, 1000)), prefix="salt")


def test_a_few_very_long_texts_among_short_ones():
    sizes = np.full(2000, 10)
    sizes[[0, 5, 6, 700, 1999]] = [300_000, 70_000, 70_001, 1_000_000, 65_536]
    assert_digests(texts(sizes))


def test_one_huge_text():
    (text,) = texts([3_000_000])
    assert hl.ids.md5(text) == reference.md5(text)
    assert_digests([text])


@pytest.mark.parametrize("count", [1, 3, 8])
def test_threads_do_not_change_results(count, threads):
    threads(count)
    ids = np.arange(40_000)
    expected = reference.bucket(ids, 1000, salt="s")
    for form in (ids, ids.astype("S"), ids.astype("U").tolist()):
        assert_same(hl.ids.bucket(form, 1000, salt="s"), expected)


def test_threads_report_the_first_fault(threads):
    threads(8)
    ids = np.arange(500_000.0)
    ids[200_000::1000] = 0.5
    ids[199_999] = np.nan
    with pytest.raises(ValueError, match="position 199999 is missing"):
        hl.ids.md5_number(ids)


@pytest.mark.parametrize(
    "dtype", ["uint8", "S1", "S7", "S17", "S46", "S64", "S100", "int64", "int32", "U3"]
)
def test_nothing_outside_the_ids_is_read(dtype):
    """The pages on both sides are unreadable. Sanitizers do not see into masked loads."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    memory.view(np.uint32)[:] = 65 if dtype == "U3" else 0x41414141
    for start in (0, 2 * page):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    itemsize = np.dtype(dtype).itemsize
    for size in (5 * itemsize, min(96, page // itemsize) * itemsize):
        for start in (page, 2 * page - size):
            assert_digests(memory[start : start + size].view(dtype), prefix="split:v1:")
