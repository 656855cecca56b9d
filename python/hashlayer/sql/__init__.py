"""SQL expressions that give a column the same results as `hashlayer.ids` gives its IDs.

Each function returns a str, to be placed in a query of your own. They share these arguments:

column: a column's name, a tuple such as ("users", "id") to name its table too, or a `key`.
salt: a str without ":", or an int. Another salt gives independent results.
id_type: what the column holds: "text", "integer" (in any numeric type), "uuid", "date" or "bytes".
    For a key, a list with one for each column.
dialect: "duckdb", "postgresql" (or "postgres"), "spark", "clickhouse", "mysql" (for MariaDB too),
    "trino", "bigquery" or "snowflake".

NULL gives NULL, and a value that cannot be read as its `id_type` fails the query.
"""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from hashlayer.ids import _rules
from hashlayer.sql import _self_test
from hashlayer.sql._expressions import Key, Name, Writer, check_name

__all__ = ["bucket", "key", "sample", "self_test", "split", "uniform"]

_Column = Name | Key
_IdType = Literal["text", "integer", "uuid", "date", "bytes"]
_IdTypes = _IdType | Sequence[_IdType]
_Dialect = Literal[
    "duckdb",
    "postgresql",
    "postgres",
    "spark",
    "clickhouse",
    "mysql",
    "trino",
    "bigquery",
    "snowflake",
]


def key(*columns: Name) -> Key:
    """Two or more `columns` as one ID, as `hashlayer.ids.key` joins them. Their order matters.

    Each is a name, or a tuple such as ("users", "id"). Pass the result in place of a column, with
    an `id_type` for each, as in id_type=["integer", "date"]. If any is NULL, so is the result.
    """
    if len(columns) < 2:
        raise TypeError("a key has two or more columns, as in key('user', 'day')")
    for column in columns:
        if isinstance(column, Key):
            raise TypeError("a key cannot hold a key: pass all the columns to one")
        check_name(column)
    return Key(columns)


def uniform(column: _Column, *, salt: str | int, id_type: _IdTypes, dialect: _Dialect) -> str:
    """An expression for each ID's number in [0, 1), a double, as `hashlayer.ids.uniform` gives.

    `column` is a name or a `key`, and `id_type` says what it holds. Another `salt` gives
    independent numbers. `dialect` names the engine. `help(hashlayer.sql)` lists the choices.
    """
    return Writer(dialect).expression(_rules.uniform(salt), column, id_type)


def sample(
    column: _Column, rate: float, *, salt: str | int, id_type: _IdTypes, dialect: _Dialect
) -> str:
    """A condition that holds for about `rate` of the IDs, those that `hashlayer.ids.sample` takes.

    `column` is a name or a `key`, and `id_type` says what it holds. Another `salt` gives an
    independent sample. `dialect` names the engine. `help(hashlayer.sql)` lists the choices.
    """
    return Writer(dialect).expression(_rules.sample(rate, salt), column, id_type)


def split(
    column: _Column,
    fractions: Sequence[float] | NDArray[Any],
    *,
    salt: str | int,
    labels: Sequence[str] | Sequence[int] | NDArray[Any] | None = None,
    id_type: _IdTypes,
    dialect: _Dialect,
) -> str:
    """An expression for each ID's part, as `hashlayer.ids.split` gives it.

    `fractions` are the parts' shares, and sum to 1. The result counts the parts from 0, or is one
    of `labels`, which are all str or all int.

    `column` is a name or a `key`, and `id_type` says what it holds. Another `salt` gives an
    independent split. `dialect` names the engine. `help(hashlayer.sql)` lists the choices.
    """
    return Writer(dialect).expression(_rules.split(fractions, salt, labels), column, id_type)


def bucket(
    column: _Column, buckets: int, *, salt: str | int, id_type: _IdTypes, dialect: _Dialect
) -> str:
    """An expression for each ID's bucket, from 0 to `buckets` - 1, as `hashlayer.ids.bucket` gives.

    `column` is a name or a `key`, and `id_type` says what it holds. Another `salt` gives
    independent buckets. `dialect` names the engine. `help(hashlayer.sql)` lists the choices.
    """
    return Writer(dialect).expression(_rules.bucket(buckets, salt), column, id_type)


def self_test(dialect: _Dialect) -> str:
    """A query that checks an engine of this `dialect` against known answers. It reads no table.

    It returns no rows if all is well, and otherwise one for each wrong answer, with the columns
    test, expected and actual. It tries each function, each `id_type`, keys and NULL.
    """
    return _self_test.query(Writer(dialect))
