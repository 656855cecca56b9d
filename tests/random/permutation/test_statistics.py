"""Permutations look random, within one order and from seed to seed."""

import math

import numpy as np
import pytest

import hashlayer as hl
from support.statistics import SIGMAS, assert_even

BINS = 16


def assert_pairs_even(a, b, n):
    """Both hold values below n. Their high digits must be independent, and so must their low."""
    width = -(-n // BINS)
    assert_even(BINS * (a // width) + b // width, BINS**2)
    assert_even(BINS * (a % BINS) + b % BINS, BINS**2)


def test_all_orders_of_four_items_are_equally_likely():
    orders = np.array([hl.Permutation(4, seed)[:] for seed in range(2400)])
    codes, cells = np.unique(orders @ [64, 16, 4, 1], return_inverse=True)
    assert len(codes) == 24
    assert_even(cells, 24)


def test_positions_that_share_a_half_get_unrelated_values():
    """A Feistel network of too few rounds keeps the difference of the other halves."""
    grids = np.array([hl.Permutation(256, seed)[:] for seed in range(2000)]).reshape(-1, 16, 16)
    for near, far in (grids[:, 0::2], grids[:, 1::2]), (grids[..., 0::2], grids[..., 1::2]):
        (a, b), (c, d) = np.divmod(near, 16), np.divmod(far, 16)
        assert_even((a - c) % 16 * 16 + (b - d) % 16 - 1, 255)


@pytest.mark.parametrize("n", [1_000_003, 2**32 + 1, 2**63 - 1])
def test_neighbours_and_neighbouring_seeds_are_independent(n):
    values, others = (hl.Permutation(n, seed)[:30_000] for seed in ("0:0", "0:1"))
    assert_pairs_even(values[0::2], values[1::2], n)
    assert_pairs_even(values, others, n)


def test_a_whole_order_rises_and_stays_in_place_as_often_as_chance_says():
    n = 300_007
    values, positions = hl.Permutation(n, 1)[:], np.arange(n)
    assert abs((np.diff(values) > 0).sum() - (n - 1) / 2) < SIGMAS * math.sqrt((n + 1) / 12)
    assert abs(np.corrcoef(values, positions)[0, 1]) < SIGMAS / math.sqrt(n)
    assert (values == positions).sum() < 10


def test_the_checks_notice_an_affine_shuffle():
    values = np.arange(30_000) * 618_033 % 1_000_003
    with pytest.raises(AssertionError):
        assert_pairs_even(values[0::2], values[1::2], 1_000_003)
