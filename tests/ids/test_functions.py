"""The numbers that each function gives, and the arguments that it refuses."""

import hashlib
import itertools
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support import load_vectors, run_script
from support.ids import CALLS, assert_hashes_as, assert_same

ROWS = load_vectors("ids.json")["rows"]
IDS = np.arange(1000)


def n_of(function, id):
    return int(hashlib.md5(f"{function}:s:{id}".encode()).hexdigest()[:13], 16)


def answers(module, ids):
    return {
        "md5": module.md5_hex(ids),
        "uniform": module.uniform(ids, salt="v1"),
        "sample": module.sample(ids, 0.3, salt="v1"),
        "split": module.split(ids, [0.5, 0.3, 0.2], salt="v1"),
        "bucket": module.bucket(ids, 1000, salt="v1"),
    }


@pytest.mark.parametrize("module", [hl.ids, reference], ids=["fast", "reference"])
def test_the_vectors_hold_for_a_list(module, backend):
    for name, results in answers(module, [row["id"] for row in ROWS]).items():
        assert results.tolist() == [row[name] for row in ROWS]


@pytest.mark.parametrize("module", [hl.ids, reference], ids=["fast", "reference"])
def test_one_id_gives_a_python_scalar(module):
    for row in ROWS:
        for name, result in answers(module, row["id"]).items():
            assert (type(result), result) == (type(row[name]), row[name])
        assert module.md5(row["id"]) == bytes.fromhex(row["md5"])


def test_one_id_agrees_with_the_reference_in_every_function():
    for name, arguments, keywords, _ in CALLS:
        expected = getattr(reference, name)("user-1", *arguments, **keywords)
        actual = getattr(hl.ids, name)("user-1", *arguments, **keywords)
        assert (type(actual), actual) == (type(expected), expected)


def test_every_function_agrees_with_the_reference(backend):
    assert_hashes_as(IDS, IDS)


def test_md5_number_reads_any_bytes_of_the_digest(backend):
    for size, byteorder in itertools.product((4, 8), ("little", "big")):
        for start in range(17 - size):
            options = {"start": start, "size": size, "byteorder": byteorder}
            assert_same(hl.ids.md5_number(IDS, **options), reference.md5_number(IDS, **options))


def test_md5_number_gives_snowflakes_published_numbers():
    assert hl.ids.md5_number("hello", start=0, byteorder="big") == 6719722671305337462
    assert hl.ids.md5_number("hello", start=8, byteorder="big") == 13362634815750784402


def test_a_prefix_may_be_bytes():
    assert hl.ids.md5("id", prefix=b"\xff\0") == hashlib.md5(b"\xff\0id").digest()


@pytest.mark.parametrize("buckets", [1, 2, 3, 7, 2**20, 10**9 + 7, 2**32, 2**40 - 1, 2**40])
def test_bucket_is_the_exact_remainder(buckets, backend):
    assert_same(hl.ids.bucket(IDS, buckets, salt=1), reference.bucket(IDS, buckets, salt=1))


def test_sample_takes_an_id_only_above_its_own_number(backend):
    for id in range(20):
        rate = n_of("sample", id) / 2**52
        assert not hl.ids.sample(id, rate, salt="s")
        assert not hl.ids.sample(id, rate + 2**-53, salt="s")  # the threshold is floored
        assert hl.ids.sample(id, rate + 2**-52, salt="s")


def test_rates_of_0_and_1_take_nobody_and_everybody():
    assert not hl.ids.sample(IDS, 0, salt="s").any()
    assert hl.ids.sample(IDS, 1, salt="s").all()


@pytest.mark.parametrize("empty_parts", [0, 100])
def test_an_id_on_a_threshold_falls_in_the_later_part(empty_parts, backend):
    for id, (step, part) in itertools.product(range(10), [(0, 1), (1, 0)]):
        first = (n_of("split", id) + step) / 2**52
        assert hl.ids.split(id, [first, 1 - first] + [0] * empty_parts, salt="s") == part


@pytest.mark.parametrize("parts", [1, 2, 3, 8, 9, 10, 17, 33, 34, 100])
def test_split_counts_exact_thresholds(parts, backend):
    fractions = np.random.default_rng(parts).dirichlet(np.ones(parts)) * (1 + 9e-7)
    assert_same(hl.ids.split(IDS, fractions, salt=1), reference.split(IDS, fractions, salt=1))


def test_an_empty_part_gets_nobody():
    assert set(hl.ids.split(IDS, [0, 0.5, 0, 0.5, 0], salt="s")) == {1, 3}


def test_labels_come_back_as_they_are():
    labels = [("a", 1), 2.5]
    result = hl.ids.split(IDS, [0.5, 0.5], salt="s", labels=labels)
    parts = reference.split(IDS, [0.5, 0.5], salt="s")
    assert all(label is labels[part] for label, part in zip(result, parts, strict=True))


def test_any_real_numbers_serve_as_fractions():
    fractions = (Fraction(1, 2), Decimal("0.25"), np.float32(0.25))
    expected = reference.split(IDS, [0.5, 0.25, 0.25], salt="s")
    assert_same(hl.ids.split(IDS, fractions, salt="s"), expected)


