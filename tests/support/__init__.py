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
