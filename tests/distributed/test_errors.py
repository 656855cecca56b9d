"""A mistake on one rank raises on every rank, names that rank, and hangs none."""

import contextlib
import errno
import os
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from support.distributed import (
    assert_holds,
    assert_identical,
    expected_shard,
    file_size_limit,
    message_limit,
    noise,
    on_rank_0,
    raises_from,
    shared_folder,
    spread,
)
from support.mpi import Ranks

three = Ranks(3)
X = noise((50, 6))
DATA, MODEL = "data_parallel", "model_parallel"


def on_last(comm, odd, usual):
    return odd if comm.rank == 2 else usual


def last_only(comm, context):
    return on_last(comm, context, contextlib.nullcontext())


@three.test
def test_height_that_does_not_divide_the_ranks(comm):
    with raises_from(2, ValueError, "must divide the number of ranks, 3, but is 2.* 1, 3"):
        hl.Grid(comm, on_last(comm, 2, 3))


@three.test
def test_height_that_differs(comm):
    with raises_from(2, ValueError, "height must be the same"):
        hl.Grid(comm, on_last(comm, 1, 3))


@three.test
def test_shard_of_the_wrong_shape(comm):
    grid = hl.Grid(comm)
    local = expected_shard(X, grid, DATA)
    with raises_from(2, ValueError, r"shape \(16, 6\).*cyclic.*\(15, 6\)"):
        hl.DistArray.from_local(on_last(comm, local[1:], local), X.shape, grid, DATA)


@three.test
def test_dtype_shape_or_layout_that_differs(comm):
    grid = hl.Grid(comm)
    local = expected_shard(X, grid, DATA)
    with raises_from(2, ValueError, "dtype must be the same.*float32.*int32"):
        hl.DistArray.from_local(on_last(comm, local.view("i4"), local), X.shape, grid, DATA)
    with raises_from(2, ValueError, "shape must be the same"):
        hl.DistArray.from_local(local, on_last(comm, (49, 6), X.shape), grid, DATA)
    with raises_from(2, ValueError, "layout must be the same"):
        hl.DistArray.from_local(local, X.shape, grid, on_last(comm, MODEL, DATA))


@three.test
def test_scatter_of_what_is_no_array_on_the_root(comm):
    with raises_from(2, TypeError, "x must be an array"):
        hl.DistArray.scatter(on_last(comm, None, X), hl.Grid(comm), DATA, root=2)


@three.test
def test_root_that_differs_or_does_not_exist(comm):
    a = spread(X, hl.Grid(comm), DATA)
    with raises_from(2, ValueError, "root must be the same"):
        hl.DistArray.scatter(X, a.grid, DATA, root=on_last(comm, 2, 0))
    with raises_from(2, ValueError, "root must be a rank from 0 to 2"):
        a.gather(root=on_last(comm, 3, 0))


@three.test
def test_redistribution_to_different_places(comm):
    a, tall, other = spread(X, hl.Grid(comm), DATA), hl.Grid(comm, 3), hl.Grid(comm.Dup())
    with raises_from(2, ValueError, "layout must be the same"):
        a.redistribute(on_last(comm, DATA, MODEL))
    with raises_from(2, ValueError, "height must be the same"):
        a.redistribute(MODEL, on_last(comm, None, tall))
    with raises_from(2, ValueError, "same communicator"):
        a.redistribute(MODEL, on_last(comm, other, tall))
    with raises_from(2, TypeError, "must be a hashlayer.Grid"):
        a.redistribute(MODEL, on_last(comm, comm, tall))
    assert_holds(a.redistribute(MODEL, tall), X, tall, MODEL)


@three.test
def test_ranks_in_different_calls(comm):
    a = spread(X, hl.Grid(comm), DATA)
    with raises_from(2, ValueError, "call must be the same.*gather.*redistribute"):
        a.redistribute(MODEL) if comm.rank == 2 else a.gather()


@three.test
def test_shard_that_was_changed_in_place(comm):
    a = spread(X, hl.Grid(comm), DATA)
    if comm.rank == 2:
        a.local.resize((4, 6), refcheck=False)
    with raises_from(2, ValueError, "must have shape"):
        a.gather()


