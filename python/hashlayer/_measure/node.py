"""The data of a report, apart from the ways to show it. Nodes are made as they are asked for."""

from collections.abc import Iterator
from typing import Any, Self

from hashlayer._measure.merged import Entry, Merged
from hashlayer._measure.names import ROOT
from hashlayer._measure.summary import in_units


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
        return "root" if self._node == ROOT else self._merged.names.name(self._node)

    @property
    def path(self) -> tuple[str, ...]:
        """The names that lead here from the whole report, whose own path is empty."""
        path, node, names = [], self._node, self._merged.names
        while node != ROOT:
            path.append(names.name(node))
            node = names.parents[node]
        return tuple(reversed(path))

    @property
    def children(self) -> list[Self]:
        """The names directly under this one, in order of first use."""
        return [self[name] for name in self]

    @property
    def ranks(self) -> list[int]:
        """The ranks that have an item of this name. The whole report's are all the ranks."""
        return list(self._entry().ranks)

    @property
    def counts(self) -> list[int]:
        """For each item, the number of ranks that have it."""
        return [item.ranks for item in self._entry().items]

    @property
    def stats(self) -> dict[str, list[Any]]:
        """For each of the name's modes, a list with an entry for each item.

        Times are float seconds. An entry of "gather" is a list by rank, with None for a rank that
        lacks the item; the other modes leave such ranks out.
        """
        return {} if self._node == ROOT else self._stats(self._entry())

    @property
    def imbalance(self) -> float | None:
        """The greatest of the ranks' totals over their mean, so 1.0 is even.

        A rank's total is the sum of its items, and ranks that lack the name are left out. This is
        None if a total is negative, or if the name has no item yet.
        """
        total = self._entry().total
        return None if total is None else total.imbalance

    @property
    def top_rank(self) -> int | None:
        """The lowest rank that has the greatest total, or None if the name has no item yet."""
        total = self._entry().total
        return None if total is None else total.argmax

    @property
    def calls(self) -> int | None:
        """How often a timer measured this name, on the rank that did so most. None in a counter."""
        entry = self._entry()
        if self._timed and self._node != ROOT and not entry.items:
            return 0
        return None if entry.calls is None else entry.calls.max

    def _entry(self) -> Entry:
        if self._node == ROOT:
            return Entry((), range(self._merged.size), [], None, None, None)
        return self._merged.entry(self._node)

    def _parent(self) -> Self:
        """The parent of any node but the root."""
        return self._of(self._merged, self._timed, self._merged.names.parents[self._node])

    def _modes(self, entry: Entry) -> tuple[str, ...]:
        return entry.modes or (("max",) if self._timed else ("sum",))

    def _stats(self, entry: Entry) -> dict[str, list[Any]]:
        return {
            mode: [self._gathered(entry, item) for item in range(len(entry.items))]
            if mode == "gather"
            else [item.statistic(mode, self._timed) for item in entry.items]
            for mode in self._modes(entry)
        }

    def _gathered(self, entry: Entry, item: int | None) -> list[float | None]:
        """Each rank's value of an item, or with None its total."""
        values: list[int | None] = [None] * self._merged.size
        for rank, items in (entry.by_rank or {}).items():
            if item is None:
                values[rank] = sum(items)
            elif item < len(items):
                values[rank] = items[item]
        return [in_units(value, self._timed) for value in values]

    def __getitem__(self, name: str) -> Self:
        return self._of(self._merged, self._timed, self._merged.names.children(self._node)[name])

    def __contains__(self, name: object) -> bool:
        return name in self._merged.names.children(self._node)

    def __iter__(self) -> Iterator[str]:
        return iter(self._merged.names.children(self._node))

    def __len__(self) -> int:
        return len(self._merged.names.children(self._node))

    def __bool__(self) -> bool:
        """True even with no names, so that `if report:` picks the ranks that got one."""
        return True

    def _tops(self) -> dict[str, int]:
        """The nodes at which a walk begins, by name: this one, or else the root's children."""
        return self._merged.names.children(ROOT) if self._node == ROOT else {self.name: self._node}

    def _descend(self) -> Iterator[tuple[int, str, Self]]:
        """Yields (depth, name, node) in the order of `walk`, whose first node has depth 0.

        It does not recurse, since timers may nest deeply.
        """
        children = self._merged.names.children
        levels = [iter(self._tops().items())]
        while levels:
            for name, node in levels[-1]:
                yield len(levels) - 1, name, self._of(self._merged, self._timed, node)
                if below := children(node):
                    levels.append(iter(below.items()))
                    break
            else:
                levels.pop()

    def _dotted(self) -> Iterator[tuple[str, Self]]:
        """Yields each node of `walk` with its path, joined by dots."""
        prefixes = ["".join(f"{name}." for name in self.path[:-1])]
        for depth, name, node in self._descend():
            path = prefixes[depth] + name
            prefixes[depth + 1 :] = [f"{path}."]
            yield path, node

    def walk(self) -> Iterator[Self]:
        """Every name from this one down, each before its children. "root" is not a name."""
        return (node for _, _, node in self._descend())

    def to_dict(self) -> dict[str, Any]:
        """Plain data: `{name: {"stats": ..., "ranks": ..., "children": {name: ...}}}`."""
        siblings: list[dict[str, Any]] = [{}]  # the dict that takes the next node of each depth
        for depth, name, node in self._descend():
            entry = node._entry()
            siblings[depth + 1 :] = [{}]
            siblings[depth][name] = {
                "stats": node._stats(entry),
                "ranks": list(entry.ranks),
                "children": siblings[-1],
            }
        return siblings[0]
