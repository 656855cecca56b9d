"""The uniform hash on the CPU, beside its peers and its limit."""

import ctypes
import hashlib
import multiprocessing
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from harness import medians, peak_growth, processor, show

import hashlayer as hl

COUNT = 4_000_000


def bare_instructions():
    """A call that issues the 63 steps' instructions for COUNT values, and nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("limit.c"), f"{folder}/limit.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        bare_steps = ctypes.CDLL(library).bare_steps
    return lambda: bare_steps(ctypes.c_int64(COUNT // 16 * 63))


def one_thread():
    def hashing(backend, dtype):
        x = np.random.default_rng(0).random(COUNT, dtype)
        out = np.empty_like(x)
        return lambda: (hl.set_backend(backend), hl.uniform_hash(x, out=out))

    hl.set_num_threads(1)
    philox, filled = np.random.Generator(np.random.Philox(0)), np.empty(COUNT, "float32")
    cases = [(backend, dtype) for backend in hl.backends() for dtype in ("float32", "float64")]
    calls = {case: hashing(*case) for case in cases}
    calls["philox"] = lambda: philox.random(dtype="float32", out=filled)
    if "avx512" in hl.backends():
        calls["limit"] = bare_instructions()
    seconds = medians(calls, 21)
    hl.set_backend("auto")

    show("NumPy's Philox, float32 fill", COUNT / seconds["philox"] / 1e6, "M/s")
    if "limit" in seconds:
        show("bare AVX-512 instructions", COUNT / seconds["limit"] / 1e6, "M/s")
    for backend, dtype in cases:
        ours = seconds[backend, dtype]
        show(f"{backend} {dtype}", COUNT / ours / 1e6, "M/s")
        show("  against Philox", seconds["philox"] / ours, "x")
        if backend == "avx512":
            show("  of the limit", 100 * seconds["limit"] / ours, "%", at_least=88)


def rate(x, out):
    start = time.perf_counter()
    for _ in range(10):
        hl.uniform_hash(x, out=out)
    return 10 * COUNT / (time.perf_counter() - start)


def serve(pipe):
    hl.set_num_threads(1)
    x, out = np.random.default_rng(0).random((2, COUNT), "float32")
    while pipe.recv():
        pipe.send(rate(x, out))


def all_threads():
    hl.set_num_threads(None)
    pipes = [multiprocessing.Pipe() for _ in range(hl.get_num_threads())]
    for _, theirs in pipes:
        multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,)).start()
    x, out = np.random.default_rng(0).random((2, COUNT), "float32")
    threads, processes = [], []
    for _ in range(15):
        for ours, _ in pipes:
            ours.send(True)
        processes.append(sum(ours.recv() for ours, _ in pipes))
        threads.append(rate(x, out))
    for ours, _ in pipes:
        ours.send(False)
    together, apart = statistics.median(threads), statistics.median(processes)
    show(f"{len(pipes)} threads, float32", together / 1e6, "M/s")
    show("  of as many processes together", 100 * together / apart, "%", at_least=90)


def one_entry():
    names = {"hl": hl, "hashlib": hashlib, "x": np.ones(1, "float32"), "b": b"1234"}
    timers = [
        timeit.Timer(code, globals=names)
        for code in ("hl.uniform_hash(x)", "hashlib.md5(b).digest()")
    ]
    ours, theirs = medians({t: lambda t=t: t.timeit(20_000) for t in timers}, 21).values()
    show("a one-entry array", ours / 20_000 * 1e9, "ns")
    show("  against hashlib.md5(b).digest()", ours / theirs, "x time", at_most=1)


def memory():
    for count in (COUNT, 400_000_000):
        x = np.ones(count, "float32")[::-1]
        growth, result = peak_growth(lambda x=x: hl.uniform_hash(x))
        beyond = max(0, growth - result.nbytes) / 1e6
        show(f"memory beyond the result, {count // 10**6} M values", beyond, "MB", at_most=16)


if __name__ == "__main__":
    print(f"{processor()}, NumPy {np.__version__}, {COUNT:,} values")
    one_thread()
    all_threads()
    one_entry()
    memory()
