"""DistArray.from_blocks and to_blocks, for programs whose ranks hold runs of samples."""

import numpy as np

import hashlayer as hl
from support.distributed import (
    LAYOUTS,
    assert_holds,
    assert_identical,
    message_limit,
    noise,
    placements,
    raises_from,
    spread,
    watched,
)
from support.mpi import Ranks

four = Ranks(4)
DATA, MODEL = LAYOUTS
X = noise((11, 2, 3))


@four.test
def test_blocks_of_any_sizes_are_joined_in_rank_order(comm):
    for grid, layout in placements(comm):
        for cuts in ([3, 6, 9], [0, 0, 0], [11, 11, 11], [1, 1, 10]):
            block = np.split(X, cuts)[comm.rank]
            assert_holds(hl.DistArray.from_blocks(block, grid, layout), X, grid, layout)


@four.test
def test_to_blocks_gives_the_blocks_of_array_split(comm):
    for grid, layout in placements(comm):
        for x in X, X[:2], X[:0], X[:, :0], X[:, 0, 0], noise((8, 1), ">i2"):
            block = spread(x, grid, layout).to_blocks()
            assert_identical(block, np.array_split(x, 4)[comm.rank])
            assert_holds(hl.DistArray.from_blocks(block, grid, layout), x, grid, layout)


@four.test
def test_blocks_may_be_strided_or_lists_and_are_copied(comm):
    grid, own = hl.Grid(comm), X[comm.rank :][:1]
    a = hl.DistArray.from_blocks(own, grid, DATA)  # no entry changes owner
    assert not np.shares_memory(a.local, own) and not np.shares_memory(a.to_blocks(), a.local)
    block = np.array_split(np.asfortranarray(X)[::-1], 4)[comm.rank]
    assert_holds(hl.DistArray.from_blocks(block, grid, MODEL), X[::-1], grid, MODEL)
    assert_holds(hl.DistArray.from_blocks([comm.rank], grid, DATA), np.arange(4), grid, DATA)


@four.test
def test_only_entries_that_change_owner_are_sent_in_bounded_messages(comm):
    comm, sent = watched(comm)
    x = noise((32, 6))
    with message_limit(40):
        a = hl.DistArray.from_blocks(np.split(x, 4)[comm.rank], hl.Grid(comm), DATA)
    assert_holds(a, x, a.grid, DATA)
    assert max(size for _, size in sent) <= 40
    assert sum(size for _, size in sent) == x.nbytes // 4 * 3 // 4


@four.test
def test_a_block_that_does_not_fit_the_others_raises_on_all(comm):
    grid = hl.Grid(comm)
    for kind, words, bad in [
        (
            ValueError,
            r"shape of a sample must be the same.*\(2, 3\).*\(3, 2\)",
            X.reshape(-1, 3, 2),
        ),
        (ValueError, "dtype must be the same", X.view("i4")),
        (ValueError, "axis of samples", X[0, 0, 0]),
        (TypeError, "without a mask", np.ma.array(X)),
    ]:
        with raises_from(2, kind, words):
            hl.DistArray.from_blocks(bad if comm.rank == 2 else X, grid, DATA)
