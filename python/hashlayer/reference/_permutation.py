"""Permutations, and the batches that a sampler takes from them."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hashlayer.reference._table import word


def permutation(n: int, seed: int | str, positions: Iterable[int]) -> NDArray[np.int64]:
    """The values that `Permutation(n, seed)` has at `positions`, each from 0 to n - 1."""
    key = f"permutation:{n}:{seed}"
    a = max(16, math.isqrt(n - 1) + 1)
    b = max(16, -(-n // a))

    def image(x: int) -> int:
        if not 0 <= x < n:
            raise IndexError(f"a position must be from 0 to {n - 1}, not {x}")
        while True:
            left, right = divmod(x, b)
            for i in range(0, 10, 2):
                left = (left + (word(key, i, right, 4) * a >> 32)) % a
                right = (right + (word(key, i + 1, left, 4) * b >> 32)) % b
            if (x := left * b + right) < n:
                return x

    return np.array([image(int(x)) for x in positions], np.int64)


def batch(
    n: int, global_batch: int, step: int, *, seed: int | str = 0, rank: int = 0, world_size: int = 1
) -> list[int]:
    """The samples that `hashlayer.torch.BatchSampler` gives a rank at `step`."""
    epoch, place = divmod(step, n // global_batch)
    share = global_batch // world_size
    first = place * global_batch + rank * share
    return permutation(n, f"{seed}:{epoch}", range(first, first + share)).tolist()
