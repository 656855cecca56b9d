"""What hashlayer.sql writes, and what it refuses to."""

import pickle

import pytest

import hashlayer as hl
from support.databases import SALTED

NOT_RUN = ["bigquery", "snowflake"]
DIALECTS = ["duckdb", "postgresql", "spark", "clickhouse", "mysql", "trino", *NOT_RUN]
ID_TYPES = ["text", "integer", "uuid", "date", "bytes"]
KEY = hl.sql.key(*"abcde")


def every_expression(dialect):
    calls = [*SALTED, ("split", ([0.005] * 200,), {"salt": 1})]
    for column, id_type in [*zip("abcde", ID_TYPES, strict=True), (KEY, ID_TYPES)]:
        for name, arguments, keywords in calls:
            function = getattr(hl.sql, name)
            yield function(column, *arguments, **keywords, id_type=id_type, dialect=dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_expression_hashes_once_and_holds_no_placeholder(dialect):
    for expression in every_expression(dialect):
        assert expression.lower().count("md5") == 1
        assert not set(expression) & set("%{}")


@pytest.mark.heavy
@pytest.mark.parametrize("dialect", NOT_RUN)
def test_sqlglot_parses_the_dialects_that_cannot_run_here(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    for expression in every_expression(dialect):
        tree = sqlglot.parse_one(f"SELECT {expression} FROM t", read=dialect)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} <= set("abcde")
    assert isinstance(sqlglot.parse_one(hl.sql.self_test(dialect), read=dialect), sqlglot.exp.Union)


@pytest.mark.heavy
@pytest.mark.parametrize("dialect", NOT_RUN)
def test_sqlglot_reads_back_their_names_salts_and_labels(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    text = "it's \"a\" `b` \\'; -- {column} $$ 用户\r\n\\"
    expression = hl.sql.split(text, [1], salt=text, labels=[text], id_type="text", dialect=dialect)
    tree = sqlglot.parse_one(f"SELECT {expression} FROM t", read=dialect)
    assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {text}
    assert {text, f"split:{text}:"} <= {found.name for found in tree.find_all(sqlglot.exp.Literal)}


def test_postgres_is_a_spelling_of_postgresql():
    assert list(every_expression("postgres")) == list(every_expression("postgresql"))


def test_one_id_type_serves_every_column_of_a_key():
    one, each = (
        hl.sql.uniform(KEY, salt=1, id_type=id_type, dialect="duckdb")
        for id_type in ("text", ["text"] * 5)
    )
    assert one == each


def test_a_key_is_a_value():
    key = hl.sql.key(("users", "id"), "day")
    assert pickle.loads(pickle.dumps(key)) == key != hl.sql.key("day", ("users", "id"))
    assert repr(key) == "hashlayer.sql.key(('users', 'id'), 'day')"


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["a"], "two or more"), ([KEY, "f"], "cannot hold a key"), (["a", 1], "must be a name")],
)
def test_a_bad_key_is_explained(columns, message):
    with pytest.raises(TypeError, match=message):
        hl.sql.key(*columns)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"dialect": "sqlite"}, ValueError, "dialect must be one of .*'duckdb'.* not 'sqlite'"),
        ({"dialect": "mariadb"}, ValueError, "MariaDB's is 'mysql'"),
        ({"id_type": "int"}, ValueError, "id_type must be one of .*'integer'.* not 'int'"),
        ({"id_type": ["text"] * 2}, ValueError, "one type for each column.*hl.sql.key"),
        ({"id_type": ["text"] * 2, "column": KEY}, ValueError, "one type for each column"),
        ({"column": ["a", "b"]}, TypeError, "column must be a name.*hl.sql.key"),
        ({"column": ""}, ValueError, "not empty"),
        ({"column": ()}, ValueError, "not empty"),
        ({"column": "a\0"}, ValueError, "NUL"),
        ({"column": "${a}", "dialect": "spark"}, ValueError, "variable: rename the column"),
        ({"salt": "a\0"}, ValueError, "NUL"),
        ({"salt": "a:b"}, ValueError, "must not contain ':'"),
        ({"labels": ["a", "\ud800"]}, ValueError, "surrogate"),
        ({"labels": ["a", 1]}, TypeError, "all str or all int"),
        ({"labels": [0, 2**64], "dialect": "clickhouse"}, ValueError, "must fit a bigint"),
        ({"fractions": {"a": 1.0}}, TypeError, "not a mapping"),
    ],
)
def test_a_bad_argument_is_explained(keywords, error, message):
    good = {"column": "id", "fractions": [0.5, 0.5], "salt": 1}
    with pytest.raises(error, match=message):
        hl.sql.split(**{**good, "id_type": "text", "dialect": "duckdb", **keywords})


@pytest.mark.parametrize("argument", ["column", "salt", "id_type", "dialect"])
def test_a_message_is_short_and_safe_to_print(argument):
    good = {"column": "id", "salt": 1, "id_type": "text", "dialect": "duckdb"}
    with pytest.raises(ValueError) as raised:
        hl.sql.uniform(**{**good, argument: "\x1b[2J\0" * 10_000})
    assert str(raised.value).isprintable() and len(str(raised.value)) < 500
