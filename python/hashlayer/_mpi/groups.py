"""The group of ranks that a collective call works on, and which one a `comm` argument means."""

from __future__ import annotations

import os
from array import array
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from hashlayer._arrays import loaded
from hashlayer._checks import check_int
from hashlayer._messages import shorten, show
from hashlayer._mpi import agreement, mpi_channel
from hashlayer._mpi.channel import Channel, check_room, pieces
from hashlayer._mpi.mpi_channel import mpi

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm
    from torch.distributed import ProcessGroup

Comm: TypeAlias = "Intracomm | ProcessGroup | Literal['self'] | None"
_Value = TypeVar("_Value")

# (launcher, its process count, a variable that must be set too). torchrun may run inside another,
# so it comes first. SLURM_NTASKS is no use: the one process of a batch script has it as well.
_LAUNCHERS = (
    ("torchrun", "WORLD_SIZE", "RANK"),
    ("mpiexec", "OMPI_COMM_WORLD_SIZE", None),
    ("srun", "SLURM_STEP_NUM_TASKS", None),
    ("mpiexec", "PMI_SIZE", None),
)


class Group:
    """Some ranks, of MPI or of torch.distributed, or this process alone.

    `comm` is what the user passed, or MPI.COMM_WORLD for None where an MPI library loads. Call the
    collective methods inside an `agreement`, which carries any failure to the other ranks.
    """

    __slots__ = ("channel", "comm", "rank", "size")

    def __init__(self, comm: Any, channel: Channel | None = None) -> None:
        self.comm, self.channel = comm, channel
        self.rank, self.size = (0, 1) if channel is None else (channel.rank, channel.size)

    def _others(self) -> Channel | None:
        """The channel, if there are other ranks. If not, it must be usable all the same."""
        if self.channel is not None and self.size == 1:
            self.channel.check()
            return None
        return self.channel

    def check_root(self, root: Any) -> int | None:
        """Returns `root` as a plain int, or None for every rank."""
        if root is None:
            return None
        rank = check_int(root, "root", "a rank or None")
        if not 0 <= rank < self.size:
            raise ValueError(
                f"root must be a rank from 0 to {self.size - 1}, or None, not {show(rank)}"
            )
        return rank

    def agreement(self) -> AbstractContextManager[dict[str, Any]]:
        """A block that ends on every rank or raises on every rank. Collective; blocks may nest.

        If it raises anything on some ranks, all raise the lowest such rank's exception: the same
        built-in (or hashlayer) type and errno, with that rank in the message.

        It gives a dict for values that must be the same on every rank, or all raise ValueError.
        They are compared by repr, so put in plain ints, strs and tuples. The comparison is made
        before anything more is sent, and at the latest when the block ends.
        """
        channel = self._others()
        return nullcontext({}) if channel is None else agreement.Agreement(channel)

    def expect(self, **values: object) -> None:
        """Puts values in the dict of the agreement that is open."""
        if (channel := self._others()) is not None:
            channel.values.update(values)

    def agree(self, error: BaseException | None = None, /, **values: object) -> None:
        """A barrier, which settles an `error` and `values` as the end of an agreement does."""
        if (channel := self._others()) is not None:
            channel.values.update(values)
            agreement.vote(channel, error)
        elif error is not None:
            raise error

    def greatest(self, number: int) -> int:
        """The greatest of the ranks' numbers, which must fit in 64 bits. Collective."""
        channel = self._others()
        return number if channel is None else agreement.vote(channel, None, number)

    def each_ranks(self, number: int) -> list[int]:
        """Every rank's number, which must be from 0 to 2**63 - 1, in rank order. Collective."""
        numbers = array("q", (number * (rank == self.rank) for rank in range(self.size)))
        self.maximize(numbers)
        return numbers.tolist()

    def maximize(self, numbers: array[int] | bytearray) -> None:
        """Replaces each int64 with its maximum across ranks. Collective."""
        if self.size > 1:
            parts = list(pieces(memoryview(numbers).cast("B"), 8))
            check_room(sum(map(len, parts)))
            with self.transfer() as channel:
                for part in parts:
                    channel.maximize(part)

    def broadcast(self, message: bytes, root: int = 0) -> bytes | bytearray:
        """The root's bytes, on every rank. Collective."""
        channel = self._others()
        return message if channel is None else agreement.broadcast(channel, message, root)

    def share(self, value: _Value, root: int = 0) -> _Value:
        """The root's object, which must pickle, on every rank. Collective."""
        channel = self._others()
        return value if channel is None else agreement.share(channel, value, root)

    def transfer(self) -> AbstractContextManager[Any]:
        """A block that sends messages on the channel that it gives. Collective, for size > 1.

        It begins only if no rank has failed. A rank that fails inside it cannot tell the others,
        so do first whatever might fail, and make each call that waits through `channel.call`.
        """
        assert self.channel is not None
        return agreement.Transfer(self.channel)


# The group of a call that is not collective. Unlike MPI.COMM_SELF, it does not start MPI.
ALONE = Group(None)


def _remedy(launcher: str, needs_mpi: bool) -> str:
    if launcher == "torchrun" and needs_mpi:
        return "launch with mpiexec, since a Grid needs MPI"
    if launcher == "torchrun":
        return (
            "call torch.distributed.init_process_group() and then make a Counter or a Timer with "
            "comm=torch.distributed.group.WORLD"
        )
    if mpi():
        return "launch with the mpiexec of the MPI library that mpi4py loads"
    return (
        "install one (`from mpi4py import MPI` shows why none loads, and MPI4PY_MPIABI chooses "
        "among several)"
    )


def _check_launcher(needs_mpi: bool) -> None:
    for launcher, variable, witness in _LAUNCHERS:
        count = os.environ.get(variable, "")
        if count.isdecimal() and int(count) > 1 and (witness is None or witness in os.environ):
            found = "MPI.COMM_WORLD holds only this one" if mpi() else "no MPI library loads"
            raise ValueError(
                f"{launcher} started {count} processes ({variable}={count}) but {found}, so each "
                f"would work alone: {_remedy(launcher, needs_mpi)}, or pass comm='self' to work "
                "alone on purpose"
            )


def resolve(comm: Any, *, needs_mpi: bool = False) -> Group:
    """Checks `comm` and returns its group. Local: it sends nothing.

    None means MPI.COMM_WORLD, or this one process where no MPI library loads. A world of one is
    refused when a launcher started several processes. `needs_mpi` refuses a process group.
    """
    if comm is None:
        group = resolve(mpi().COMM_WORLD) if mpi() else ALONE
        if group.size == 1:
            _check_launcher(needs_mpi)
        return group
    if isinstance(comm, loaded("mpi4py.MPI", "Comm")):
        return Group(comm, mpi_channel.channel_of(comm))
    if isinstance(comm, str) and comm == "self":
        return Group("self")
    if isinstance(comm, loaded("torch.distributed", "ProcessGroup")) and not needs_mpi:
        from hashlayer._mpi import torch_channel

        return Group(comm, torch_channel.channel_of(comm))
    torch = "" if needs_mpi else "a torch.distributed process group that holds this rank, "
    given = show(comm) if isinstance(comm, str) else shorten(type(comm).__name__)
    raise TypeError(
        f"comm must be an mpi4py communicator, {torch}'self' to work alone, or None for "
        f"MPI.COMM_WORLD, not {given}"
    )
