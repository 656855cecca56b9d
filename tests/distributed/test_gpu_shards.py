"""Shards in GPU memory, staged through the host or handed to a CUDA-aware MPI."""

import contextlib
import ctypes
import os
import types
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _mpi
from support import gpu
from support.distributed import (
    LAYOUTS,
    assert_identical,
    expected_shard,
    message_limit,
    noise,
    placements,
    raises_from,
    shared_folder,
    spread,
)
from support.mpi import Ranks, run_ranks

pytestmark = pytest.mark.gpu
three = Ranks(3)
DATA, MODEL = LAYOUTS
X = noise((8, 5, 2))


def assert_on_gpu(array, x, grid, layout):
    assert isinstance(array.local, hl.DeviceArray)
    assert (array.shape, array.dtype, array.layout) == (x.shape, x.dtype, layout)
    assert_identical(array.local.numpy(), expected_shard(x, grid, layout))


def opted_in(value):
    return mock.patch.dict(os.environ, HASHLAYER_CUDA_AWARE_MPI=value)


@contextlib.contextmanager
def cuda_aware(comm):
    """A communicator that takes only GPU addresses, and a list that counts its messages.

    Like UCX, it works in whichever context the caller has made current.
    """
    from mpi4py import MPI

    sent, arriving = [], []

    def copy(function, to, source, size):
        gpu.call(function, to, source, ctypes.c_size_t(size), None)
        gpu.call("cuStreamSynchronize", None)

    class Aware(MPI.Intracomm):
        def Isend(self, message, peer):
            sent.append(host := np.empty(message[1], np.uint8))
            copy(
                "cuMemcpyDtoHAsync_v2", host.ctypes, ctypes.c_void_p(message[0].address), host.size
            )
            return super().Isend(host, peer)

        def Irecv(self, message, peer):
            assert gpu.create("cuCtxGetCurrent")
            arriving.append((message[0].address, host := np.empty(message[1], np.uint8)))
            return super().Irecv(host, peer)

    def wait_all(requests):
        MPI.Request.Waitall(requests)
        while arriving:
            address, host = arriving.pop()
            copy("cuMemcpyHtoDAsync_v2", ctypes.c_void_p(address), host.ctypes, host.size)

    module = types.SimpleNamespace(**vars(MPI))
    module.Request = types.SimpleNamespace(Waitall=wait_all)
    with opted_in("force"), mock.patch.object(_mpi, "mpi", lambda: module):
        yield Aware(comm.Dup()), sent


def on_gpu_0(x, grid, layout):
    local = hl.DeviceArray(expected_shard(x, grid, layout), "cuda:0")
    return hl.DistArray.from_local(local, x.shape, grid, layout)


def check_every_move(comm):
    everywhere = placements(comm)
    for x in (X, noise((2, 1), "int16"), noise((0, 3), "float64")):
        for grid, layout in everywhere:
            a = hl.DistArray.scatter(hl.DeviceArray(x, "cuda:0"), grid, layout, device="cuda:0")
            assert_on_gpu(a, x, grid, layout)
            assert_identical(a.gather(root=None).numpy(), x)
            for new_grid, new_layout in everywhere:
                assert_on_gpu(a.redistribute(new_layout, new_grid), x, new_grid, new_layout)


@three.test
def test_blocks_and_sums_stay_on_the_gpu(comm):
    grid, own = hl.Grid(comm, 3), np.array_split(X, 3)[comm.rank]
    a = hl.DistArray.from_blocks(hl.DeviceArray(own), grid, MODEL)
    assert_on_gpu(a, X, grid, MODEL)
    assert_identical(a.to_blocks().numpy(), own)
    assert grid.sum(hl.DeviceArray(np.arange(4) + comm.rank)).numpy().tolist() == [3, 6, 9, 12]


@three.test
def test_shards_are_staged_through_the_host(comm):
    check_every_move(comm)


@three.test
def test_a_cuda_aware_mpi_gets_gpu_addresses(comm):
    with cuda_aware(comm) as (aware, sent), message_limit(32):
        check_every_move(aware)
    assert sent


@three.test
def test_mpi_runs_in_the_context_of_each_ranks_gpu_and_the_callers_is_restored(comm):
    with cuda_aware(comm) as (aware, sent), gpu.context(0):
        grid, before = hl.Grid(aware, 3), gpu.create("cuCtxGetCurrent").value
        a = hl.DistArray.scatter(hl.DeviceArray(X, "cuda"), grid, DATA, device="cuda")
        assert_on_gpu(a.redistribute(MODEL), X, grid, MODEL)
        assert sent and gpu.create("cuCtxGetCurrent").value == before


