"""Whatever makes one rank leave a collective, every rank raises."""

import dataclasses
import errno
import io
import os
import resource
import signal
import sys
import time
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _mpi
from support.distributed import LAYOUTS, message_limit, noise, on_rank_0, shared_folder, spread
from support.faults import fail_at_every_step
from support.mpi import Ranks, run_ranks

two = Ranks(2)
DATA, MODEL = LAYOUTS


def raised(group, errors):
    """What this rank raises if each has its own of `errors`, two agreements deep."""
    with pytest.raises(BaseException) as caught, group.agreement(), group.agreement():
        if errors[group.rank] is not None:
            raise errors[group.rank]
    return caught.value


@two.test
def test_an_exit_comes_before_a_lower_ranks_error_and_keeps_its_status(comm):
    error = raised(_mpi.resolve(comm), [ValueError("odd"), SystemExit(0)])
    assert (type(error), error.code) == (SystemExit, ["sys.exit(0) (on rank 1)", 0][comm.rank])


@two.test
def test_nested_agreements_name_the_rank_once(comm):
    assert str(raised(_mpi.resolve(comm), [None, ValueError("odd")])) == "odd (on rank 1)"


@two.test
def test_an_outer_agreements_values_are_compared_before_an_inner_ones(comm):
    group = _mpi.resolve(comm)
    with pytest.raises(ValueError, match=r"^shape .* rank 1 has 1$"), group.agreement() as outer:
        outer["shape"] = comm.rank
        with group.agreement() as inner:
            inner["shape"] = 7


@two.test
def test_an_error_that_cannot_be_described_is_raised_on_all(comm):
    class Mute(ValueError):
        def __str__(self):
            sys.exit("no words")

    @dataclasses.dataclass(frozen=True)
    class Frozen(ValueError):
        pass

    class Exiting(BaseException):
        pass

    impostor = type("Unknown", (ValueError,), {"__module__": "builtins"})
    group = _mpi.resolve(comm)
    for own, kind, words in [
        (Mute(), ValueError, "Mute"),
        (Frozen(), ValueError, "Frozen"),
        (impostor("odd"), ValueError, "odd"),
        (Exiting("odd"), BaseException, "odd"),
        (ExceptionGroup("several", [KeyError()]), Exception, "several"),
        (OSError(errno.EIO, "bad", Mute()), OSError, "OSError"),
        (ValueError("\ud800\x1b"), ValueError, r"\ud800\x1b"),
    ]:
        error = raised(group, [None, own])
        if comm.rank == 0:
            assert type(error) is kind and words in str(error) and "(on rank 1)" in str(error)
    with mock.patch("pickle.dumps", side_effect=MemoryError):
        error = raised(group, [None, KeyError()])
    assert type(error) is [RuntimeError, KeyError][comm.rank]


@two.test
def test_a_value_that_cannot_be_spelled_raises_on_all(comm):
    with pytest.raises(ValueError, match=r"digits.*\(on rank 1\)"):
        _mpi.resolve(comm).agree(seed=10 ** (5000 * comm.rank))


@two.test
def test_long_texts_are_cut_short(comm):
    group, long = _mpi.resolve(comm), "\U0001f600" * 10**5
    error = raised(group, [None, OSError(errno.EIO, long, long)])
    assert error.errno == errno.EIO and len(str(error)) < 3100
    with pytest.raises(ValueError, match="must be the same") as caught:
        group.agree(**{long: long + str(comm.rank)})
    assert len(str(caught.value)) < 1500


@two.test
def test_ctrl_c_on_a_rank_that_waits_for_a_transfer_raises_on_all(comm):
    a = spread(noise((6, 4)), hl.Grid(comm, 2), DATA)
    maximize = a.grid._group.channel.maximize

    def interrupted(numbers):
        """The signal comes while rank 0 is inside MPI, since rank 1 sends it before it joins."""
        patch.stop()
        if comm.rank == 0:
            comm.send(os.getpid(), 1)
        else:
            pid = comm.recv()
            time.sleep(0.3)
            os.kill(pid, signal.SIGINT)
        maximize(numbers)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    patch = mock.patch.object(a.grid._group.channel, "maximize", interrupted)
    patch.start()
    with pytest.raises(KeyboardInterrupt):
        a.redistribute(MODEL)
    signal.signal(signal.SIGINT, previous)
    assert a.gather(None).tobytes() == noise((6, 4)).tobytes()


