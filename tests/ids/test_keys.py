"""Keys of several columns."""

from datetime import date

from hashlayer.reference import ids as reference
from support import load_vectors

ROWS = load_vectors("keys.json")["rows"]


def parts_of(row):
    return [date.fromisoformat(x["date"]) if isinstance(x, dict) else x for x in row["parts"]]


def test_the_vectors_hold_for_the_reference():
    for row in ROWS:
        key = reference.key(*parts_of(row))
        assert key == row["text"].encode()
        assert reference.bucket(key, 1000, salt="v1") == row["bucket"]
        assert reference.key(*([part] for part in parts_of(row))).tolist() == [key]
