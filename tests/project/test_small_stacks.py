"""Counters, timers, files and DistArray work in a thread that has a stack of 64 KiB.

Each script runs in a fresh process, so the thread also makes the imports that come on first use.
"""

import textwrap

import pytest

from support import load_vectors, run_script


def in_small_thread(source, tmp_path, first=""):
    return run_script(f"""
        import os, threading
        {first}
        from concurrent.futures import ThreadPoolExecutor
        os.chdir({str(tmp_path)!r})
        threading.stack_size(64 * 1024)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(exec, {textwrap.dedent(source)!r}, globals()).result()
        """)


@pytest.mark.mpi
def test_counters_timers_and_deep_reports(tmp_path):
    source = """
        import copy, io, pickle
        counter, timer = hl.Counter(), hl.Timer()
        counter.add("a", 2, ["std", "gather"])
        counter.aggregate_and_print(hl.FlatPrinter())
        timer.synchronize_and_start("f")
        for _ in range(599):
            timer.start("f")
        timer("leaf")(list)()
        for _ in range(600):
            timer.stop()
        report = timer.aggregate()
        for printer in (hl.JsonPrinter, hl.FlatPrinter, hl.TablePrinter):
            printer(io.StringIO()).print(report)
        report.to_dict(), report._repr_html_()
        report.save("report.json")
        str(hl.Report.load("report.json").compare(report))
        *_, leaf = report.walk()
        print("", len(pickle.loads(pickle.dumps(leaf)).path), copy.deepcopy(leaf).name)
    """
    assert in_small_thread(source, tmp_path) == "root.a:std=[0.0] root.a:gather=[[2]] 601 leaf"


def test_checkpoints_at_and_past_the_limit_of_nesting(tmp_path):
    source = """
        import zipfile

        @hl.register_layer("noted_layer")
        class Noted(hl.Layer):
            def __init__(self, notes, **common):
                super().__init__(**common)
                self.notes = notes

            def get_config(self):
                return {"notes": self.notes}

        def nested(depth):
            return [nested(depth - 1)] if depth else 0

        hl.set_num_threads(2)
        weights = hl.Weights("w", (2**10, 2**10), initializer=hl.init.Constant(2))
        items = {"layer": Noted(nested(28)), "table": hl.RandomTable(1), "weights": weights}
        hl.save("good.npz", items)
        print(hl.load("good.npz") == items)
        with zipfile.ZipFile("deep.npz", "w") as file:
            file.writestr("manifest.json", "[" * 5000)
        for call in (lambda: hl.save("x", {"x": Noted(nested(400))}), lambda: hl.load("deep.npz")):
            try:
                call()
            except ValueError as error:
                print("limit of 32 levels" in str(error))
    """
    assert in_small_thread(source, tmp_path).split() == ["True"] * 3


@pytest.mark.mpi
def test_distributed_arrays(tmp_path):
    source = """
        x, grid = np.arange(24.0).reshape((2, 3, 4) + (1,) * 61), hl.Grid()
        a = hl.DistArray.scatter(x, grid, "data_parallel").redistribute("model_parallel")
        hl.DistArray.from_local(a.local, x.shape, grid, a.layout).save("x.npy")
        print(np.array_equal(hl.DistArray.load("x.npy", grid, "data_parallel").gather(), x))
    """
    assert in_small_thread(source, tmp_path) == "True"


@pytest.mark.heavy
def test_lbann_models_however_deep(tmp_path):
    pytest.importorskip("google.protobuf")
    source = f"""
        import pathlib
        model = {load_vectors("lbann_proto.json")["model"]!r}
        text, binary = model["text"].encode(), bytes.fromhex(model["hex"])
        for data in (
            text + b" a {{" * 90 + b"}}" * 90,
            binary + b"\\x7b" * 90 + b"\\x7c" * 90,  # groups that are field 15
            text + b" a {{" * 5000,
            binary + b"\\x7b" * 5000,
        ):
            pathlib.Path("model").write_bytes(data)
            try:
                layer = hl.lbann.read_model("model")["layer2"]
                assert hl.lbann.from_proto(hl.lbann.to_proto(layer)) == layer
                print(hl.lbann.from_prototext(hl.lbann.to_prototext(layer)) == layer)
            except ValueError:
                print("refused")
    """
    assert in_small_thread(source, tmp_path).split() == ["True", "True", "refused", "refused"]


@pytest.mark.heavy
@pytest.mark.mpi
def test_a_report_as_a_frame_and_a_plot(tmp_path):
    pytest.importorskip("pandas"), pytest.importorskip("matplotlib")
    first = "import pandas"  # whose own import overflows such a stack
    source = """
        os.environ["MPLBACKEND"] = "agg"
        hl.counter().add("a", 2)
        report = hl.counter().aggregate()
        print(report.to_pandas()["sum"][0], report.plot().get_title())
    """
    assert in_small_thread(source, tmp_path, first) == "2 Spread across 1 rank"
