"""The one door to MPI: finding the communicator, and agreeing before any data moves.

Every collective call has this shape, so that a mistake on one rank raises on all and hangs none:

    group = resolve(comm)
    with group.agreement() as values:  # checks and allocations go inside
        values.update(call="gather", root=group.check_root(root))
    if group.size > 1:
        group.private.Gather(...)
"""

from hashlayer._mpi.groups import ALONE, Group, mpi, resolve

__all__ = ["ALONE", "Group", "mpi", "resolve"]

# The most that one MPI call may move: Open MPI counts in 32 bits. Read it at each use, as
# `_mpi.MAX_MESSAGE_BYTES`, so that tests can lower it.
MAX_MESSAGE_BYTES = 2**30
