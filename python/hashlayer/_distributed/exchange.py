"""The all-to-all exchange behind scatter, gather, redistribute, load and save.

What one rank owes another is the overlap of two patches. Both work it out, and cut it into the
same messages, so neither sizes nor indices are sent. A message is small enough to stay in cache
from its packing to its unpacking, and only a few are in flight, so the buffers are small as well.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, zip_longest
from typing import Any

import numpy as np

from hashlayer import _core, _mpi
from hashlayer._checks import gpu_ordinal
from hashlayer._distributed.placement import Patch, count, tiles

MESSAGE_BYTES = 2**20
PEERS = 16  # how many ranks one rank sends to at a time, and how many it receives from

Message = tuple[int, Patch]  # the other rank, and the entries


class Exchange:
    """The buffers for moving an array of so many `entries`. Make it inside an agreement.

    On a `device` other than the host, the arrays must be there too, and MPI gets GPU addresses.
    """

    def __init__(
        self, group: _mpi.Group, dtype: np.dtype[Any], entries: int, device: str = "cpu"
    ) -> None:
        self.group, self.dtype, self.entries = group, dtype, entries
        self.limit = max(1, min(MESSAGE_BYTES, _mpi.MAX_MESSAGE_BYTES) // dtype.itemsize)
        self.failure: Exception | None = None
        self._allocate(device)

    def _allocate(self, device: str) -> None:
        size, peers = min(self.limit, self.entries), min(PEERS, self.group.size - 1)
        boxes: Sequence[Any]
        if device == "cpu":
            # Outboxes take turns even with one peer. Refilling one that a rank on this node has
            # just read is four times slower, as each line must be won back from that rank's cache.
            boxes = list(np.empty((peers + PEERS if peers else 0, size), self.dtype))
        else:
            boxes = [_core.device_empty((size,), self.dtype, device) for _ in range(2 * peers)]
        self.device, self.inboxes, self.outboxes = device, boxes[:peers], cycle(boxes[peers:])

    def run(self, target: Any, wanted: Sequence[Patch], source: Any, held: Sequence[Patch]) -> None:
        """Collective. Rank q has `held[q]` in its `source`, and gets `wanted[q]` in its `target`.

        No two ranks may hold the same entry. The arrays are as `_core.copy_patch` takes them.
        A GPU's failure is raised here alone, but only once the other ranks have had their messages.
        """
        if self.device != "cpu":
            try:  # A CUDA-aware MPI needs the buffers' context to be current on the calling thread.
                _core.gpu_enter(gpu_ordinal(self.device))
            except _core.DeviceError as error:
                self.failure = error
                self._allocate("cpu")
        try:
            self._run(target, wanted, source, held)
        finally:
            if self.device != "cpu":
                _core.gpu_leave()

    def _run(
        self, target: Any, wanted: Sequence[Patch], source: Any, held: Sequence[Patch]
    ) -> None:
        rank, size = self.group.rank, self.group.size
        have, want = held[rank], wanted[rank]
        kept = tiles(_core.patch_overlap(have, want), self.limit)
        # A message has the same shift and round at both ends, so nobody waits for a later one.
        for first in range(1, size, PEERS):
            comm, mpi = self.group.private, _mpi.mpi()
            shifts = range(first, min(first + PEERS, size))
            outgoing = self._rounds(have, wanted, [(rank + shift) % size for shift in shifts])
            incoming = self._rounds(want, held, [(rank - shift) % size for shift in shifts])
            for sends, receives in zip_longest(outgoing, incoming, fillvalue=()):
                requests = [
                    comm.Irecv(self._bytes(inbox, part), peer)
                    for (peer, part), inbox in zip(receives, self.inboxes, strict=False)
                ]
                for (peer, part), outbox in zip(sends, self.outboxes, strict=False):
                    self._copy(part, outbox, part, source, have)
                    requests.append(comm.Isend(self._bytes(outbox, part), peer))
                # These entries lie between the ones just packed, so they are in cache now.
                for part in islice(kept, 1):
                    self._copy(part, target, want, source, have)
                mpi.Request.Waitall(requests)
                for (_, part), inbox in zip(receives, self.inboxes, strict=False):
                    self._copy(part, target, want, inbox, part)
        for part in kept:
            self._copy(part, target, want, source, have)
        if self.failure is not None:
            raise self.failure

    def _copy(self, part: Patch, target: Any, wanted: Patch, source: Any, held: Patch) -> None:
        try:
            if self.failure is None:
                _core.copy_patch(part, target, wanted, source, held)
        except Exception as error:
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
