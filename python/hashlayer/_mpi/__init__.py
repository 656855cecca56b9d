"""The one door to other ranks: finding them, and agreeing with them before any data moves.

Every collective call has this shape, so that a failure on one rank raises on all and hangs none:

    group = resolve(comm)
    with group.agreement() as values:  # all of the call goes inside
        values.update(call="gather", root=group.check_root(root))
        buffer = allocate()
        if group.size > 1:
            with group.transfer() as channel:  # nothing but messages goes inside
                channel.broadcast(buffer, root)

channel        what a library must offer to carry our messages, and what ranks keep between calls
mpi_channel    those messages over mpi4py
torch_channel  and over torch.distributed
failures       an exception in a form that other ranks can raise
agreement      the votes that keep ranks in step through a failure
groups         Group, and which one a `comm` argument means
summing, grid  Grid and its sum
"""

from hashlayer._mpi.groups import ALONE, Comm, Group, resolve
from hashlayer._mpi.mpi_channel import mpi

__all__ = ["ALONE", "Comm", "Group", "mpi", "resolve"]

# The most that one message of an array's entries may hold: Open MPI counts in 32 bits. Read it at
# each use, as `_mpi.MAX_MESSAGE_BYTES`, so that tests can lower it.
MAX_MESSAGE_BYTES = 2**30
