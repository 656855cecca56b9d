"""One set of cases for hashlayer.sql on every real engine, against the plain reference."""

import functools
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support import load_vectors
from support.databases import SALTED, expected
from support.ids import WORDS, edge_integers

BUCKET = [("bucket", (2**40,), {"salt": "v1"})]
ID_TYPES = ["text", "integer", "uuid", "date", "bytes"]
TEXTS = [word for word in WORDS if "\0" not in word] + ["A~/b", "\\x41", "\\\\", "É "]
BLOBS = [b"", b"\\x41", b"'", b"\x07\xe2\xf0", b"\xe2~\xf0/", bytes(range(256)), b"\0\0"]
UUIDS = [UUID(bytes=np.random.default_rng(i).bytes(16), version=4) for i in range(3)]
DATES = [date(2024, 1, 19), date(1900, 1, 1), date(2024, 2, 29)]
AWKWARD = "it's \"a\" `b` \\'; -- {column} %s $$ ? 用\u00a0户\n\\"


def case(column_type, values, id_type=None, ids=None, *, note=""):
    """A column, and the id_type under which it must work, as `ids` if those are not its values."""
    name = f"{column_type} {note}".strip()
    return pytest.param(column_type, values, id_type, values if ids is None else ids, id=name)


COLUMNS = [
    case("smallint", [-32768, 0, 32767], "integer"),
    case("bigint", [-(2**63), 0, 2**53 + 1, 2**63 - 1], "integer"),
    case("uint128", [2**127, 2**128 - 1], "integer"),
    case("decimal(38, 0)", [Decimal(10**38 - 1), Decimal(-(2**64))], "integer"),
    case(
        "decimal(38, 10)",
        [Decimal(f"{x}.00") for x in (42, 0, -(10**27))],
        "integer",
        [42, 0, -(10**27)],
    ),
    case("decimal(38, 10)", [Decimal("42.0000000001")], note="with a fraction"),
    case(
        "double precision", [42.0, -0.0, 1e15, 4100000000000001.0, 2.0**52, 1 - 2.0**53], "integer"
    ),
    case("double precision", [42.00000000000001], note="with a fraction"),
    case("double precision", [1e16], note="too large"),
    case("real", list(np.float32([42, 1234567, 1234568, 2**24 - 1])), "integer"),
    case("real", [np.float32(2**24)], note="too large"),
    case("text", TEXTS, "text"),
    case("text", ["42", "-7", "007", "-0", "5.00"], "integer", [42, -7, 7, 0, 5], note="of digits"),
    case("text", ["42.5"], note="with a fraction"),
    case("text", ["9" * 80], note="of too many digits"),
    case("text", [str(id).upper() for id in UUIDS], "uuid", UUIDS, note="of UUIDs"),
    case("caseless", ["É a", "A"], "text"),
    case("enum", ["a", "b'c"], "text"),
    case("uuid", UUIDS, "uuid"),
    case("date", DATES, "date"),
    case("timestamp", [datetime(2024, 1, 19, 12)]),
    case("boolean", [True]),
    case("blob", BLOBS, "bytes"),
]


def pythons(values, id_type):
    """The results for `values`, or None if Python refuses one."""

    def convert(value):
        if id_type == "integer" and isinstance(value, str) and value.isdigit():
            return int(value)
        return value

    try:
        return expected([*map(convert, values), None], BUCKET)
    except (TypeError, ValueError):
        return None


@pytest.mark.parametrize(("column_type", "values", "own_type", "ids"), COLUMNS)
def test_a_result_is_pythons_or_the_query_fails(database, column_type, values, own_type, ids):
    if not database.has(column_type):
        pytest.skip("an engine lacks one of the column types")
    database.fill(id=(column_type, [*values, None]))
    for id_type in ID_TYPES:
        if id_type == own_type:
            database.check([*ids, None], id_type, BUCKET)
            continue
        try:
            found = database.select(id_type, BUCKET)
        except Exception:
            continue
        assert found == pythons(values, id_type), id_type


def test_a_fraction_is_named_as_the_cause(database):
    database.fill(id=("decimal(12, 2)", [42.5]))
    with pytest.raises(Exception, match="an ID is not an integer"):
        database.select("integer", BUCKET)


def test_nan_is_missing_and_infinity_fails(database):
    if database.dialect == "mysql":
        pytest.skip("MySQL has no NaN and no infinity")
    database.fill(id=("double precision", [1, "NaN"]), other=("double precision", [1, "Infinity"]))
    database.check([1, None], "integer")
    with pytest.raises(Exception, match="an ID is not an integer"):
        database.select("integer", BUCKET, column="other")


