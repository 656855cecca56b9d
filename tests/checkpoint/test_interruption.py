"""Whatever stops a save, the old file is whole."""

import errno
import itertools
import os
import signal
import stat
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from support import run_script
from support.distributed import message_limit, noise
from support.saving import weights_of


@pytest.fixture
def path(tmp_path):
    hl.save(tmp_path / "model.npz", {"old": weights_of(noise((4,)))})
    return tmp_path / "model.npz"


def test_a_kill_before_any_call_leaves_the_old_file_or_the_new(path):
    script = f"""
        import itertools, os, signal
        from hashlayer import _mpi
        _mpi.MAX_MESSAGE_BYTES = 64
        path, save = {str(path)!r}, hl.save
        new = dict(a=hl.Weights("a", 40, initializer=hl.init.Normal()), b=hl.Weights("b", 3))
        old = hl.load(path)

        def doomed(function, countdown):
            def call(*arguments):
                if next(countdown) == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments)
            return call

        for calls in itertools.count():
            if (child := os.fork()) == 0:
                countdown = itertools.count(calls, -1)
                for name in ("pwrite", "fsync", "replace"):
                    setattr(os, name, doomed(getattr(os, name), countdown))
                save(path, new)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            print(status, ["old", "new"][[old, new].index(hl.load(path))])
            if status >= 0:
                break
    """
    *early, unsynced, done = run_script(script).splitlines()
    killed = -signal.SIGKILL
    assert len(early) >= 10 and set(early) == {f"{killed} old"}
    assert (unsynced, done) == (f"{killed} new", "0 new")


def test_a_disk_that_fills_at_any_byte_leaves_the_old_file_and_no_other(path):
    script = f"""
        import os, resource
        path, new = {str(path)!r}, dict(w=hl.Weights("w", 99), h=hl.UniformHash())
        old, save = hl.load(path), hl.save
        for room in range(0, 10**6, 23):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            try:
                save(path, new)
                break
            except OSError as error:
                assert error.filename == path and hl.load(path) == old
                assert os.listdir(os.path.dirname(path)) == ["model.npz"]
        print(0 <= room - os.path.getsize(path) < 23, hl.load(path) == new)
    """
    assert run_script(script) == "True True"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("function", ["pwrite", "fsync", "replace"])
def test_a_failing_call_leaves_the_old_file_and_no_other(function, error, path):
    old = path.read_bytes()
    with mock.patch.object(os, function, side_effect=error), pytest.raises(type(error)):
        hl.save(path, {"w": hl.Weights("w", 5)})
    assert path.read_bytes() == old and list(path.parent.iterdir()) == [path]


def test_a_failure_in_a_helping_thread_is_the_callers(path, threads):
    threads(2)
    real, old = os.pwrite, path.read_bytes()

    def pwrite(descriptor, data, offset):
        if len(data) > 10**6 > offset:
            raise OSError(errno.ENOSPC, "No space")
        return real(descriptor, data, offset)

    with mock.patch("os.pwrite", pwrite), pytest.raises(OSError, match="No space"):
        hl.save(path, {"w": hl.Weights("w", 2**20)})
    assert path.read_bytes() == old


def test_the_file_is_synced_before_its_rename_and_the_folder_after(path):
    events, replace = [], os.replace

    def fsync(descriptor):
        events.append("folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file")

    with (
        mock.patch("os.fsync", fsync),
        mock.patch("os.replace", lambda *names: events.append("rename") or replace(*names)),
    ):
        hl.save(path, {})
    assert events == ["file", "rename", "folder"]


def test_weights_that_change_during_a_save_still_give_a_sound_file(path):
    weights, real, steps = hl.Weights("w", 100), os.pwrite, itertools.count(1)

    def pwrite(*arguments):
        weights.mutable_values("f4")[:] = next(steps)
        written = real(*arguments)
        weights.mutable_values("f4")[:] = next(steps)
        return written

    with mock.patch("os.pwrite", pwrite), message_limit(200):
        hl.save(path, {"w": weights})
    assert np.unique(hl.load(path)["w"].values).tolist() == [0, 2]
