"""Hashes a few million values on each usable device, checks a sample, and prints the rates."""

import argparse
import statistics
import timeit
from collections.abc import Iterator

import numpy as np

import hashlayer as hl
from hashlayer import _core, reference

_COUNT = 1 << 22
_SAMPLE = slice(None, None, 4099)


def _devices() -> Iterator[tuple[str, str]]:
    threads = hl.get_num_threads()
    yield "cpu", f"{hl.get_backend()}, {threads} thread{'s' * (threads > 1)}"
    for ordinal in range(hl.cuda.device_count()):
        try:
            _core.gpu_prepare(ordinal)
        except hl.DeviceError:
            continue  # show_config() has said why
        yield f"cuda:{ordinal}", _core.gpu_describe(ordinal)[0]


def _try(device: str, dtype: str) -> tuple[float, bool]:
    """Values per second, on data that is on the device already, and whether they were right."""
    values = np.random.default_rng(0).standard_normal(_COUNT).astype(dtype)
    x = values if device == "cpu" else hl.DeviceArray(values, device)
    out = hl.uniform_hash(x)
    seconds = statistics.median(
        timeit.repeat(lambda: hl.uniform_hash(x, out=out), repeat=3, number=1)
    )
    right = np.array_equal(np.asarray(out)[_SAMPLE], reference.uniform_hash(values[_SAMPLE]))
    return _COUNT / seconds, right


def run(_args: argparse.Namespace) -> int:
    hl.show_config()
    print()
    all_right = True
    for device, engine in _devices():
        for dtype in ("float32", "float64"):
            rate, right = _try(device, dtype)
            verdict = "matches the reference" if right else "DIFFERS FROM THE REFERENCE"
            print(f"{device} ({engine})  {dtype}  {rate / 1e6:,.0f} M values/s  {verdict}")
            all_right &= right
    return 0 if all_right else 1
