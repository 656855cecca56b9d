"""version2.npz holds what version 2 added, and every later release must load it.

Never write it again. When the format grows, add a file for the new version.
"""

import hashlib
import json
import math
from pathlib import Path

import pytest

import hashlayer as hl
from hashlayer.init import Normal, TruncatedNormal
from support.saving import members_of

PATH = Path(__file__).with_name("version2.npz")
SHA256 = "e750ec99cacaac13267e589457740da2ce880664aaece3dd2074cc5d7350053f"

VALUES = {
    "step": 1200,
    "nothing": None,
    "settings": {"rate": 0.1, "betas": [0.9, -0.0], "seed": 2**70, "on": True, "note": "é\n"},
}
INITIALIZERS = {
    "cut": TruncatedNormal(1, 0.5, 0, 3),
    "below": TruncatedNormal(low=-math.inf, high=0),
    "above": TruncatedNormal(low=0, high=math.inf),
}


def version_of(path):
    return json.loads(members_of(path)["manifest.json"])["version"]


def test_the_file_is_unchanged():
    assert hashlib.sha256(PATH.read_bytes()).hexdigest() == SHA256
    assert version_of(PATH) == 2


def test_its_items_load():
    loaded = hl.load(PATH)
    assert list(loaded) == [*VALUES, *INITIALIZERS, "hash", "table"]
    assert repr({key: loaded[key] for key in VALUES}) == repr(VALUES)
    for i, (key, initializer) in enumerate(INITIALIZERS.items()):
        assert (loaded[key].initializer, loaded[key].values.tolist()) == (initializer, [i, -i])
    assert loaded["hash"].weights[0] is loaded["cut"] and loaded["table"] == hl.RandomTable(7)


def test_this_release_writes_the_same_format(tmp_path):
    """Should this fail, older releases may not read what this one calls version 2."""
    hl.save(tmp_path / "again.npz", hl.load(PATH))
    assert members_of(tmp_path / "again.npz") == members_of(PATH)


@pytest.mark.parametrize(
    ("initializer", "values", "version"),
    [(Normal(), {}, 1), (Normal(), {"step": None}, 2), (TruncatedNormal(), {}, 2)],
)
def test_only_a_file_that_needs_it_is_of_version_2(initializer, values, version, tmp_path):
    layer = hl.RandomProjection(2)
    layer.weights = [hl.Weights("w", 2, "float32", initializer)]
    hl.save(tmp_path / "f", {"layer": layer, "table": hl.RandomTable(1)} | values)
    assert version_of(tmp_path / "f") == version
