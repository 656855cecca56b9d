"""Arrays spread over MPI ranks.

grid       the ranks, arranged in rows and columns
placement  which rank holds which entries of an array
exchange   moves entries from one placement to another
blocks     how a file is cut, and which entries each block holds
stream     moves entries between a placement and the bytes of a file
npy        the header of a .npy file
array      DistArray
"""

from .array import DistArray
from .grid import Grid

__all__ = ["DistArray", "Grid"]
