"""Seeded statistical checks. Sound numbers fail one about once in a million seeds."""

import math

import numpy as np

SIGMAS = 5


def assert_even(cells, count):
    """Pearson's test, from both sides, in the Wilson-Hilferty normal approximation."""
    counts = np.bincount(cells.ravel(), minlength=count)
    ratio, variance = counts.var(ddof=1) / counts.mean(), 2 / (9 * (count - 1))
    assert abs(ratio ** (1 / 3) - 1 + variance) < SIGMAS * math.sqrt(variance)
