"""Saves and loads 1 GB of weights, beside np.savez with an fsync, and np.load.

    python tests/benchmarks/checkpoint.py [NUMBER OF ARRAYS]

The files go in TMPDIR. Loads read the page cache, where the disk cannot hide what they cost.
Over an old file, NumPy frees that file's pages first, while an atomic save must keep them.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import medians, peak_growth, processor, show

import hashlayer as hl

ROUNDS = 3


def touch_free_memory():
    """A virtual machine gives idle pages back to its host, and whoever uses them next waits."""
    np.ones(1_200_000_000, np.uint8)


def anew(path):
    path.unlink(missing_ok=True)
    return path


def savez(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)
        file.flush()
        os.fsync(file.fileno())


def load_all(path):
    with np.load(path) as file:
        return dict(file)


def compare(count, shape, folder):
    start = hl.init.Uniform()
    items = {f"w{i}": hl.Weights(f"w{i}", shape, initializer=start) for i in range(count)}
    arrays = {name: weights.values for name, weights in items.items()}
    size = sum(array.nbytes for array in arrays.values())
    ours, theirs = folder / "ours.npz", folder / "theirs.npz"
    save, load = hl.save, hl.load
    saving, _ = peak_growth(lambda: save(ours, items))
    loading, loaded = peak_growth(lambda: load(ours))
    assert loaded == items
    del loaded

    for what, own, peer in (
        (
            "hl.save to a new file",
            lambda: save(anew(ours), items),
            lambda: savez(anew(theirs), arrays),
        ),
        ("hl.save over an old one", lambda: save(ours, items), lambda: savez(theirs, arrays)),
        ("hl.load", lambda: load(ours), lambda: load_all(theirs)),
    ):
        turns = {"touch": touch_free_memory, "ours": own, "again": touch_free_memory, "numpy": peer}
        seconds = medians(turns, ROUNDS)
        show(what, size / seconds["ours"] / 1e9, "GB/s")
        show(f"{what}, time over NumPy's", seconds["ours"] / seconds["numpy"], "x", at_most=2)
    show("hl.save, memory beyond the weights", saving / 1e6, "MB", at_most=128)
    show("hl.load, memory beyond the weights", (loading - size) / 1e6, "MB", at_most=128)


def main():
    print(f"{processor()}, {hl.get_num_threads()} threads")
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    print(f"1 GB in {count} array{'s' * (count > 1)}")
    with tempfile.TemporaryDirectory() as folder:
        compare(count, (250_000 // count, 1000), Path(folder))


if __name__ == "__main__":
    main()
