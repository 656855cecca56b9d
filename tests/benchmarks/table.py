"""Random tables on the CPU, beside NumPy's default generator and the limit that MD5 sets."""

import functools
import timeit

import numpy as np
from harness import medians, peak_growth, processor, show

import hashlayer as hl
from uniform import COUNT as LIMIT_DIGESTS
from uniform import bare_instructions

HEIGHT, WIDTH = 4096, 1024
COUNT = HEIGHT * WIDTH
TARGETS = {"uniform": None, "normal": 4}  # against NumPy
GENERATOR = np.random.default_rng()
PEERS = {"uniform": GENERATOR.random, "normal": GENERATOR.standard_normal}


def taking(table, rows=slice(HEIGHT), cols=slice(WIDTH), backend="auto", threads=1):
    out = table[rows, cols]

    def call():
        hl.set_backend(backend)
        hl.set_num_threads(threads)
        table.take(rows, cols, out=out)

    return call


def against_numpy(distribution, dtype):
    """Both fill an array that exists, so that page faults count against neither."""
    table, peer = hl.RandomTable(0, distribution, dtype), PEERS[distribution]
    calls = {backend: taking(table, backend=backend) for backend in hl.backends()}
    calls["numpy"] = functools.partial(peer, dtype=dtype, out=np.ones((HEIGHT, WIDTH), dtype))
    judged = dtype == "float32" and "avx512" in calls
    if judged and distribution == "uniform":
        calls["limit"] = bare_instructions()
    seconds = medians(calls, 31)

    show(f"{dtype} {distribution}, NumPy's {peer.__name__}", COUNT / seconds["numpy"] / 1e6, "M/s")
    for backend in hl.backends():
        target = TARGETS[distribution] if judged and backend == "avx512" else None
        show(f"  {backend}", COUNT / seconds[backend] / 1e6, "M/s")
        show("    against NumPy", seconds["numpy"] / seconds[backend], "x", at_least=target)
    if "limit" in seconds:
        # A digest of four entries needs 58 of the 63 steps that were timed.
        least = seconds["limit"] / LIMIT_DIGESTS * 58 / 63 * COUNT / 4
        show("  MD5's bare AVX-512 instructions, against NumPy", seconds["numpy"] / least, "x")
        show(
            "  avx512, as a share of that limit", 100 * least / seconds["avx512"], "%", at_least=85
        )


def shapes():
    table, ids = hl.RandomTable(0), GENERATOR.integers(2**62, size=COUNT // 4)
    calls = {f"IDs, {n} columns": taking(table, ids[: COUNT // n], slice(n)) for n in (4, 16, 128)}
    calls |= {f"columns {n} apart": taking(table, cols=slice(0, n * WIDTH, n)) for n in (2, 4)}
    calls["a block, on all threads"] = taking(table, threads=None)
    for name, seconds in medians(calls).items():
        show(f"float32 uniform, {name}", COUNT / seconds / 1e6, "M/s")


def small_and_large():
    table = hl.RandomTable(0, "normal")
    seconds = medians({"row": lambda: timeit.timeit(lambda: table[5, :128], number=1000)})["row"]
    show("one row of 128", seconds * 1000, "us")
    growth, block = peak_growth(lambda: table[: 16 * HEIGHT, :WIDTH])
    show("memory for a 256 MB block, over its size", growth / block.nbytes, "x", at_most=1.02)


if __name__ == "__main__":
    print(f"{processor()}, NumPy {np.__version__}, {HEIGHT} x {WIDTH} entries, one thread")
    for dtype in "float32", "float64":
        for distribution in PEERS:
            against_numpy(distribution, dtype)
    shapes()
    small_and_large()
