"""The same arrays on 1, 2, 3, 4, 6 and 7 real ranks, on grids of every height."""

import io
import itertools
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._distributed import exchange
from support.distributed import (
    LAYOUTS,
    assert_holds,
    assert_identical,
    grids,
    message_limit,
    noise,
    on_rank_0,
    placements,
    shared_folder,
    spread,
    watched,
)
from support.mpi import Ranks

LAUNCHES = {size: Ranks(size) for size in (1, 2, 3, 4, 6, 7)}
ARRAYS = [
    noise((23, 5, 3), "float32"),
    noise((16, 9), "float64"),
    noise((2, 13), "int16"),  # fewer samples than ranks
    noise((11,), "int64"),  # fewer features than rows
    noise((0, 4), "float32"),
    noise((5, 0, 2), "uint8"),
]


def on_every_rank_count(function):
    tests = {size: launch.test(function) for size, launch in LAUNCHES.items()}

    @pytest.mark.mpi
    @pytest.mark.parametrize("ranks", tests)
    def test(ranks):
        tests[ranks]()

    test.on_rank = function
    return test


def cases(comm, arrays=ARRAYS):
    return [(x, grid, layout) for grid, layout in placements(comm) for x in arrays]


@on_every_rank_count
def test_default_grid_is_lbanns(comm):
    height = {1: 1, 2: 1, 3: 1, 4: 2, 6: 2, 7: 7}[comm.size]
    grid = hl.Grid()
    assert hl.reference.grid_height(comm.size) == height
    assert (grid.comm, grid.height, grid.width) == (comm, height, comm.size // height)
    assert (grid.row, grid.col) == (comm.rank % height, comm.rank // height)


@on_every_rank_count
def test_scatter_gives_each_rank_its_slice(comm):
    root = comm.size - 1
    for x, grid, layout in cases(comm):
        a = hl.DistArray.scatter(x if comm.rank == root else None, grid, layout, root=root)
        assert_holds(a, x, grid, layout)
        assert not np.shares_memory(a.local, x)


@on_every_rank_count
def test_index_selects_the_shard(comm):
    for x, grid, layout in cases(comm, ARRAYS[:4]):
        a = spread(x, grid, layout)
        assert x.reshape(len(x), -1)[a.index].tobytes() == a.local.tobytes()


@on_every_rank_count
def test_gather_rebuilds_the_array_on_the_root_or_on_all(comm):
    for x, grid, layout in cases(comm):
        a = spread(x, grid, layout)
        assert_identical(a.gather(root=None), x)
        whole = a.gather(root=comm.size // 2)
        if comm.rank == comm.size // 2:
            assert_identical(whole, x)
        else:
            assert whole is None


@on_every_rank_count
def test_redistribute_between_all_layouts_and_heights(comm):
    targets = placements(comm)
    for x, grid, layout in cases(comm):
        a = spread(x, grid, layout)
        for new_grid, new_layout in targets:
            assert_holds(a.redistribute(new_layout, new_grid), x, new_grid, new_layout)


@on_every_rank_count
def test_only_entries_that_change_owner_are_sent(comm):
    comm, sent = watched(comm)
    ids = np.arange(23 * 15).reshape(23, 5, 3)
    for before, after in itertools.product(placements(comm), repeat=2):
        a, owned = spread(ids, *before), comm.allgather(spread(ids, *after).local)
        sent.clear()
        a.redistribute(after[1], after[0])
        owed = {peer: np.isin(a.local, theirs).sum() * 8 for peer, theirs in enumerate(owned)}
        assert dict(sent) == {peer: n for peer, n in owed.items() if n and peer != comm.rank}


@on_every_rank_count
def test_bytes_sent_between_the_layouts_follow_the_manuals_formula(comm):
    comm, sent = watched(comm)
    x, p, q = noise((84, 84)), comm.size, comm.rank
    for grid, (before, after) in itertools.product(grids(comm), itertools.permutations(LAYOUTS)):
        sent.clear()
        spread(x, grid, before).redistribute(after)
        kept = x.nbytes // p // grid.height if q % grid.width == q // grid.height else 0
        assert sum(size for _, size in sent) == x.nbytes // p - kept


@on_every_rank_count
def test_messages_are_cut_at_the_limit(comm):
    comm, sent = watched(comm)
    x, tall = noise((9, 29)), hl.Grid(comm, comm.size)
    with message_limit(14), mock.patch.object(exchange, "PEERS", 2):
        for grid, layout in placements(comm):
            a = hl.DistArray.scatter(x, grid, layout).redistribute("model_parallel", tall)
            assert_holds(a, x, tall, "model_parallel")
        assert_identical(a.gather(root=None), x)
    assert comm.size == 1 or max(size for _, size in sent) == 12


@on_every_rank_count
def test_save_writes_the_bytes_that_numpy_would(comm):
    with shared_folder(comm) as folder, message_limit(200):
        for x, grid, layout in cases(comm):
            spread(x, grid, layout).save(folder / "x.npy")
            np.save(expected := io.BytesIO(), x)
            assert (folder / "x.npy").read_bytes() == expected.getvalue()
        assert [path.name for path in folder.iterdir()] == ["x.npy"]


@on_every_rank_count
def test_load_takes_c_and_fortran_order_in_either_byte_order(comm):
    targets = placements(comm)
    with shared_folder(comm) as folder, message_limit(200):
        for x, (order, ends) in itertools.product(ARRAYS, ["C<", "F>"]):
            stored = x.astype(x.dtype.newbyteorder(ends), order=order)
            on_rank_0(comm, np.save, folder / "x.npy", stored)
            for grid, layout in targets:
                assert_holds(hl.DistArray.load(folder / "x.npy", grid, layout), x, grid, layout)


@on_every_rank_count
def test_the_hash_is_that_of_one_process_in_any_layout(comm):
    floats = [x for x in ARRAYS if x.dtype.kind == "f"] + [noise((2, 13), "float64")]
    for (x, grid, layout), own in itertools.product(cases(comm, floats), LAYOUTS):
        layer, expected = hl.UniformHash(x.dtype, own), hl.reference.uniform_hash(x)
        y = layer(spread(x, grid, layout))
        assert_holds(y, expected, grid, own)
        assert_identical(y.gather(root=None), expected)
        assert_holds(layer.backward(y), np.zeros_like(x), grid, layout)
