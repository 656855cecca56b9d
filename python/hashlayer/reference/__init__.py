"""hashlayer's numbers, stated in plain Python and NumPy over hashlib.

Slow, and independent of the C code: it is what tests compare against.
"""

from hashlayer.reference import ids
from hashlayer.reference._layout import grid_height, shard
from hashlayer.reference._values import uniform_hash

__all__ = ["grid_height", "ids", "shard", "uniform_hash"]
