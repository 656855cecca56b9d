"""Bytes written to whatever a path names: a file, a pipe or the process's own output."""

import errno
import os
import subprocess
import sys
from unittest import mock

import pytest

from hashlayer import _io


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_bytes(b"old text")
    return tmp_path / "file"


@pytest.fixture(params=["replaced", "fixed in place"])
def either_way(request):
    refusal = None if request.param == "replaced" else OSError(errno.EBUSY, "a mount point")
    with mock.patch("os.replace", wraps=os.replace, side_effect=refusal):
        yield


@pytest.mark.parametrize("data", [b"", b"new", b"a longer new text"])
def test_a_file_holds_just_the_new_bytes(old, either_way, data):
    _io.write_bytes(old, data)
    assert [path.read_bytes() for path in old.parent.iterdir()] == [data]


def test_pieces_follow_each_other_and_appear_together(old):
    with _io.writing(old) as write:
        write(b"one ")
        write(b"two")
        assert old.read_bytes() == b"old text"
    assert old.read_bytes() == b"one two"


def test_a_full_disk_leaves_the_old_file(old, either_way):
    pwrite = os.pwrite

    def ten_bytes_fit(descriptor, data, offset):
        if os.path.samestat(os.fstat(descriptor), old.stat()) or not os.replace.side_effect:
            if offset >= 10:
                raise OSError(errno.ENOSPC, "No space left on device")
            data = data[: 10 - offset]
        return pwrite(descriptor, data, offset)

    with mock.patch("os.pwrite", ten_bytes_fit), pytest.raises(OSError, match=r"No space.*file"):
        _io.write_bytes(old, b"a longer new text")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old text"]


def test_a_pipe_gets_the_bytes_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        _io.write_bytes(pipe, b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_standard_output_keeps_what_is_before_and_after(old):
    script = "from hashlayer import _io; print(1); _io.write_bytes('/dev/stdout', b'2'); print(3)"
    with old.open("ab") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert old.read_bytes() == b"old text1\n23\n"


def test_a_folder_and_a_circle_of_links_are_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        _io.write_bytes(tmp_path, b"new")
    (tmp_path / "link").symlink_to("link")
    with pytest.raises(OSError, match="symbolic links"):
        _io.write_bytes(tmp_path / "link", b"new")
