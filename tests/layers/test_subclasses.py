"""A subclass's methods run once for each call, whatever the kind of input."""

import itertools

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits
from support.distributed import LAYOUTS, assert_holds, expected_shard, placements, spread
from support.mpi import Ranks

four = Ranks(4)
IDS = np.arange(15).reshape(5, 3)


def doubling(base):
    class Doubling(base):
        def forward(self, x, out=None):
            return 2 * super().forward(x, out)

        def backward(self, grad):
            return 1 + super().backward(grad)

    return Doubling


@pytest.mark.parametrize("x", [0.5, np.float32(0.5), [0.5, 2], (0.5,), np.float32([0.5])], ids=repr)
def test_an_overridden_forward_runs_once(x):
    layer = doubling(hl.UniformHash)()
    assert np.array_equal(layer(x), 2 * reference.uniform_hash(np.float32(x)))
    assert np.array_equal(layer.backward(x), np.ones_like(x))


@pytest.mark.parametrize("ids", [7, np.int8(7), [1, 2], range(3), IDS], ids=repr)
def test_a_projections_overridden_forward_runs_once(ids):
    layer = doubling(hl.RandomProjection)(4)
    assert_same_bits(layer(ids), 2 * reference.random_projection(np.array(ids), 4))


class Shifted(hl.RandomProjection):
    """Its hooks ignore `out`, and its gradient needs every feature of a sample."""

    def forward_local(self, x, out):
        return super().forward_local(x, None) + 1

    def backward_local(self, grad):
        return grad.sum(-1)


class Negate(hl.Layer):
    def forward_local(self, x, out):
        return -x


@pytest.mark.parametrize("x", [[1.0, 2.0], np.float32([1, 2])], ids=repr)
def test_out_is_filled_though_the_hook_ignores_it(x):
    out = np.zeros(2, "f4")
    assert Negate()(x, out) is out and out.tolist() == [-1, -2]
    with pytest.raises(ValueError, match=r"shape \(2,\), as the result of forward_local has"):
        Negate()(x, np.zeros((3, 2), "f4"))


def test_a_hook_may_fill_out_and_return_nothing():
    layer = type("Fill", (hl.Layer,), {"forward_local": lambda _, x, out: out.fill(3)})()
    out = np.zeros(2, "f4")
    assert layer([0.0, 0.0], out) is out and out.tolist() == [3, 3]


def test_a_projections_forward_local_runs_on_a_list():
    assert_same_bits(Shifted(4)([1, 2]), reference.random_projection([1, 2], 4) + 1)


def blank(like, grid, layout):
    local = np.zeros_like(expected_shard(like, grid, layout))
    return hl.DistArray.from_local(local, like.shape, grid, layout)


@four.test
def test_a_projections_hooks_run_on_a_distributed_array(comm):
    expected = reference.random_projection(IDS, 4) + 1
    for (grid, given), layout in itertools.product(placements(comm), LAYOUTS):
        layer, x = Shifted(4, layout=layout), spread(IDS, grid, given)
        assert_holds(layer.backward(spread(expected, grid, given)), expected.sum(-1), grid, given)
        out = blank(expected, grid, layout)
        assert layer(x, out) is out
        for y in layer(x), out:
            assert_holds(y, expected, grid, layout)
        assert_holds(layer.backward(out), expected.sum(-1), grid, given)


@four.test
def test_a_distributed_out_is_filled_though_the_hook_ignores_it(comm):
    x = IDS.astype("f4")
    for grid, layout in placements(comm):
        out = blank(x, grid, layout)
        assert Negate(layout=layout)(spread(x, grid, layout), out) is out
        assert_holds(out, -x, grid, layout)


class RunningSum(hl.Layer):
    def forward_local(self, x, out):
        return np.cumsum(x, 1, out=out)

    def forward_shard(self, x, features, out):
        return np.cumsum(x, 1)[:, features]

    def backward_local(self, grad):
        return np.cumsum(grad[:, ::-1], 1)[:, ::-1]


@four.test
def test_a_layer_with_forward_shard_sees_whole_samples(comm):
    x, ones = IDS.astype("f4"), np.tri(3, dtype="f4")
    for (grid, given), layout in itertools.product(placements(comm), LAYOUTS):
        layer = RunningSum(layout=layout)
        assert_holds(layer(spread(x, grid, given)), x @ ones.T, grid, layout)
        assert_holds(layer.backward(spread(x, grid, layout)), x @ ones, grid, given)


def test_a_set_of_layers_with_different_names_runs_no_python():
    class Counting(hl.UniformHash):
        configs = 0

        def get_config(self):
            Counting.configs += 1
            return {}

    layers = {Counting() for _ in range(400)}
    assert len(layers) == 400 and Counting.configs == 0
    assert next(iter(layers)).copy() in layers and Counting.configs == 2
