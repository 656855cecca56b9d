"""Arrays spread over MPI ranks.

placement  which rank holds which entries of an array
exchange   moves entries from one placement to another
blocks     how a file is cut, and which entries each block holds
stream     moves entries between a placement and the bytes of a file
shards     takes arrays of any library and device through an exchange
array      DistArray
"""

from hashlayer._distributed.array import DistArray
from hashlayer._mpi.grid import Grid

__all__ = ["DistArray", "Grid"]
