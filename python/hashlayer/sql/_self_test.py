"""One query that holds an engine to the answers of `hashlayer.ids`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hashlayer import ids
from hashlayer.ids import _rules
from hashlayer.sql._expressions import Key, Writer

# These hold what engines' literals, encodings and casts are likely to get wrong.
_SALT = "it's \\ ${a} é"
_TEXT = "Café 用户 💰 ~/\\' "
_BYTES = b"\xff\x00~/\\x\x07\xe2\xf0\x00"
_UUID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
_FLOAT = 4100000000000001
_FRACTIONS, _LABELS = [0.2, 0, 0.3, 0.5], ["a", "b", "it's", "\\"]


class _Column(NamedTuple):
    id_type: str
    sql: str
    id: Any


def _columns(writer: Writer) -> dict[str, _Column]:
    return {
        "integer": _Column("integer", str(1 - 2**63), 1 - 2**63),
        "decimal": _Column("integer", "4200.00", 4200),
        "float": _Column("integer", f"CAST({_FLOAT} AS {writer.form('DOUBLE')})", _FLOAT),
        "text": _Column("text", writer.literal(_TEXT), _TEXT),
        "uuid": _Column("uuid", writer.literal(_UUID.upper()), _UUID),
        "date": _Column("date", "CAST('2024-01-19' AS DATE)", "2024-01-19"),
        "bytes": _Column("bytes", writer.form("from_hex", value=f"'{_BYTES.hex()}'"), _BYTES),
    }


def _tests(writer: Writer, columns: dict[str, _Column]) -> Iterator[tuple[str, str, Any]]:
    """Each test's name, its expression and the right answer."""
    bucket = _rules.bucket(2**40, _SALT)
    for name, (id_type, _, id) in columns.items():
        right = ids.bucket(id, 2**40, salt=_SALT)
        yield f"bucket of {name}", writer.expression(bucket, name, id_type), right
    for names in ("integer", "text", "date"), ("text", "bytes"):
        id_types, _, parts = zip(*(columns[name] for name in names), strict=True)
        right = ids.bucket(ids.key(*parts), 2**40, salt=_SALT)
        yield f"key of {', '.join(names)}", writer.expression(bucket, Key(names), id_types), right

    rate = 0.5
    for name, rule, right in [
        ("uniform", _rules.uniform(1), ids.uniform(_TEXT, salt=1)),
        ("sample", _rules.sample(rate, 1), ids.sample(_TEXT, rate, salt=1)),
        ("split", _rules.split(_FRACTIONS, 1, None), ids.split(_TEXT, _FRACTIONS, salt=1)),
        (
            "split with labels",
            _rules.split(_FRACTIONS, 2, _LABELS),
            ids.split(_TEXT, _FRACTIONS, salt=2, labels=_LABELS),
        ),
    ]:
        yield name, writer.expression(rule, "text", "text"), right


def _constant(writer: Writer, value: object) -> str:
    if isinstance(value, str):
        return writer.literal(value)
    return f"{value:.17e}" if isinstance(value, float) else str(value)


def query(writer: Writer) -> str:
    """Runs each test on a row of IDs and on a row of NULLs."""
    columns = _columns(writer)
    values = ", ".join(
        f"{sql} AS {writer.identifier(name)}" for name, (_, sql, _) in columns.items()
    )
    table = f"SELECT 1 AS has_id, {values} UNION ALL SELECT 0{', NULL' * len(columns)}"
    selects = [
        f"SELECT '{name}' AS test, "
        f"CASE has_id WHEN 1 THEN {writer.literal(str(right))} END AS expected, "
        f"{writer.form('to_text', value='answer')} AS actual\n"
        f"FROM (SELECT has_id, {expression} AS answer FROM hashlayer_ids) AS answers\n"
        f"WHERE NOT coalesce(has_id = 1 AND answer = {_constant(writer, right)} "
        "OR has_id = 0 AND answer IS NULL, false)"
        for name, expression, right in _tests(writer, columns)
    ]
    return f"WITH hashlayer_ids AS ({table})\n" + "\nUNION ALL\n".join(selects)
