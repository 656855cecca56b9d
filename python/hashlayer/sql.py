"""SQL expressions that give a column the same results as `hashlayer.ids` gives its IDs.

`column` is a name, or a tuple such as ("users", "id"). Names are quoted as identifiers, and salts
and labels as literals. `id_type` says how the column becomes the text that is hashed: "text",
"integer" (any numeric type that holds whole numbers), "uuid" or "bytes". `dialect` is "duckdb" or
"postgresql". NULL gives NULL.
"""

import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from hashlayer.ids import _rules

__all__ = ["bucket", "sample", "split", "uniform"]

_Column = str | tuple[str, ...]
_IdType = Literal["text", "integer", "uuid", "bytes"]
_DialectName = Literal["duckdb", "postgresql"]


class _Dialect(NamedTuple):
    casts: dict[str, str]  # for each ID type, from {column} to what is hashed
    utf8: str  # from {text} to bytes
    n: str  # from {message} to its digest's first 13 hex digits, as a bigint


# A fraction is an error, as in Python, where a cast to an integer would round it to someone else's
# ID. NaN is missing. PostgreSQL goes by way of text since its own cast keeps only 15 digits of a
# float.
_WHOLE = "TRY_CAST({column} AS HUGEINT)"
_NUMERIC = "trim_scale({column}::text::numeric)"
_DIALECTS = {
    "duckdb": _Dialect(
        casts={
            "text": "{column}::VARCHAR",
            "integer": f"CASE WHEN {{column}} = {_WHOLE} THEN {_WHOLE}::VARCHAR "
            "WHEN NOT isnan({column}::DOUBLE) "
            "THEN error('an ID is not an integer: ' || {column}) END",
            "uuid": "{column}::UUID::VARCHAR",
            "bytes": "{column}::BLOB",
        },
        utf8="encode({text})",
        n="('0x' || substr(md5({message}), 1, 13))::BIGINT",
    ),
    "postgresql": _Dialect(
        casts={
            "text": "{column}::text",
            "integer": f"CASE sign(scale({_NUMERIC})) WHEN 0 THEN {_NUMERIC}::text "
            "WHEN 1 THEN {column}::text::bigint::text END",
            "uuid": "{column}::uuid::text",
            "bytes": "{column}::bytea",
        },
        utf8="convert_to({text}, 'UTF8')",
        n="('x' || substr(md5({message}), 1, 13))::bit(52)::bigint",
    ),
}


def _quote(text: str, mark: str, what: str) -> str:
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise ValueError(f"SQL cannot hold the NUL or surrogate in {what} {text!r}: remove it")
    return mark + text.replace(mark, 2 * mark) + mark


def _literal(text: str, dialect: str, what: str) -> str:
    quoted = _quote(text, "'", what)
    if dialect == "postgresql" and "\\" in text:  # whatever standard_conforming_strings says
        return "E" + quoted.replace("\\", "\\\\")
    return quoted


def _identifier(column: _Column) -> str:
    names = column if isinstance(column, tuple) else (column,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"column must be a name or a tuple such as ('users', 'id'), not {column!r}")
    if not names or not all(names):
        raise ValueError(f"column must be a name that is not empty, not {column!r}")
    return ".".join(_quote(name, '"', "the column name") for name in names)


def _cast(column: _Column, id_type: str, dialect: str) -> str:
    if not isinstance(dialect, str) or dialect not in _DIALECTS:
        raise ValueError(f"dialect must be one of {list(_DIALECTS)}, not {dialect!r}")
    casts = _DIALECTS[dialect].casts
    if not isinstance(id_type, str) or id_type not in casts:
        raise ValueError(f"id_type must be one of {list(casts)}, not {id_type!r}")
    return casts[id_type].format(column=_identifier(column))


def _n(rule: _rules.Rule, column: _Column, id_type: str, dialect: str) -> str:
    text, forms = _cast(column, id_type, dialect), _DIALECTS[dialect]
    prefix = _literal(rule.prefix.decode(), dialect, "the salt of")
    if id_type == "bytes":
        prefix = forms.utf8.format(text=prefix)
    message = f"{prefix} || {text}"
    # PostgreSQL hashes text in the database's encoding. ASCII is alike in all of them, and without
    # the conversion the expression is immutable, as an index or a generated column requires.
    is_ascii = id_type != "text" and rule.prefix.isascii()
    if dialect == "postgresql" and id_type != "bytes" and not is_ascii:
        message = forms.utf8.format(text=message)
    return forms.n.format(message=message)


def _labels(labels: tuple[Any, ...], dialect: str) -> list[str]:
    if all(isinstance(label, str) for label in labels):
        return [_literal(label, dialect, "the label") for label in labels]
    if all(isinstance(x, numbers.Integral) and not isinstance(x, bool) for x in labels):
        return [str(int(label)) for label in labels]
    raise TypeError(f"labels in SQL must be all str or all int, not {list(labels)!r}")


def uniform(column: _Column, *, salt: str | int, id_type: _IdType, dialect: _DialectName) -> str:
    """`hashlayer.ids.uniform` of a column, as an expression of type double precision."""
    return f"({_n(_rules.uniform(salt), column, id_type, dialect)}::float8 / {_rules.SCALE})"


def sample(
    column: _Column, rate: float, *, salt: str | int, id_type: _IdType, dialect: _DialectName
) -> str:
    """`hashlayer.ids.sample` of a column, as a boolean expression."""
    rule = _rules.sample(rate, salt)
    return f"({_n(rule, column, id_type, dialect)} < {rule.bound})"


def split(
    column: _Column,
    fractions: Sequence[float] | NDArray[Any],
    *,
    salt: str | int,
    labels: Sequence[str] | Sequence[int] | NDArray[Any] | None = None,
    id_type: _IdType,
    dialect: _DialectName,
) -> str:
    """`hashlayer.ids.split` of a column, as an expression of the part's index or its label."""
    rule = _rules.split(fractions, salt, labels)
    n = _n(rule, column, id_type, dialect)
    thresholds = list(memoryview(rule.thresholds).cast("q"))
    *parts, last = _labels(rule.labels or tuple(range(rule.bound + 1)), dialect)
    if dialect == "postgresql":
        index = f"width_bucket({n}, ARRAY{[*thresholds, _rules.SCALE]}::bigint[])"
        return f"((ARRAY[{', '.join([*parts, last])}])[{index} + 1])" if rule.labels else index
    cases = [f"WHEN {n} < {t} THEN {part} " for t, part in zip(thresholds, parts, strict=True)]
    text = _cast(column, id_type, dialect)
    return f"(CASE {''.join(cases)}WHEN {text} IS NOT NULL THEN {last} END)"


def bucket(
    column: _Column, buckets: int, *, salt: str | int, id_type: _IdType, dialect: _DialectName
) -> str:
    """`hashlayer.ids.bucket` of a column, as an expression of type bigint."""
    rule = _rules.bucket(buckets, salt)
    return f"mod({_n(rule, column, id_type, dialect)}, {rule.bound})"  # % is drivers' placeholder
