"""version1.npz was written by the first release, and every later one must load it.

Never write it again. When the format grows, add a file for the new version.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import init
from support import assert_same_bits
from support.distributed import LAYOUTS, assert_identical
from support.mpi import run_ranks
from support.saving import Affine, local_part, members_of

PATH = Path(__file__).with_name("version1.npz")
SHA256 = "8556484225f1dcd485fa84f4a4c513658089cefeeb140d6cffcf29a086ef80f8"

MATRIX = np.arange(12, dtype="f4").reshape(3, 4) / 4
CUBE = np.arange(-6, 6, dtype="f8").reshape(2, 3, 2)
ODD = np.uint32([0x80000000, 0x7FC00123, 0xFF800000, 1]).view("f4")
INITIALIZERS = [
    init.Constant(0.5),
    init.Constant(float("-inf")),
    init.Uniform(-1, 2),
    init.Normal(1, 0.25),
    init.GlorotUniform(),
    init.GlorotNormal(3, 4),
    init.HeUniform(5),
    init.HeNormal(),
    init.LeCunUniform(),
    init.LeCunNormal(6),
    init.Values([1, 2]),
    init.NumpyFile("start.npy"),
    None,
]
TABLES = {
    "uniform": hl.RandomTable(7),
    "normal": hl.RandomTable("é", "normal", "float64", "cuda:1"),
}

pytestmark = pytest.mark.filterwarnings("ignore:weights 'gpu' were saved on a GPU")


def test_the_file_is_unchanged():
    assert hashlib.sha256(PATH.read_bytes()).hexdigest() == SHA256


def test_its_layers_and_tables_load():
    loaded = hl.load(PATH)
    hashing = hl.UniformHash("float64", "model_parallel", "cuda:2", name="hash")
    hashing.parents, hashing.children, hashing.weights = ["a", "b"], ["c"], [loaded["matrix"]]
    hashing.setup((2, 3))
    affine = Affine(0.1, {"list": [1, 2.5, None, True, "é"]}, device="cpu", name="affine")
    affine.weights = [loaded["matrix"], loaded["affine"].weights[1]]
    affine.setup(3)
    assert (loaded["hash"], loaded["affine"]) == (hashing, affine)
    assert loaded["projection"] == hl.RandomProjection(8, "seed", name="projection")
    assert loaded["hash again"] is loaded["hash"]
    assert loaded["hash"].weights[0] is loaded["affine"].weights[0] is loaded["matrix"]
    assert {key: loaded[key] for key in TABLES} == TABLES


def test_its_weights_load():
    loaded = hl.load(PATH, device="cpu")
    expected = {"matrix": MATRIX, "block/cube": CUBE, "gpu": ODD, "../é": np.float64(3)}
    for key, x in (expected | {"empty": np.zeros((0, 2), "f4")}).items():
        assert_same_bits(loaded[key].values, x)
    inner = loaded["affine"].weights[1]
    assert (inner.name, inner.seed, inner.values.tolist()) == ("matrix", "s", [1, 2])
    assert loaded["matrix"].seed == 2**70
    for i, initializer in enumerate(INITIALIZERS):
        weights = loaded[f"start{i}"]
        assert (weights.initializer, weights.values.tolist()) == (initializer, [i, -i])


def load_with_saved_layouts(comm):
    grid = hl.Grid(comm, 2)
    loaded = hl.load(PATH, grid=grid, layout="saved", device="cpu")
    for key, x, layout in zip(["matrix", "block/cube"], [MATRIX, CUBE], LAYOUTS, strict=True):
        assert_identical(loaded[key].values, local_part(x, grid, layout))


@pytest.mark.mpi
def test_its_layouts_load():
    run_ranks(2, load_with_saved_layouts)


def test_this_release_writes_the_same_format(tmp_path):
    """Should this fail, older releases may not read what this one calls version 1."""
    hl.save(tmp_path / "again.npz", hl.load(PATH))
    old, new = members_of(PATH), members_of(tmp_path / "again.npz")
    manifests = [json.loads(members.pop("manifest.json")) for members in (old, new)]
    for manifest in manifests:
        for record in manifest["weights"]:
            record["layout"] = record["device"] = None
    assert new == old and manifests[0] == manifests[1]
