"""Weights on real MPI ranks."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support.distributed import (
    LAYOUTS,
    assert_identical,
    expected_shard,
    on_rank_0,
    placements,
    raises_from,
    shared_folder,
)
from support.mpi import Ranks
from support.tables import DTYPES, RANDOM

seven = Ranks(7)
SHAPES = [(9, 5, 3), (2, 1), (11,)]  # the last two leave some ranks with nothing


def smaller_worlds(comm):
    """The first 1, 2, 3, 4 and 7 ranks, on those that are among them."""
    for size in 1, 2, 3, 4, 7:
        world = comm.Split(comm.rank < size)
        if comm.rank < size:
            yield world
        world.Free()


def assert_spread(w, whole, grid, layout):
    assert (w.shape, w.grid, w.layout) == (whole.shape, grid, layout)
    assert_identical(w.values, whole if layout is None else expected_shard(whole, grid, layout))
    assert w.values.tobytes() == whole.reshape(len(whole), -1)[w.index].tobytes()
    assert_identical(w.gather(root=None), whole)


@seven.test
def test_weights_from_1_2_3_4_and_7_ranks_are_identical_in_both_layouts(comm):
    cases = [(initializer, SHAPES[0]) for initializer in RANDOM]
    cases += [(hl.init.GlorotUniform(), shape) for shape in SHAPES[1:]]
    wholes = {(i, s, d): RANDOM[i]("fc", s, d, 3) for i, s in cases for d in DTYPES}
    for world in smaller_worlds(comm):
        for grid, layout in placements(world):
            for (initializer, shape, dtype), whole in wholes.items():
                w = hl.Weights("fc", shape, dtype, initializer, seed=3, grid=grid, layout=layout)
                assert_spread(w, whole, grid, layout)


@seven.test
def test_given_values_are_dealt_to_their_owners(comm):
    x = np.arange(9 * 5 * 3).reshape(SHAPES[0]) / 7
    with shared_folder(comm) as folder:
        on_rank_0(comm, np.save, folder / "c.npy", x.ravel())
        on_rank_0(comm, np.save, folder / "f.npy", np.asfortranarray(x))
        cases = {
            None: 0 * x,
            hl.init.Constant(2): 0 * x + 2,
            hl.init.Values(x): x,
            hl.init.NumpyFile(folder / "c.npy"): x,
            hl.init.NumpyFile(folder / "f.npy"): x,
        }
        for world in smaller_worlds(comm):
            for grid, layout in [*placements(world), (hl.Grid(world), None)]:
                for initializer, whole in cases.items():
                    w = hl.Weights("w", x.shape, initializer=initializer, grid=grid, layout=layout)
                    assert_spread(w, whole.astype("float32"), grid, layout)


@seven.test
def test_without_a_layout_every_rank_has_a_replica(comm):
    grid = hl.Grid(comm)
    w = hl.Weights("w", (4, 3), initializer=hl.init.Normal(), grid=grid)
    assert_spread(w, reference.init_normal("w", (4, 3), 0, 1), grid, None)
    assert "replicated on 7x1" in repr(w)


@seven.test
def test_gather_delivers_updates_to_the_root_alone(comm):
    for layout, expected in ("data_parallel", list(range(7))), (None, [2] * 7):
        w = hl.Weights("w", 7, grid=hl.Grid(comm), layout=layout)
        w.mutable_values("float32")[:] = comm.rank
        whole = w.gather(root=2)
        assert whole.tolist() == expected if comm.rank == 2 else whole is None


@seven.test
def test_a_rank_allocates_only_its_shard(comm):
    grid, shape = hl.Grid(comm), (2100, 2100)
    for layout in LAYOUTS:
        for initializer in hl.init.HeNormal(), hl.init.Constant(1):
            tracemalloc.start()
            w = hl.Weights("w", shape, initializer=initializer, grid=grid, layout=layout)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert w.values.nbytes == 4 * 2100 * 300 < peak < 1.5 * w.values.nbytes


@seven.test
def test_arguments_that_differ_between_ranks_raise_on_all(comm):
    usual = {"name": "w", "shape": 20, "grid": hl.Grid(comm), "layout": "data_parallel"}
    usual["initializer"] = hl.init.Values(np.arange(20))
    odd = {"name": "v", "shape": 21, "dtype": "float64", "seed": 1, "layout": None}
    odd["initializer"] = hl.init.Values(np.arange(20)[::-1])
    for key, value in odd.items():
        with raises_from(3, ValueError, f"{key} must be the same on every rank"):
            hl.Weights(**usual | ({key: value} if comm.rank == 3 else {}))


@seven.test
def test_a_mistake_on_one_rank_raises_on_all(comm):
    grid = hl.Grid(comm)
    with raises_from(5, TypeError, "float32 or float64"):
        hl.Weights("w", 7, "int8" if comm.rank == 5 else "float32", grid=grid)
    too_large = hl.init.Values([0, 0, 0, 0, 1e300, 0, 0])
    with raises_from(4, OverflowError, "must fit float32"):
        hl.Weights("w", 7, initializer=too_large, grid=grid, layout="data_parallel")
    with raises_from(6, ValueError, "root must be"):
        hl.Weights("w", 7, grid=grid).gather(root=9 if comm.rank == 6 else 0)


@seven.test
def test_sharded_weights_can_be_copied_but_not_pickled(comm):
    grid, whole = hl.Grid(comm), reference.init_uniform("w", (9, 2), 0, 1)
    w = hl.Weights("w", (9, 2), initializer=hl.init.Uniform(), grid=grid, layout="data_parallel")
    twin = copy.deepcopy(w)
    assert twin != w
    w.mutable_values("float32")[:] = 0
    assert_spread(twin, whole, grid, "data_parallel")
    with pytest.raises(TypeError, match="save or gather"):
        pickle.dumps(w)
