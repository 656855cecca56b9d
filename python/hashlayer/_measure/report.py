"""Report: a tree of results, and the ways to show it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hashlayer._measure.formatting import plural
from hashlayer._measure.merged import ROOT
from hashlayer._measure.node import Node
from hashlayer._measure.table import as_html, as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Report(Node):
    """What `aggregate` returns: a tree of names, each of which is a Report too.

    `report["a"]["b"]` is a descendant. `in`, `len` and iteration see the children's names. A
    report never changes, and can be pickled.
    """

    __slots__ = ()
    __module__ = "hashlayer"

    def __init__(self) -> None:
        raise TypeError("a Report comes from Counter.aggregate() or Timer.aggregate()")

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
        if self._node == ROOT:
            return f"<Report of {plural(len(self), 'name')} on {plural(self._merged.size, 'rank')}>"
        return f"<Report {'.'.join(self.path)!r}: {self.stats}>"

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
