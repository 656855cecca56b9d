"""The one door to MPI: finding the communicator, and agreeing before any data moves.

Every collective call has this shape, so that a mistake on one rank raises on all and hangs none:

    group = resolve(comm)
    with group.agreement() as values:  # checks and allocations go inside
        values.update(call="gather", root=group.check_root(root))
    if group.size > 1:
        group.private.Gather(...)
"""

from __future__ import annotations

import functools
import hashlib
import operator
import os
import struct
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# The most that one MPI call may move: Open MPI counts in 32 bits. Read it at each use, as
# `_mpi.MAX_MESSAGE_BYTES`, so that tests can lower it.
MAX_MESSAGE_BYTES = 2**30

# (launcher, its process count, a variable that must be set too). SLURM_NTASKS is no use: the one
# process of a batch script has it as well.
_LAUNCHERS = (
    ("mpiexec", "OMPI_COMM_WORLD_SIZE", None),
    ("srun", "SLURM_STEP_NUM_TASKS", None),
    ("mpiexec", "PMI_SIZE", None),
    ("torchrun", "WORLD_SIZE", "RANK"),
)


@functools.cache
def mpi() -> Any:
    """`mpi4py.MPI`, whose first import starts MPI, or None where no MPI library loads."""
    try:
        from mpi4py import MPI
    except (ImportError, OSError, RuntimeError):
        return None
    return MPI


def check_type(comm: object) -> None:
    """Refuses what is neither None nor a communicator, without starting MPI."""
    loaded = sys.modules.get("mpi4py.MPI")
    if comm is not None and not (loaded and isinstance(comm, loaded.Comm)):
        raise TypeError(
            f"comm must be an mpi4py communicator, or None for MPI.COMM_WORLD, "
            f"not {type(comm).__name__}"
        )


def _check_usable(comm: Intracomm) -> None:
    if mpi().Is_finalized():
        raise ValueError("MPI has been finalized: make this call before MPI.Finalize()")
    if not mpi().Is_initialized():
        raise ValueError("MPI is not initialized: call MPI.Init() first")
    if not comm:
        raise ValueError(
            "comm is MPI.COMM_NULL or has been freed: pass a live communicator that holds this rank"
        )
    if comm.Is_inter():
        raise ValueError("comm is an intercommunicator: pass an intracommunicator, as from Merge()")


def _check_launcher() -> None:
    for launcher, variable, witness in _LAUNCHERS:
        count = os.environ.get(variable, "")
        if count.isdecimal() and int(count) > 1 and (witness is None or witness in os.environ):
            if mpi():
                found = "MPI.COMM_WORLD holds only this one"
                remedy = (
                    "launch with the mpiexec of the MPI library that mpi4py loads, "
                    "or pass comm=MPI.COMM_SELF to work alone on purpose"
                )
            else:
                found = "no MPI library loads"
                remedy = (
                    "install one, or if there are several, choose with MPI4PY_MPIABI. "
                    "`from mpi4py import MPI` shows why none loads"
                )
            raise ValueError(
                f"{launcher} started {count} processes ({variable}={count}) but {found}, so each "
                f"would work alone: {remedy}"
            )


@functools.cache
def _duplicate_key() -> int:
    return mpi().Comm.Create_keyval(delete_fn=lambda _mpi, _key, duplicate: duplicate.free())


def _portable(error: Exception) -> tuple[type[Exception], str, int | None, Any]:
    """The nearest type that every rank can rebuild, the message, the errno and the file name."""
    kind: Any = next(
        kind
        for kind in type(error).__mro__
        if kind.__module__.partition(".")[0] in ("builtins", "hashlayer")
        and not issubclass(kind, UnicodeError | BaseExceptionGroup)  # they need more than a message
    )
    if isinstance(error, OSError) and error.errno is not None:
        return kind, str(error.strerror), error.errno, error.filename and str(error.filename)
    return kind, str(error) or type(error).__name__, None, None


