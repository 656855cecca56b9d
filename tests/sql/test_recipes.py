"""The manual's recipes, as they stand on the page."""

import re

import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support import ROOT

pytestmark = pytest.mark.heavy


def run_recipe(words, **names):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/sql.md").read_text(), re.M | re.S)
    (recipe,) = (block for block in blocks if words in block)
    exec(recipe, names := {"hl": hl, **names})
    return names


def test_duckdb_splits_a_file_larger_than_its_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    megabytes, users, visits = 100, [f"{i:03}" for i in range(1000)], 1500
    lines = "".join(f"{user},{'x' * 80}\n" for user in users)
    assert (tmp_path / "events.csv").write_text("user,page\n" + lines * visits) > megabytes * 10**6
    limits = {"memory_limit": f"{megabytes}MB", "threads": 1}
    with pytest.importorskip("duckdb").connect(config=limits) as duckdb:
        run_recipe("PARTITION_BY", duckdb=duckdb)
        query = "SELECT user, part, count(*) FROM 'events/*/*.parquet' GROUP BY ALL ORDER BY ALL"
        found = duckdb.sql(query).fetchall()
    parts = reference.split(users, [0.8, 0.2], salt="v1", labels=["train", "test"])
    assert found == [(user, part, visits) for user, part in zip(users, parts, strict=True)]


def test_spark_splits_a_dataframe(connect):
    connect("spark")  # which the recipe's getOrCreate finds
    found = [row.id for row in run_recipe("SparkSession")["test_users"].collect()]
    assert found == [id for id in range(1000) if reference.split(id, [0.8, 0.2], salt="v1") == 1]
