"""Grid.sum"""

import functools
import operator
import warnings
from unittest import mock

import numpy as np

import hashlayer as hl
from hashlayer._mpi import channel
from support.distributed import assert_identical, raises_from
from support.mpi import Ranks

three = Ranks(3)


def terms(shape, dtype):
    """An array for each rank, of magnitudes so different that the order of adding shows."""
    draw = np.random.default_rng(0)
    whole = draw.standard_normal((3, *shape)) * 10.0 ** draw.integers(0, 4, (3, *shape))
    return [whole[rank, ...].astype(dtype) for rank in range(3)]


@three.test
def test_every_rank_gets_the_bits_of_adding_in_rank_order(comm):
    grid = hl.Grid(comm)
    with mock.patch.object(channel, "PIECE_BYTES", 96):
        for dtype in ("float16", "float32", ">f8", "complex64", "int32"):
            for shape in ((0, 2), (1,), (24,), (7, 11)):
                arrays = terms(shape, dtype)
                assert_identical(
                    grid.sum(arrays[comm.rank]), functools.reduce(operator.add, arrays)
                )
                assert_identical(arrays[comm.rank], terms(shape, dtype)[comm.rank])


@three.test
def test_ranks_may_have_different_strides(comm):
    x = np.arange(12.0).reshape(3, 4)
    own = [x, np.asfortranarray(x), x[::-1].copy()[::-1]][comm.rank]
    assert_identical(hl.Grid(comm).sum(own), 3 * x)


@three.test
def test_numbers_give_numbers(comm):
    grid = hl.Grid(comm)
    totals = [grid.sum(x) for x in (comm.rank, 0.5, np.float32(2))]
    assert [(type(x), x) for x in totals] == [(int, 3), (float, 1.5), (np.float32, 6)]


@three.test
def test_python_ints_never_wrap_around(comm):
    grid, largest = hl.Grid(comm), 2**63 // 3
    assert (grid.sum(largest), grid.sum(-largest)) == (3 * largest, -3 * largest)
    for bad in (largest + 1, -largest - 1, 2**70):
        with raises_from(1, OverflowError, "too large to add"):
            grid.sum(bad if comm.rank == 1 else largest)


@three.test
def test_an_overflow_is_inf_even_where_warnings_are_errors(comm):
    with warnings.catch_warnings(action="error"):
        assert hl.Grid(comm).sum(np.float16([60000, 1])).tolist() == [np.inf, 3]


@three.test
def test_a_bad_array_on_one_rank_raises_on_all(comm):
    grid, good = hl.Grid(comm), np.ones(4)
    for kind, words, bad in [
        (ValueError, "shape must be the same", np.ones(5)),
        (ValueError, "dtype must be the same", np.ones(4, int)),
        (TypeError, "without a mask", np.ma.array(good)),
        (TypeError, "an array, not NoneType", None),
        (TypeError, "not bools", good > 0),
    ]:
        with raises_from(1, kind, words):
            grid.sum(bad if comm.rank == 1 else good)


def test_one_process_gets_a_copy():
    x = np.arange(3.0)
    total = hl.Grid("self").sum(x)
    assert_identical(total, x)
    assert not np.shares_memory(total, x)
