"""Finding MPI and the communicator, and the group of ranks that a collective call works on."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hashlayer._checks import check_int
from hashlayer._mpi.agreement import vote

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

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


def _check_type(comm: object) -> None:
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
        rank = check_int(root, "root", "a rank or None")
        if not 0 <= rank < self.size:
            raise ValueError(f"root must be a rank from 0 to {self.size - 1}, or None, not {rank}")
        return rank

    def agree(self, error: Exception | None = None, **values: object) -> None:
        """The one small reduction that opens a collective. Returns on every rank, or on none.

        If any rank has an `error`, all raise the lowest such rank's: the same built-in (or
        hashlayer) type and errno, with that rank in the message. If a value differs between ranks,
        all raise ValueError. Values are compared by repr, so pass plain ints, strs and tuples.
        """
        if self.size > 1:
            vote(self.private, self.rank, self.size, error, values)
        elif self.comm is not None:
            _check_usable(self.comm)
        if error is not None:
            raise error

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


# The group of a call that is not collective. Unlike MPI.COMM_SELF, it does not start MPI.
ALONE = Group(None)


def resolve(comm: Intracomm | None) -> Group:
    """Checks `comm` and returns its group. Local: it sends nothing.

    None means MPI.COMM_WORLD, or this one process where no MPI library loads. A world of one is
    refused when a launcher started several processes.
    """
    _check_type(comm)
    chosen = mpi().COMM_WORLD if comm is None and mpi() else comm
    if chosen is not None:
        _check_usable(chosen)
    group = Group(chosen)
    if comm is None and group.size == 1:
        _check_launcher()
    return group
