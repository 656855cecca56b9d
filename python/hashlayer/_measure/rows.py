"""What a report's table says about each name."""

import heapq
from collections.abc import Iterator

from hashlayer._measure.formatting import absence, all_time, amount, plural
from hashlayer._measure.merged import Entry
from hashlayer._measure.node import Node
from hashlayer._measure.summary import MODES, Summary
from hashlayer._measure.table import Row, Table

_COLUMNS = (*MODES, "calls", "of parent", "max/mean", "top rank")
_MOST_ITEMS = 8  # a longer list is folded
_FIRST_ITEMS, _WORST_ITEMS = 2, 3  # a folded list keeps so many, and its last


def _cells(node: Node, entry: Entry, summary: Summary, item: int | None) -> dict[str, str]:
    """The cells of an item, or with None those of the ranks' totals."""
    timed, cells = node._timed, {}
    for mode in node._modes(entry):
        value = node._gathered(entry, item) if mode == "gather" else summary.statistic(mode, timed)
        cells[mode] = amount(value, timed)
    if summary.ranks > 1 and (imbalance := summary.imbalance) is not None:
        cells["max/mean"] = f"{imbalance:.2f}"
        if summary.stands_out(timed):
            cells["top rank"] = str(summary.argmax)
    return cells


def _item_rows(depth: int, name: str, node: Node, entry: Entry) -> Iterator[Row]:
    items = entry.items
    shown: range | list[int] = range(len(items))
    uneven = [i for i, item in enumerate(items) if item.stands_out(node._timed)]
    if len(items) > _MOST_ITEMS:
        worst = heapq.nlargest(_WORST_ITEMS, uneven, key=lambda i: items[i].excess)
        shown = sorted({*range(_FIRST_ITEMS), *worst, len(items) - 1})
    for i in shown:
        warning = absence(items[i].ranks, entry.ranks, node._merged.size)
        yield Row(depth, name, f"[{i}]", _cells(node, entry, items[i], i), warning)
    if folded := len(items) - len(shown):
        hidden = len(set(uneven).difference(shown))
        warning = f"a rank stands out in {hidden:,} of them" if hidden else ""
        yield Row(depth, "", f"... {plural(folded, 'more item')}", {}, warning)


def _rows(report: Node) -> Iterator[Row]:
    size, timed = report._merged.size, report._timed
    parent_times = [all_time(report._parent()._entry()) if report.path else 0]
    for depth, name, node in report._descend():
        entry = node._entry()
        cells = _cells(node, entry, entry.total, None) if entry.total else {}
        if timed:
            own_time = all_time(entry)
            parent_times[depth + 1 :] = [own_time]
            if entry.calls:
                cells["calls"] = f"{entry.calls.max:,}"
            if own_time and parent_times[depth]:
                cells["of parent"] = f"{own_time / parent_times[depth]:.1%}"
        warning = absence(len(entry.ranks), entry.ranks, size) if entry.items else "still running"
        yield Row(depth, name, "", cells, warning)
        if len(entry.items) > 1:
            yield from _item_rows(depth, name, node, entry)


def table_of(report: Node) -> Table:
    """Each name has a row for the ranks' totals. If it has several items, their rows follow."""
    title = f"{'seconds' if report._timed else 'counts'} on {plural(report._merged.size, 'rank')}"
    return Table(title, _COLUMNS, _rows(report))
