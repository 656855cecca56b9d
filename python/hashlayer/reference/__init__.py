"""hashlayer's numbers, stated in plain Python and NumPy over hashlib.

Slow, and independent of the C code: it is what tests compare against.
"""

from hashlayer.reference import ids
from hashlayer.reference._init import init_normal, init_scaled, init_truncated_normal, init_uniform
from hashlayer.reference._layout import grid_height, shard
from hashlayer.reference._permutation import batch, permutation
from hashlayer.reference._positions import dropout, position_row, rand, randn
from hashlayer.reference._table import normal_quantile, random_projection, table
from hashlayer.reference._values import uniform_hash

__all__ = [
    "batch",
    "dropout",
    "grid_height",
    "ids",
    "init_normal",
    "init_scaled",
    "init_truncated_normal",
    "init_uniform",
    "normal_quantile",
    "permutation",
    "position_row",
    "rand",
    "randn",
    "random_projection",
    "shard",
    "table",
    "uniform_hash",
]
