"""The all-to-all exchange behind scatter, gather, redistribute, load and save.

What one rank owes another is the overlap of two patches. Both work it out, and cut it into the
same messages, so neither sizes nor indices are sent. A message is small enough to stay in cache
from its packing to its unpacking, and only a few are in flight, so the buffers are small as well.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice, zip_longest
from typing import Any

import numpy as np

from hashlayer import _core, _mpi
from hashlayer._checks import gpu_ordinal
from hashlayer._distributed.placement import Patch, count, tiles

MESSAGE_BYTES = 2**20
PEERS = 16  # how many ranks one rank sends to at a time, and how many it receives from

Message = tuple[int, Patch]  # the other rank, and the entries


@contextmanager
def _current_context(device: str) -> Iterator[None]:
    """A CUDA-aware MPI needs the buffers' context to be current on the calling thread."""
    if device == "cpu":
        yield
        return
    _core.gpu_enter(gpu_ordinal(device))
    try:
        yield
    finally:
        _core.gpu_leave()


class Exchange:
    """The buffers for moving an array of so many `entries`. Use it inside an agreement.

    On a `device` other than the host, the arrays must be there too, and MPI gets GPU addresses.
    """

    def __init__(
        self, group: _mpi.Group, dtype: np.dtype[Any], entries: int, device: str = "cpu"
    ) -> None:
        self.group, self.dtype = group, dtype
        self.limit = max(1, min(MESSAGE_BYTES, _mpi.MAX_MESSAGE_BYTES) // dtype.itemsize)
        self.failure: BaseException | None = None
        size, peers = min(self.limit, entries), min(PEERS, group.size - 1)
        boxes: Sequence[Any]
        if device == "cpu":
            # Outboxes take turns even with one peer. Refilling one that a rank on this node has
            # just read is four times slower, as each line must be won back from that rank's cache.
            boxes = list(np.empty((peers + PEERS if peers else 0, size), dtype))
        else:
            boxes = [_core.device_empty((size,), dtype, device) for _ in range(2 * peers)]
        self.device, self.inboxes, self.outboxes = device, boxes[:peers], cycle(boxes[peers:])

    def run(self, target: Any, wanted: Sequence[Patch], source: Any, held: Sequence[Patch]) -> None:
        """Collective. Rank q has `held[q]` in its `source`, and gets `wanted[q]` in its `target`.

        No two ranks may hold the same entry. The arrays are as `_core.copy_patch` takes them.
        A copy that fails is raised only once the other ranks have had their messages.
        """
        have, want = held[self.group.rank], wanted[self.group.rank]
        kept = tiles(_core.patch_overlap(have, want), self.limit)
        if self.group.size > 1:
            with _current_context(self.device), self.group.transfer() as channel:
                for sends, receives in self._schedule(wanted, held):
                    requests = [
                        channel.comm.Irecv(self._bytes(inbox, part), peer)
                        for (peer, part), inbox in zip(receives, self.inboxes, strict=False)
                    ]
                    for (peer, part), outbox in zip(sends, self.outboxes, strict=False):
                        self._copy(part, outbox, part, source, have)
                        requests.append(channel.comm.Isend(self._bytes(outbox, part), peer))
                    # These entries lie between the ones just packed, so they are in cache now.
                    for part in islice(kept, 1):
                        self._copy(part, target, want, source, have)
                    channel.call(_mpi.mpi().Request.Waitall, requests)
                    for (_, part), inbox in zip(receives, self.inboxes, strict=False):
                        self._copy(part, target, want, inbox, part)
        if self.failure is not None:
            raise self.failure
        for part in kept:
            _core.copy_patch(part, target, want, source, have)

    def _schedule(
        self, wanted: Sequence[Patch], held: Sequence[Patch]
    ) -> Iterator[tuple[Sequence[Message], Sequence[Message]]]:
        """What this rank sends and receives in each round.

        A message has the same shift and round at both ends, so nobody waits for a later one.
        """
        rank, size = self.group.rank, self.group.size
        for first in range(1, size, PEERS):
            shifts = range(first, min(first + PEERS, size))
            outgoing = self._rounds(held[rank], wanted, [(rank + s) % size for s in shifts])
            incoming = self._rounds(wanted[rank], held, [(rank - s) % size for s in shifts])
            yield from zip_longest(outgoing, incoming, fillvalue=())

    def _copy(self, part: Patch, target: Any, wanted: Patch, source: Any, held: Patch) -> None:
        try:
            if self.failure is None:
                _core.copy_patch(part, target, wanted, source, held)
        except BaseException as error:
            self.failure = error

    def _rounds(
        self, own: Patch, others: Sequence[Patch], peers: list[int]
    ) -> Iterator[Sequence[Message]]:
        """Round k has the k-th message of every peer that has so many."""
        queues = [tiles(_core.patch_overlap(own, others[peer]), self.limit) for peer in peers]
        for parts in zip_longest(*queues):
            yield [(peer, part) for peer, part in zip(peers, parts, strict=True) if part]

    def _bytes(self, box: Any, part: Patch) -> list[Any]:
        mpi, size = _mpi.mpi(), count(part) * self.dtype.itemsize
        if isinstance(box, np.ndarray):
            return [box.view(np.uint8), size, mpi.BYTE]
        return [mpi.buffer.fromaddress(box._address, size), size, mpi.BYTE]
