"""Pickles that release 0.1.0 wrote still open, and new ones name only places that will last.

pickles.json must never be rewritten. `mpiexec -n 3 python test_pickles.py` printed it, with that
release installed.
"""

import base64
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hashlayer as hl
from support import run_script

STORED = Path(__file__).with_name("pickles.json")


def weights():
    made = hl.Weights("w", (3, 2), "float64", hl.init.HeNormal(), seed="s")
    made.mutable_values("float64")[0] = 7
    return made


def linked(layer):
    layer.parents, layer.children, layer.weights = ["a"], ["b", "c"], [weights()]
    layer.setup((3, 2))
    return layer


INITIALIZERS = {
    "Constant": [2.5],
    "Values": [[[1, 2], [3, 4]]],
    "NumpyFile": ["start.npy"],
    "Uniform": [-1, 2],
    "Normal": [1, 2],
    **{f"Glorot{kind}": [3, 4] for kind in ("Uniform", "Normal")},
    **{f"{rule}{kind}": [3] for rule in ("He", "LeCun") for kind in ("Uniform", "Normal")},
}
FUNCTIONS = """uniform_hash create_layer register_layer registered_layers save load counter timer
    show_config"""
VALUES = {
    "Layer": linked(hl.Layer("float64", name="plain")),
    "UniformHash": linked(hl.UniformHash("float64", "model_parallel", "cuda:1", name="hash")),
    "RandomProjection": linked(hl.RandomProjection(4, "s", "float64", name="vectors")),
    "Backprop": hl.Backprop.WEIGHTS | hl.Backprop.ERROR_SIGNALS,
    "Weights": weights(),
    "RandomTable": hl.RandomTable(7, "normal", "float64", "cuda:1"),
    "bucket": hl.ids.bucket,
    **{name: getattr(hl, name) for name in FUNCTIONS.split()},
    **{name: getattr(hl.init, name)(*given) for name, given in INITIALIZERS.items()},
}
ERRORS = {
    kind.__name__: kind("why") for kind in (hl.CheckpointError, hl.DeviceError, hl.WeightsTypeError)
}
PRINTERS = {
    "JsonPrinter": hl.JsonPrinter("printed", {"run": 7}),
    "FlatPrinter": hl.FlatPrinter("printed"),
    "TablePrinter": hl.TablePrinter("printed"),
}


def reports(rank):
    counter, timer = hl.Counter(), hl.Timer()
    counter.add("big", 2**63 - 1, ["sum", "std"])
    for scale in (1, -3):
        counter.append("größe", scale * (10, 20, 60)[rank], ["mean", "argmin", "gather"])
    if rank != 1:
        counter.add("some", rank)
    with timer("outer"), timer("inner"):
        pass
    times = timer.aggregate(None)
    assert times["outer"].children  # a report that has been read has more state
    return {"counts": counter.aggregate(None), "inner time": times["outer"]["inner"]}


def modules():
    import torch

    projection = hl.torch.RandomProjection(4, "s", dtype=torch.float64)
    return {"torch hash": hl.torch.UniformHash(), "torch projection": projection}


class Watching(pickle.Unpickler):
    """Notes the names of ours that a pickle looks up."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        if module.partition(".")[0] == "hashlayer":
            self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


def reopen(key):
    """The object in a released pickle, once its new pickle has been checked too."""
    stored = json.loads(STORED.read_text())
    old = Watching(base64.b64decode(stored[key]))
    new = Watching(pickle.dumps(old.load()))
    value = new.load()
    assert not {name for name in new.names - old.names if "._" in name}
    return value


@pytest.mark.parametrize("key", VALUES)
def test_a_value_opens_equal(key):
    value = reopen(key)
    assert (type(value), repr(value), value) == (type(VALUES[key]), repr(VALUES[key]), VALUES[key])


def test_a_projection_opens_with_its_numbers():
    layer = reopen("RandomProjection")
    ids = np.arange(6).reshape(1, 3, 2)
    expected = hl.RandomTable("s", "normal", "float64")[ids, :4] / 2
    assert layer.output_dims == (3, 2, 4) and layer(ids).tolist() == expected.tolist()


@pytest.mark.parametrize("key", ERRORS)
def test_an_error_opens_with_its_message(key):
    error = reopen(key)
    assert (type(error), error.args) == (type(ERRORS[key]), ("why",))


def test_a_report_opens_whole():
    report = reopen("counts")
    gathered = [[10, 20, 60], [-30, -60, -180]]
    assert [(node.name, node.ranks, node.stats) for node in report.walk()] == [
        ("big", [0, 1, 2], {"sum": [3 * (2**63 - 1)], "std": [0]}),
        ("größe", [0, 1, 2], {"mean": [30, -90], "argmin": [0, 2], "gather": gathered}),
        ("some", [0, 2], {"sum": [2]}),
    ]


def test_a_released_report_gives_the_imbalance_that_its_data_allows(tmp_path):
    counts, time = reopen("counts"), reopen("inner time")
    balance = [(node.imbalance, node.top_rank) for node in counts.walk()]
    assert balance == [(1, 0), (None, 0), (2, 2)]
    assert time.calls is None and time.imbalance >= 1
    for report in (counts, time):
        report.save(tmp_path / "report.json")
        assert hl.Report.load(tmp_path / "report.json").to_dict() == report.to_dict()


def test_a_report_opens_in_a_process_that_has_made_none():
    script = f"""
        import base64, json, pickle
        data = base64.b64decode(json.load(open({str(STORED)!r}))["counts"])
        print(pickle.loads(data)["some"].ranks)
    """
    assert run_script(script) == "[0, 2]"


def test_a_part_of_a_report_opens_in_its_place():
    node = reopen("inner time")
    assert (node.name, node.path, node.counts) == ("inner", ("outer", "inner"), [3])
    assert 0 < node.stats["max"][0] < 1


@pytest.mark.parametrize("key", PRINTERS)
def test_a_printer_opens_with_its_file_and_config(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reopen(key).print(reopen("counts"))
    text = Path("printed").read_text("utf-8")
    PRINTERS[key].print(reopen("counts"))
    assert "größe" in text and text == Path("printed").read_text("utf-8")


@pytest.mark.heavy
def test_the_torch_modules_open_and_run():
    torch = pytest.importorskip("torch")
    x, ids = np.float32([1, 2]), np.array([5, 6])
    assert reopen("torch hash")(torch.tensor(x)).tolist() == hl.reference.uniform_hash(x).tolist()
    expected = hl.RandomTable("s", "normal", "float64")[ids, :4] / 2
    assert reopen("torch projection")(torch.tensor(ids)).tolist() == expected.tolist()


if __name__ == "__main__":
    own = hl.Grid(height=1).col
    found = {**VALUES, **ERRORS, **PRINTERS, **reports(own)}
    if own == 0:
        pickles = {key: pickle.dumps(value, 4) for key, value in (found | modules()).items()}
        texts = {key: base64.b64encode(data).decode() for key, data in pickles.items()}
        print(json.dumps(texts, indent=1))