@two.test
def test_a_rank_that_fails_in_mid_transfer_says_so_and_sends_nothing_more(comm):
    group = _mpi.resolve(comm.Dup())
    with pytest.raises(ZeroDivisionError) as caught, group.agreement(), group.transfer():
        raise ZeroDivisionError
    assert ["other ranks may be waiting" in note for note in caught.value.__notes__] == [True]
    with pytest.raises(RuntimeError, match="cut short"):
        group.agree()


class Summing(hl.Layer):
    def forward_local(self, x, out):
        return x + self.locate(x).grid.sum(np.float32(1))

    def backward_local(self, grad):
        return grad


def every_collective(comm, folder):
    grid, x = hl.Grid(comm, 2), noise((5, 4))
    a, ids = spread(x, grid, DATA), spread(np.arange(10).reshape(5, 2), grid, DATA)
    on_rank_0(comm, np.save, folder / "f.npy", np.asfortranarray(np.ones((5, 4))))
    summing, projection = Summing(layout=MODEL), hl.RandomProjection(3, layout=MODEL)
    vectors = projection(ids)
    counter, timer = hl.Counter(comm), hl.Timer(comm, trace=True)
    with timer("step"):
        pass
    counter.add(f"only{comm.rank}", 1, "gather")

    def weights(initializer, layout=DATA):
        return hl.Weights("w", (5, 4), initializer=initializer, grid=grid, layout=layout)

    items = {"a": weights(hl.init.Normal()), "b": weights(None, None), "layer": projection}
    return {
        "Grid": lambda: hl.Grid(comm),
        "sum": lambda: grid.sum(np.ones(3)),
        "scatter": lambda: hl.DistArray.scatter(x, grid, MODEL),
        "from_local": lambda: hl.DistArray.from_local(a.local, a.shape, grid, DATA),
        "from_blocks": lambda: hl.DistArray.from_blocks(x, grid, MODEL),
        "to_blocks": a.to_blocks,
        "gather": a.gather,
        "redistribute": lambda: a.redistribute(MODEL),
        "DistArray.save": lambda: a.save(folder / "a.npy"),
        "DistArray.load": lambda: hl.DistArray.load(folder / "f.npy", grid, MODEL),
        "forward": lambda: summing(a),
        "backward": lambda: summing.backward(a),
        "forward_shard": lambda: projection(ids),
        "zero gradient": lambda: projection.backward(vectors),
        "random Weights": lambda: weights(hl.init.Normal()),
        "Weights from a file": lambda: weights(hl.init.NumpyFile(folder / "f.npy")),
        "Weights.gather": items["a"].gather,
        "save": lambda: hl.save(folder / "c.npz", items),
        "load": lambda: hl.load(folder / "c.npz", grid=grid, layout="saved"),
        "save_trace": lambda: timer.save_trace(folder / "trace.json"),
        "aggregate": lambda: counter.aggregate(1),
        "aggregate_and_print": lambda: timer.aggregate_and_print(hl.JsonPrinter(io.StringIO())),
    }


def sweep(comm):
    with shared_folder(comm) as folder, message_limit(32):
        calls = every_collective(comm, folder)
        return fail_at_every_step(_mpi.resolve(comm), calls, comm.allgather)


@pytest.mark.heavy
def test_a_fault_at_any_step_of_any_collective_raises_on_all():
    steps, _ = run_ranks(2, sweep, timeout=240)
    assert steps > 1500


def aggregate_with_little_memory(comm):
    counter, outcomes = hl.Counter(comm), []
    counter.aggregate()  # a rank that cannot import the package's modules never joins the call
    for i in range(120_000):
        counter.add(f"name{i}", i, "gather")
    before = resource.getrlimit(resource.RLIMIT_AS)
    for culprit in range(2):
        for megabytes in (0, 4, 10, 16, 22, 28, 34, 200):
            if comm.rank == culprit:
                with open("/proc/self/statm") as file:
                    size = int(file.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (size + megabytes * 2**20, before[1]))
            try:
                counter.aggregate()
                outcomes.append("done")
            except MemoryError:
                outcomes.append("no memory")
            finally:
                resource.setrlimit(resource.RLIMIT_AS, before)
    return outcomes


@pytest.mark.heavy
@pytest.mark.memory
def test_however_little_memory_a_rank_has_left_all_ranks_end_alike():
    # This setting makes malloc give each large block back, so that the limit means what it says.
    first, second = run_ranks(
        2, aggregate_with_little_memory, env={"MALLOC_MMAP_THRESHOLD_": "65536"}
    )
    assert first == second
    assert set(first) == {"done", "no memory"}
