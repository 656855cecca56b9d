"""Saves and loads 1 GB of weights, beside np.savez with an fsync, and np.load.

The files go in TMPDIR. Loads read the page cache, where the disk cannot hide what they cost.
Over an old file, NumPy frees that file's pages first, while an atomic save must keep them.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from harness import medians, peak_growth, processor, show

import hashlayer as hl

ROUNDS = 3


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


def compare(title, count, shape, folder):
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

    print(f"\n{title}")
    for what, own, peer in (
        (
            "hl.save to a new file",
            lambda: save(anew(ours), items),
            lambda: savez(anew(theirs), arrays),
        ),
        ("hl.save over an old one", lambda: save(ours, items), lambda: savez(theirs, arrays)),
        ("hl.load", lambda: load(ours), lambda: load_all(theirs)),
    ):
        seconds = medians({"ours": own, "numpy": peer}, ROUNDS)
        show(what, size / seconds["ours"] / 1e9, "GB/s")
        show(f"{what}, time over NumPy's", seconds["ours"] / seconds["numpy"], "x", at_most=1.5)
    show("hl.save, memory beyond the weights", saving / 1e6, "MB", at_most=128)
    show("hl.load, memory beyond the weights", (loading - size) / 1e6, "MB", at_most=128)


def main():
    print(f"{processor()}, {hl.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        compare("One array of 1 GB", 1, (250_000, 1000), Path(folder))
        compare("1,000 arrays of 1 MB", 1000, (250, 1000), Path(folder))


if __name__ == "__main__":
    main()
