"""RandomProjection: as a local layer, on real MPI ranks, and as a PyTorch module."""

import copy
import json
import pickle

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits, run_script
from support.distributed import (
    LAYOUTS,
    assert_holds,
    expected_shard,
    grids,
    placements,
    raises_from,
    spread,
    watched,
)
from support.leaks import assert_no_leak
from support.mpi import Ranks, run_ranks
from support.tables import DTYPES, some_ids

six = Ranks(6)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dim", [1, 10, 128])
def test_vectors_match_the_reference(backend, dtype, dim):
    layer = hl.RandomProjection(dim, "s", dtype)
    for shape in (), (0,), (5,), (2, 3, 2):
        ids = some_ids(shape)
        assert_same_bits(layer(ids), reference.random_projection(ids, dim, "s", dtype))


def test_ids_may_be_an_int_or_a_list_and_out_is_filled():
    layer, expected = hl.RandomProjection(5), reference.random_projection([7, -8], 5)
    assert_same_bits(layer(7), expected[0])
    out = np.empty((5, 2), "float32").T
    assert layer.forward([7, -8], out) is out
    assert_same_bits(out, expected)


@pytest.mark.parametrize(
    "ids", [[], [[], []], [1, 2**63 + 1], (-1, 2**64 - 1), [3, np.uint64(2**63 + 1)], 2**64 - 1]
)
def test_lists_for_which_numpy_finds_no_integer_type_stay_exact(ids):
    rows = [int(row) for row in np.array(ids, object).flat]
    entries = reference.table(0, rows, range(4), "normal").reshape(*np.shape(ids), 4)
    assert_same_bits(hl.RandomTable(0, "normal")[ids, :4], entries)
    assert_same_bits(hl.RandomProjection(4)(ids), entries / 2)
    assert_same_bits(reference.random_projection(ids, 4), entries / 2)


def test_vectors_of_large_neighbouring_ids_are_nearly_orthonormal():
    vectors = hl.RandomProjection(4096)(10**12 + np.arange(50))
    assert abs(vectors @ vectors.T - np.eye(50)).max() < 0.1


def test_setup_adds_an_axis_and_backward_removes_it():
    layer = hl.RandomProjection(4, dtype="float64")
    layer.setup((3,))
    assert (layer.output_dims, layer.type) == ((3, 4), "random projection")
    assert layer.backprop_requirements == hl.Backprop.ERROR_SIGNALS
    assert_same_bits(layer.backward(np.ones((2, 3, 4))), np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda layer: layer(np.zeros(3, "float32")), TypeError, "integers, not float32"),
        (lambda layer: layer([1.0]), TypeError, "must be integers"),
        (lambda layer: layer(2**64), OverflowError, "must fit int64 or uint64"),
        (lambda layer: layer([1], np.zeros((1, 5), "float32")), ValueError, r"shape \(1, 4\)"),
        (lambda layer: layer.backward(np.zeros((2, 5), "float32")), ValueError, r"\(\.\.\., 4\)"),
        (lambda layer: layer.__init__(5), TypeError, "initialised already"),
        (lambda _: hl.RandomProjection(0), ValueError, "dim must be from 1"),
        (lambda _: hl.RandomProjection(4.0), TypeError, "dim must be an int"),
        (lambda _: hl.RandomProjection(4, None), TypeError, "seed must be"),
        (lambda _: hl.RandomProjection(2**62)([1]), MemoryError, "too large"),
        (lambda _: hl.Layer.__new__(hl.RandomProjection)([1]), TypeError, "not initialised"),
    ],
)
def test_a_mistake_is_refused_and_leaves_the_layer_as_it_was(call, kind, message):
    layer = hl.RandomProjection(4)
    with pytest.raises(kind, match=message):
        call(layer)
    assert_same_bits(layer([1]), reference.random_projection([1], 4))


