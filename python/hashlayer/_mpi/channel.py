"""The few collectives that agreements and reports need from a message-passing library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from hashlayer._mpi.failures import REPORT_BYTES

# The most that one call moves. A library may allocate buffers of that size inside the call, where
# its failure on one rank would leave the others waiting.
PIECE_BYTES = 2**20

# combine(source, into, ignored) folds one run of records into another, as an MPI operation does.
Combine = Callable[[Any, Any, Any], None]


def pieces(message: Any, unit: int = 1, shared_by: int = 1) -> Iterator[memoryview]:
    """Views of a buffer of bytes, in whole units, so small that `shared_by` fit in one call."""
    view, step = memoryview(message), max(PIECE_BYTES // shared_by // unit, 1) * unit
    return (view[start : start + step] for start in range(0, len(view), step))


def check_room(size: int) -> None:
    """Raises MemoryError unless the library will find room for its buffers to reduce `size` bytes.

    Call it last before the transfer, where the other ranks can still be told.
    """
    np.empty(4 * min(size, PIECE_BYTES), np.uint8)


class Channel(ABC):
    """The way to the other ranks of one communicator. Every Group on it shares this object.

    Each abstract method but `check` is collective, takes at most one piece, and must be called
    inside `Group.transfer`. A `root` of None means every rank.
    """

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        # agreement.py explains and keeps the rest.
        self.depth = 0
        self.values: dict[str, Any] = {}
        self.in_flight = False
        self.interrupt: BaseException | None = None
        self.relayed: tuple[BaseException, bytes] | None = None
        self.report = bytearray(2 + REPORT_BYTES)  # its length comes first

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        """Makes a call into the library that may wait for other ranks.

        Python runs a signal's handler only when such a call returns. By then the other ranks are
        going on to the next message, so KeyboardInterrupt and SystemExit are kept for later.
        """
        try:
            function(*arguments)
        except (KeyboardInterrupt, SystemExit) as interrupt:
            self.interrupt = interrupt

    @abstractmethod
    def check(self) -> None:
        """Raises ValueError if the communicator can no longer be used."""

    @abstractmethod
    def maximize(self, numbers: Any) -> None:
        """Replaces each int64 of a buffer with its maximum across ranks."""

    @abstractmethod
    def broadcast(self, piece: Any, root: int) -> None:
        """Fills every rank's buffer from the root's."""

    @abstractmethod
    def gather(self, own: memoryview, window: Any, cuts: list[int], root: int | None) -> None:
        """Puts rank q's bytes at `cuts[q]:cuts[q + 1]` in the root's `window`."""

    @abstractmethod
    def reduction(
        self, record_size: int, combine: Combine, root: int | None
    ) -> AbstractContextManager[Callable[[memoryview], None]]:
        """Gives a function that replaces the root's records with all ranks' records combined.

        Enter this before the transfer, since it may fail. Only the function is collective.
        """
