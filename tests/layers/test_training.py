"""The manual's layer with weights, taken from the page itself, trains alike on any ranks."""

import functools
import re
import runpy
import warnings

import numpy as np
import pytest

import hashlayer as hl
from support import ROOT
from support.distributed import LAYOUTS
from support.mpi import run_ranks

pytestmark = [pytest.mark.mpi, pytest.mark.heavy]

SAVED_AT, STEPS = 4, 8


@functools.cache
def example(folder):
    """The page's names, once all of its code has run on these ranks."""
    return runpy.run_path(folder / "layers.py")


def expected_bias(steps):
    bias = np.zeros(5)
    for step in range(steps):
        batch = 3 + hl.reference.table(step, range(7), range(5), "normal", "float32")
        bias -= 0.5 * (batch + bias).mean(axis=0)
    return bias


def begin(comm, folder):
    page = example(folder)
    with warnings.catch_warnings(action="error"):
        for layout in LAYOUTS:
            grid = hl.Grid(comm, 2)
            layer = page["start"](grid, layout)
            page["train"](layer, grid, range(SAVED_AT))
            hl.save(folder / layout, {"layer": layer, "step": SAVED_AT})


def resume(comm, folder, heights):
    page, results = example(folder), []
    for height in heights:
        for layout in LAYOUTS:
            grid = hl.Grid(comm, height)
            saved = hl.load(folder / layout, grid=grid)
            assert saved["layer"].layout == layout
            page["train"](saved["layer"], grid, range(saved["step"], STEPS))
            results.append(saved["layer"].weights[0].values)
    return results


def alone(comm, folder):
    """Plain arrays, and weights that have no grid."""
    layer = example(folder)["start"](None, "data_parallel")
    for step in range(STEPS):
        layer.backward(layer(3 + hl.RandomTable(step, "normal")[:7, :5]))
    return layer.weights[0].values


def test_saved_on_2_ranks_and_resumed_on_3_and_on_2_by_2_it_matches_one_process(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/layers.md").read_text(), re.M | re.S)
    (tmp_path / "layers.py").write_text("\n".join(code))
    [one_process] = run_ranks(1, alone, tmp_path)
    np.testing.assert_allclose(one_process, expected_bias(STEPS), rtol=0, atol=1e-5)
    run_ranks(2, begin, tmp_path)
    for ranks, heights in ((3, [1, 3]), (4, [2])):
        results = np.array(run_ranks(ranks, resume, tmp_path, heights))
        assert results.shape == (ranks, 2 * len(heights), 5) and (results == results[0]).all()
        assert abs(results - one_process).max() < 1e-5
