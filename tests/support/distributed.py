"""What the tests of distributed arrays share."""

import contextlib
import math
import resource
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _mpi
from hashlayer.reference import shard

LAYOUTS = ("data_parallel", "model_parallel")


def noise(shape, dtype="float32", seed=0):
    """Random bits, NaN payloads among them, that are the same on every rank."""
    dtype = np.dtype(dtype)
    data = np.random.default_rng(seed).bytes(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def grids(comm):
    """A grid of every possible height."""
    return [hl.Grid(comm, height) for height in range(1, comm.size + 1) if comm.size % height == 0]


def placements(comm):
    return [(grid, layout) for grid in grids(comm) for layout in LAYOUTS]


def expected_shard(x, grid, layout):
    return shard(x, layout, grid.comm.rank, grid.comm.size, grid.height)


def spread(x, grid, layout):
    """A DistArray whose shards the reference has cut."""
    return hl.DistArray.from_local(expected_shard(x, grid, layout).copy(), x.shape, grid, layout)


def assert_identical(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def assert_holds(array, x, grid, layout):
    assert (array.shape, array.dtype, array.grid, array.layout) == (x.shape, x.dtype, grid, layout)
    assert_identical(array.local, expected_shard(x, grid, layout))


def message_limit(size):
    """Lowers the most bytes in a message, and with it the size of a file's blocks."""
    return mock.patch.object(_mpi, "MAX_MESSAGE_BYTES", size)


@contextlib.contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def shared_folder(comm):
    with tempfile.TemporaryDirectory() if comm.rank == 0 else contextlib.nullcontext() as name:
        yield Path(comm.bcast(name))
        comm.Barrier()


def on_rank_0(comm, function, *args):
    """Runs `function` on rank 0 while the others wait."""
    comm.Barrier()
    if comm.rank == 0:
        function(*args)
    comm.Barrier()


@contextlib.contextmanager
def raises_from(rank, kind, match=""):
    """The body must raise `kind` with a message that names `rank`."""
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert f"rank {rank}" in str(caught.value)


def watched(comm):
    """A copy of `comm`, and a list that gets (peer, bytes) for each message of entries sent."""
    from mpi4py import MPI

    sent = []

    class Watched(MPI.Intracomm):
        def Isend(self, message, peer):
            sent.append((peer, message[1]))
            return super().Isend(message, peer)

    return Watched(comm.Dup()), sent
