"""Report: a tree of results, and the ways to show, keep and compare it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from hashlayer._measure import saved
from hashlayer._measure.comparison import Comparison
from hashlayer._measure.formatting import plural
from hashlayer._measure.names import ROOT
from hashlayer._measure.node import Node
from hashlayer._measure.rows import table_of
from hashlayer._messages import shorten, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from hashlayer._io import Path


class Report(Node):
    """What `aggregate` returns: a tree of names, each of which is a Report too.

    `report["a"]["b"]` is a descendant. `in`, `len` and iteration see the children's names. A
    report prints as a table, never changes, and can be pickled.
    """

    __slots__ = ()
    __module__ = "hashlayer"

    def __init__(self) -> None:
        raise TypeError("a Report comes from a counter's or timer's aggregate(), or Report.load()")

    def save(self, path: Path) -> None:
        """Writes every name from this one down to `path`, as JSON that `Report.load` reads.

        It is not collective, so call it on one rank. An old file stays until the new one is whole.
        """
        saved.save(self, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The report that `save` wrote to `path`. A ValueError names what is wrong with a file."""
        return cls._of(*saved.load(path))

    def compare(self, other: Report) -> Comparison:
        """Maps the path of each name in this report or in `other` to `(this, other, ratio)`.

        The ratio is `other / this`, so write `before.compare(after)`. A value is the slowest rank's
        total for a timer and the sum over all ranks for a counter, unless the name's modes ask for
        another amount. It is None where a report lacks the name. The result prints as a table.
        """
        check_report(other)
        if other._timed != self._timed:
            raise ValueError("cannot compare a timer's report, in seconds, with a counter's")
        return Comparison(self, other)

    def to_pandas(self) -> DataFrame:
        """A row for each item: `name` (the dotted path), `item`, `count`, and the modes in use.

        The name's `imbalance`, `top_rank` and, for a timer, `calls` follow on each of its rows.
        """
        from hashlayer._measure.frame import to_pandas

        return to_pandas(self)

    def plot(self, ax: Axes | None = None, *, limit: int = 30) -> Axes:
        """Draws each name's spread across ranks, whatever its modes, and returns the axes.

        `ax` is the matplotlib axes to draw on, or None for a new figure. Of more than `limit`
        names, it shows those that some rank lacks, then the least balanced.
        """
        from hashlayer._measure.plot import plot

        return plot(self, ax, limit)

    def __repr__(self) -> str:
        if self._node == ROOT:
            return f"<Report of {plural(len(self), 'name')} on {plural(self._merged.size, 'rank')}>"
        return f"<Report {show('.'.join(self.path))}: {shorten(self.stats)}>"

    def __str__(self) -> str:
        return table_of(self).text()

    def _repr_html_(self) -> str:
        return table_of(self).html()


def check_report(report: object) -> None:
    if not isinstance(report, Report):
        raise TypeError(
            f"expected a Report, not {type(report).__name__}: Report.load(path) reads one, and "
            "aggregate() returns one on its root, and None on the other ranks"
        )