@pytest.mark.parametrize("salt", [-7, np.int8(-7)])
def test_an_int_salt_is_its_decimal(salt):
    assert hl.ids.uniform(1, salt=salt) == reference.uniform(1, salt="-7")


def test_the_salt_is_required():
    with pytest.raises(TypeError, match="salt"):
        hl.ids.uniform(1)


@pytest.mark.parametrize(
    ("name", "keywords", "error", "message"),
    [
        ("uniform", {"salt": "a:b"}, ValueError, "must not contain ':'"),
        ("uniform", {"salt": "\ud800"}, ValueError, "salt must be valid Unicode"),
        ("uniform", {"salt": None}, TypeError, "salt must be a str or an int"),
        ("uniform", {"salt": 1.0}, TypeError, "salt must be a str or an int"),
        ("uniform", {"salt": True}, TypeError, "salt must be a str or an int"),
        ("uniform", {"missing": "drop"}, ValueError, "'raise', 'null' or 'mask', not 'drop'"),
        ("sample", {"rate": 5}, ValueError, "from 0 to 1, not 5"),
        ("sample", {"rate": -0.1}, ValueError, "from 0 to 1"),
        ("sample", {"rate": np.nan}, ValueError, "from 0 to 1"),
        ("sample", {"rate": 10**400}, ValueError, "from 0 to 1"),
        ("sample", {"rate": "0.1"}, TypeError, "rate must be a number"),
        ("sample", {"rate": True}, TypeError, "rate must be a number"),
        ("sample", {"rate": np.complex64(0.5)}, TypeError, "rate must be a number"),
        ("split", {"fractions": {"train": 0.5, "test": 0.5}}, TypeError, "not a mapping"),
        ("split", {"fractions": {0.25, 0.75}}, TypeError, "must be a list"),
        ("split", {"fractions": 0.8}, TypeError, "must be a list"),
        ("split", {"fractions": []}, ValueError, "must sum to 1"),
        ("split", {"fractions": [80, 20]}, ValueError, "sum to 100"),
        ("split", {"fractions": [0.5, 0.500002]}, ValueError, "must sum to 1"),
        ("split", {"fractions": [1.5, -0.5]}, ValueError, "from 0 to 1"),
        ("split", {"fractions": [np.inf]}, ValueError, "from 0 to 1"),
        ("split", {"fractions": [0.5, 0.5], "labels": ["a"]}, ValueError, "each of the 2 parts"),
        ("split", {"fractions": [0.5, 0.5], "labels": "ab"}, TypeError, "labels must be a list"),
        ("bucket", {"buckets": 0}, ValueError, r"from 1 to 2\*\*40, not 0"),
        ("bucket", {"buckets": 2**40 + 1}, ValueError, r"from 1 to 2\*\*40"),
        ("bucket", {"buckets": 10.0}, TypeError, "buckets must be an int"),
        ("md5", {"prefix": 1}, TypeError, "prefix must be a str or bytes"),
        ("md5", {"prefix": "\udc80"}, ValueError, "prefix must be valid Unicode"),
        ("md5_number", {"size": 2}, ValueError, "4 or 8"),
        ("md5_number", {"start": 9}, ValueError, "from 0 to 8"),
        ("md5_number", {"start": -1, "size": 4}, ValueError, "from 0 to 12"),
        ("md5_number", {"byteorder": "native"}, ValueError, "'little' or 'big'"),
    ],
)
def test_a_bad_argument_is_explained(name, keywords, error, message):
    salt = {} if name.startswith("md5") else {"salt": "s"}
    with pytest.raises(error, match=message):
        getattr(hl.ids, name)([1], **{**salt, **keywords})


@pytest.mark.parametrize(
    "call",
    [
        lambda: hl.ids.split([0.5, 0.5], np.arange(10**4), salt=1),
        lambda: hl.ids.split(1, "\x1b" * 10**4, salt=1),
        lambda: hl.ids.uniform(1, salt=":\x1b" * 10**4),
        lambda: hl.ids.bucket(1, 10**5000, salt=1),
        lambda: hl.ids.md5(1, missing="\x9b" * 10**4),
        lambda: hl.ids.md5(Decimal("0." + "1" * 10**4)),
    ],
)
def test_a_message_is_short_and_printable_whatever_the_argument(call):
    with pytest.raises((TypeError, ValueError), match=r"must (be|sum|not|have)") as caught:
        call()
    assert len(str(caught.value)) < 500 and str(caught.value).isprintable()


def test_nothing_heavy_is_imported_and_hashlib_is_not_used():
    loaded = run_script("""
        import sys
        before = set(sys.modules)
        hl.ids.split(["a", 1], [0.5, 0.5], salt=1)
        hl.sql.uniform("id", salt=1, id_type="text", dialect="duckdb")
        print({"hashlib", "pandas", "pyarrow", "torch", "uuid"} & set(sys.modules) - before)
    """)
    assert loaded == "set()"
