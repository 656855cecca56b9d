"""How several ranks learn of each other's errors and differing arguments, in one reduction."""

import hashlib
import struct
import sys
from array import array
from typing import Any, NoReturn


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


def _raise_error(comm: Any, rank: int, culprit: int, own: Exception | None) -> NoReturn:
    mine = own if rank == culprit else None
    report = None if mine is None else _portable(mine)
    kind, message, errno, filename = comm.bcast(report, culprit)
    if mine is not None and type(mine) is not kind:
        mine.add_note(f"on rank {culprit}")
        raise mine  # its own type is a subclass of what the others raise
    message = f"{message} (on rank {culprit})"
    raise (kind(message) if errno is None else kind(errno, message, filename)) from own


def _raise_difference(comm: Any, values: dict[str, object]) -> NoReturn:
    texts = comm.allgather({name: repr(value) for name, value in values.items()})
    first = texts[0]
    rank, other = next((rank, other) for rank, other in enumerate(texts) if other != first)
    name = next(name for name in first | other if first.get(name) != other.get(name))
    raise ValueError(
        f"{name} must be the same on every rank, but rank 0 has {first.get(name, 'none')} "
        f"and rank {rank} has {other.get(name, 'none')}"
    )


def vote(
    comm: Any, rank: int, size: int, error: Exception | None, values: dict[str, object]
) -> None:
    """Does the work of `Group.agree`, on a private communicator. Collective."""
    mpi = sys.modules["mpi4py.MPI"]
    text = ascii(sorted(values.items())).encode()
    digest = hashlib.blake2b(text, digest_size=8, usedforsecurity=False).digest()
    (mark,) = struct.unpack("q", digest)
    # The least of x and the least of ~x are complements only if every rank has the same x.
    votes = array("q", (size if error is None else rank, mark, ~mark))
    comm.Allreduce(mpi.IN_PLACE, votes, mpi.MIN)
    if votes[0] < size:
        _raise_error(comm, rank, votes[0], error)
    if votes[1] != ~votes[2]:
        _raise_difference(comm, values)
