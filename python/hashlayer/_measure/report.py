"""A tree of results, whose nodes are made as they are asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from hashlayer._core import Merged
from hashlayer._measure.wording import plural

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_ROOT = -1
MODES = ("min", "max", "sum", "mean", "std", "argmin", "argmax", "gather")


class Report:
    """What `aggregate` returns: a tree of names, each of which is a Report too.

    `report["a"]["b"]` is a descendant. `in`, `len` and iteration see the children's names. A
    report never changes, and can be pickled.
    """

    __slots__ = ("_index", "_merged", "_name", "_node", "_parent", "_timed")
    __module__ = "hashlayer"

    _index: dict[str, int] | None
    _merged: Merged
    _name: str
    _node: int
    _parent: Report | None
    _timed: bool

    def __init__(self) -> None:
        raise TypeError("a Report comes from Counter.aggregate() or Timer.aggregate()")

    @classmethod
    def _of(
        cls,
        merged: Merged,
        timed: bool,
        parent: Report | None = None,
        name: str = "root",
        node: int = _ROOT,
    ) -> Self:
        self = object.__new__(cls)
        self._merged, self._timed, self._index = merged, timed, None
        self._parent, self._name, self._node = parent, name, node
        return self

    @property
    def name(self) -> str:
        """The name as it was recorded. The whole report's is "root"."""
        return self._name

    @property
    def path(self) -> tuple[str, ...]:
        """The names that lead here from the whole report, whose own path is empty."""
        names, node = [], self
        while node._parent is not None:
            names.append(node._name)
            node = node._parent
        return tuple(reversed(names))

    @property
    def children(self) -> list[Report]:
        """The names directly under this one, in order of first use."""
        return [self[name] for name in self]

    @property
    def ranks(self) -> list[int]:
        """The ranks that have an item of this name. The whole report's are all the ranks."""
        if self._node == _ROOT:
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
        if self._node == _ROOT:
            return {}
        modes = self._merged.modes(self._node) or ("max" if self._timed else "sum",)
        return {mode: self._statistic(mode) for mode in modes}

    def _column(self, field: str) -> list[int]:
        return [] if self._node == _ROOT else self._merged.column(self._node, field)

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

    def _nodes(self) -> dict[str, int]:
        if self._index is None:
            self._index = self._merged.children(self._node)
        return self._index

    def __getitem__(self, name: str) -> Report:
        return self._of(self._merged, self._timed, self, name, self._nodes()[name])

    def __contains__(self, name: object) -> bool:
        return name in self._nodes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes())

    def __len__(self) -> int:
        return len(self._nodes())

    def __bool__(self) -> bool:
        """True even with no names, so that `if report:` picks the ranks that got one."""
        return True

    def _descend(self) -> Iterator[tuple[int, Report]]:
        """(depth, node) from this node down. A loop, as a recursive function's timer nests deep."""
        waiting = [(0, self)]
        while waiting:
            depth, node = waiting.pop()
            yield depth, node
            waiting += [(depth + 1, child) for child in reversed(node.children)]

    def walk(self) -> Iterator[Report]:
        """Every name from this one down, each before its children. "root" is not a name."""
        return (node for _, node in self._descend() if node._node != _ROOT)

    def to_dict(self) -> dict[str, Any]:
        """Plain data: `{name: {"stats": ..., "ranks": ..., "children": {name: ...}}}`."""
        result: dict[str, Any] = {}
        siblings = {_ROOT if self._parent is None else self._parent._node: result}
        for node in self.walk():
            assert node._parent is not None
            children = siblings[node._node] = {}
            entry = {"stats": node.stats, "ranks": node.ranks, "children": children}
            siblings[node._parent._node][node.name] = entry
        return result

    def to_pandas(self) -> DataFrame:
        """A row for each item: `name` (the dotted path), `item`, `count`, and the modes in use."""
        from hashlayer._measure.frame import to_pandas

        return to_pandas(self)

    def plot(self, ax: Axes | None = None, *, limit: int = 30) -> Axes:
        """Draws each name's spread across ranks, whatever its modes, and returns the axes.

        Of more than `limit` names, it shows those that some rank lacks, then the least balanced.
        """
        from hashlayer._measure.plot import plot

        return plot(self, ax, limit)

    def __repr__(self) -> str:
        if self._node == _ROOT:
            return f"<Report of {plural(len(self), 'name')} on {plural(self._merged.size, 'rank')}>"
        return f"<Report {'.'.join(self.path)!r}: {self.stats}>"

    def __str__(self) -> str:
        from hashlayer._measure.table import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from hashlayer._measure.table import as_html

        return as_html(self)
