"""Which rank holds which entry, in LBANN's two layouts."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def grid_height(ranks: int) -> int:
    """The default height of a grid: the smallest divisor of `ranks` that is at least its root."""
    return min(h for h in range(1, ranks + 1) if ranks % h == 0 and h >= math.isqrt(ranks))


def shard(
    x: ArrayLike, layout: str, rank: int, ranks: int, height: int | None = None
) -> NDArray[Any]:
    """What rank `rank` of `ranks` holds of the array `x`, on a grid of the given height."""
    x = np.asarray(x)
    height = grid_height(ranks) if height is None else height
    if not 0 <= rank < ranks or height < 1 or ranks % height:
        raise ValueError(f"there is no rank {rank} in a grid of {ranks} ranks and height {height}")
    if layout == "data_parallel":
        return x[rank::ranks]
    if layout == "model_parallel":
        matrix = x.reshape(len(x), math.prod(x.shape[1:]))
        return matrix[rank // height :: ranks // height, rank % height :: height]
    raise ValueError(f"layout must be 'data_parallel' or 'model_parallel', not {layout!r:.200}")
