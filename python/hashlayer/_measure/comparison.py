"""Two reports side by side."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hashlayer._measure.formatting import amount, plural
from hashlayer._measure.node import Node
from hashlayer._measure.table import Row, Table

_COLUMNS = ("mode", "this", "other", "other/this")


class Change(NamedTuple):
    """A name's value in each report, or None where it has none, and `other / this`."""

    this: float | None
    other: float | None
    ratio: float | None


class _Pair(NamedTuple):
    """One path's node in each report. At least one has it."""

    this: Node | None
    other: Node | None

    def mode(self) -> str:
        """The default mode, unless the name has been given other modes that yield an amount."""
        node = self.this or self.other
        assert node is not None
        choices = ("max", "sum", "mean", "min") if node._timed else ("sum", "max", "mean", "min")
        modes = node._entry().modes
        return next((mode for mode in choices if mode in modes), choices[0])

    def change(self, mode: str) -> Change:
        this, other = (
            total.statistic(mode, node._timed) if node and (total := node._entry().total) else None
            for node in self
        )
        return Change(this, other, other / this if this and other is not None else None)


def _pairs(this: dict[str, Node], other: dict[str, Node]) -> list[tuple[str, _Pair]]:
    return [(name, _Pair(this.get(name), other.get(name))) for name in this | other]


def _children(node: Node | None) -> dict[str, Node]:
    return {name: node[name] for name in node} if node else {}


class Comparison(Mapping[tuple[str, ...], Change]):
    """What `Report.compare` returns: a mapping from each path to `(this, other, ratio)`.

    It prints as a table, which flags the names that only one of the reports has. A name alone
    stands for a path of that one name.
    """

    def __init__(self, this: Node, other: Node) -> None:
        self._sizes = this._merged.size, other._merged.size
        self._timed = this._timed
        tops = ({node.name: node} if node.path else _children(node) for node in (this, other))
        self._tops = dict(_pairs(*tops))

    def _descend(self) -> Iterator[tuple[int, str, _Pair]]:
        waiting = [(0, name, pair) for name, pair in reversed(self._tops.items())]
        while waiting:
            depth, name, pair = waiting.pop()
            yield depth, name, pair
            below = _pairs(_children(pair.this), _children(pair.other))
            waiting += [(depth + 1, *each) for each in reversed(below)]

    def __getitem__(self, path: str | tuple[str, ...]) -> Change:
        names = path if isinstance(path, tuple) else (path,)
        if not names or names[0] not in self._tops:
            raise KeyError(path)
        pair = self._tops[names[0]]
        for name in names[1:]:
            pair = _Pair(*(node[name] if node and name in node else None for node in pair))
        if not any(pair):
            raise KeyError(path)
        return pair.change(pair.mode())

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        path: list[str] = []
        for depth, name, _ in self._descend():
            path[depth:] = [name]
            yield tuple(path)

    def __len__(self) -> int:
        return sum(1 for _ in self._descend())

    def _row(self, depth: int, name: str, pair: _Pair) -> Row:
        mode = pair.mode()
        this, other, ratio = pair.change(mode)
        cells = {
            "mode": mode,
            "this": amount(this, self._timed),
            "other": amount(other, self._timed),
            "other/this": "" if ratio is None else f"{ratio:,.2f}",
        }
        warning = "" if all(pair) else f"only in {'this' if pair.this else 'the other'} report"
        return Row(depth, name, "", cells, warning)

    def _table(self) -> Table:
        this, other = (plural(size, "rank") for size in self._sizes)
        ranks = this if this == other else f"{this}, and on {other}"
        title = f"{'seconds' if self._timed else 'counts'} on {ranks}"
        return Table(title, _COLUMNS, (self._row(*each) for each in self._descend()))

    def __repr__(self) -> str:
        return f"<Comparison of {plural(len(self), 'name')}>"

    def __str__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
