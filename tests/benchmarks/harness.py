"""What the benchmarks share: timing side by side, and a table of figures against targets."""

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
    line = f"{what:<58}{figure:>10.{2 if abs(figure) < 100 else 0}f} {unit:<8}"
    if at_least is not None:
        line += f"target >= {at_least:<6g} {'met' if figure >= at_least else 'MISSED'}"
    if at_most is not None:
        line += f"target <= {at_most:<6g} {'met' if figure <= at_most else 'MISSED'}"
    print(line.rstrip(), flush=True)
