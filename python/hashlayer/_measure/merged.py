"""The messages that all ranks made together, which hold a report. csrc/measure/ defines them."""

import struct
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hashlayer import _core
from hashlayer._measure.names import Names, pack_names
from hashlayer._measure.summary import MODES, Summary

_PLAN = struct.Struct("=3q")  # hl_node_plan
_NO_DETAILS, _RANK_DETAILS, _ITEM_DETAILS = range(3)  # hl_details
_RECORD = struct.Struct("=qi12xq")  # hl_record's node, rank and count
_RELEASED_RECORD = struct.Struct("=qi4xq")  # the same in release 0.1.0, which had no calls
_SUMMARY = struct.Struct("=QqQQqq4I")  # hl_summary, with each 128-bit number as two halves
_LOW = 2**64 - 1
_GATHER = 1 << MODES.index("gather")
_MODE_SETS = [tuple(m for bit, m in enumerate(MODES) if vote >> bit & 1) for vote in range(256)]
_MALFORMED = "a report's messages are malformed: run the same release of hashlayer on every rank"


class Entry(NamedTuple):
    """All that a report knows about one name."""

    modes: tuple[str, ...]  # empty for the default
    ranks: Sequence[int]
    items: list[Summary]
    total: Summary | None  # of each rank's sum of items
    calls: Summary | None
    by_rank: dict[int, Sequence[int]] | None  # each rank's items, if they were gathered


class Merged:
    """The result of an aggregation over `size` ranks. Nothing is decoded until it is first read.

    Pickles hold the arguments, so later releases must go on reading these layouts. Those of release
    0.1.0 lack `timed`, and have no summaries of totals or of calls.
    """

    __module__ = "hashlayer._core"

    def __init__(
        self,
        names: bytes,
        plans: bytes,
        summaries: bytearray,
        details: bytes,
        size: int,
        timed: bool | None = None,
        /,
    ) -> None:
        self._names, self._plans, self._details = names, plans, details
        self._summaries = memoryview(summaries)
        self.size, self._timed, self._released = size, timed, timed is None

    def __reduce__(self) -> tuple[Any, ...]:
        messages = self._names, self._plans, self._summaries.obj, self._details
        return Merged, (*messages, self.size, self._timed)

    @cached_property
    def names(self) -> Names:
        return Names(self._names)

    @cached_property
    def _starts(self) -> Sequence[int]:
        """Where each node's summaries begin, as hl_summary_lay_out has it, and where all end."""
        if len(self._plans) != self.names.count * _PLAN.size or self.size < 1:
            raise ValueError(_MALFORMED)
        items = np.frombuffer(self._plans, np.int64)[::3]
        counts = items if self._released else items + (items > 1) + (items > 0) * bool(self._timed)
        starts = np.concatenate(([0], counts.cumsum()))
        if int(starts[-1]) * _SUMMARY.size != len(self._summaries) or (items < 0).any():
            raise ValueError(_MALFORMED)
        return starts.data

    @cached_property
    def _records(self) -> dict[int, dict[int, Sequence[int]]]:
        """The items in the details, by node and then by rank."""
        header = _RELEASED_RECORD if self._released else _RECORD
        records: dict[int, dict[int, Sequence[int]]] = {}
        rest = memoryview(self._details)
        while len(rest) >= header.size:
            node, rank, count = header.unpack_from(rest)
            end = header.size + 8 * count
            if not (0 <= rank < self.size and header.size <= end <= len(rest)):
                raise ValueError(_MALFORMED)
            records.setdefault(node, {})[rank] = rest[header.size : end].cast("q")
            rest = rest[end:]
        if rest:
            raise ValueError(_MALFORMED)
        return records

    def _summary(self, index: int) -> Summary:
        # Not iter_unpack: CPython 3.11 crashes if it collects that iterator and a memoryview
        # in one cycle, as it may when an exception's traceback holds them.
        s0, s1, q0, q1, least, most, q2, ranks, argmin, argmax = _SUMMARY.unpack_from(
            self._summaries, index * _SUMMARY.size
        )
        return Summary(ranks, least, most, s1 << 64 | s0, q2 << 128 | q1 << 64 | q0, argmin, argmax)

    def entry(self, node: int) -> Entry:
        summaries = list(map(self._summary, range(self._starts[node], self._starts[node + 1])))
        count, vote, details = _PLAN.unpack_from(self._plans, node * _PLAN.size)
        if not summaries:
            return Entry((), (), [], None, None, None)
        calls = _known(summaries.pop()) if self._timed else None
        total: Summary | None = summaries[0]  # a lone item is its own total
        if count > 1:
            total = None if self._released else _known(summaries.pop())

        ranks: Sequence[int] = range(self.size)
        by_rank = None
        if vote & _GATHER:
            details = _ITEM_DETAILS
        if details != _NO_DETAILS:
            if not (records := self._records.get(node)):
                raise ValueError(_MALFORMED)
            ranks = list(records)
            if details == _ITEM_DETAILS:
                by_rank, total = records, total_of(records)
        return Entry(_MODE_SETS[vote & 0xFF], ranks, summaries, total, calls, by_rank)


def total_of(by_rank: dict[int, Sequence[int]]) -> Summary:
    return Summary.of({rank: sum(items) for rank, items in by_rank.items()})


def _known(summary: Summary) -> Summary | None:
    """A summary of no ranks holds the place of one that is not known."""
    return summary if summary.ranks else None


def _pack_summary(summary: Summary | None) -> bytes:
    if summary is None:
        return bytes(_SUMMARY.size)
    ranks, least, most, total, squares, argmin, argmax = summary
    halves = total & _LOW, total >> 64, squares & _LOW, squares >> 64 & _LOW
    return _SUMMARY.pack(*halves, least, most, squares >> 128, ranks, argmin, argmax)


def pack(
    parents: list[int], names: list[str], entries: list[Entry], size: int, timed: bool
) -> Merged:
    """The messages from which `Merged.entry` reads these entries."""
    plans, summaries, details = bytearray(), bytearray(), bytearray()
    for node, entry in enumerate(entries):
        count, by_rank = len(entry.items), entry.by_rank
        kind = _NO_DETAILS if len(entry.ranks) == size else _RANK_DETAILS
        if by_rank:
            kind = _ITEM_DETAILS
        plans += _PLAN.pack(count, sum(1 << MODES.index(mode) for mode in {*entry.modes}), kind)
        summaries += b"".join(map(_pack_summary, entry.items))
        if count > 1:  # where the details give the total, it may be too large for a summary
            summaries += _pack_summary(None if by_rank else entry.total)
        if count > 0 and timed:
            summaries += _pack_summary(entry.calls)
        for rank in entry.ranks if kind != _NO_DETAILS else ():
            items = array("q", by_rank[rank] if by_rank else ())
            details += _RECORD.pack(node, rank, len(items)) + items.tobytes()
    return Merged(pack_names(parents, names), bytes(plans), summaries, bytes(details), size, timed)


# Pickles of reports look for the class there, after hashlayer.Report has imported this module.
vars(_core)["Merged"] = Merged
