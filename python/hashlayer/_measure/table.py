"""A tree's rows laid out as a table for people, in text or HTML."""

import html
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from hashlayer._messages import shorten

# One long name, deep name or long cell must not widen every row, or the text grows quadratically.
_LONGEST_NAME = 80
_DEEPEST_INDENT = 16
_WIDEST_COLUMN = 140
_HTML_ROWS = 500


class Row(NamedTuple):
    depth: int
    name: str  # the user's text, as it is
    suffix: str
    cells: dict[str, str]
    warning: str

    @property
    def label(self) -> str:
        level = f"(level {self.depth + 1}) " if self.depth > _DEEPEST_INDENT else ""
        return level + shorten(self.name, _LONGEST_NAME) + self.suffix

    @property
    def indent(self) -> int:
        return min(self.depth, _DEEPEST_INDENT)


class Table(NamedTuple):
    title: str
    columns: Sequence[str]  # those in which no row has a cell are left out
    rows: Iterable[Row]

    def _columns_of(self, rows: list[Row]) -> list[str]:
        used = {column for row in rows for column in row.cells}
        return [column for column in self.columns if column in used]

    def text(self) -> str:
        rows = list(self.rows)
        labels = ["  " * row.indent + row.label for row in rows]
        columns = [_padded(self.title, labels, left=True)]
        for column in self._columns_of(rows):
            columns.append(_padded(column, [row.cells.get(column, "") for row in rows], left=False))
        columns.append(["", "", *(row.warning and f"! {row.warning}" for row in rows)])
        return "\n".join(["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)])

    def html(self) -> str:
        rows = list(islice(self.rows, _HTML_ROWS + 1))
        columns = self._columns_of(rows)
        heads = f'<th style="text-align:left">{self.title}</th>'
        heads += "".join(f"<th>{column}</th>" for column in [*columns, ""])
        # The two classes keep Jupyter from reading a name with dollar signs as mathematics.
        lines = [
            '<table class="tex2jax_ignore mathjax_ignore">',
            f"<thead><tr>{heads}</tr></thead><tbody>",
        ]
        for row in rows[:_HTML_ROWS]:
            style = f"text-align:left;padding-left:{0.5 + 1.5 * row.indent}em"
            cells = "".join(f"<td>{row.cells.get(column, '')}</td>" for column in columns)
            note = f'<td style="text-align:left;color:#d55e00">{row.warning}</td>'
            lines.append(f'<tr><td style="{style}">{html.escape(row.label)}</td>{cells}{note}</tr>')
        lines.append("</tbody></table>")
        if len(rows) > _HTML_ROWS:
            lines.append(f"<p>The first {_HTML_ROWS} rows. <code>print</code> shows all.</p>")
        return "\n".join(lines)


def _width(text: str) -> int:
    """The columns that a terminal gives to the text: two for a CJK letter, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(c) in ("W", "F")) for c in text if not combining(c))


def _padded(head: str, cells: list[str], *, left: bool) -> list[str]:
    """A column's head, a rule and its cells, all of one width but for those that are too wide."""
    width = max(each for each in {len(head), *map(_width, cells)} if each <= _WIDEST_COLUMN)
    lines = head, "-" * width, *cells
    if left:
        return [line + " " * (width - _width(line)) for line in lines]
    return [line.rjust(width) for line in lines]
