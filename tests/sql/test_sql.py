"""hashlayer.sql, in real DuckDB and a real PostgreSQL server, against the plain reference."""

import uuid

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support import load_vectors, postgres
from support.ids import CALLS, WORDS, edge_integers

SALTED = [call[:3] for call in CALLS if "salt" in call[2]]
AWKWARD = ["it's", 'a"b', "back\\slash\\", "\\'; DROP TABLE t; --", "{column}%s$$?", "用\u00a0户\n"]
BLOB = {"duckdb": "BLOB", "postgresql": "bytea"}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def fill(self, column_type, values, name="id"):
        """Makes table t, whose column holds `values` in the order of i."""
        quoted = '"' + name.replace('"', '""') + '"'
        values = [v if v is None or isinstance(v, bytes) else str(v) for v in values]
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TABLE t (i integer, {quoted} {column_type})")
        if self.dialect == "duckdb":
            table = pytest.importorskip("pyarrow").table({"i": range(len(values)), "v": values})
            self.connection.from_arrow(table).insert_into("t")
        else:
            with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in enumerate(values):
                    copy.write_row(row)

    def select(self, name, *arguments, column="id", **keywords):
        expression = getattr(hl.sql, name)(column, *arguments, dialect=self.dialect, **keywords)
        rows = self.connection.execute(f"SELECT {expression} FROM t ORDER BY i").fetchall()
        return [value for (value,) in rows]

    def check(self, ids, id_type, calls=SALTED, column="id"):
        """The table must hold `ids`, in some form, and then a missing ID."""
        for name, arguments, keywords in calls:
            expected = [*getattr(reference, name)(ids, *arguments, **keywords).tolist(), None]
            actual = self.select(name, *arguments, column=column, id_type=id_type, **keywords)
            assert actual == expected
            assert type(actual[0]) is type(expected[0])


@pytest.fixture(scope="module")
def connect():
    with postgres.server() as connect:
        yield connect


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.heavy) for name in BLOB])
def database(request):
    duck = request.param == "duckdb"
    connect = pytest.importorskip("duckdb").connect if duck else request.getfixturevalue("connect")
    with connect() as connection:
        yield Database(request.param, connection)


@pytest.mark.parametrize("id_type", ["integer", "text"])
def test_100000_ids(database, id_type):
    rng = np.random.default_rng(0)
    ids = (rng.integers(-(2**63), 2**63, 100_000) >> rng.integers(0, 50, 100_000)).tolist()
    if id_type == "text":
        ids = [WORDS[id % 8] + str(id) for id in ids]
    database.fill({"integer": "bigint", "text": "text"}[id_type], [*ids, None])
    database.check(ids, id_type)


def test_the_vectors(database):
    rows = load_vectors("ids.json")["rows"]
    database.fill("text", [row["id"] for row in rows])
    calls = {"uniform": (), "sample": (0.3,), "split": ([0.5, 0.3, 0.2],), "bucket": (1000,)}
    for name, arguments in calls.items():
        assert database.select(name, *arguments, salt="v1", id_type="text") == [
            row[name] for row in rows
        ]


