"""Collectives on messages of any size, for any kind of group. With one rank they send nothing.

Call them inside an agreement. A `root` of None means every rank.
"""

from itertools import accumulate

from hashlayer import _core
from hashlayer._mpi import Group, channel


def combine(group: Group, summaries: bytearray, root: int | None) -> None:
    """Replaces the root's summaries with those of all ranks together."""
    if group.size == 1:
        return
    assert group.channel is not None
    parts = list(channel.pieces(summaries, _core.SUMMARY_SIZE))
    with group.channel.reduction(_core.SUMMARY_SIZE, _core.combine_summaries, root) as reduce:
        channel.check_room(len(summaries))
        with group.transfer():
            for part in parts:
                reduce(part)


def concatenate(group: Group, message: bytes, root: int | None) -> bytes | bytearray:
    """All ranks' messages end to end on the root, and an empty one elsewhere."""
    if group.size == 1:
        return message
    bounds = [0, *accumulate(group.each_ranks(len(message)))]
    whole = bytearray(bounds[-1] if root in (None, group.rank) else 0)
    channel.check_room(bounds[-1])
    with group.transfer() as ranks:
        # It is the whole that is cut in windows, not each rank's part, so that offsets are small.
        for start in range(0, bounds[-1], channel.PIECE_BYTES):
            stop = start + channel.PIECE_BYTES
            cuts = [min(max(bound, start), stop) - start for bound in bounds]
            count = cuts[group.rank + 1] - cuts[group.rank]
            sent = memoryview(message)[max(start - bounds[group.rank], 0) :][:count]
            ranks.gather(sent, memoryview(whole)[start:stop], cuts, root)
    return whole
