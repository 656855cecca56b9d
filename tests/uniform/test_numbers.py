"""The numbers of the uniform hash, on every back end and on the GPU."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hashlayer as hl
from support import assert_same_bits, random_bits
from support.gpu import InterfaceArray
from support.values import SWEEP, from_hex, hard_cases, vectors

DTYPES = ["float32", "float64"]
GRAIN = 32256  # values that the pool hands out at a time


@pytest.mark.parametrize("dtype", DTYPES)
def test_reference_matches_the_vectors(dtype):
    x, expected = vectors(dtype)
    assert_same_bits(hl.reference.uniform_hash(x), expected)


def test_reference_reaches_one_only_without_the_clamp():
    x = from_hex(SWEEP["clamped"], "float32")
    assert np.float32(12153.59375) in x
    assert (hl.reference.uniform_hash(x, clamp=False) == 1).all()
    assert (hl.reference.uniform_hash(x) == np.nextafter(np.float32(1), np.float32(0))).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_backend_matches_the_vectors(backend, dtype):
    x, expected = vectors(dtype)
    assert_same_bits(hl.uniform_hash(x), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_single_values_match_the_vectors(dtype):
    x, expected = vectors(dtype)
    assert_same_bits(np.concatenate([hl.uniform_hash(one) for one in x[:, None]]), expected)


def test_words_are_rounded_once_and_clamped(backend):
    x = hard_cases()
    expected = hl.reference.uniform_hash(x)
    assert_same_bits(hl.uniform_hash(x), expected)
    assert_same_bits(np.concatenate([hl.uniform_hash(one) for one in x[:, None]]), expected)


@pytest.mark.gpu
@pytest.mark.sanitizer
@pytest.mark.parametrize("step", [1, 2], ids=["dense", "strided"])
def test_kernels_match_the_vectors(step):
    hard = hard_cases(), hl.reference.uniform_hash(hard_cases())
    for x, expected in (vectors("float32"), vectors("float64"), hard):
        on_gpu = InterfaceArray(np.repeat(x, step), lambda a: a[::step])
        assert_same_bits(hl.uniform_hash(on_gpu).numpy(), expected)


def assert_fills_exactly(x, expected, **options):
    """The result is right, and the bytes on both sides of it are untouched."""
    guarded = np.full(x.nbytes + 256, 0xA5, np.uint8)
    out = guarded[128 : 128 + x.nbytes].view(x.dtype)
    hl.uniform_hash(x, out=out, **options)
    assert out.tobytes() == expected.tobytes(), f"{len(x)} values"
    assert (guarded[:128] == 0xA5).all() and (guarded[-128:] == 0xA5).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_length_around_the_vectors(backend, dtype):
    x = random_bits(400, dtype)
    expected = hl.reference.uniform_hash(x)
    for length in range(len(x)):
        assert_fills_exactly(x[:length], expected[:length])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_every_length_around_the_threads_pieces(backend, threads, dtype, count):
    threads(count)
    period = random_bits(1009, dtype)
    x, expected = (np.resize(a, 8 * GRAIN) for a in (period, hl.reference.uniform_hash(period)))
    for grains in (1, 2, 3, 7):
        for length in range(grains * GRAIN - 2, grains * GRAIN + 3):
            assert_fills_exactly(x[:length], expected[:length])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.binary(max_size=2048), dtype=st.sampled_from(DTYPES))
def test_any_bits_match_the_reference(backend, data, dtype):
    x = np.frombuffer(data[: len(data) // 8 * 8], dtype)
    assert_fills_exactly(x, hl.reference.uniform_hash(x))
