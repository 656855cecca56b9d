"""Masks look like independent draws along every axis, and between steps and places in a model."""

import hashlib
import math

import numpy as np
import pytest

from hashlayer import _core
from support.positions import rows
from support.statistics import SIGMAS, assert_even

SHAPE = (32, 32, 256)


def mask(p=0.5, seed="0:site", starts=(0, 0, 0), shape=SHAPE):
    x, key = np.ones(shape, "float32"), hashlib.md5(f"dropout:uint16:{seed}".encode()).digest()
    out = np.empty_like(x)
    _core.dropout(key, round(p * 2**16), 1, 0, rows("cpu", shape[:-1], starts), x, out)
    return out.astype("uint8")


def assert_even_patterns(bits):
    """Each pattern of the eight bits along the last axis is as common as any other."""
    assert_even(np.packbits(bits, axis=-1), 256)


@pytest.mark.parametrize("p", [0.001, 0.1, 0.5, 0.9])
def test_the_share_that_is_dropped_is_p(p):
    kept = mask(p)
    assert abs(1 - kept.mean() - p) < SIGMAS * math.sqrt(p * (1 - p) / kept.size)


@pytest.mark.parametrize("axis", range(3))
def test_neighbours_along_an_axis_are_independent(axis):
    assert_even_patterns(np.moveaxis(mask(), axis, -1))


def test_neighbours_in_different_digests_are_independent():
    assert_even_patterns(mask()[..., 4:-4])
    assert_even_patterns(mask().reshape(-1, 8, 8).swapaxes(1, 2))


@pytest.mark.parametrize(
    "vary",
    [
        lambda i: {"starts": (i, 0, 0)},
        lambda i: {"starts": (i << 32, 0, 0)},
        lambda i: {"starts": (0, i << 32, 0)},
        lambda i: {"seed": f"{i}:site"},
        lambda i: {"seed": f"0:layers.{i}"},
    ],
    ids=["steps", "distant steps", "distant samples", "seeds", "names"],
)
def test_masks_are_independent_of_each_other(vary):
    assert_even_patterns(np.stack([mask(shape=(16, 16, 128), **vary(i)) for i in range(8)], -1))


def test_steps_and_coordinates_cannot_stand_in_for_each_other():
    found = np.stack([rows("cpu", (32, 32), (step, 0, 0)) for step in range(32)])
    assert len(np.unique(found)) == found.size


def test_the_counts_in_rows_and_in_columns_vary_as_binomials_do():
    kept = mask(0.1).reshape(-1, SHAPE[-1])
    for axis in 0, 1:
        counts = kept.sum(axis)
        ratio = counts.var(ddof=1) / (kept.shape[axis] * 0.1 * 0.9)
        assert abs(ratio - 1) < SIGMAS * math.sqrt(2 / len(counts))
