"""Redistribution of 256 MB on 2 ranks, beside carefully written NumPy; and Grid.sum.

    mpiexec -n 2 python tests/benchmarks/redistribute.py

Between the two layouts on a grid of height 2, half of the entries change ranks.
"""

import ctypes
import functools
import sys
import tempfile
import timeit
from pathlib import Path

import harness
import numpy as np
from mpi4py import MPI

import hashlayer as hl

BYTES = 2**28
MB = 2**20
world = MPI.COMM_WORLD


def show(*args, **targets):
    if world.rank == 0:
        harness.show(*args, **targets)


def together(call, *args):
    """`call`, lasting until the slower rank is done."""
    return lambda: (call(*args), world.Barrier())


def with_numpy(local, layout, buffers=None):
    """The peer. What stays is copied once; what moves is sliced straight into the send buffer."""
    mine, theirs = (slice(rank, None, 2) for rank in (world.rank, 1 - world.rank))
    if layout == "model_parallel":
        kept, sent = local[:, mine], local[:, theirs]
        result = np.empty((2 * len(local), local.shape[1] // 2), local.dtype)
        stays, arrives = result[mine], result[theirs]
    else:
        kept, sent = local[mine], local[theirs]
        result = np.empty((len(local) // 2, 2 * local.shape[1]), local.dtype)
        stays, arrives = result[:, mine], result[:, theirs]
    outbox, inbox = np.empty((2, *sent.shape), local.dtype) if buffers is None else buffers
    counts = [0 if rank == world.rank else sent.size for rank in range(2)], [0, 0]
    outbox[...] = sent
    world.Alltoallv([outbox, counts], [inbox, counts])
    stays[...], arrives[...] = kept, inbox
    return result


def compare(a, layout):
    buffers = np.empty((2, a.shape[0] // 2, a.shape[1] // 2), a.dtype)
    assert np.array_equal(a.redistribute(layout).local, with_numpy(a.local, layout))
    seconds = harness.medians(
        {
            "ours": together(a.redistribute, layout),
            "numpy": together(with_numpy, a.local, layout),
            "reused": together(with_numpy, a.local, layout, buffers),
        }
    )
    name = f"{a.dtype}, {a.shape[1]} features, to {layout}"
    show(name, seconds["ours"] * 1e3, "ms")
    show("  against NumPy", seconds["numpy"] / seconds["ours"], "x", at_least=1.1)
    show(
        "  against NumPy with its buffers made beforehand", seconds["reused"] / seconds["ours"], "x"
    )


def compare_sums(grid, entries, repeats):
    """The peer is MPI's own reduction, which promises no order and reports no rank's failure."""
    x = np.random.default_rng(world.rank).random(entries, "float32")

    def with_mpi():
        world.Allreduce(x, total := np.empty_like(x))
        return total

    def repeated(call):
        return together(timeit.Timer(call).timeit, repeats)

    assert np.array_equal(grid.sum(x), with_mpi())
    seconds = harness.medians({"ours": repeated(lambda: grid.sum(x)), "mpi": repeated(with_mpi)})
    show(f"grid.sum of {entries:,} float32", seconds["ours"] / repeats * 1e6, "us")
    show("  against Allreduce", seconds["mpi"] / seconds["ours"], "x")


def show_memory(name, call):
    ctypes.CDLL(None).malloc_trim(0)  # else memory that was freed earlier hides the growth
    growth, result = harness.peak_growth(call)
    extra = world.allreduce(growth - (0 if result is None else result.local.nbytes), MPI.MAX)
    show(f"memory beyond input and output, {name}", extra / MB, "MB", at_most=64)


def random_array(grid, dtype, features):
    shape = BYTES // np.dtype(dtype).itemsize // features, features
    local = np.random.default_rng(world.rank).random((shape[0] // 2, features), dtype)
    return hl.DistArray.from_local(local, shape, grid, "data_parallel")


def main():
    if world.size != 2:
        sys.exit(__doc__)
    grid = hl.Grid(height=2)
    if world.rank == 0:
        print(f"{harness.processor()}, {MPI.get_vendor()}")

    a = random_array(grid, "float32", 1024)
    show_memory("redistribute", functools.partial(a.redistribute, "model_parallel"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(world.bcast(folder), "x.npy")
        show_memory("save", functools.partial(a.save, path))
        show_memory("load", functools.partial(hl.DistArray.load, path, grid, "model_parallel"))

    for dtype, features in [("float32", 1024), ("float64", 1024), ("float32", 16)]:
        a = random_array(grid, dtype, features)
        compare(a, "model_parallel")
        compare(a.redistribute("model_parallel"), "data_parallel")
    for entries, repeats in [(2**24, 1), (2**18, 20), (16, 500)]:
        compare_sums(grid, entries, repeats)


if __name__ == "__main__":
    main()
