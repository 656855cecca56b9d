"""Checks the columns, and fills a dialect's forms with them and with a rule of `hashlayer.ids`."""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hashlayer._messages import show
from hashlayer.ids._rules import BUCKET, SAMPLE, SCALE, SPLIT, UNIFORM, Rule
from hashlayer.sql._dialects import DIALECTS

Name = str | tuple[str, ...]

# Each ID type, and what the engine says of a value that is not of it.
_COMPLAINTS = {
    "text": "an ID is not text, so it needs another id_type: ",
    "integer": "an ID is not an integer, or is a float too large to stand for one: ",
    "uuid": "an ID is not a UUID: ",
    "date": "an ID is not a date of the years 1 to 9999: ",
    "bytes": "an ID is not bytes: ",
}
_FUNCTIONS = {UNIFORM: "uniform", SAMPLE: "sample", BUCKET: "bucket"}
_SHORT_SPLIT = 200  # parts. Each nests up to four deep, and DuckDB stops at a depth of 1,000.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_REFERENCE = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, repr=False)
class Key:
    """Columns that together are one ID."""

    columns: tuple[Name, ...]

    def __repr__(self) -> str:
        return f"hashlayer.sql.key{self.columns!r}"


def _writable(text: str, role: str) -> str:
    if _UNWRITABLE.search(text):
        raise ValueError(f"SQL cannot hold the NUL or surrogate in {role} {show(text)}: remove it")
    return text


def check_name(column: object) -> tuple[str, ...]:
    """The parts of a column's name, from the outermost."""
    names = column if isinstance(column, tuple) else (column,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"column must be a name or a tuple such as ('users', 'id'), not {show(column)}. For an "
            "ID of several columns, pass hl.sql.key('user', 'day')"
        )
    if not names or not all(names):
        raise ValueError(f"column must be a name that is not empty, not {show(column)}")
    return tuple(_writable(name, "the column name") for name in names)


def _typed_columns(column: Name | Key, id_type: Any) -> list[tuple[Name, str]]:
    columns = column.columns if isinstance(column, Key) else (column,)
    id_types = id_type if isinstance(id_type, list | tuple) else [id_type] * len(columns)
    if len(id_types) != len(columns):
        raise ValueError(
            f"id_type must name one type for each column, but it is {show(id_type)} for "
            f"{show(column)}. hl.sql.key('user', 'day') makes one ID of several columns"
        )
    for each in id_types:
        if not isinstance(each, str) or each not in _COMPLAINTS:
            raise ValueError(f"id_type must be one of {list(_COMPLAINTS)}, not {show(each)}")
    return list(zip(columns, id_types, strict=True))


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def _collapse(n: str, ends: Sequence[int]) -> tuple[str, list[int]]:
    """Arithmetic that names `n` once and gives one mark for all of a part, and each part's mark.

    A step subtracts the lowest part's width and turns whatever is then negative into -1. The mask
    wraps that far above the other parts, where later steps only shift it. NULL, which `greatest`
    would skip, goes in as a number beyond the last part, and gets no mark.
    """
    mask, collapsed = 2**62 - 1, f"coalesce({n}, {SCALE})"
    for start, end in pairwise([0, *ends]):
        collapsed = f"(greatest({collapsed} - {end - start}, -1) & {mask})"
    return collapsed, [mask - (SCALE - end) for end in ends]


