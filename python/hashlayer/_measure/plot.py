"""A report's imbalance across ranks, drawn with matplotlib."""

import operator
from typing import NamedTuple

from hashlayer._measure.formatting import absence, all_time, plural
from hashlayer._measure.merged import Entry
from hashlayer._measure.node import Node
from hashlayer._messages import shorten, show

try:
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    error.add_note("plot() needs matplotlib: pip install matplotlib")
    raise

_BLUE, _ORANGE = "#0072b2", "#d55e00"  # they stay apart for colour-blind readers
_LONGEST_LABEL = 40  # a longer one would leave the bars no room


class _Spread(NamedTuple):
    """A name's items added up. `most` is the cost if the ranks wait for each other after each."""

    node: Node
    entry: Entry
    least: float
    mean: float
    most: float
    warning: str

    @classmethod
    def of(cls, node: Node, entry: Entry) -> "_Spread":
        least, mean, most = (
            sum(item.statistic(mode, node._timed) for item in entry.items)
            for mode in ("min", "mean", "max")
        )
        first, last = (
            absence(entry.items[end].ranks, entry.ranks, node._merged.size) for end in (0, -1)
        )
        return cls(node, entry, least, mean, most, first or (last and f"last item on {last}"))

    @property
    def scale(self) -> float:
        """Times share an axis. Counts may each have their own unit, so each fills the axis."""
        return 1 if self.node._timed else max(abs(self.least), abs(self.most)) or 1

    def concern(self) -> tuple[bool, float]:
        return bool(self.warning), (self.most - self.least) / self.scale

    def remark(self) -> str:
        entry, timed, parts = self.entry, self.node._timed, []
        if timed and (parent_time := all_time(self.node._parent()._entry())):
            parts.append(f"{all_time(entry) / parent_time:.0%} of parent")
        if (total := entry.total) and total.ranks > 1 and total.imbalance is not None:
            parts.append(f"max/mean {total.imbalance:.2f}")
            if total.stands_out(timed):
                parts.append(f"most on rank {total.argmax}")
        uneven = sum(item.stands_out(timed) for item in entry.items) if len(entry.items) > 1 else 0
        items = f"a rank stands out in {uneven:,} of {len(entry.items):,} items" if uneven else ""
        return "\n".join(filter(None, [", ".join(parts), self.warning or items]))

    def totals(self) -> list[float]:
        """Each rank's sum of items, where the mode `gather` has kept them."""
        return [total for total in self.node._gathered(self.entry, None) if total is not None]


def _choose(spreads: list[_Spread], limit: int) -> list[_Spread]:
    worst_first = sorted(range(len(spreads)), key=lambda i: spreads[i].concern(), reverse=True)
    return [spreads[i] for i in sorted(worst_first[:limit])]


def _draw(ax: Axes, row: int, spread: _Spread) -> None:
    color, scale = _ORANGE if spread.warning else _BLUE, spread.scale
    ax.barh(row, spread.mean / scale, height=0.6, color=color, alpha=0.3)
    ax.plot([spread.least / scale, spread.most / scale], [row, row], "|-", color=color, ms=10)
    if totals := spread.totals():
        ax.scatter([total / scale for total in totals], [row] * len(totals), s=14, color=color)
    ax.text(
        1.02,
        row,
        spread.remark(),
        transform=ax.get_yaxis_transform(),
        va="center",
        size="small",
        color=color,
    )


def plot(report: Node, ax: Axes | None, limit: int) -> Axes:
    if operator.index(limit) < 1:
        raise ValueError(f"limit must be at least 1, not {show(limit)}")
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be matplotlib Axes or None, not {type(ax).__name__}")
    spreads = [_Spread.of(node, entry) for node in report.walk() if (entry := node._entry()).items]
    shown = _choose(spreads, limit)
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 1.4 + 0.4 * len(shown)), layout="constrained")
    for row, spread in enumerate(shown):
        _draw(ax, row, spread)

    labels = [shorten(".".join(spread.node.path), _LONGEST_LABEL) for spread in shown]
    ax.set_yticks(range(len(shown)), labels, parse_math=False)
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    unit = "seconds" if report._timed else "share of the name's largest value"
    ax.set_xlabel(f"{unit} (bar: mean, line: min to max)")
    cut = f": the {len(shown)} least balanced of {len(spreads)} names" * (len(spreads) > limit)
    ax.set_title(f"Spread across {plural(report._merged.size, 'rank')}{cut}")
    return ax
