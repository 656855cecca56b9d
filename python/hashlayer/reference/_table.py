"""Random tables and the projection."""

import functools
import hashlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

BITS = {"float32": 24, "float64": 53}

# The normal routine's polynomials, each with its highest power first.
# fmt: off
LOGARITHM = {
    "float32": (0.59896845, 0.961471, 2.8853912),
    "float64": (
        0.2445090306760326, 0.26129192435320847, 0.3206219899016378, 0.4121983031787652,
        0.5770780180944398, 0.9617966939212176, 2.8853900817779308,
    ),
}
NUMERATOR = {
    "float32": (0.11894124, 18.377254, 285.52536, 3024.0938, 21206.55, 77360.13),
    "float64": (
        144.21165797284047, 59629.56912289274, 4167771.916410895, 170079351.3468157,
        5058554757.065983, 121125851514.6833, 2302907630070.4326, 34719926065549.402,
        417396617313080.75, 3997361747403722.0, 2.9456922990043788e16, 1.5661544439160294e17,
        6.326063641575976e17,
    ),
}
DENOMINATOR = {
    "float32": (1.0, 35.44939, 507.13205, 2796.2522, 33879.22),
    "float64": (
        1.0, 1646.49436918187, 254089.29602866125, 11357859.374857359, 461534322.84978276,
        9953727156.63387, 284298790879.0729, 3274190990609.921, 72985231545895.84,
        398260031868570.94, 7644390983242718.0, 1.54979078357053e16, 2.7704728169317872e17,
    ),
}
# fmt: on


def dtype_name(dtype: DTypeLike) -> str:
    name = np.dtype(dtype).name
    if name not in BITS:
        raise TypeError(f"dtype must be float32 or float64, not {name}")
    return name


@functools.lru_cache(4)  # neighbouring entries share a key and a digest
def _md5(message: bytes) -> bytes:
    return hashlib.md5(message, usedforsecurity=False).digest()


def _horner(coefficients: tuple[float, ...], x: NDArray[Any]) -> NDArray[Any]:
    total, *rest = np.array(coefficients, x.dtype)
    for coefficient in rest:
        total = total * x + coefficient
    return total


def normal_quantile(k: ArrayLike, dtype: DTypeLike = "float32") -> NDArray[Any]:
    """The normal table's entry for each integer `k` below 2^b, where b is 24 or 53.

    It approximates the inverse normal CDF of (k + 1/2) / 2^b. Every operation rounds in `dtype`.
    """
    name = dtype_name(dtype)
    real, b = np.dtype(name).type, BITS[name]
    q = (2 * np.asarray(k, np.int64) + 1 - 2**b).astype(name) / real(2 ** (b + 1))
    half_m, e_plus_1 = np.frexp((real(0.5) - q) * (real(0.5) + q))
    m, e, root = 2 * half_m, e_plus_1 - 1, real(math.sqrt(2))
    s = (m - root) / (m + root)
    w = (-2 - e).astype(name) - s * _horner(LOGARITHM[name], s * s)
    return q * _horner(NUMERATOR[name], w) / _horner(DENOMINATOR[name], w)


def word(key: str, row: int, col: int, size: int) -> int:
    """The `size` bytes that the table with the text `key` has at (row, col), as an integer."""
    group, place = divmod(col, 16 // size)
    message = _md5(key.encode()) + (row % 2**64).to_bytes(8, "little") + group.to_bytes(8, "little")
    return int.from_bytes(_md5(message)[place * size :][:size], "little")


def table(
    seed: int | str,
    rows: Iterable[int],
    cols: Iterable[int],
    distribution: str = "uniform",
    dtype: DTypeLike = "float32",
) -> NDArray[Any]:
    """The matrix of a `RandomTable`'s entries in the given rows and columns."""
    if distribution not in ("uniform", "normal"):
        raise ValueError(f"distribution must be 'uniform' or 'normal', not {distribution!r:.200}")
    name = dtype_name(dtype)
    size, b = np.dtype(name).itemsize, BITS[name]
    key = f"{distribution}:{name}:{seed}"
    rows, cols = [int(row) for row in rows], [int(col) for col in cols]
    k = np.array(
        [word(key, row, col, size) >> (8 * size - b) for row in rows for col in cols], np.int64
    )
    k = k.reshape(len(rows), len(cols))
    return normal_quantile(k, name) if distribution == "normal" else (k / 2**b).astype(name)


def random_projection(
    ids: ArrayLike, dim: int, seed: int | str = 0, dtype: DTypeLike = "float32"
) -> NDArray[Any]:
    """The vectors that `RandomProjection` gives integer `ids`, along a new last axis."""
    ids = np.asarray(ids, object)  # or a list with both 1 and 2**63 would become floats
    vectors = table(seed, ids.flat, range(dim), "normal", dtype)
    return (vectors * vectors.dtype.type(1 / math.sqrt(dim))).reshape(*ids.shape, dim)
