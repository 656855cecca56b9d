"""However the hash command is stopped, the job ends and its unfinished file goes."""

import os
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._cli import main
from support.distributed import LAYOUTS, message_limit, noise, on_rank_0, shared_folder
from support.mpi import Ranks, mpiexec

two = Ranks(2)


@pytest.fixture
def line(tmp_path):
    """The arguments for a job that would take minutes. Its input takes no room on disk."""
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "float32", (2**32,))
    return ["hash", tmp_path / "x.npy", tmp_path / "y.npy", "-q"]


def send_once_writing(number, process, folder):
    try:
        while not any(path.stat().st_size > 128 for path in folder.glob(".y.npy.*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
    finally:
        process.send_signal(number)


@pytest.mark.mpi
def test_one_process_stops_on_sigterm(tmp_path, line):
    with subprocess.Popen([sys.executable, "-m", "hashlayer", *line]) as process:
        send_once_writing(signal.SIGTERM, process, tmp_path)
    assert (process.returncode, os.listdir(tmp_path)) == (130, ["x.npy"])


@two.test
def test_a_signal_to_one_rank_at_any_vote_stops_both(comm):
    channel, x = hl.Grid(comm)._group.channel, noise((9, 4))
    maximize = channel.maximize

    def signalled_at(vote, options):
        calls = []

        def signalling(numbers):
            calls.append(None)
            if len(calls) == vote and comm.rank == vote % 2:
                signal.raise_signal([signal.SIGINT, signal.SIGTERM][vote // 2 % 2])
            maximize(numbers)

        arguments = ["hashlayer", "hash", str(folder / "x.npy"), str(folder / "y.npy"), "-q"]
        with (
            mock.patch("sys.argv", arguments + options),
            mock.patch.object(channel, "maximize", signalling),
        ):
            return main(), len(calls)

    with shared_folder(comm) as folder, message_limit(64):
        on_rank_0(comm, np.save, folder / "x.npy", x)
        for options in [], ["--layout", LAYOUTS[1]]:
            status, votes = signalled_at(0, options)
            assert status == 0 and votes > 10
            for vote in range(2, votes):  # the first makes the Grid, and nothing follows the last
                assert signalled_at(vote, options)[0] == 130
                assert sorted(os.listdir(folder)) == ["x.npy", "y.npy"]
                comm.Barrier()


@pytest.mark.heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_to_the_launcher_ends_the_job(tmp_path, line, number):
    mpiexec(
        2,
        *("-m", "hashlayer", *line),
        timeout=20,
        meanwhile=lambda process: send_once_writing(number, process, tmp_path),
    )
    assert os.listdir(tmp_path) == ["x.npy"]


def with_a_fault_on_rank_1(patch):
    return f"""if True:
        import os, signal, sys, time
        from mpi4py import MPI
        from hashlayer import _cli, _io
        from hashlayer._distributed.exchange import Exchange
        pids = MPI.COMM_WORLD.allgather(os.getpid())
        if MPI.COMM_WORLD.rank == 1:
            {patch}
        sys.exit(_cli.main())
    """


@pytest.mark.heavy
def test_a_signal_ends_the_job_while_a_rank_is_stuck(tmp_path, line):
    stuck = "_io.File.write = lambda *_: (time.sleep(0.2), os.kill(pids[0], 15), time.sleep(99))"
    status, output = mpiexec(2, "-c", with_a_fault_on_rank_1(stuck), *line, timeout=20)
    assert (status, os.listdir(tmp_path)) == (130, ["x.npy"]), output


@pytest.mark.heavy
def test_a_failure_in_mid_transfer_aborts_the_job(tmp_path, line):
    script = with_a_fault_on_rank_1("Exchange._bytes = lambda *_: 1 / 0")
    status, output = mpiexec(2, "-c", script, *line, "--layout", LAYOUTS[0], timeout=20)
    assert (status, os.listdir(tmp_path)) == (1, ["x.npy"]), output
    assert "ZeroDivisionError" in output