INTEGERS = (edge_integers("int64")[::5][:100] // 2).tolist()
STRINGS = [WORDS[i % 8] + str(id) for i, id in enumerate(INTEGERS)]


@functools.cache
def many(id_type):
    if id_type == "integer":
        return expected([a + b for a in INTEGERS for b in INTEGERS])
    return expected([reference.key(a, b) for a in STRINGS for b in INTEGERS])


def test_ten_thousand_ids_and_keys(database):
    database.fill(id=("bigint", INTEGERS), word=("text", STRINGS))
    table = "(SELECT a.i * 100 + b.i AS i, a.id + b.id AS id, a.word AS word, b.id AS other "
    table += "FROM t AS a CROSS JOIN t AS b) AS pairs"
    assert database.select("integer", table=table) == many("integer")
    key = hl.sql.key("word", "other")
    assert database.select(["text", "integer"], column=key, table=table) == many("key")


def test_the_vectors(database):
    rows = load_vectors("ids.json")["rows"]
    database.fill(id=("text", [row["id"] for row in rows]))
    calls = {"uniform": (), "sample": (0.3,), "split": ([0.5, 0.3, 0.2],), "bucket": (1000,)}
    found = database.select("text", [(name, args, {"salt": "v1"}) for name, args in calls.items()])
    assert found == [[row[name] for row in rows] for name in calls]


def test_the_vectors_of_keys(database):
    kinds = {int: ("decimal(38, 0)", "integer"), str: ("text", "text"), dict: ("date", "date")}
    groups = {}
    for row in load_vectors("keys.json")["rows"]:
        groups.setdefault(tuple(kinds[type(part)] for part in row["parts"]), []).append(row)
    for group, rows in groups.items():
        parts = [[p["date"] if isinstance(p, dict) else p for p in row["parts"]] for row in rows]
        types, id_types = zip(*group, strict=True)
        columns = dict(zip("abc", zip(types, zip(*parts, strict=True), strict=True), strict=False))
        database.fill(**columns)
        calls = [("bucket", (1000,), {"salt": "v1"})]
        assert database.select(id_types, calls, hl.sql.key(*columns)) == [
            [row["bucket"] for row in rows]
        ]


def test_a_key_of_every_type_is_missing_if_a_part_is(database):
    whole = [(7, TEXTS[-1 - i], UUIDS[0], DATES[0], blob) for i, blob in enumerate(BLOBS)]
    rows = whole + [(*whole[1][:i], None, *whole[1][i + 1 :]) for i in range(5)]
    types = zip(["bigint", "text", "text", "date", "blob"], zip(*rows, strict=True), strict=True)
    database.fill(**dict(zip("abcde", types, strict=True)))
    ids = [reference.key(*row) for row in whole] + [None] * 5
    id_types = ["integer", "text", "uuid", "date", "bytes"]
    database.check(ids, id_types, SALTED[-2:], column=hl.sql.key(*"abcde"))


def test_an_id_may_be_a_constant(database):
    """A planner then evaluates what it can of every arm of a CASE."""
    values = {"bigint": 7, "double precision": 8.0, "text": "a", "date": DATES[0], "blob": b"\xff"}
    columns = [
        f"{database.value(*typed)} AS {name}"
        for name, typed in zip("abcde", values.items(), strict=True)
    ]
    id_types = ["integer", "integer", "text", "date", "bytes"]
    where = {"column": hl.sql.key(*"abcde"), "table": f"(SELECT 0 AS i, {', '.join(columns)}) AS t"}
    database.check([reference.key(*values.values())], id_types, BUCKET, **where)


def test_names_salts_and_labels_stay_text(database):
    name, text = AWKWARD.replace("\n", "\n."), AWKWARD + "${spark.master} 💰"
    calls = [("split", ([0.4, 0.3, 0.3],), {"salt": text, "labels": [text, "", "a"]})]
    numbers, blobs = [*range(20), None], [*(b"%d" % i for i in range(20)), None]
    database.fill(**{name: ("bigint", numbers), "hashlayer_n": ("blob", blobs)})
    database.check(numbers, "integer", calls, column=name)
    database.check(blobs, "bytes", calls, column=("t", "hashlayer_n"))


def test_extreme_arguments(database):
    ids = [*range(100), None]
    database.fill(id=("integer", ids))
    calls = [("sample", (rate,), {"salt": 1}) for rate in (0, 1)]
    calls += [("bucket", (buckets,), {"salt": 1}) for buckets in (1, 2**40)]
    calls += [("split", (f,), {"salt": 1}) for f in ([1], [0, 0.5, 0, 0.5, 0], [0.004] * 250)]
    calls += [("split", ([0.5, 0.5],), {"salt": 1, "labels": [-5, 2**63 - 1]})]
    database.check(ids, "integer", calls)


def test_an_id_on_a_threshold_falls_in_the_later_part(database):
    database.fill(id=("text", ["a"]))
    n = int(reference.md5_hex("split:1:a")[:13], 16)
    calls = [("split", ([t / 2**52, 1 - t / 2**52],), {"salt": 1}) for t in (n, n + 1)]
    assert database.select("text", calls) == [[1], [0]]


def test_the_self_test_finds_nothing_wrong(database):
    assert database.run(hl.sql.self_test(database.dialect)) == []
