"""What only one engine can show."""

import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize(("column_type", "parts"), [("bigint", 200), ("double precision", 250)])
def test_a_generated_column_can_hold_the_expression(connect, engine, column_type, parts):
    database, fractions = connect(engine), [1 / parts] * parts
    part = hl.sql.split("id", fractions, salt="v1", id_type="integer", dialect=engine)
    stored = "STORED" if engine == "postgresql" else ""
    database.run("DROP TABLE IF EXISTS t")
    database.run(f"CREATE TABLE t (id {column_type}, p int GENERATED ALWAYS AS ({part}) {stored})")
    database.run("INSERT INTO t (id) SELECT * FROM generate_series(0, 299)")
    found = [p for (p,) in database.run("SELECT p FROM t ORDER BY id")]
    assert found == reference.split(range(300), fractions, salt="v1").tolist()


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize(
    ("column_type", "id_type", "id"),
    [
        ("bigint", "text", -42),
        ("decimal(38, 0)", "text", 10**37),
        ("uuid", "text", "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"),
        ("date", "text", "2024-01-19"),
        ("text", "bytes", "K204"),
    ],
)
def test_another_id_type_still_serves_where_the_text_is_the_same(
    connect, engine, column_type, id_type, id
):
    database = connect(engine)
    database.fill(id=(column_type, [id, None]))
    database.check([id, None], id_type)


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_a_prepared_statement_can_take_the_id(connect, engine):
    database = connect(engine)
    bucket = hl.sql.bucket("id", 1000, salt="v1", id_type="text", dialect=engine)
    database.run(f"PREPARE one AS SELECT {bucket} FROM (SELECT $1::text AS id) AS t")
    assert database.run("EXECUTE one('K204')") == [(330,)]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize("day", ["10000-01-01", "infinity"])
def test_a_date_that_python_cannot_hold_fails(connect, engine, day):
    database = connect(engine)
    database.fill(id=("date", [day]))
    with pytest.raises(Exception, match="an ID is not a date of the years 1 to 9999"):
        database.select("date")


def test_postgresql_can_index_the_expression_for_integers(connect):
    database = connect("postgresql")
    database.fill(id=("bigint", range(100)))
    bucket = hl.sql.bucket("id", 10, salt="v1", id_type="integer", dialect="postgresql")
    database.run(f"CREATE INDEX ON t ({bucket})")
    found = database.run(f"SELECT count(*) FROM t WHERE {bucket} = %s", [3])
    assert found == [(sum(reference.bucket(range(100), 10, salt="v1") == 3),)]


def test_postgresql_hashes_utf8_in_a_database_of_another_encoding(connect):
    connect("postgresql").run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    database = connect("postgresql", "latin")
    database.fill(word=("text", ["café"]), id=("bigint", [1]))
    database.check(["café"], "text", column="word")
    database.check([1], "integer")


def test_postgresql_reads_a_domain_as_its_base_type(connect):
    database = connect("postgresql")
    database.run("CREATE DOMAIN positive AS float8 CHECK (VALUE > 0)")
    database.fill(id=("positive", [4100000000000001]))
    database.check([4100000000000001], "integer")
    with pytest.raises(Exception, match="an ID is not text"):
        database.select("text")


def test_postgresql_hashes_char_without_its_padding(connect):
    database = connect("postgresql")
    database.fill(id=("char(8)", ["K204"]))
    assert database.select("text", [("bucket", (1000,), {"salt": "v1"})]) == [[330]]


def test_mariadb_hashes_zerofill_without_its_padding(connect):
    database = connect("mariadb")
    database.fill(id=("bigint(20) unsigned zerofill", [7, 2**64 - 1]))
    database.check([7, 2**64 - 1], "integer")


@pytest.mark.parametrize("id_type", ["text", "bytes"])
def test_clickhouse_hashes_all_of_a_fixed_string(connect, id_type):
    database = connect("clickhouse")
    database.fill(id=("FixedString(4)", ["ab", None]))
    database.check([b"ab\0\0", None], id_type)


def test_clickhouse_reads_through_low_cardinality_and_needs_no_nullable(connect):
    table = "(SELECT number AS i, toLowCardinality(toString(i)) AS word FROM numbers(50))"
    database = connect("clickhouse")
    database.check(range(50), "text", column="word", table=table)
    database.check(range(50), "integer", column="i", table=table)


def test_the_self_test_reports_each_wrong_answer(connect):
    database = connect("duckdb")
    database.run("CREATE MACRO mod(a, b) AS coalesce(a % b, 0)")
    wrong = database.run(hl.sql.self_test("duckdb"))
    assert len(wrong) == 9 and ("bucket of date", None, "0") in wrong
    database.run("CREATE OR REPLACE MACRO md5(message) AS sha256(message)")
    assert "uniform" in {test for test, _, _ in database.run(hl.sql.self_test("duckdb"))}


def test_md5_number_equals_duckdbs_own(connect):
    query = "SELECT md5_number_lower(range::text), md5_number_upper(range::text) FROM range(1000)"
    lower, upper = zip(*connect("duckdb").run(query), strict=True)
    assert hl.ids.md5_number(range(1000)).tolist() == list(lower)
    assert hl.ids.md5_number(range(1000), start=0).tolist() == list(upper)
