"""One way to fill a table and to ask about it, on every engine."""

from dataclasses import dataclass, field
from itertools import starmap

import hashlayer as hl
from hashlayer.reference import ids as reference
from support.ids import CALLS

SALTED = [call[:3] for call in CALLS if "salt" in call[2]]


@dataclass
class Spelling:
    """An engine's SQL for tables. Values go in as hex digits, so no quoting can change them."""

    dialect: str
    text: str
    blob: str
    types: dict[str, str | None]  # where it differs from the tests' name, or has no such type
    cast: str = "CAST({value} AS {type})"
    column: str = "{type}"
    create: str = "CREATE TABLE t ({columns})"
    quote: str = '"'
    escapes: dict[str, str] = field(default_factory=dict)


def _without(*types):
    return dict.fromkeys(types)


SPELLINGS = {
    "duckdb": Spelling(
        "duckdb",
        "decode(unhex('{}'))",
        "unhex('{}')",
        {"uint128": "uhugeint", "enum": "enum('a', 'b''c')", "caseless": "text COLLATE nocase"},
        cast="{value}",
    ),
    "postgresql": Spelling(
        "postgresql",
        "convert_from(decode('{}', 'hex'), 'UTF8')",
        "decode('{}', 'hex')",
        {"blob": "bytea", "uint128": "numeric", "enum": "letters", "caseless": "text"},
    ),
    "spark": Spelling(
        "spark",
        "CAST(X'{}' AS string)",
        "X'{}'",
        {"text": "string", "blob": "binary", "double precision": "double"}
        | {"caseless": "string COLLATE UTF8_LCASE"}
        | _without("uuid", "uint128", "enum"),
        quote="`",
    ),
    "clickhouse": Spelling(
        "clickhouse",
        "unhex('{}')",
        "unhex('{}')",
        {"uint128": "UInt128", "uuid": "UUID", "date": "Date32", "enum": "Enum('a', 'b''c')"}
        | _without("caseless"),
        cast="CAST({value} AS Nullable({type}))",
        column="Nullable({type})",
        create="CREATE TABLE t ({columns}) ENGINE = Memory",
        escapes={"\\": "\\\\"},
    ),
    "mariadb": Spelling(
        "mysql",
        "_utf8mb4 X'{}'",
        "X'{}'",
        {"real": "float", "uint128": "decimal(65, 0)", "timestamp": "datetime"}
        | {"date": "mariadb_schema.date", "enum": "enum('a', 'b''c')"}
        | {"caseless": "text CHARACTER SET utf16"}
        | _without("boolean"),  # which is an integer there
        cast="{value}",
        quote="`",
    ),
    "trino": Spelling(
        "trino",
        "from_utf8(X'{}')",
        "X'{}'",
        {"text": "varchar", "blob": "varbinary"} | _without("uint128", "enum", "caseless"),
    ),
}
SPELLINGS["mysql"] = Spelling(**vars(SPELLINGS["mariadb"]))
SPELLINGS["mysql"].types = SPELLINGS["mariadb"].types | {"date": "date", "uuid": None}


class Database:
    def __init__(self, engine, run):
        self.spelling, self.run = SPELLINGS[engine], run
        self.dialect = self.spelling.dialect

    def has(self, column_type):
        return self._type(column_type) is not None

    def fill(self, **columns):
        """Makes table t from a (type, values) for each column. Its column i counts the rows."""
        types, values = zip(*columns.values(), strict=True)
        rows = ", ".join(
            f"({i}, {', '.join(starmap(self.value, zip(types, row, strict=True)))})"
            for i, row in enumerate(zip(*values, strict=True))
        )
        names, types = ["i", *map(self._name, columns)], ["integer", *map(self._type, types)]
        if self.dialect == "spark":
            self.run(f"CREATE OR REPLACE TEMP VIEW t AS VALUES {rows} AS t({', '.join(names)})")
            return
        types = [self.spelling.column.format(type=type) for type in types]
        definitions = ", ".join(map(" ".join, zip(names, types, strict=True)))
        self.run("DROP TABLE IF EXISTS t")
        self.run(self.spelling.create.format(columns=definitions))
        self.run(f"INSERT INTO t VALUES {rows}")

    def select(self, id_type, calls=SALTED, column="id", table="t"):
        """A list of results for each call."""
        expressions = [
            getattr(hl.sql, name)(column, *args, **keywords, id_type=id_type, dialect=self.dialect)
            for name, args, keywords in calls
        ]
        rows = sorted(self.run(f"SELECT i, {', '.join(expressions)} FROM {table}"))
        return [list(results) for results in zip(*rows, strict=True)][1:]

    def check(self, ids, id_type, calls=SALTED, **where):
        """The table must hold `ids` in some form, with None for each missing one."""
        assert self.select(id_type, calls, **where) == expected(ids, calls)

    def _type(self, column_type):
        return self.spelling.types.get(column_type, column_type)

    def _name(self, name):
        quote = self.spelling.quote
        return (
            quote
            + name.translate(str.maketrans({quote: 2 * quote, **self.spelling.escapes}))
            + quote
        )

    def value(self, column_type, value):
        if value is None:
            sql = "NULL"
        elif isinstance(value, bytes):
            sql = self.spelling.blob.format(value.hex())
        else:
            sql = self.spelling.text.format(str(value).encode().hex())
        return self.spelling.cast.format(value=sql, type=self._type(column_type))


def expected(ids, calls=SALTED):
    """What the plain reference gives for each call."""

    def results(name, arguments, keywords):
        present = [id for id in ids if id is not None]
        found = iter(getattr(reference, name)(present, *arguments, **keywords).tolist())
        return [None if id is None else next(found) for id in ids]

    return list(starmap(results, calls))
