"""What Grid and DistArray take, give and refuse, on 2 ranks and without MPI."""

import contextlib
import copy
import importlib.util
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._distributed.placement import Placement
from support import run_script
from support.distributed import (
    LAYOUTS,
    assert_holds,
    assert_identical,
    expected_shard,
    message_limit,
    noise,
    on_rank_0,
    placements,
    shared_folder,
    spread,
    watched,
)
from support.leaks import assert_no_leak
from support.mpi import Ranks, run_ranks

two = Ranks(2)
DATA, MODEL = LAYOUTS
X = noise((7, 4, 3))


@two.test
def test_every_numeric_dtype_is_carried_unchanged(comm):
    grid = hl.Grid(comm, 2)
    for dtype in [*"?bBhHiIqQefdgFD", ">f4", ">i8"]:
        x = noise((5, 3), dtype)
        a = hl.DistArray.scatter(x, grid, DATA).redistribute(MODEL)
        assert a.dtype == x.dtype
        assert_identical(a.gather(root=None), x)


@two.test
def test_arrays_may_have_any_strides(comm):
    for grid, layout in placements(comm):
        for x in (X[::-1, :, ::2], X.T, np.broadcast_to(X[:1], X.shape)):
            assert_holds(hl.DistArray.scatter(x, grid, layout), x, grid, layout)
            view = expected_shard(x, grid, layout)
            assert_identical(hl.DistArray.from_local(view, x.shape, grid, layout).gather(None), x)


@two.test
def test_scatter_without_a_root_sends_nothing(comm):
    comm, sent = watched(comm)
    for grid, layout in placements(comm):
        for x in (X, X[:0], X[:1]):
            assert_holds(hl.DistArray.scatter(x, grid, layout, root=None), x, grid, layout)
    assert not sent
    with pytest.raises(ValueError, match="shape must be the same"):
        hl.DistArray.scatter(X[comm.rank :], grid, DATA, root=None)


@two.test
def test_from_local_keeps_the_array_and_redistribute_always_copies(comm):
    grid = hl.Grid(comm)
    local = expected_shard(X, grid, DATA)
    a = hl.DistArray.from_local(local, X.shape, grid, DATA)
    assert a.local is local
    assert not any(np.shares_memory(a.redistribute(layout).local, local) for layout in LAYOUTS)


@two.test
def test_lists_numpy_ints_and_capitals_are_understood(comm):
    grid = hl.Grid(comm, np.int64(2))
    a = hl.DistArray.from_local([comm.rank, comm.rank + 2], np.int32(4), grid, "DATA_PARALLEL")
    assert_holds(a, np.arange(4), grid, DATA)
    assert_holds(hl.DistArray.scatter([0, 1, 2, 3], grid, MODEL), np.arange(4), grid, MODEL)


@two.test
def test_bad_arguments_say_what_was_expected(comm):
    grid, scatter, join = hl.Grid(comm), hl.DistArray.scatter, hl.DistArray.from_local
    a = spread(X, grid, DATA)
    for kind, words, call in [
        (TypeError, "height must be an int", lambda: hl.Grid(comm, 2.0)),
        (ValueError, "height must divide", lambda: hl.Grid(comm, -1)),
        (TypeError, "mpi4py communicator", lambda: hl.Grid(2)),
        (TypeError, "hashlayer.Grid, not Intracomm", lambda: scatter(X, comm, DATA)),
        (ValueError, "'data_parallel' or 'model_parallel'", lambda: scatter(X, grid, "block")),
        (TypeError, "'data_parallel' or 'model_parallel'", lambda: a.redistribute(None)),
        (ValueError, "0-d", lambda: scatter(np.float32(1), grid, DATA)),
        (TypeError, "without a mask", lambda: scatter(np.ma.array(X), grid, DATA)),
        (TypeError, "must hold integers", lambda: scatter(["a", "b"], grid, DATA)),
        (ValueError, "tpu", lambda: scatter(X, grid, DATA, device="tpu")),
        (TypeError, "not a DistArray", lambda: scatter(a, grid, DATA)),
        (TypeError, "not a DistArray", lambda: np.asarray(a)),
        (TypeError, "call a layer", lambda: hl.uniform_hash(a)),
        (TypeError, "sequence of ints", lambda: join(X, (7.0, 4), grid, DATA)),
        (ValueError, "negative", lambda: join(X, (-1, 4), grid, DATA)),
        (ValueError, r"2\*\*63", lambda: join(X, (2**40, 2**40), grid, DATA)),
        (TypeError, "PathLike", lambda: a.save(1)),
        (TypeError, "DistArray.scatter", lambda: hl.DistArray(X)),
        (TypeError, "cannot be pickled", lambda: pickle.dumps(a)),
    ]:
        with pytest.raises(kind, match=words):
            call()


@two.test
def test_grids_are_values(comm):
    grid = hl.Grid(comm, 2)
    assert {grid, hl.Grid(None, 2), copy.deepcopy(grid)} == {grid}
    assert grid not in (hl.Grid(comm, 1), hl.Grid(comm.Dup(), 2), None)
    assert repr(grid) == f"<Grid height=2 width=1 row={comm.rank} col=0>"
    grid.__init__(comm, 1)
    assert grid.height == 2
    with pytest.raises(AttributeError):
        grid.height = 1


@two.test
def test_a_deep_copy_has_its_own_shard(comm):
    a = spread(X, hl.Grid(comm, 2), MODEL)
    twin = copy.deepcopy(a)
    a.local[...] = 0
    assert_holds(twin, X, a.grid, MODEL)
    assert repr(twin) == (
        "<DistArray shape=(7, 4, 3) dtype=float32 layout=model_parallel grid=2x1 "
        "local_shape=(7, 6)>"
    )