@pytest.mark.parametrize(
    "route",
    [
        hl.Layer.copy,
        copy.deepcopy,
        lambda layer: pickle.loads(pickle.dumps(layer)),
        lambda layer: hl.create_layer(**json.loads(json.dumps(layer.to_config()))),
    ],
)
def test_a_projection_survives(route):
    layer = hl.RandomProjection(6, 2**70, "float64", "model_parallel", "cpu", name="p")
    twin = route(layer)
    assert twin == layer != hl.RandomProjection(6, 1, "float64", "model_parallel", "cpu", name="p")
    assert_same_bits(twin([3]), reference.random_projection([3], 6, 2**70, "float64"))


def test_a_fresh_process_finds_it_in_the_registry():
    name = "random_projection_layer(double,MODEL_PARALLEL,El::Device::CPU)"
    assert run_script(f"print(hl.create_layer({name!r}, dim=3).type_name)") == name


@pytest.mark.memory
def test_a_call_leaks_nothing():
    layer, ids = hl.RandomProjection(4), np.arange(3)
    assert_no_leak(lambda: layer.backward(layer(ids)), layer, ids)


def cases(comm):
    """With 6 ranks, these dims are multiples of a height, coprime to it, and below it."""
    for shape, dim in ((7,), 12), ((7,), 1), ((5, 3, 3), 4), ((2, 7), 5), ((0, 2), 5), ((3, 0), 5):
        ids = some_ids(shape, "int32")
        expected = reference.random_projection(ids, dim, 9)
        for grid, given in placements(comm):
            for layout in LAYOUTS:
                layer = hl.RandomProjection(dim, 9, layout=layout)
                yield layer, spread(ids, grid, given), expected


@six.test
def test_every_layout_and_height_gives_the_reference(comm):
    for layer, x, expected in cases(comm):
        y = layer(x)
        assert_holds(y, expected, x.grid, layer.layout)
        assert_holds(layer.backward(y), np.zeros(x.shape, "float32"), x.grid, x.layout)


@six.test
def test_a_strided_out_is_filled(comm):
    ids, layer = some_ids((4, 5)), hl.RandomProjection(7, layout="model_parallel")
    expected = reference.random_projection(ids, 7)
    for grid in grids(comm):
        local = np.empty_like(expected_shard(expected, grid, layer.layout), order="F")
        out = hl.DistArray.from_local(local, expected.shape, grid, layer.layout)
        assert layer(spread(ids, grid, "data_parallel"), out) is out
        assert_holds(out, expected, grid, layer.layout)


@six.test
def test_only_ids_travel_and_only_within_a_grid_column(comm):
    own, sent = watched(comm)
    grid, ids = hl.Grid(own, 3), some_ids((4, 6))
    hl.RandomProjection(64, layout="model_parallel")(spread(ids, grid, "model_parallel"))
    column = set(range(3 * grid.col, 3 * grid.col + 3))
    assert sorted(sent) == [(peer, ids.nbytes // 6) for peer in sorted(column - {comm.rank})]


@six.test
def test_a_mistake_on_one_rank_raises_on_all(comm):
    grid, odd = hl.Grid(comm), comm.rank == 4
    x = spread(np.arange(6), grid, "data_parallel")
    with raises_from(4, ValueError, "seed must be the same"):
        hl.RandomProjection(4, int(odd))(x)
    with raises_from(4, ValueError, "dim must be the same"):
        hl.RandomProjection(4 + odd)(x)
    with raises_from(4, TypeError, "out must be a DistArray"):
        hl.RandomProjection(4)(x, np.zeros(4) if odd else None)
    with raises_from(0, TypeError, "must be integers"):
        hl.RandomProjection(4)(spread(np.zeros(6), grid, "data_parallel"))
    with raises_from(0, ValueError, "the gradient must have shape"):
        hl.RandomProjection(4).backward(spread(np.zeros((6, 5), "float32"), grid, "data_parallel"))


def check_gpu_shards(comm):
    for layer, x, expected in cases(comm):
        y = layer(hl.DistArray.from_local(hl.DeviceArray(x.local), x.shape, x.grid, x.layout))
        assert_same_bits(y.local.numpy(), expected_shard(expected, x.grid, layer.layout))


@pytest.mark.gpu
@pytest.mark.mpi
def test_ids_on_gpus_give_shards_on_gpus():
    run_ranks(4, check_gpu_shards)
