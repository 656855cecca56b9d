"""What the benchmarks share: timing side by side, and a table of figures against targets."""

import json
import os
import platform
import re
import statistics
import time
from pathlib import Path


def medians(calls, rounds=9):
    """Median seconds for each of the named `calls`. They take turns, so noise falls on all."""
    times = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def gpu_rates(calls, count, rounds=15):
    """G results/s for each of the named `calls`, by CUDA events on PyTorch's current stream."""
    import torch

    times = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            call()  # keeps the GPU busy, so that the host's time is not counted
            start.record()
            call()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end))
    return {name: count / statistics.median(ms[1:]) / 1e6 for name, ms in times.items()}


def _status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth(call):
    """How far `call` raises this process's resident memory, in bytes, and what it returned."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status_bytes("VmRSS")
    result = call()
    return _status_bytes("VmHWM") - before, result


def processor():
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def show(what, figure, unit="", *, at_least=None, at_most=None):
    """Prints one figure, and whether it meets its target if it has one."""
    shown, verdict = f"{figure:.{2 if abs(figure) < 100 else 0}f}", ""
    if at_least is not None:
        verdict += f"target >= {at_least:<6g} {'met' if figure >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict += f"target <= {at_most:<6g} {'met' if figure <= at_most else 'MISSED'}"
    print(f"{what:<58}{shown:>10} {unit:<8}{verdict}".rstrip(), flush=True)
    if path := os.environ.get("RUN_JOURNAL"):  # from which `tests/run --gpu` makes its summary
        record = {"what": what, "figure": shown, "unit": unit, "verdict": verdict}
        with open(path, "a") as journal:
            print(json.dumps(record), file=journal)
