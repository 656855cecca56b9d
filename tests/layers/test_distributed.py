"""Layers called on DistArrays, on 4 ranks. test_rank_counts.py has the other rank counts."""

import contextlib
import itertools
import math
import signal
import sys

import numpy as np
import pytest

import hashlayer as hl
from support.distributed import (
    LAYOUTS,
    assert_holds,
    noise,
    placements,
    raises_from,
    spread,
    watched,
)
from support.mpi import Ranks

four = Ranks(4)
DATA, MODEL = LAYOUTS
X = noise((9, 2, 3))
RAMP = np.arange(54, dtype="float32").reshape(9, 2, 3)


class Square(hl.Layer):
    """Its gradient is right only if it meets the shard that the forward pass kept."""

    def forward_local(self, x, out):
        self.kept = x
        return np.square(x, out=out)

    def backward_local(self, grad):
        return 2 * self.kept * grad


class Total(hl.Layer):
    def compute_output_dims(self, input_dims):
        return (1,)

    def forward_local(self, x, out):
        self.dims = x.shape[1:]
        return x.sum(axis=(1, 2))[:, None]

    def backward_local(self, grad):
        return np.broadcast_to(grad[:, :, None], (len(grad), *self.dims))


class Faulty(Square):
    """Applies `fault` to its results."""

    def __init__(self, fault):
        super().__init__(layout=MODEL)
        self.fault = fault

    def forward_local(self, x, out):
        return self.fault(super().forward_local(x, out))

    def backward_local(self, grad):
        return self.fault(super().backward_local(grad))


@four.test
def test_with_the_same_layout_no_entries_move(comm):
    comm, sent = watched(comm)
    for grid, layout in placements(comm):
        a, layer = spread(RAMP, grid, layout), Square(layout=layout)
        layer.backward(layer(a))
        assert layer.kept is a.local
    assert not sent


@four.test
def test_backward_returns_the_layout_and_grid_that_the_input_had(comm):
    everywhere = placements(comm)
    for before, layout, after in itertools.product(everywhere, LAYOUTS, everywhere):
        layer = Square(layout=layout)
        assert_holds(layer(spread(RAMP, *before)), RAMP**2, before[0], layout)
        assert_holds(layer.backward(spread(RAMP + 1, *after)), 2 * RAMP * (RAMP + 1), *before)


@four.test
def test_backward_without_a_forward_keeps_the_gradients_layout(comm):
    grid = hl.Grid(comm)
    gradient = hl.UniformHash(layout=DATA).backward(spread(X, grid, MODEL))
    assert_holds(gradient, np.zeros_like(X), grid, MODEL)


@four.test
def test_a_layer_may_change_the_dims(comm):
    grid, layer = hl.Grid(comm), Total(layout=DATA)
    y = layer(spread(RAMP, grid, MODEL))
    totals = RAMP.sum(axis=(1, 2), keepdims=True)
    assert_holds(y, totals[:, 0], grid, DATA)
    assert_holds(layer.backward(y), totals * np.ones_like(RAMP), grid, MODEL)
    with pytest.raises(ValueError, match=r"output's shape \(9, 1\), not \(9, 2, 3\)"):
        layer.backward(spread(RAMP, grid, DATA))


@four.test
def test_setup_and_dtype_are_checked_against_the_whole_array(comm):
    grid, layer = hl.Grid(comm), hl.UniformHash(layout=MODEL)
    layer.setup((2, 3))
    assert layer(spread(X, grid, MODEL)).shape == X.shape
    with pytest.raises(ValueError, match=r"\(9, 6\)"):
        layer(spread(X.reshape(9, 6), grid, MODEL))
    for call in (layer.forward, layer.backward):
        with pytest.raises(TypeError, match="float32, not float64"):
            call(spread(RAMP.astype("float64"), grid, MODEL))


@four.test
def test_out_is_filled_and_returned(comm):
    grid = hl.Grid(comm)
    out = spread(np.zeros_like(X), grid, MODEL)
    assert hl.UniformHash(layout=MODEL).forward(spread(X, grid, DATA), out=out) is out
    assert_holds(out, hl.reference.uniform_hash(X), grid, MODEL)


@four.test
def test_a_bad_out_on_one_rank_is_refused_before_anything_is_written(comm):
    grid, layer, zeros = hl.Grid(comm), hl.UniformHash(layout=MODEL), np.zeros_like(X)
    a, good, frozen = (spread(x, grid, MODEL) for x in (X, zeros, zeros))
    frozen.local.flags.writeable = False
    for kind, words, bad in [
        (ValueError, "overlaps", a),
        (ValueError, "read-only", frozen),
        (ValueError, "must be model_parallel", spread(zeros, grid, DATA)),
        (ValueError, r"shape \(9, 2, 3\)", spread(zeros[1:], grid, MODEL)),
        (TypeError, "dtype float32", spread(zeros.astype("float64"), grid, MODEL)),
        (TypeError, "must be a DistArray", good.local),
    ]:
        with raises_from(3, kind, words):
            layer.forward(a, bad if comm.rank == 3 else good)
    assert not good.local.any()


@four.test
def test_a_layer_that_differs_on_one_rank(comm):
    a = spread(X, hl.Grid(comm), DATA)
    with raises_from(1, ValueError, "layer must be the same"):
        hl.UniformHash(layout=MODEL if comm.rank == 1 else DATA)(a)


@four.test
def test_a_subclass_that_fails_on_one_rank_raises_on_all(comm):
    a = spread(RAMP, hl.Grid(comm), DATA)
    for kind, words, fault in [
        (ZeroDivisionError, "division", lambda y: 1 / 0),
        (ValueError, "_local must have shape", lambda y: y[1:]),
        (ValueError, "dtype from .*_local must be the same", lambda y: y.astype("float64")),
        (TypeError, "_local must be an array", lambda y: None),
    ]:
        layer = Faulty(fault if comm.rank == 2 else np.asarray)
        for call in (layer.forward, layer.backward):
            with raises_from(2, kind, words):
                call(a)


