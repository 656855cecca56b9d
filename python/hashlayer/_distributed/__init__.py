"""Arrays spread over MPI ranks.

grid       the ranks, arranged in rows and columns
placement  which rank holds which entries of an array
exchange   moves entries from one placement to another
blocks     how a file is cut, and which entries each block holds
stream     moves entries between a placement and the bytes of a file
npy        the header of a .npy file
shards     takes arrays of any library and device through an exchange
array      DistArray
layers     a layer called on a DistArray
"""

from .array import DistArray
from .grid import Grid
from .layers import backward, forward

__all__ = ["DistArray", "Grid", "backward", "forward"]
