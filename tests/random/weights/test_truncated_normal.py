"""TruncatedNormal: its values on every back end and on a GPU, and how they are distributed."""

import functools
import math
import statistics

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import init, reference
from hashlayer._arrays import to_host
from support import assert_same_bits, load_vectors
from support.statistics import assert_even
from support.tables import DTYPES

each_dtype = pytest.mark.parametrize("dtype", DTYPES)


@pytest.fixture
def draw(device):
    return lambda initializer, shape, dtype: to_host(
        hl.Weights("fc1", shape, dtype, initializer, seed=5, device=device).values
    )


@functools.cache
def expected(arguments, shape, dtype):
    return reference.init_truncated_normal("fc1", shape, *arguments, dtype, seed=5)


def test_the_weights_and_the_reference_match_the_vectors(draw):
    for case in load_vectors("truncated_normal.json")["rows"]:
        arguments, dtype = (
            tuple(case[role] for role in ("mean", "std", "low", "high")),
            case["dtype"],
        )
        values = np.array(case["values"], dtype).reshape(2, 3)
        assert_same_bits(draw(init.TruncatedNormal(*arguments), (2, 3), dtype), values)
        assert_same_bits(expected(arguments, (2, 3), dtype), values)


@each_dtype
@pytest.mark.parametrize("shape", [(1000,), (2, 1024), (70, 27)])
def test_several_chunks_match_the_reference(draw, shape, dtype):
    arguments = (0.5, 2, -math.inf, 1)
    assert_same_bits(
        draw(init.TruncatedNormal(*arguments), shape, dtype), expected(arguments, shape, dtype)
    )


@each_dtype
@pytest.mark.parametrize("bound", [9, 1e300, math.inf])
def test_bounds_that_cut_nothing_give_the_normal(draw, bound, dtype):
    drawn = draw(init.TruncatedNormal(0, 1, -bound, bound), (9, 20), dtype)
    assert_same_bits(drawn, reference.init_normal("fc1", (9, 20), 0, 1, dtype, seed=5))


@pytest.mark.parametrize(
    ("dtype", "k"),
    [("float32", 14121368), ("float64", 7656119366534836), ("float64", 7611083370698767)],
)
def test_a_value_that_wobbles_past_a_bound_is_clamped(draw, dtype, k):
    """The routine falls from k to k + 1, and bisection probes the even one of them first."""
    before, peak, dip, after = reference.normal_quantile([k - 5, k, k + 1, k + 5], dtype).tolist()
    low, high = (before, dip) if k % 2 else (peak, after)
    drawn = draw(init.TruncatedNormal(0, 1, low, high), (4, 32), dtype)
    assert dip < peak
    assert (drawn.min(), drawn.max()) == (low, high)
    assert_same_bits(drawn, expected((0, 1, low, high), (4, 32), dtype))


@pytest.mark.parametrize("bounds", [(0.0, 1), (-0.0, 1), (-1, 0.0), (-1, -0.0)], ids=str)
def test_a_zero_on_a_bound_keeps_its_sign(draw, bounds):
    drawn = draw(init.TruncatedNormal(-0.0, 0, *bounds), (3, 8), "float32")
    assert_same_bits(drawn, reference.init_normal("fc1", (3, 8), -0.0, 0, seed=5))


@pytest.mark.gpu
@pytest.mark.sanitizer
@each_dtype
def test_a_gpu_fills_a_shard_of_spaced_columns(dtype):
    arguments, out = (0.5, 2, -math.inf, 1), hl.DeviceArray(np.zeros((70, 9), dtype))
    fill = init.TruncatedNormal(*arguments)._filler(init._Whole("fc1", (70, 27), out.dtype, 5))
    fill(range(70), range(1, 27, 3), out)
    assert_same_bits(out, expected(arguments, (70, 27), dtype)[:, 1::3])


def test_threads_do_not_change_the_values(threads):
    def values(count):
        threads(count)
        return hl.Weights("w", (300, 1001), initializer=init.TruncatedNormal()).values

    assert_same_bits(values(4), values(1))


@each_dtype
@pytest.mark.parametrize(("low", "high"), [(-3, 5), (1, math.inf), (5, 6), (1.25, 1.5)])
def test_the_values_follow_the_truncated_distribution(low, high, dtype):
    drawn = hl.Weights("w", (256, 256), dtype, init.TruncatedNormal(1, 2, low, high)).values
    normal = statistics.NormalDist(1, 2)
    shares = np.linspace(normal.cdf(low), normal.cdf(high), 129)[1:-1]
    assert low <= drawn.min() and drawn.max() <= high
    assert_even(np.digitize(drawn, list(map(normal.inv_cdf, shares))), 128)
