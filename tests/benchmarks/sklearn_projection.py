"""hashlayer.sklearn.RandomProjection beside GaussianRandomProjection, on one thread."""

import numpy as np
from harness import medians, peak_growth, processor, show
from scipy import sparse
from sklearn.random_projection import GaussianRandomProjection

import hashlayer as hl
from hashlayer.sklearn import RandomProjection

ROWS, COLUMNS, ENTRIES, COMPONENTS = 50_000, 2**20, 2_000_000, 128


def main():
    hl.set_num_threads(1)
    print(f"{processor()}: {ROWS:,} x {COLUMNS:,} with {ENTRIES:,} entries, to {COMPONENTS}")
    rng, density = np.random.default_rng(0), ENTRIES / ROWS / COLUMNS
    matrix = sparse.random_array((ROWS, COLUMNS), density=density, format="csr", rng=rng)
    for dtype in "float64", "float32":
        X = matrix.astype(dtype)
        calls = {
            "hashlayer": lambda X=X: RandomProjection(COMPONENTS).fit_transform(X),
            "Gaussian": lambda X=X: GaussianRandomProjection(COMPONENTS).fit_transform(X),
        }
        peaks = {name: peak_growth(call)[0] for name, call in calls.items()}
        seconds = medians(calls, rounds=2)
        for name in calls:
            show(f"{dtype}, {name}: time", seconds[name], "s")
            show(f"{dtype}, {name}: peak memory, with the result", peaks[name] / 1e6, "MB")
        for what, costs in ("time", seconds), ("memory", peaks):
            ratio = costs["Gaussian"] / costs["hashlayer"]
            show(f"{dtype}: Gaussian's {what} / ours", ratio, "x", at_least=10)


if __name__ == "__main__":
    main()