@three.test
def test_a_context_that_cannot_be_entered_hangs_no_rank(comm):
    with contextlib.ExitStack() as stack:
        if comm.rank == 1:  # Its MPI is a plain one, which a GPU address would crash.
            stack.enter_context(opted_in("force"))
            stack.enter_context(mock.patch("hashlayer._core.gpu_enter", side_effect=hl.DeviceError))
        used = comm.Dup() if comm.rank == 1 else stack.enter_context(cuda_aware(comm))[0]
        a = on_gpu_0(X, hl.Grid(used, 3), DATA)
        with raises_from(1, hl.DeviceError):
            a.redistribute(MODEL)


@three.test
def test_strided_shards_take_either_route(comm):
    with contextlib.ExitStack() as stack:
        for route in ("host", "direct"):
            used = comm if route == "host" else stack.enter_context(cuda_aware(comm))[0]
            for grid, layout in placements(used):
                backwards = expected_shard(X, grid, layout).T[::-1]
                local = gpu.InterfaceArray(backwards, lambda a: a[::-1].T)
                a = hl.DistArray.from_local(local, X.shape, grid, layout)
                assert_identical(a.gather(root=None).numpy(), X)


@three.test
def test_scatter_follows_the_root_to_each_ranks_gpu(comm):
    grid, own = hl.Grid(comm, 3), hl.DeviceArray(X, "cuda").device
    a = hl.DistArray.scatter(hl.DeviceArray(X) if comm.rank == 1 else None, grid, MODEL, root=1)
    assert_on_gpu(a, X, grid, MODEL)
    assert a.local.device == own


@three.test
def test_scatter_goes_to_the_device_that_is_named(comm):
    grid = hl.Grid(comm)
    assert_on_gpu(hl.DistArray.scatter(X.astype(">f4"), grid, DATA, device="GPU"), X, grid, DATA)
    a = hl.DistArray.scatter(hl.DeviceArray(X), grid, DATA, device="cpu")
    assert_identical(a.local, expected_shard(X, grid, DATA))


@three.test
def test_pending_work_on_a_shard_is_waited_for(comm):
    grid = hl.Grid(comm, 3)
    buffer = gpu.Buffer(expected_shard(X, grid, DATA))
    a = hl.DistArray.from_local(gpu.InterfaceArray(buffer), X.shape, grid, DATA)
    buffer.fill_late(0x11)
    assert a.redistribute(MODEL).local.numpy().tobytes().strip(b"\x11") == b""


@three.test
def test_ranks_may_differ_in_place(comm):
    grid = hl.Grid(comm, 3)
    b = (on_gpu_0 if comm.rank == 1 else spread)(X, grid, DATA).redistribute(MODEL)
    assert isinstance(b.local, hl.DeviceArray) == (comm.rank == 1)
    assert_identical(np.asarray(b.local), expected_shard(X, grid, MODEL))


@three.test
def test_load_hash_and_save_on_the_gpu(comm):
    grid, layer = hl.Grid(comm, 3), hl.UniformHash(layout=MODEL)
    expected = hl.reference.uniform_hash(X)
    with shared_folder(comm) as folder:
        spread(X, grid, DATA).save(folder / "x.npy")
        y = layer(hl.DistArray.load(folder / "x.npy", grid, DATA, device="cuda"))
        assert_on_gpu(y, expected, grid, MODEL)
        assert_on_gpu(layer.backward(y), np.zeros_like(X), grid, DATA)
        y.save(folder / "y.npy")
        assert_identical(np.load(folder / "y.npy"), expected)


@three.test
def test_a_gpu_that_one_rank_lacks_raises_on_all(comm):
    with raises_from(2, hl.DeviceError):
        hl.DistArray.scatter(X, hl.Grid(comm), DATA, device="cuda:99" if comm.rank == 2 else "cuda")


@three.test
def test_opting_in_is_refused_where_it_would_crash(comm):
    a = on_gpu_0(X, hl.Grid(comm, 3), DATA)
    with opted_in("yes" if comm.rank == 1 else "0"), raises_from(1, ValueError, "0, 1 or force"):
        a.redistribute(MODEL)
    unaware = types.SimpleNamespace(MPIX_Query_cuda_support=lambda: 0)
    with (
        opted_in("1"),
        mock.patch("ctypes.CDLL", return_value=unaware),
        raises_from(0, ValueError, "not CUDA-aware"),
    ):
        a.redistribute(MODEL)


def fail_in_mid_exchange(comm):
    with cuda_aware(comm) as (aware, _), message_limit(16):
        grid = hl.Grid(aware, 2)
        a = on_gpu_0(X, grid, DATA)
        if comm.rank == 1:
            gpu.standin().standin_fail(b"cuLaunchKernel", 719, 2)
        with raises_from(1, hl.DeviceError):
            a.redistribute(MODEL)


@pytest.mark.mpi
def test_a_gpu_that_fails_in_mid_exchange_hangs_no_rank():
    gpu.standin()
    run_ranks(2, fail_in_mid_exchange)
