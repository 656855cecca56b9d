"""Reads the messages that all ranks made together. csrc/measure/ defines their layouts."""

import struct
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hashlayer import _core

ROOT = -1
MODES = ("min", "max", "sum", "mean", "std", "argmin", "argmax", "gather")  # as in hl_mode

_PLAN = struct.Struct("=3q")  # hl_node_plan
_RECORD = struct.Struct("=qiIq")  # hl_record, up to its items
_SUMMARY = struct.Struct("=QqQQqq4I")  # hl_summary, with each 128-bit number as two halves
_FIELDS = ("sum", "squares", "min", "max", "count", "argmin", "argmax")
_MALFORMED = "a report's messages are malformed: run the same release of hashlayer on every rank"


class _Index(NamedTuple):
    parents: list[int]
    names: list[str]
    children: dict[int, dict[str, int]]
    starts: list[int]  # node i has the summaries from starts[i] up to starts[i + 1]
    details: dict[int, dict[int, memoryview]]  # the items, by node and then by rank


class Merged:
    """The result of an aggregation over `size` ranks. Nothing is decoded until it is first read."""

    __module__ = "hashlayer._core"

    def __init__(
        self, names: bytes, plans: bytes, summaries: bytearray, details: bytes, size: int, /
    ) -> None:
        self._names, self._plans, self._details, self.size = names, plans, details, size
        self._summaries = memoryview(summaries)

    def __reduce__(self) -> tuple[Any, ...]:
        return Merged, (self._names, self._plans, self._summaries.obj, self._details, self.size)

    @cached_property
    def index(self) -> _Index:
        # C checks the names and the details. What remains is whether the messages fit each other.
        if len(_core.propose_plans(self._details, self._names)) != len(self._plans):
            raise ValueError(_MALFORMED)
        items = np.frombuffer(self._plans, np.int64)[::3]
        starts = [0, *items.cumsum().tolist()]
        fit = self.size > 0 and starts[-1] * _SUMMARY.size == len(self._summaries)
        if not fit or (items < 0).any():
            raise ValueError(_MALFORMED)

        entries = np.frombuffer(self._names, np.int64, 2 * len(items), offset=8)
        parents, ends = entries[::2].tolist(), entries[1::2].tolist()
        text = self._names[8 + entries.nbytes :]
        names = [text[start:end].decode() for start, end in pairwise([0, *ends])]
        children: dict[int, dict[str, int]] = {parent: {} for parent in set(parents)}
        for node, parent in enumerate(parents):
            children[parent][names[node]] = node

        details: dict[int, dict[int, memoryview]] = {}
        rest = memoryview(self._details)
        while rest:
            node, rank, _, count = _RECORD.unpack_from(rest)
            if rank >= self.size or count > items[node]:
                raise ValueError(_MALFORMED)
            end = _RECORD.size + 8 * count
            details.setdefault(node, {})[rank], rest = (
                rest[_RECORD.size : end].cast("q"),
                rest[end:],
            )
        return _Index(parents, names, children, starts, details)

    def _plan(self, node: int) -> tuple[int, ...]:
        """The node's number of items, its vote for modes, and whether some rank lacks it."""
        if not 0 <= node < len(self.index.names):
            raise IndexError(f"there is no node {node}")
        return _PLAN.unpack_from(self._plans, node * _PLAN.size)

    def children(self, node: int) -> dict[str, int]:
        if node != ROOT:
            self._plan(node)
        return self.index.children.get(node, {})

    def modes(self, node: int) -> list[str]:
        """The list is empty if the node has the default mode."""
        _, vote, _ = self._plan(node)
        return [mode for bit, mode in enumerate(MODES) if vote >> bit & 1]

    def column(self, node: int, field: str) -> list[int]:
        """One of _FIELDS, from the summary of each of the node's items."""
        (count, _, _), which = self._plan(node), _FIELDS.index(field)
        own = self._summaries[self.index.starts[node] * _SUMMARY.size :][: count * _SUMMARY.size]
        return [
            (s1 << 64 | s0, q2 << 128 | q1 << 64 | q0, least, most, n, argmin, argmax)[which]
            for s0, s1, q0, q1, least, most, q2, n, argmin, argmax in _SUMMARY.iter_unpack(own)
        ]

    def ranks(self, node: int) -> list[int]:
        _, _, lacking = self._plan(node)
        return list(self.index.details.get(node, ()) if lacking else range(self.size))

    def gathered(self, node: int) -> list[list[int | None]]:
        """For each item, each rank's value or None."""
        (count, _, _), by_rank = self._plan(node), self.index.details.get(node, {})
        lists = [by_rank.get(rank, ()) for rank in range(self.size)]
        return [[own[i] if i < len(own) else None for own in lists] for i in range(count)]


# Pickles of reports look for the class there, after hashlayer.Report has imported this module.
vars(_core)["Merged"] = Merged
