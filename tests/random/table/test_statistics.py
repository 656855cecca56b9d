"""Tables look random. Seeds are fixed, and a sound table fails a limit about once in a million."""

import math
import statistics

import numpy as np
import pytest

import hashlayer as hl
from support.statistics import SIGMAS, assert_even
from support.tables import FORMS

SIDE = 512
each_form = pytest.mark.parametrize(("distribution", "dtype"), FORMS)


def block(distribution, dtype, seed=0, first=0):
    span = slice(first, first + SIDE)
    return hl.RandomTable(seed, distribution, dtype)[span, span].astype(np.float64)


def quantiles(distribution, bins):
    """The inner edges of equally likely bins."""
    edges = np.arange(1, bins) / bins
    return edges if distribution == "uniform" else list(map(statistics.NormalDist().inv_cdf, edges))


def assert_independent(a, b, distribution):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < SIGMAS / math.sqrt(a.size)
    edges = quantiles(distribution, 16)
    assert_even(16 * np.digitize(a, edges) + np.digitize(b, edges), 256)


@each_form
@pytest.mark.parametrize("first", [0, 2**32 - SIDE // 2, 2**63])
def test_entries_follow_their_distribution(distribution, dtype, first):
    entries = block(distribution, dtype, first=first)
    assert_even(np.digitize(entries, quantiles(distribution, 1024)), 1024)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normal_entries_have_the_right_moments_and_tails(dtype):
    z = hl.RandomTable(0, "normal", dtype)[:1024, :1024].astype(np.float64)
    tail = math.erfc(3.5 / math.sqrt(2))
    squares = z * z
    for values, mean, variance in [
        (z, 0, 1),
        (squares, 1, 2),
        (squares * z, 0, 15),
        (squares * squares, 3, 96),
        (abs(z) > 3.5, tail, tail),
    ]:
        assert abs(values.mean() - mean) < SIGMAS * math.sqrt(variance / z.size)


@each_form
@pytest.mark.parametrize("lag", [1, 2, 4])
def test_neighbouring_rows_and_columns_are_independent(distribution, dtype, lag):
    entries = block(distribution, dtype)
    for x in entries, entries.T:
        pairs = x.reshape(-1, 2, lag, SIDE)  # no entry is in two pairs
        assert_independent(pairs[:, 0], pairs[:, 1], distribution)


@each_form
def test_a_table_is_independent_of_its_transpose(distribution, dtype):
    entries, upper = block(distribution, dtype), np.triu_indices(SIDE, 1)
    assert_independent(entries[upper], entries.T[upper], distribution)


@each_form
@pytest.mark.parametrize("seeds", [(0, 1), (1, 2), ("0:fc1", "0:fc2")])
def test_neighbouring_seeds_are_independent(distribution, dtype, seeds):
    assert_independent(*(block(distribution, dtype, seed) for seed in seeds), distribution)


def test_the_checks_notice_a_flaw():
    entries = block("uniform", "float32")
    with pytest.raises(AssertionError):
        assert_even(np.digitize(entries**1.05, quantiles("uniform", 1024)), 1024)
    with pytest.raises(AssertionError):
        assert_independent(entries, (entries * 8) % 1, "uniform")
