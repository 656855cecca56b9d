"""hashlayer.sklearn.RandomProjection beside GaussianRandomProjection.

Theirs uses one thread, and ours is timed on one and on all.
The matrix is of float64, or of the dtype that is given as an argument.
"""

import sys

import numpy as np
from harness import medians, peak_growth, processor, show
from scipy import sparse
from sklearn.random_projection import GaussianRandomProjection

import hashlayer as hl
from hashlayer.sklearn import RandomProjection

ROWS, COLUMNS, ENTRIES, COMPONENTS = 50_000, 2**20, 2_000_000, 128


def project(X, threads):
    hl.set_num_threads(threads)
    return RandomProjection(COMPONENTS).fit_transform(X)


def main(dtype="float64"):
    print(f"{processor()}: {ROWS:,} x {COLUMNS:,} with {ENTRIES:,} of {dtype}, to {COMPONENTS}")
    rng, density = np.random.default_rng(0), ENTRIES / ROWS / COLUMNS
    X = sparse.random_array((ROWS, COLUMNS), density=density, format="csr", dtype=dtype, rng=rng)
    calls = {
        "one thread": lambda: project(X, 1),
        "all threads": lambda: project(X, None),
        "Gaussian": lambda: GaussianRandomProjection(COMPONENTS).fit_transform(X),
    }
    peaks = {name: peak_growth(call)[0] for name, call in calls.items()}
    seconds = medians(calls, rounds=3)
    for name in calls:
        show(f"{name}: time", seconds[name], "s")
        show(f"{name}: peak memory, with the result", peaks[name] / 1e6, "MB")
    for what, costs in ("time", seconds), ("memory", peaks):
        for ours in "one thread", "all threads":
            ratio = costs["Gaussian"] / costs[ours]
            show(f"Gaussian's {what} / ours on {ours}", ratio, "x", at_least=10)


if __name__ == "__main__":
    main(*sys.argv[1:])
