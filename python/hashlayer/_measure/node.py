"""The data of a report, apart from the ways to show it. Nodes are made as they are asked for."""

import math
from collections.abc import Iterator
from typing import Any, Self

from hashlayer._measure.merged import ROOT, Merged


class Node:
    """One name in a tree of results, or the tree's root."""

    __slots__ = ("_merged", "_node", "_timed")
    _merged: Merged
    _node: int
    _timed: bool

    @classmethod
    def _of(cls, merged: Merged, timed: bool, node: int = ROOT) -> Self:
        self = object.__new__(cls)
        self._merged, self._timed, self._node = merged, timed, node
        return self

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Takes only our slots, since pickles from release 0.1.0 have others too."""
        for slot in Node.__slots__:
            setattr(self, slot, state[1][slot])

    @property
    def name(self) -> str:
        """The name as it was recorded. The whole report's is "root"."""
        return "root" if self._node == ROOT else self._merged.index.names[self._node]

    @property
    def path(self) -> tuple[str, ...]:
        """The names that lead here from the whole report, whose own path is empty."""
        names, node, index = [], self._node, self._merged.index
        while node != ROOT:
            names.append(index.names[node])
            node = index.parents[node]
        return tuple(reversed(names))

    @property
    def children(self) -> list[Self]:
        """The names directly under this one, in order of first use."""
        return [self[name] for name in self]

    @property
    def ranks(self) -> list[int]:
        """The ranks that have an item of this name. The whole report's are all the ranks."""
        if self._node == ROOT:
            return list(range(self._merged.size))
        return self._merged.ranks(self._node)

    @property
    def counts(self) -> list[int]:
        """For each item, the number of ranks that have it."""
        return self._column("count")

    @property
    def stats(self) -> dict[str, list[Any]]:
        """For each of the name's modes, a list with an entry for each item.

        Times are float seconds. An entry of "gather" is a list by rank, with None for a rank that
        lacks the item; the other modes leave such ranks out.
        """
        if self._node == ROOT:
            return {}
        modes = self._merged.modes(self._node) or ["max" if self._timed else "sum"]
        return {mode: self._statistic(mode) for mode in modes}

    def _column(self, field: str) -> list[int]:
        return [] if self._node == ROOT else self._merged.column(self._node, field)

    def _statistic(self, mode: str) -> list[Any]:
        # Everything is an exact integer up to the one division, so nothing cancels.
        unit = 10**9 if self._timed else 1
        if mode == "gather":
            items = self._merged.gathered(self._node)
            if self._timed:
                return [[None if v is None else v / unit for v in item] for item in items]
            return items
        if mode == "mean":
            return [s / (n * unit) for n, s in zip(self.counts, self._column("sum"), strict=True)]
        if mode == "std":
            moments = zip(self.counts, self._column("sum"), self._column("squares"), strict=True)
            return [math.sqrt((n * q - s * s) / (n * unit) ** 2) for n, s, q in moments]
        values = self._column(mode)
        return [v / unit for v in values] if self._timed and mode[:3] != "arg" else values

    def __getitem__(self, name: str) -> Self:
        return self._of(self._merged, self._timed, self._merged.children(self._node)[name])

    def __contains__(self, name: object) -> bool:
        return name in self._merged.children(self._node)

    def __iter__(self) -> Iterator[str]:
        return iter(self._merged.children(self._node))

    def __len__(self) -> int:
        return len(self._merged.children(self._node))

    def __bool__(self) -> bool:
        """True even with no names, so that `if report:` picks the ranks that got one."""
        return True

    def _descend(self) -> Iterator[tuple[int, Self]]:
        """Yields (depth, node) from here down, without recursion, since timers may nest deeply."""
        waiting = [(0, self)]
        while waiting:
            depth, node = waiting.pop()
            yield depth, node
            waiting += [(depth + 1, child) for child in reversed(node.children)]

    def walk(self) -> Iterator[Self]:
        """Every name from this one down, each before its children. "root" is not a name."""
        return (node for _, node in self._descend() if node._node != ROOT)

    def to_dict(self) -> dict[str, Any]:
        """Plain data: `{name: {"stats": ..., "ranks": ..., "children": {name: ...}}}`."""
        result: dict[str, Any] = {}
        siblings = [result, result]  # the dict that takes the next node of each depth
        for depth, node in self._descend():
            if node._node != ROOT:
                children: dict[str, Any] = {}
                entry = {"stats": node.stats, "ranks": node.ranks, "children": children}
                siblings[depth][node.name] = entry
                siblings[depth + 1 :] = [children]
        return result