@four.test
def test_a_gradient_on_another_communicator_is_refused(comm):
    layer = hl.UniformHash()
    layer(spread(X, hl.Grid(comm), DATA))
    with pytest.raises(ValueError, match="same communicator"):
        layer.backward(spread(X, hl.Grid(comm.Dup()), DATA))


class Locating(hl.Layer):
    """Checks that each hook's array is the part of RAMP that `locate` says it is."""

    def check(self, x):
        where = self.locate(x)
        assert where.shape == RAMP.shape
        assert RAMP.reshape(9, 6)[where.index].ravel().tolist() == x.ravel().tolist()
        self.grid = where.grid
        return x

    def forward_local(self, x, out):
        return self.check(x)

    def backward_local(self, grad):
        return self.check(grad)


class LocatingSamples(Locating):
    def forward_shard(self, x, features, out):
        return self.check(x)[:, features]


class Centre(hl.Layer):
    """Subtracts each feature's mean over all samples."""

    def forward_local(self, x, out):
        where = self.locate(x)
        totals = np.zeros(np.prod(where.shape[1:]), x.dtype)
        totals[where.index[1]] = x.sum(axis=0).ravel()
        means = where.grid.sum(totals) / where.shape[0]
        return x - means[where.index[1]].reshape(x.shape[1:])


class Wrapper(hl.Layer):
    def __init__(self, inner, **options):
        super().__init__(**options)
        self.forward_local = lambda x, out: inner(x)


@four.test
def test_every_hook_can_locate_its_array(comm):
    for (grid, before), layout in itertools.product(placements(comm), LAYOUTS):
        for layer in Locating(layout=layout), LocatingSamples(layout=layout):
            for call in layer.forward, layer.backward:
                layer.grid = None
                call(spread(RAMP, grid, before))
                assert layer.grid == grid
            layer(RAMP)
            assert layer.grid == hl.Grid("self")


@four.test
def test_a_hook_can_add_across_ranks_and_so_can_a_layer_that_it_calls(comm):
    for grid, layout in placements(comm):
        for layer in Centre(layout=layout), Wrapper(Centre(), layout=layout):
            for x in RAMP, RAMP[:1]:
                assert_holds(layer(spread(x, grid, layout)), x - x.mean(axis=0), grid, layout)


@four.test
def test_only_whole_samples_may_be_located_in_another_shape(comm):
    a = spread(RAMP, hl.Grid(comm), DATA)

    def flattened(x):
        return Centre()(x.reshape(len(x), -1)).reshape(x.shape)

    assert_holds(Wrapper(flattened)(a), RAMP - RAMP.mean(axis=0), a.grid, DATA)
    with pytest.raises(ValueError, match="locate takes the shard"):
        Wrapper(lambda x: Centre()(x[:, :1]), layout=MODEL)(a)


@four.test
def test_a_hook_that_leaves_before_the_sum_raises_on_all(comm):
    a = spread(RAMP, hl.Grid(comm), DATA)

    def forgiving(x):
        with contextlib.suppress(ZeroDivisionError):
            return Centre()(x)
        return x

    for others, odd, kind, words in [
        (Centre(), lambda x: 1 / 0, ZeroDivisionError, r"^division by zero \(on rank 2\)$"),
        (forgiving, lambda x: 1 / 0, ZeroDivisionError, r"^division by zero \(on rank 2\)$"),
        (Centre(), lambda x: x, ValueError, "rank 0 has 'Grid.sum' and rank 2 has none$"),
    ]:
        with pytest.raises(kind, match=words):
            Wrapper(odd if comm.rank == 2 else others)(a)
    assert_holds(Centre()(a), RAMP - RAMP.mean(axis=0), a.grid, DATA)


@four.test
def test_a_hook_that_exits_or_is_interrupted_on_one_rank_ends_all(comm):
    a = spread(RAMP, hl.Grid(comm), DATA)
    with pytest.raises(SystemExit) as caught:
        Wrapper(lambda x: sys.exit(3) if comm.rank == 1 else x)(a)
    assert caught.value.code == (3 if comm.rank == 1 else "sys.exit(3) (on rank 1)")
    with pytest.raises(KeyboardInterrupt):
        Wrapper(lambda x: signal.default_int_handler(2, None) if comm.rank == 1 else x)(a)


class Configured(Square):
    def __init__(self, setting):
        super().__init__()
        self.get_config = lambda: {"setting": setting}


@four.test
def test_a_config_that_differs_on_one_rank_is_refused(comm):
    a, long = spread(RAMP, hl.Grid(comm), DATA), np.zeros(5000)
    for usual, odd in [
        (1, 2),
        (1, "1"),
        (np.float32(1), np.float32(2)),
        (long, np.where(np.arange(5000) == 2500, 1, long)),
        ({(1, 2): 3}, {(1, 2): 4}),
        ({1, 2}, {1, 3}),
        (np.sin, np.cos),
    ]:
        with raises_from(3, ValueError, "the layer's setting must be the same"):
            Configured(odd if comm.rank == 3 else usual)(a)


@four.test
def test_equal_configs_are_accepted_however_they_print(comm):
    a, keys = spread(RAMP, hl.Grid(comm), DATA), "abcd"[comm.rank :] + "abcd"[: comm.rank]
    for setting in dict.fromkeys(keys), set(keys), object(), lambda: 0, math.nan:
        assert_holds(Configured(setting)(a), RAMP**2, a.grid, DATA)
