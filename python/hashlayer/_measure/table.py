"""A report as a table for people, in text or HTML."""

import html
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from hashlayer._measure.formatting import absence, imbalance, plural, printable
from hashlayer._measure.merged import MODES
from hashlayer._measure.node import Node

_HTML_ROWS = 500
_BALANCE = "max/mean"


class _Row(NamedTuple):
    depth: int
    label: str
    cells: dict[str, str]
    note: str


def _cell(value: Any, timed: bool) -> str:
    if isinstance(value, list):
        return "[" + " ".join(_cell(each, timed) for each in value) + "]"
    if isinstance(value, float):
        return f"{value:,.6f}" if timed else f"{value:,.3f}"
    return "-" if value is None else f"{value:,}"


def _rows(report: Node) -> Iterator[_Row]:
    top = 0 if report.path else 1
    for depth, node in islice(report._descend(), top, None):
        name, counts, stats = printable(node.name), node.counts, node.stats
        if not counts:
            yield _Row(depth - top, name, {}, "still running")
        spreads = zip(*map(node._statistic, ("min", "mean", "max")), strict=True)
        for item, (count, spread) in enumerate(zip(counts, spreads, strict=True)):
            cells = {mode: _cell(values[item], node._timed) for mode, values in stats.items()}
            if count > 1 and (ratio := imbalance(*spread)) is not None:
                cells[_BALANCE] = f"{ratio:.2f}"
            label = f"{name}[{item}]" if len(counts) > 1 else name
            yield _Row(depth - top, label, cells, absence(node, count))


def _columns(rows: list[_Row]) -> list[str]:
    used = {column for row in rows for column in row.cells}
    return [column for column in (*MODES, _BALANCE) if column in used]


def _title(report: Node) -> str:
    return f"{'seconds' if report._timed else 'counts'} on {plural(report._merged.size, 'rank')}"


def as_text(report: Node) -> str:
    rows = list(_rows(report))
    columns = _columns(rows)
    lines = [[_title(report), *columns]]
    lines += [
        ["  " * row.depth + row.label, *(row.cells.get(c, "") for c in columns)] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    notes = ["", "", *(row.note and f"! {row.note}" for row in rows)]
    return "\n".join(
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), note]).rstrip()
        for (label, *cells), note in zip(lines, notes, strict=True)
    )


def as_html(report: Node) -> str:
    rows = list(islice(_rows(report), _HTML_ROWS + 1))
    columns = _columns(rows)
    heads = f'<th style="text-align:left">{_title(report)}</th>'
    heads += "".join(f"<th>{column}</th>" for column in [*columns, ""])
    # The two classes keep Jupyter from reading a name with dollar signs as mathematics.
    lines = [
        '<table class="tex2jax_ignore mathjax_ignore">',
        f"<thead><tr>{heads}</tr></thead><tbody>",
    ]
    for row in rows[:_HTML_ROWS]:
        style = f"text-align:left;padding-left:{0.5 + 1.5 * row.depth}em"
        cells = "".join(f"<td>{row.cells.get(column, '')}</td>" for column in columns)
        note = f'<td style="text-align:left;color:#d55e00">{row.note}</td>'
        lines.append(f'<tr><td style="{style}">{html.escape(row.label)}</td>{cells}{note}</tr>')
    lines.append("</tbody></table>")
    if len(rows) > _HTML_ROWS:
        lines.append(f"<p>The first {_HTML_ROWS} rows. <code>to_pandas()</code> has all.</p>")
    return "\n".join(lines)