class Writer:
    """Writes expressions in one dialect."""

    def __init__(self, dialect: str) -> None:
        if not isinstance(dialect, str) or dialect not in DIALECTS:
            advice = ": MariaDB's is 'mysql'" if dialect == "mariadb" else ""
            raise ValueError(
                f"dialect must be one of {list(DIALECTS)}, not {show(dialect)}{advice}"
            )
        self.dialect = DIALECTS[dialect]

    def form(self, name: str, /, **values: object) -> str:
        """Fills in a form. `values` hold users' text, so they are never searched for braces."""
        if name in values:
            return str(values[name])
        return _REFERENCE.sub(lambda found: self.form(found[1], **values), self.dialect.forms[name])

    def literal(self, text: str, role: str = "the text") -> str:
        return self.dialect.literal(_writable(text, role))

    def identifier(self, column: Name) -> str:
        return ".".join(map(self.dialect.name, check_name(column)))

    def expression(self, rule: Rule, column: Name | Key, id_type: Any) -> str:
        parts = [(self.identifier(name), kind) for name, kind in _typed_columns(column, id_type)]
        missing = " OR ".join(f"{name} IS NULL" for name, _ in parts)
        n = self.form("n", message=self._message(rule.prefix.decode(), parts), missing=missing)
        if rule.function == SPLIT:
            return self._split(rule, n)
        return self.form(_FUNCTIONS[rule.function], n=n, bound=rule.bound)

    def _split(self, rule: Rule, n: str) -> str:
        every_label = rule.labels or range(rule.bound + 1)
        edges = [0, *memoryview(rule.thresholds).cast("q"), SCALE]
        # Empty parts are left out, since engines want the starts to rise strictly.
        parts = [
            (start, end, label)
            for (start, end), label in zip(pairwise(edges), self._labels(every_label), strict=True)
            if start < end
        ]
        starts, ends, labels = zip(*parts, strict=True)
        if "short_split" in self.dialect.forms and len(parts) <= _SHORT_SPLIT:
            collapsed, marks = _collapse(n, ends)
            values = {"collapsed": collapsed, "labels": _listed(labels), "marks": _listed(marks)}
            return self.form("short_split", **values)
        return self.form(
            "split",
            n=n,
            starts=_listed(starts),
            doubled_ends=_listed([2 * end for end in ends]),
            labels=_listed(labels),
            label_type=self.form("VARCHAR" if isinstance(every_label[0], str) else "BIGINT"),
            numbered=" ".join(f"WHEN {i} THEN {label}" for i, label in enumerate(labels, 1)),
            bounded=" ".join(f"WHEN hashlayer_n < {end} THEN {label}" for _, end, label in parts),
        )

    def _id(self, column: str, id_type: str) -> str:
        """What is hashed for a column: bytes for that ID type, and otherwise text."""
        values = {"column": column, "complaint": f"'{_COMPLAINTS[id_type]}'"}
        arms = self.form(id_type, **values)
        if not arms.startswith("WHEN "):
            return arms
        fail = self.form(f"not_{id_type}", **values)
        return f"(CASE {arms} WHEN {column} IS NOT NULL THEN {fail} END)"

    def _message(self, prefix: str, parts: list[tuple[str, str]]) -> str:
        id_types = {id_type for _, id_type in parts}
        pieces = []
        for i, (column, id_type) in enumerate(parts):
            value = self._id(column, id_type)
            if len(parts) > 1 and id_type in ("text", "bytes"):  # no other holds a ~ or a /
                value = self.form(f"escape_{id_type}", value=value)
            before = self.literal("/" if i else prefix, "the salted prefix")
            if "bytes" in id_types:
                before = self.form("to_bytes", value=before)
                value = value if id_type == "bytes" else self.form("to_bytes", value=value)
            pieces += [before, value]
        message = self.form("and").join(pieces)
        if "bytes" in id_types:
            return message
        is_ascii = prefix.isascii() and "text" not in id_types
        return self.form("from_ascii" if is_ascii else "from_unicode", value=message)

    def _labels(self, labels: Sequence[Any]) -> list[str]:
        if all(isinstance(label, str) for label in labels):
            return [self.literal(label, "the label") for label in labels]
        if not all(isinstance(x, numbers.Integral) and not isinstance(x, bool) for x in labels):
            raise TypeError(f"labels in SQL must be all str or all int, not {show(list(labels))}")
        bits = self.dialect.label_bits
        if bits and any(int(label).bit_length() >= bits for label in labels):
            raise ValueError(f"labels must fit a bigint in this dialect, not {show(list(labels))}")
        return [str(int(label)) for label in labels]
