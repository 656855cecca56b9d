"""Runs test code on real MPI ranks, under a time limit.

    three = Ranks(3)

    @three.test
    def test_something(comm):  # runs on every rank; an exception on any rank fails the test
        assert comm.size == 3

All the tests of one `Ranks` share a launch. `run_ranks(2, function, *args)` is a launch of its own
and returns each rank's result. Functions must be at the top of a file, which each rank imports.
MPIEXEC names the launcher.
"""

import contextlib
import faulthandler
import os
import pickle
import runpy
import shlex
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

TIMEOUT = 60
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "true",
    "OMPI_MCA_mpi_yield_when_idle": "true",
    "OMPI_MCA_pml": "ob1",  # probing for network cards takes longer than most tests
    "OMPI_MCA_btl": "^openib,ofi,uct",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OPENBLAS_NUM_THREADS": "1",
}


def mpiexec(size, *arguments, env=None, timeout=TIMEOUT, meanwhile=None):
    """Runs `python *arguments` on `size` ranks. Returns the exit status and all the output.

    `meanwhile(process)` is called with the launcher once it has started.
    """
    launcher = shlex.split(os.environ.get("MPIEXEC", "mpiexec"))
    command = [*launcher, "-n", str(size), sys.executable, *map(str, arguments)]
    merged = {**ENVIRONMENT, **os.environ, **(env or {})}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            command, env=merged, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            if meanwhile:
                meanwhile(process)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout)
        finally:
            hung = process.poll() is None
            if hung:
                process.terminate()  # a launcher ends its ranks on SIGTERM, and cannot on SIGKILL
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()
                process.wait()
        log.seek(0)
        output = log.read()
    assert not hung, f"{size} ranks were still running after {timeout} s\n{output}"
    return process.returncode, output


def _launch(size, calls, env, timeout):
    """Each call's (failure or None, results), up to the first call that ended the launch."""
    named = [(f.__code__.co_filename, f.__name__, args) for f, args in calls]
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calls").write_bytes(pickle.dumps(named))
        limit = timeout * len(calls) + TIMEOUT  # the ranks' own watchdogs come first
        status, output = mpiexec(size, "-P", __file__, folder, timeout, env=env, timeout=limit)
        for index in range(len(calls)):
            paths = [Path(folder, f"{index}.{rank}") for rank in range(size)]
            ends = [pickle.loads(path.read_bytes()) for path in paths if path.exists()]
            failure = "".join(trace for trace, _ in ends)
            cut_short = len(ends) < size
            if cut_short or (status and index == len(calls) - 1):
                failure += f"the ranks hung or died (exit {status})"
            outcomes.append((failure and f"{failure}\n{output}", [result for _, result in ends]))
            if cut_short:
                break
    return outcomes


def run_ranks(size, function, *args, env=None, timeout=TIMEOUT):
    """Calls `function(comm, *args)` on `size` ranks and returns their results, in rank order."""
    [(failure, results)] = _launch(size, [(function, args)], env, timeout)
    assert not failure, failure
    return results


class Ranks:
    """Tests that share one launch. `timeout` is for each of them."""

    def __init__(self, size, *, env=None, timeout=TIMEOUT):
        self.size, self.env, self.timeout = size, env, timeout
        self.functions, self.failures = [], {}

    def test(self, function):
        """Turns `function(comm)` into a test marked `mpi`."""
        import pytest

        def test():
            while function not in self.failures:
                waiting = [f for f in self.functions if f not in self.failures]
                outcomes = _launch(self.size, [(f, ()) for f in waiting], self.env, self.timeout)
                self.failures.update(zip(waiting, (text for text, _ in outcomes), strict=False))
            if self.failures[function]:
                pytest.fail(self.failures[function], pytrace=False)

        self.functions.append(function)
        test.on_rank = function
        return pytest.mark.mpi(test)


def _describe(error, rank):
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    variables = frames[1].f_locals.items() if len(frames) > 1 else ()
    lines = [f"    {name} = {value!r:.300}\n" for name, value in variables]
    return f"--- rank {rank} ---\n" + "".join(traceback.format_exception(error) + lines)


def _serve(folder, timeout):
    """What each rank runs. The watchdog prints where a rank hangs and then ends it."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(TIMEOUT, exit=True)
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    rank, fence = world.rank, world.Dup()
    calls = pickle.loads((folder / "calls").read_bytes())
    files = {file: runpy.run_path(file) for file in dict.fromkeys(file for file, _, _ in calls)}
    for index, (file, name, args) in enumerate(calls):
        faulthandler.dump_traceback_later(timeout, exit=True)
        function = getattr(files[file][name], "on_rank", files[file][name])
        try:
            end = ("", function(world, *args))
        except BaseException as error:  # pytest's own failures are not Exceptions
            end = (_describe(error, rank), None)
        (folder / f"new.{rank}").write_bytes(pickle.dumps(end))
        (folder / f"new.{rank}").rename(folder / f"{index}.{rank}")
        if MPI.Is_finalized():
            return
        # After a failure the other ranks may be waiting for this one inside a collective.
        arrived, failed_at = fence.Ibarrier(), time.monotonic()
        while not arrived.Test():
            if end[0] and time.monotonic() > failed_at + 3:
                world.Abort(1)
            time.sleep(0.001)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), float(sys.argv[2]))
