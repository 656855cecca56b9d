"""The caller's floating-point mode changes no result, and is left as it was."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import ROOT, assert_same_bits, random_bits, run_script

LIBM = ctypes.CDLL("libm.so.6")
# Which word of glibc's fenv_t is the control register, and the bits that set each mode in it.
WORD, MODES = {
    "x86_64": (7, {"flush": 0x8040, "down": 0x2000, "up": 0x4000, "truncate": 0x6000}),
    "aarch64": (0, {"flush": 1 << 24, "down": 2 << 22, "up": 1 << 22, "truncate": 3 << 22}),
}[platform.machine()]
each_mode = pytest.mark.parametrize("mode", MODES)
TINY = 1e-310


def environment():
    words = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(words)
    return words


@contextlib.contextmanager
def float_mode(mode):
    usual, changed = environment(), environment()
    changed[WORD] |= MODES[mode]
    LIBM.fesetenv(changed)
    try:
        yield
        assert environment()[WORD] >> 6 == changed[WORD] >> 6, "the mode was not given back"
    finally:
        LIBM.fesetenv(usual)


@each_mode
def test_the_mode_that_these_tests_set_changes_arithmetic(mode):
    def sums(one=1.0):
        return np.array([one / 10, -one / 10, one / 3, TINY * one]).tobytes()

    with float_mode(mode):
        changed = sums()
    assert changed != sums()


@each_mode
def test_values_and_ids(mode, backend):
    x, ids = random_bits(200, "float32"), range(200)
    with float_mode(mode):
        array, singles = hl.uniform_hash(x), [hl.uniform_hash(float(i)) for i in ids]
        buckets, units = hl.ids.bucket(ids, 3, salt=1), hl.ids.uniform(ids, salt=1)
    assert_same_bits(array, reference.uniform_hash(x))
    assert_same_bits(singles, reference.uniform_hash(np.arange(200.0)))
    assert_same_bits(buckets, reference.ids.bucket(ids, 3, salt=1))
    assert_same_bits(units, reference.ids.uniform(ids, salt=1))


@each_mode
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_weights_and_projections(mode, dtype, device):
    tiny, shape, dim = float(np.finfo(dtype).tiny) / 3, (3, 7), 3 + 2 * list(MODES).index(mode)
    cases = {
        hl.init.Normal(0, tiny): reference.init_normal("w", shape, 0, tiny, dtype),
        hl.init.Uniform(-0.1, 0.7): reference.init_uniform("w", shape, -0.1, 0.7, dtype),
        hl.init.HeNormal(): reference.init_scaled("w", shape, "he", "normal", dtype=dtype),
        hl.init.TruncatedNormal(0, tiny, 0, tiny): reference.init_truncated_normal(
            "w", shape, 0, tiny, 0, tiny, dtype
        ),
        hl.init.Constant(tiny): np.full(shape, tiny, dtype),
    }
    with float_mode(mode):
        found = [hl.Weights("w", shape, dtype, each, device=device).gather() for each in cases]
        vectors = hl.RandomProjection(dim, dtype=dtype, device=device)(np.arange(3))
    for weights, expected in zip(found, cases.values(), strict=True):
        assert_same_bits(hl._arrays.to_host(weights), expected)
    assert_same_bits(vectors, reference.random_projection(np.arange(3), dim, 0, dtype))


def test_an_initializer_reads_subnormal_arguments_as_they_are():
    std = np.float32(1e-40)
    with float_mode("flush"):
        uniform, normal = hl.init.Uniform(0, TINY), hl.init.Normal(0, std)
    assert (uniform.high, normal.std) == (TINY, float(std))


@pytest.mark.parametrize("tiny", [TINY, np.float32(1e-40)], ids=["float64", "float32"])
def test_a_subnormal_id_is_not_zero(tiny):
    for ids in tiny, [tiny], np.array([tiny]):
        with float_mode("flush"), pytest.raises(ValueError, match=r"is the float \S+e-\d+, but"):
            hl.ids.bucket(ids, 10, salt=1)


@pytest.mark.heavy
@each_mode
def test_dropouts_scale(mode):
    torch = pytest.importorskip("torch")
    for x in np.full(40, 0.7), np.full(40, 1e-39, "f4"):
        tensor, drop = torch.from_numpy(x), hl.torch.dropout
        drop(tensor, 0.1, name="d")  # so that PyTorch does its imports in the usual mode
        with float_mode(mode):
            dropped = drop(tensor, 0.1, name="d")
        assert_same_bits(dropped.numpy(), reference.dropout(x, 0.1, name="d"))


def test_workers_do_not_keep_the_mode_that_they_inherit():
    script = f"""
        import runpy, sys
        sys.path.insert(0, {str(ROOT / "tests")!r})
        period = np.arange(101, dtype="f4")
        x, expected = (np.resize(a, 3 * 10**6) for a in (period, hl.reference.uniform_hash(period)))
        with runpy.run_path({__file__!r})["float_mode"]("up"):
            first = hl.uniform_hash(x)
        print((first == expected).all(), (hl.uniform_hash(x) == expected).all())
    """
    assert run_script(script, env={"HASHLAYER_NUM_THREADS": "4"}) == "True True"
