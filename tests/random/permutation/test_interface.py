"""Permutation as a sequence and as a value, and what it refuses."""

import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core, reference
from support import assert_same_bits
from support.leaks import assert_no_leak

P, VALUES = hl.Permutation(50, 7), reference.permutation(50, 7, range(50))


@pytest.mark.parametrize(
    "index",
    [
        0,
        -1,
        -50,
        np.uint8(49),
        [3, -3, 3],
        [[1], [2]],
        range(9, 0, -2),
        *np.s_[:, 5:, -7:99, ::-1, 40:3:-6, 9:2, 3 :: 2**70],
    ],
    ids=str,
)
def test_it_is_indexed_like_the_array_that_holds_it(index):
    assert type(P[index]) is type(VALUES[index])
    assert_same_bits(P[index], VALUES[index])


def test_no_positions_give_no_values():
    assert_same_bits(P[[]], np.empty(0, np.int64))


def test_a_masked_position_stays_masked_whatever_it_hides():
    assert P[np.ma.masked_equal([1, 999], 999)].tolist() == [VALUES[1], None]


def test_the_inverse_takes_an_int_a_list_and_a_tuple():
    assert P.inverse(VALUES[3]) == 3
    assert (
        P.inverse(VALUES[:2].tolist()).tolist() == P.inverse(tuple(VALUES[:2])).tolist() == [0, 1]
    )


def test_it_is_a_sized_iterable_of_ints():
    assert (len(P), list(P), type(next(iter(P)))) == (50, VALUES.tolist(), int)
    assert [x in P for x in (0, np.int8(49), 50, -1, "1")] == [True, True, False, False, False]


def test_iteration_runs_on_from_piece_to_piece():
    p = hl.Permutation(2**63, 1)
    assert list(itertools.islice(p, 20_000)) == p[:20_000].tolist()


def test_the_seed_7_is_the_seed_of_that_text():
    assert hl.Permutation(50, "7") == P != hl.Permutation(50, 8)
    assert hash(hl.Permutation(np.int64(50), "7")) == hash(P)
    assert hl.Permutation(51, 7) != P


@pytest.mark.parametrize(
    "route",
    [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p)), lambda p: eval(repr(p), vars(hl))],
)
def test_a_permutation_survives(route):
    twin = route(hl.Permutation(2**63, "a'b:é", "gpu:3"))
    assert (twin.n, twin.seed, twin.device) == (2**63, "a'b:é", "cuda:3")


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("hl.Permutation(0)", ValueError, r"n must be from 1 to 2\*\*63, not 0"),
        ("hl.Permutation(2**63 + 1)", ValueError, "n must be from 1"),
        ("hl.Permutation(10**5000)", ValueError, "n must be from 1"),
        ("hl.Permutation(1e6)", TypeError, "n must be an int, not float"),
        ("hl.Permutation(5, None)", TypeError, "seed must be a str or an int"),
        ("P[50]", IndexError, "positions must be from -50 to 49, not 50"),
        ("P[-51]", IndexError, "not -51"),
        ("P[10**5000]", IndexError, "positions must be from"),
        ("P[[1, 50]]", IndexError, "not 50"),
        ("P[[1, 2**64]]", OverflowError, "positions must fit"),
        ("P[[-1, 2**63]]", IndexError, "positions must be from"),
        ("P.inverse(-1)", IndexError, "values must be from 0 to 49, not -1"),
        ("P[True]", TypeError, "positions must be integers, not bool"),
        ("P[[True, 5]]", TypeError, "bool"),
        ("P[VALUES > 3]", TypeError, "np.flatnonzero"),
        ("P[1.0]", TypeError, "positions must be integers, not float64"),
        ("P.inverse([1.5])", TypeError, "values must be integers, not float64"),
        ("P[1, 2]", TypeError, "one axis"),
        ("P[::0]", ValueError, "step cannot be zero"),
        ("hl.Permutation(2**63)[:]", MemoryError, "take it in parts"),
    ],
)
def test_a_mistake_is_named(source, kind, message):
    with pytest.raises(kind, match=message):
        eval(source)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"key": b"short"}, ValueError, "16 bytes"),
        ({"n": 0}, ValueError, "from 1 to"),
        ({"n": 2**63 + 1}, ValueError, "from 1 to"),
        ({"indices": np.arange(4)}, ValueError, "shape"),
        ({"indices": np.zeros(3)}, TypeError, "must be integers"),
        ({"out": np.zeros(3, "int32")}, TypeError, "int64"),
        ({"out": np.zeros(6, "int64")[::2]}, TypeError, "dense"),
        ({"out": np.zeros(25, "uint8")[1:].view("int64")}, TypeError, "aligned"),
    ],
)
def test_the_core_checks_what_memory_safety_rests_on(change, kind, message):
    good = {"key": bytes(16), "n": 9, "inverse": False, "indices": None, "run": (0, 1)}
    good |= {"out": np.zeros(3, "int64"), "device": "auto"}
    with pytest.raises(kind, match=message):
        _core.permute(*(good | change).values())


@pytest.mark.memory
@pytest.mark.parametrize("n", [2**34, 2**36, 2**63])
def test_memory_beyond_the_result_is_bounded(n):
    tracemalloc.start()
    try:
        result = hl.Permutation(n)[:70_000]
        assert tracemalloc.get_traced_memory()[1] < result.nbytes + 5.5e6
    finally:
        tracemalloc.stop()


@pytest.mark.memory
def test_indexing_leaks_nothing():
    positions = np.arange(8)
    assert_no_leak(lambda: P[positions], positions, P)
    assert_no_leak(lambda: P[positions + 45], P, raises=IndexError)