@pytest.mark.parametrize(
    ("column_type", "ids"),
    [
        ("smallint", edge_integers("int16").tolist()),
        ("bigint", edge_integers("int64").tolist()),
        ("decimal(38, 0)", [10**38 - 1, -(2**64), 0]),
        ("decimal(12, 2)", [42, -100, 0]),
        ("float8", [42.0, -0.0, 1e15, 2.0**53 - 1, 1 - 2.0**53]),
        ("float4", [42.0, 1e7, 2.0**24 - 1]),
        ("text", [42, -7]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_whole_numbers_of_any_type_hash_as_integers(database, column_type, ids):
    database.fill(column_type, [*ids, None])
    database.check(ids, "integer")


def test_nan_is_missing(database):
    database.fill("float8", [1, "NaN"])
    database.check([1], "integer")


@pytest.mark.parametrize("column_type", ["float8", "decimal(12, 2)"])
def test_a_fraction_is_an_error_and_not_rounded(database, column_type):
    database.fill(column_type, [42.5])
    with pytest.raises(Exception, match=r"(not an integer|invalid input).*42\.5"):
        database.select("bucket", 10, salt=1, id_type="integer")


@pytest.mark.parametrize("column_type", ["uuid", "text"])
def test_uuids_hash_in_lower_case(database, column_type):
    ids = [uuid.UUID(bytes=np.random.default_rng(i).bytes(16)) for i in range(100)]
    database.fill(column_type, [*(str(id).upper() for id in ids), None])
    database.check(ids, "uuid")


def test_blobs_hash_as_their_bytes(database):
    ids = [b"", b"\\x41", b"'", *(bytes([byte, 0, byte]) for byte in range(256))]
    database.fill(BLOB[database.dialect], [*ids, None])
    database.check(ids, "bytes")


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_names_salts_and_labels_stay_text(database, text):
    calls = [("split", ([0.5, 0.5],), {"salt": text, "labels": [text, text * 2]})]
    for id_type, column_type, ids in [
        ("integer", "bigint", range(20)),
        ("bytes", BLOB[database.dialect], [b"%d" % i for i in range(20)]),
    ]:
        database.fill(column_type, [*ids, None], name=text)
        database.check(ids, id_type, calls, column=text)


def test_a_column_may_name_its_table(database):
    database.fill("text", ["a", None])
    database.check(["a"], "text", column=("t", "id"))


def test_extreme_arguments(database):
    database.fill("integer", [*range(300), None])
    calls = [("sample", (rate,), {"salt": 1}) for rate in (0, 1)]
    calls += [("bucket", (buckets,), {"salt": 1}) for buckets in (1, 2**40)]
    calls += [("split", (parts,), {"salt": 1}) for parts in ([1], [0, 0.5, 0, 0.5, 0], [0.02] * 50)]
    calls += [("split", ([0.5, 0.5],), {"salt": 1, "labels": [-5, 2**40]})]
    database.check(range(300), "integer", calls)


def test_an_id_on_a_threshold_falls_in_the_later_part(database):
    database.fill("text", ["a"])
    n = int(reference.md5_hex("split:1:a")[:13], 16)
    for first, part in [(n / 2**52, 1), ((n + 1) / 2**52, 0)]:
        assert database.select("split", [first, 1 - first], salt=1, id_type="text") == [part]


@pytest.mark.heavy
def test_postgresql_settings_change_nothing(connect):
    with connect() as connection:
        connection.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with connect("latin") as connection:
        connection.execute("SET standard_conforming_strings = off")
        database = Database("postgresql", connection)
        calls = [("uniform", (), {"salt": salt}) for salt in ("a\\", "é")]
        for id_type, ids in [("text", ["café"]), ("integer", [1])]:
            database.fill(id_type, [*ids, None])
            database.check(ids, id_type, calls)


@pytest.mark.heavy
def test_postgresql_can_index_the_expression_for_integers(connect):
    with connect() as connection:
        Database("postgresql", connection).fill("bigint", range(100))
        bucket = hl.sql.bucket("id", 10, salt="v1", id_type="integer", dialect="postgresql")
        connection.execute(f"CREATE INDEX ON t ({bucket})")
        found = connection.execute(f"SELECT count(*) FROM t WHERE {bucket} = %s", [3]).fetchone()
    assert found == (sum(reference.bucket(range(100), 10, salt="v1") == 3),)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"dialect": "mysql"}, ValueError, "dialect must be one of .*'duckdb'.* not 'mysql'"),
        ({"id_type": "int"}, ValueError, "id_type must be one of .*'integer'.* not 'int'"),
        ({"column": 3}, TypeError, "column must be a name"),
        ({"column": ""}, ValueError, "not empty"),
        ({"column": ()}, ValueError, "not empty"),
        ({"column": "a\0"}, ValueError, "NUL"),
        ({"salt": "a\0"}, ValueError, "NUL"),
        ({"salt": "a:b"}, ValueError, "must not contain ':'"),
        ({"labels": ["a", "\ud800"]}, ValueError, "surrogate"),
        ({"labels": ["a", 1]}, TypeError, "all str or all int"),
        ({"fractions": {"a": 1.0}}, TypeError, "not a mapping"),
    ],
)
def test_a_bad_argument_is_explained(keywords, error, message):
    good = {"column": "id", "fractions": [0.5, 0.5], "salt": 1}
    with pytest.raises(error, match=message):
        hl.sql.split(**{**good, "id_type": "text", "dialect": "duckdb", **keywords})


@pytest.mark.heavy
def test_md5_number_equals_duckdbs_own():
    query = "SELECT md5_number_lower(range::text), md5_number_upper(range::text) FROM range(1000)"
    lower, upper = zip(*pytest.importorskip("duckdb").connect().sql(query).fetchall(), strict=True)
    assert hl.ids.md5_number(range(1000)).tolist() == list(lower)
    assert hl.ids.md5_number(range(1000), start=0).tolist() == list(upper)
