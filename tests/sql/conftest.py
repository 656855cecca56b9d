import contextlib
import functools

import pytest

from support import servers
from support.databases import Database

# Each engine as it comes, and with every setting that changes how it reads or prints a value.
SETTINGS = {
    "duckdb": [],
    "duckdb-odd": ["SET integer_division = true", "SET default_collation = 'nocase.noaccent'"],
    "postgresql": [],
    "postgresql-odd": [
        "SET extra_float_digits = 0",
        "SET DateStyle = 'German'",
        "SET standard_conforming_strings = off",
        "SET escape_string_warning = off",
        "SET bytea_output = escape",
    ],
    "clickhouse": [],
    "clickhouse-odd": [
        "SET output_format_decimal_trailing_zeros = 1",
        "SET date_time_output_format = 'unix_timestamp'",
        "SET bool_true_representation = '1'",
        "SET cast_keep_nullable = 1",
    ],
    "mariadb": [],
    "mariadb-odd": [
        "SET sql_mode = 'ORACLE,NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL,HIGH_NOT_PRECEDENCE'",
        "SET character_set_connection = latin1, div_precision_increment = 0",
    ],
    "mysql": [],
    "mysql-odd": [
        "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE'",
        "SET character_set_connection = latin1, div_precision_increment = 0",
    ],
    "spark": ["SET spark.sql.ansi.enabled = true"],
    "spark-odd": [
        "SET spark.sql.ansi.enabled = false",
        "SET spark.sql.parser.escapedStringLiterals = true",
    ],
    "trino": [],
}


@pytest.fixture(scope="session")
def connect():
    """Opens a session of the named engine, which starts on first use."""
    with contextlib.ExitStack() as running:
        start = functools.cache(lambda engine: running.enter_context(getattr(servers, engine)()))
        yield lambda engine, *arguments: Database(engine, start(engine)(*arguments))


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.heavy) for name in SETTINGS]
)
def database(request, connect):
    database = connect(request.param.removesuffix("-odd"))
    for statement in SETTINGS[request.param]:
        database.run(statement)
    if database.dialect == "postgresql":
        database.run("DROP TYPE IF EXISTS letters CASCADE")
        database.run("CREATE TYPE letters AS ENUM ('a', 'b''c')")
    return database