@three.test
def test_gather_that_does_not_fit_in_memory(comm):
    local = np.broadcast_to(np.float32(0), (2**30, 2**25))
    a = hl.DistArray.from_local(local, (3 * 2**30, 2**25), hl.Grid(comm), DATA)
    with pytest.raises(MemoryError):
        a.gather(root=2)


@three.test
def test_missing_file(comm):
    with shared_folder(comm) as folder:
        on_rank_0(comm, np.save, folder / "x.npy", X)
        with raises_from(2, FileNotFoundError, "absent.npy"):
            hl.DistArray.load(folder / on_last(comm, "absent.npy", "x.npy"), hl.Grid(comm), DATA)


@three.test
def test_path_that_differs(comm):
    with shared_folder(comm) as folder:
        with raises_from(1, ValueError, "path must be the same"):
            spread(X, hl.Grid(comm), DATA).save(folder / f"{comm.rank}.npy")
        comm.Barrier()  # rank 0 removes the temporary file after the others have raised
        assert not list(folder.iterdir())


@three.test
def test_truncated_file(comm):
    with shared_folder(comm) as folder:
        on_rank_0(comm, np.save, folder / "x.npy", X)
        for size in (128 + X.nbytes - 1, 128, 20, 0):
            on_rank_0(comm, os.truncate, folder / "x.npy", size)
            with raises_from(0, ValueError, "x.npy.* truncated"):
                hl.DistArray.load(folder / "x.npy", hl.Grid(comm), DATA)


@three.test
def test_file_that_shrinks_while_it_is_read(comm):
    preadv = os.preadv
    ending = mock.patch("os.preadv", lambda fd, into, at: preadv(fd, into, at) if at < 700 else 0)
    with shared_folder(comm) as folder, message_limit(100):
        on_rank_0(comm, np.save, folder / "x.npy", X)
        with last_only(comm, ending), raises_from(2, ValueError, "truncated"):
            hl.DistArray.load(folder / "x.npy", hl.Grid(comm), DATA)


def full_disk_in(function):
    return mock.patch(function, side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))


@three.test
def test_full_disk_leaves_the_old_file(comm):
    a, old = spread(X, hl.Grid(comm), DATA), np.arange(3)
    for rank, number, failure in [
        (2, errno.EFBIG, file_size_limit(700)),
        (0, errno.ENOSPC, full_disk_in("os.pwrite")),
        (1, errno.ENOSPC, full_disk_in("os.pwrite")),
        (2, errno.ENOSPC, full_disk_in("os.fsync")),
        (0, errno.ENOSPC, full_disk_in("os.replace")),
    ]:
        with shared_folder(comm) as folder, message_limit(100):
            on_rank_0(comm, np.save, folder / "x.npy", old)
            with (
                failure if comm.rank == rank else contextlib.nullcontext(),
                raises_from(rank, OSError, "x.npy") as caught,
            ):
                a.save(folder / "x.npy")
            comm.Barrier()
            assert caught.value.errno == number
            assert os.listdir(folder) == ["x.npy"]
            assert_identical(np.load(folder / "x.npy"), old)


@three.test
def test_folder_that_one_rank_cannot_see(comm):
    a, blind = spread(X, hl.Grid(comm), DATA), mock.patch("os.open", side_effect=FileNotFoundError)
    with (
        shared_folder(comm) as folder,
        last_only(comm, blind),
        raises_from(2, FileNotFoundError, "a folder that all ranks share"),
    ):
        a.save(folder / "x.npy")


@three.test
def test_the_users_pending_messages_are_untouched(comm):
    grid, received = hl.Grid(comm, 3), np.zeros(1, int)
    request = comm.Irecv(received)
    assert_holds(spread(X, grid, DATA).redistribute(MODEL), X, grid, MODEL)
    comm.Send(np.array([7]), (comm.rank + 1) % 3)
    request.Wait()
    assert received == 7


@three.test
def test_sub_communicators_work_apart(comm):
    part = comm.Split(comm.rank % 2, -comm.rank)
    grid, x = hl.Grid(part, part.size), noise((9, 5), seed=part.size)
    a = hl.DistArray.scatter(x, grid, DATA).redistribute(MODEL)
    assert_holds(a, x, grid, MODEL)
    part.Free()
    with pytest.raises(ValueError, match="freed"):
        a.gather()
