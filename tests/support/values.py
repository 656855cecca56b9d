"""The known answers for the uniform hash, as arrays."""

import json
from importlib import resources

import numpy as np

import hashlayer as hl
from support import load_vectors

SWEEP = json.loads((resources.files(hl) / "float32_sweep.json").read_text())


def from_hex(patterns, dtype):
    return np.array([int(p, 16) for p in patterns], f"u{np.dtype(dtype).itemsize}").view(dtype)


def vectors(dtype):
    rows = [row for row in load_vectors("uniform_hash.json")["rows"] if row["dtype"] == dtype]
    return (from_hex([row[side] for row in rows], dtype) for side in ("in", "out"))


def hard_cases():
    return from_hex(SWEEP["clamped"] + SWEEP["double_rounding"] + SWEEP["word_below_2_33"], "f4")
