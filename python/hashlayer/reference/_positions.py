"""rand, randn and dropout, whose numbers depend on positions."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hashlayer.reference._table import _md5, table, word

Index = Sequence[ArrayLike | None]


def position_row(step: int, coordinates: Sequence[int]) -> int:
    """The table's row for a step and the coordinates on all axes but the last."""
    message = b"".join(struct.pack("<Q", int(n) % 2**64) for n in (step, *coordinates))
    return int.from_bytes(_md5(message)[:8], "little")


def _positions(shape: Sequence[int], step: int, index: Index) -> tuple[list[int], range]:
    """The table's rows, in C order, and its columns."""
    *leading, width = shape or (1,)
    *entries, last = list(index) + [None] * (len(leading) + 1 - len(index))

    def coordinates(place: tuple[int, ...]) -> Iterator[int]:
        for at, entry in zip(place, entries, strict=True):
            given: Any = np.asarray(0 if entry is None else entry)
            if given.ndim == 0:
                yield int(given) + at
            elif given.ndim == len(leading):
                yield np.broadcast_to(given, leading)[place]
            else:
                yield given[at]

    first = int(np.asarray(last or 0))
    rows = [position_row(step, list(coordinates(place))) for place in np.ndindex(*leading)]
    return rows, range(first, first + width)


def rand(
    shape: Sequence[int],
    *,
    name: str,
    seed: int | str = 0,
    step: int = 0,
    index: Index = (),
    dtype: DTypeLike = "float32",
) -> NDArray[Any]:
    """What `hashlayer.torch.rand` gives, in float32 or float64. `index` takes arrays."""
    return table(f"{seed}:{name}", *_positions(shape, step, index), "uniform", dtype).reshape(shape)


def randn(
    shape: Sequence[int],
    *,
    name: str,
    seed: int | str = 0,
    step: int = 0,
    index: Index = (),
    dtype: DTypeLike = "float32",
) -> NDArray[Any]:
    """What `hashlayer.torch.randn` gives, in float32 or float64."""
    return table(f"{seed}:{name}", *_positions(shape, step, index), "normal", dtype).reshape(shape)


def dropout(
    x: ArrayLike, p: float, *, name: str, seed: int | str = 0, step: int = 0, index: Index = ()
) -> NDArray[Any]:
    """What `hashlayer.torch.dropout` gives for a float16, float32 or float64 array.

    For bfloat16, which NumPy lacks, pass the values as float32 and round the result.
    """
    x = np.asarray(x)
    rows, cols = _positions(x.shape, step, index)
    words = [word(f"dropout:uint16:{seed}:{name}", row, col, 2) for row in rows for col in cols]
    kept = np.reshape(words, x.shape) >= round(p * 65536)
    real = np.promote_types(x.dtype, np.float32)
    factors = np.where(kept, 1 / (1 - p) if p < 1 else math.inf, 0).astype(real)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return np.asarray(x.astype(real) * factors).astype(x.dtype)