class Group:
    """The ranks of a communicator.

    `comm` is the user's communicator, or None without MPI. Send on `private`, never on `comm`,
    and skip MPI when `size` is 1.
    """

    __slots__ = ("comm", "rank", "size")

    def __init__(self, comm: Intracomm | None) -> None:
        self.comm = comm
        self.rank = 0 if comm is None else comm.Get_rank()
        self.size = 1 if comm is None else comm.Get_size()

    @property
    def private(self) -> Intracomm:
        """Our duplicate of `comm`, which keeps our messages apart from the user's.

        The first use is collective. The duplicate is cached on `comm` and is freed with it.
        """
        if self.comm is None:
            raise ValueError("this call needs MPI, but no MPI library loads")
        _check_usable(self.comm)
        duplicate: Any = self.comm.Get_attr(_duplicate_key())
        if duplicate is None:
            duplicate = self.comm.Dup()
            self.comm.Set_attr(_duplicate_key(), duplicate)
        return duplicate

    def check_root(self, root: Any) -> int | None:
        """Returns `root` as a plain int, or None for every rank. Local: call it in an agreement."""
        if root is None:
            return None
        if isinstance(root, bool) or not hasattr(root, "__index__"):
            raise TypeError(f"root must be a rank or None, not {type(root).__name__}")
        rank = operator.index(root)
        if not 0 <= rank < self.size:
            raise ValueError(f"root must be a rank from 0 to {self.size - 1}, or None, not {rank}")
        return rank

    def agree(self, error: Exception | None = None, **values: object) -> None:
        """The one small reduction that opens a collective. Returns on every rank, or on none.

        If any rank has an `error`, all raise the lowest such rank's: the same built-in (or
        hashlayer) type and errno, with that rank in the message. If a value differs between ranks,
        all raise ValueError. Values are compared by repr, so pass plain ints, strs and tuples.
        """
        if self.size == 1:
            if self.comm is not None:
                _check_usable(self.comm)
            if error is not None:
                raise error
            return
        comm = self.private
        text = ascii(sorted(values.items())).encode()
        digest = hashlib.blake2b(text, digest_size=8, usedforsecurity=False).digest()
        (mark,) = struct.unpack("q", digest)
        # The least of x and the least of ~x are complements only if every rank has the same x.
        votes = array("q", (self.size if error is None else self.rank, mark, ~mark))
        comm.Allreduce(mpi().IN_PLACE, votes, mpi().MIN)
        if votes[0] < self.size:
            self._raise_error(votes[0], error)
        if votes[1] != ~votes[2]:
            self._raise_difference(values)

    @contextmanager
    def agreement(self) -> Iterator[dict[str, Any]]:
        """Runs the body, then calls `agree` with its exception, if any, and the yielded dict."""
        values: dict[str, Any] = {}
        try:
            yield values
        except Exception as error:
            self.agree(error)
        else:
            self.agree(**values)

    def _raise_error(self, culprit: int, own: Exception | None) -> NoReturn:
        mine = own if self.rank == culprit else None
        report = None if mine is None else _portable(mine)
        kind, message, errno, filename = self.private.bcast(report, culprit)
        if mine is not None and type(mine) is not kind:
            mine.add_note(f"on rank {culprit}")
            raise mine  # its own type is a subclass of what the others raise
        message = f"{message} (on rank {culprit})"
        raise (kind(message) if errno is None else kind(errno, message, filename)) from own

    def _raise_difference(self, values: dict[str, object]) -> NoReturn:
        texts = self.private.allgather({name: repr(value) for name, value in values.items()})
        first = texts[0]
        rank, other = next((rank, other) for rank, other in enumerate(texts) if other != first)
        name = next(name for name in first | other if first.get(name) != other.get(name))
        raise ValueError(
            f"{name} must be the same on every rank, but rank 0 has {first.get(name, 'none')} "
            f"and rank {rank} has {other.get(name, 'none')}"
        )


def resolve(comm: Intracomm | None) -> Group:
    """Checks `comm` and returns its group. Local: it sends nothing.

    None means MPI.COMM_WORLD, or this one process where no MPI library loads. A world of one is
    refused when a launcher started several processes.
    """
    check_type(comm)
    chosen = mpi().COMM_WORLD if comm is None and mpi() else comm
    if chosen is not None:
        _check_usable(chosen)
    group = Group(chosen)
    if comm is None and group.size == 1:
        _check_launcher()
    return group
