"""A permutation's values are the reference's, however and wherever they are asked for."""

import functools

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from hashlayer._arrays import to_host
from support import VIEWS, assert_same_bits, load_vectors
from support.gpu import PRODUCERS, Buffer, counts_around_waves
from support.tables import ID_DTYPES

# Around the least grid, a square one, the largest that is tabulated, and the largest halves.
SIZES = [
    1,
    2,
    3,
    255,
    256,
    257,
    1024,
    1025,
    2**34,
    2**34 + 1,
    3037000499**2,
    3037000499**2 + 1,
    2**63,
]


@functools.cache
def expected(n, positions):
    return reference.permutation(n, "s", positions)


def test_the_permutation_and_the_reference_match_the_vectors(device):
    for case in load_vectors("permutation.json")["rows"]:
        n, seed, first, last = (case[field] for field in ("n", "seed", "first", "last"))
        p = hl.Permutation(n, seed, device)
        assert to_host(p[:10]).tolist() == first and to_host(p[-1:]).tolist() == [last]
        assert reference.permutation(n, seed, [*range(len(first)), n - 1]).tolist() == [
            *first,
            last,
        ]


@pytest.mark.sanitizer
def test_every_size_matches_the_reference_and_is_undone_by_the_inverse(device):
    for n in SIZES:
        p, positions = hl.Permutation(n, "s", device), range(n)[:: -(n // 20 + 1)]
        values = expected(n, positions)
        assert_same_bits(p[:: positions.step], values)
        assert_same_bits(p[np.array(positions)], values)
        assert p.inverse(values).tolist() == list(positions)


@pytest.mark.parametrize("n", [17, 336, 337, 5000])
def test_each_value_comes_once(device, n):
    p = hl.Permutation(n, "s", device)
    values = to_host(p[:])
    assert_same_bits(np.sort(values), np.arange(n))
    assert_same_bits(p.inverse(slice(None)), np.argsort(values))


@pytest.mark.parametrize("n", [2000**2 + 1, 2**28 - 5, 2**50])
def test_long_and_short_requests_agree(backend, n):
    """The long one is tabulated unless n is too large, and the short ones are hashed."""
    p, step = hl.Permutation(n, "s"), n // 5000
    values = p[::step]
    assert_same_bits(values[::100], expected(n, range(0, n, 100 * step)))
    assert_same_bits(
        np.concatenate([p.inverse(part) for part in np.array_split(values, 13)]),
        np.arange(0, n, step),
    )
    assert_same_bits(p.inverse(values), np.arange(0, n, step))


@pytest.mark.parametrize("n", [100_003, 2**40])
def test_threads_do_not_change_the_values(threads, n):
    p = hl.Permutation(n, "s")
    threads(1)
    alone = p[:40_000]
    threads(4)
    assert_same_bits(p[:40_000], alone)
    assert_same_bits(p.inverse(alone), np.arange(40_000))


@pytest.mark.parametrize("dtype", [*ID_DTYPES, ">i2", ">u8"])
def test_positions_may_have_any_integer_type(device, dtype):
    positions = np.array([0, 99, 7, -1, -100] if "i" in dtype else [0, 99, 7], dtype)
    assert_same_bits(
        hl.Permutation(100, "s", device)[positions], expected(100, range(100))[positions]
    )


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_positions_may_have_any_shape_and_strides(view):
    positions = view(np.arange(480).reshape(6, 8, 10))
    assert_same_bits(hl.Permutation(480, "s")[positions], expected(480, range(480))[positions])


@pytest.mark.parametrize(
    ("n", "stray", "dtype"),
    [
        (400, 400, "i2"),
        (400, -401, "i8"),
        (400, 2**64 - 1, "u8"),
        (400, -(2**63), "i8"),
        (2**63, 2**63, "u8"),
    ],
)
def test_one_index_out_of_range_is_named(device, n, stray, dtype):
    p, indices = hl.Permutation(n, "s", device), np.arange(400, dtype=dtype)
    indices[350] = stray
    with pytest.raises(IndexError, match=f"positions must be from -{n} to {n - 1}, not {stray}$"):
        p[indices]
    with pytest.raises(IndexError, match=f"values must be from 0 to {n - 1}, not {stray}$"):
        p.inverse(indices)


def test_a_negative_value_has_no_position(device):
    with pytest.raises(IndexError, match="not -1"):
        hl.Permutation(2**63, "s", device).inverse(np.array([3, -1]))


@pytest.mark.gpu
@pytest.mark.sanitizer
@pytest.mark.parametrize("producer", PRODUCERS)
def test_strided_positions_on_a_gpu_give_values_there(producer):
    p, buffer = hl.Permutation(480, "s"), Buffer(np.arange(24, dtype="int16").reshape(4, 6))
    positions = producer(buffer, lambda a: a.T[::2, 1:])
    assert type(p[positions]) is hl.DeviceArray
    assert_same_bits(p[positions], expected(480, range(480))[positions.host])
    buffer.fill_late(3)
    with pytest.raises(IndexError, match="not 771"):
        p[positions]


@pytest.mark.gpu
def test_gpu_threads_that_take_several_positions_leave_none_out():
    gpu, cpu = (hl.Permutation(2**30 + 1, "s", device) for device in ("cuda", "cpu"))
    for count in counts_around_waves()[2::3][:2]:
        assert type(gpu[:count]) is hl.DeviceArray
        assert_same_bits(gpu[:count], cpu[:count])
