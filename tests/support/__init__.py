"""What several test files share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
VECTORS = ROOT / "tests/vectors"


def load_vectors(name):
    return json.loads((VECTORS / name).read_text(encoding="utf-8"))


def assert_same_bits(actual, expected):
    """Equal shapes, dtypes and bit patterns; byte order and strides are free."""
    actual, expected = (np.asarray(a) for a in (actual, expected))
    actual, expected = (a.astype(a.dtype.newbyteorder("=")) for a in (actual, expected))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def run_python(*arguments, env=None, check=True, timeout=120):
    """Runs a fresh interpreter. A variable set to None in `env` is removed."""
    merged = {k: v for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=merged,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def run_script(source, **options):
    """Runs `source` in a fresh interpreter that has np and hl, and returns what it printed."""
    prelude = "import numpy as np\nimport hashlayer as hl\n"
    return run_python("-c", prelude + textwrap.dedent(source), **options).stdout.strip()


def random_bits(shape, dtype="float32", seed=0):
    """Seeded values of any bit pattern, NaNs and subnormals included."""
    size = np.dtype(dtype).itemsize
    return np.random.default_rng(seed).integers(0, 256**size, shape, f"u{size}").view(dtype)


# Ways to view a (6, 8, 10) array.
VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a.reshape(-1)[1:],
    "strided": lambda a: a[::2, 1::3, ::4],
    "reversed": lambda a: a[::-1, :, ::-1],
    "fortran": lambda a: a.T,
    "permuted": lambda a: a.transpose(1, 2, 0),
    "column": lambda a: a[..., 3],
    "new axis": lambda a: a[2:3, None, :5],
    "0-d": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}