@two.test
def test_a_saved_array_may_replace_the_file_it_came_from(comm):
    grid = hl.Grid(comm, 2)
    with shared_folder(comm) as folder:
        spread(X.astype(">f4"), grid, DATA).save(str(folder / "x"))
        hl.DistArray.load(folder / "x", grid, MODEL).save(folder / "x")
        assert_identical(np.load(folder / "x"), X)


def extra_memory(call, *arguments):
    tracemalloc.start()
    result = call(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - (0 if result is None else result.local.nbytes)


@two.test
def test_buffers_stay_small_for_any_shape(comm):
    grid, limit = hl.Grid(comm, 2), 2**14
    with shared_folder(comm) as folder, message_limit(limit):
        for shape in [(2**19,), (1, 2**19), (2**7, 2**6, 2**6)]:
            x, path = noise(shape, "float64"), folder / "x.npy"  # 256 times the limit
            a = spread(x, grid, DATA)
            assert extra_memory(a.redistribute, MODEL) < 32 * limit
            assert extra_memory(a.save, path) < 32 * limit
            on_rank_0(comm, np.save, path, np.asfortranarray(x))
            assert extra_memory(hl.DistArray.load, path, grid, MODEL) < 32 * limit


@two.test
def test_eight_threads_share_one_array_on_a_single_rank(comm):
    x = noise((300, 400))
    a = spread(x, hl.Grid(comm.Split(comm.rank)), DATA)
    with ThreadPoolExecutor(8) as pool:
        for whole in pool.map(lambda _: a.redistribute(MODEL).gather(), range(32)):
            assert_identical(whole, x)


def test_an_uninitialised_array_raises_and_does_not_crash():
    with pytest.raises(AttributeError):
        object.__new__(hl.DistArray).gather()


def test_without_a_layout_a_rank_holds_everything():
    assert Placement((7, 4, 3)).local_shape == (7, 4, 3)
    assert Placement((7, 4, 3)).index == (slice(0, 7, 1), slice(0, 12, 1))
    assert Placement(()).index == (slice(0, 1, 1), slice(0, 1, 1))


def test_one_process_works_without_mpi(tmp_path):
    run_script(f"""
        import sys
        sys.modules["mpi4py"] = None
        grid, x = hl.Grid(), np.arange(12.0).reshape(2, 3, 2)
        assert (grid.comm, grid.height, grid.width, grid.row, grid.col) == (None, 1, 1, 0, 0)
        layer = hl.UniformHash("float64", "model_parallel")
        layer(hl.DistArray.scatter(x, grid, "data_parallel")).save({str(tmp_path / "y")!r})
        y = hl.DistArray.load({str(tmp_path / "y")!r}, grid, "data_parallel")
        assert np.array_equal(y.gather(), hl.reference.uniform_hash(x))
    """)


def repeat_calls(comm):
    """Rank 0 measures, and rank 1 follows it for as many calls as that takes."""
    grid, layer = hl.Grid(comm, 2), hl.UniformHash(layout=MODEL)

    def succeed_and_fail():
        layer.backward(layer(hl.DistArray.scatter(X, grid, DATA))).gather(root=None)
        with contextlib.suppress(ValueError):
            hl.DistArray.from_local(X, 3, grid, DATA)

    if comm.rank == 0:
        assert_no_leak(lambda: comm.bcast(True) and succeed_and_fail(), X, grid, layer, calls=100)
    while comm.bcast(False):
        succeed_and_fail()


@pytest.mark.mpi
@pytest.mark.memory
def test_nothing_leaks():
    run_ranks(2, repeat_calls)


def scatter_foreign(comm, library):
    if library == "torch":
        from torch import Tensor as Kind
        from torch import from_numpy as convert
    else:
        from jax import Array as Kind
        from jax.numpy import asarray as convert
    grid, layer = hl.Grid(comm, 2), hl.UniformHash(layout=MODEL)
    a = hl.DistArray.scatter(convert(X) if comm.rank == 0 else None, grid, DATA)
    y = layer(a)
    whole = y.gather(root=None)
    assert all(isinstance(x, Kind) for x in (a.local, y.local, whole, layer.backward(y).local))
    assert_identical(np.asarray(whole), hl.reference.uniform_hash(X))
    block, total = y.to_blocks(), grid.sum(whole)
    joined = hl.DistArray.from_blocks(block, grid, MODEL).local
    assert all(isinstance(x, Kind) for x in (block, total, joined))
    assert_identical(np.asarray(joined), np.asarray(y.local))
    assert_identical(np.asarray(total), 2 * hl.reference.uniform_hash(X))
    with shared_folder(comm) as folder:
        a.save(folder / "x.npy")
        assert_identical(np.load(folder / "x.npy"), X)


@pytest.mark.mpi
@pytest.mark.heavy
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_shards_keep_their_library(library):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    run_ranks(2, scatter_foreign, library, env={"JAX_PLATFORMS": "cpu"})


def move_over_2_gib(comm):
    """One sample, so that all of it goes from one rank to one other."""
    size, period, grid = 2**31 + 2**20, 251 * 4096, hl.Grid(comm)
    pattern = (np.arange(period) % 251).astype(np.uint8)
    x = np.resize(pattern, (1, size)) if comm.rank == 1 else None
    a = hl.DistArray.scatter(x, grid, DATA, root=1)
    assert a.local.shape == (1 - comm.rank, size)
    for row in a.local:
        for start in range(0, size, period):
            assert np.array_equal(row[start : start + period], pattern[: size - start])


@pytest.mark.mpi
@pytest.mark.heavy
@pytest.mark.memory
def test_more_than_2_gib_between_two_ranks():
    run_ranks(2, move_over_2_gib)
