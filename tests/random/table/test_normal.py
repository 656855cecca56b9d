"""The normal routine: its accuracy, its frozen bits, and its statement in the docs.

No index of a table picks k, so these tests compile the routine with each back end's lanes.
"""

import ctypes
import hashlib
import os
import re
import shlex
import statistics
import subprocess

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import ROOT, assert_same_bits

BITS = {"float32": 24, "float64": 53}
BOUNDS = {"float32": 1e-6, "float64": 1e-14}

PROBE = """
#include "hash/table.h"

void float32(const hl_lanes *words, hl_floats *out, long bytes)
{
    for (unsigned long i = 0; i < bytes / sizeof *words; i++) {
        out[i] = hl_uniform_floats(words[i]);
        hl_normal_floats(1, &out[i]);
    }
}

void float64(const hl_longs *words, hl_doubles *out, long bytes)
{
    for (unsigned long i = 0; i < bytes / sizeof *words; i++) {
        out[i] = hl_uniform_doubles(words[i]);
        hl_normal_doubles(1, &out[i]);
    }
}
"""
ISA_FLAGS = {"avx512": ["-mavx512f", "-mavx512dq"], "avx2": ["-mavx2"], "portable": []}
BUILDS = {name: [*ISA_FLAGS[name], "-include", f"cpu/lanes/{name}.h"] for name in hl.backends()}
# CUDA's plain words, with each reciprocal that a GPU may give.
BUILDS |= {
    "nearest reciprocal": ["-DHL_RECIPROCAL(x)=(1 / (x))"],
    "low reciprocal": ["-DHL_RECIPROCAL(x)=nextafterf(1 / (x), 0)"],
    "high reciprocal": ["-DHL_RECIPROCAL(x)=nextafterf(1 / (x), 1)"],
}


def sample_of_k(dtype, count):
    """Evenly over the range, evenly over the octaves of both tails, and each k at the landmarks."""
    b, random = BITS[dtype], np.random.default_rng(0)
    landmarks = np.concatenate([np.arange(512), 2 ** (b - 1) - 1 - np.arange(512)])
    octaves = (2 ** random.uniform(0, b - 1, count // 4)).astype(np.int64)
    lower = np.concatenate([landmarks, octaves, random.integers(0, 2 ** (b - 1), count // 4)])
    return np.concatenate([lower, 2**b - 1 - lower])


def worst_error(k, dtype, inverse_cdf):
    """The upper half is mirrored, since its fractions do not fit a double."""
    b = BITS[dtype]
    lower = np.minimum(k, 2**b - 1 - k)
    true = inverse_cdf((lower + 0.5) / 2**b) * np.where(k == lower, 1, -1)
    return np.max(abs(reference.normal_quantile(k, dtype) - true) / np.maximum(1, abs(true)))


def every_k():
    return np.arange(2**24).reshape(256, -1)  # in pieces that stay in cache


@pytest.mark.parametrize("dtype", BITS)
def test_a_sample_with_both_tails_is_within_the_bound(dtype):
    inverse_cdf = np.vectorize(statistics.NormalDist().inv_cdf)
    assert worst_error(sample_of_k(dtype, 2**17), dtype, inverse_cdf) < BOUNDS[dtype]


@pytest.mark.heavy
def test_float32_is_within_the_bound_for_every_k():
    ndtri = pytest.importorskip("scipy.special").ndtri
    assert max(worst_error(k, "float32", ndtri) for k in every_k()) < 5.7e-7


@pytest.mark.heavy
def test_float64_is_within_the_bound_on_a_dense_sample():
    ndtri = pytest.importorskip("scipy.special").ndtri
    assert worst_error(sample_of_k("float64", 2**22), "float64", ndtri) < 6e-15


@pytest.mark.parametrize("dtype", BITS)
def test_the_two_halves_mirror_each_other_exactly(dtype):
    lower, upper = np.split(reference.normal_quantile(sample_of_k(dtype, 2**14), dtype), 2)
    assert (lower < 0).all()
    assert_same_bits(upper, -lower)


@pytest.mark.parametrize(
    ("dtype", "digest"),
    [
        ("float32", "9cc04c91eb11fa2dfaee8e7fbfab4816"),
        ("float64", "37b89e7299500f72f1cff24150890ed5"),
    ],
)
def test_the_routine_is_the_one_first_released(dtype, digest):
    b = BITS[dtype]
    k = [i * (2 ** (b - 12) - 1) >> shift for i in range(4096) for shift in range(0, b, 4)]
    assert hashlib.md5(reference.normal_quantile(k, dtype).tobytes()).hexdigest() == digest


@pytest.mark.parametrize("dtype", BITS)
def test_the_routine_in_the_docs_gives_the_same_bits(dtype):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/numbers.md").read_text("utf-8"), re.S)
    page = {"np": np}
    exec(next(block for block in blocks if "def normal(" in block), page)
    k = sample_of_k(dtype, 2**14)
    assert_same_bits(page["normal"](k, np.dtype(dtype).type), reference.normal_quantile(k, dtype))


def aligned(count, dtype):
    memory = np.empty(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: len(memory) - 64].view(dtype)


@pytest.mark.heavy
@pytest.mark.parametrize("build", BUILDS)
def test_the_c_routine_gives_the_bits_of_the_reference(build, tmp_path):
    command = [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-ffp-contract=off", "-shared"]
    command += ["-fPIC", f"-I{ROOT / 'csrc'}", *BUILDS[build]]
    (tmp_path / "probe.c").write_text(PROBE)
    subprocess.run([*command, "probe.c", "-lm", "-o", "probe.so"], cwd=tmp_path, check=True)
    probe = ctypes.CDLL(str(tmp_path / "probe.so"))

    for dtype, pieces in ("float32", every_k()), ("float64", [sample_of_k("float64", 2**18)]):
        size = np.dtype(dtype).itemsize
        spare = 8 * size - BITS[dtype]
        for k in pieces:
            words, out = aligned(len(k), f"u{size}"), aligned(len(k), dtype)
            words[:] = k << spare | k % 2**spare  # bits below k must not matter
            probe[dtype](words.ctypes, out.ctypes, ctypes.c_long(out.nbytes))
            assert out.tobytes() == reference.normal_quantile(k, dtype).tobytes()
