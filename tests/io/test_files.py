"""Files read at offsets and replaced atomically, by one process."""

import errno
import os
import signal
import stat
from unittest import mock

import pytest

from hashlayer import _io
from support import run_python


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


def replace(path):
    with _io.replacing(path) as file:
        file.write(0, b"new")


def test_the_old_file_stays_until_the_end(old):
    with _io.replacing(old) as file:
        file.write(2, b"w")
        file.write(0, b"ne")
        assert old.read_bytes() == b"old"
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"new"]


def test_an_interrupt_leaves_the_old_file_and_nothing_else(old):
    descriptors = os.listdir("/proc/self/fd")
    with pytest.raises(KeyboardInterrupt), _io.replacing(old) as file:
        file.write(0, b"new")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]
    assert os.listdir("/proc/self/fd") == descriptors


def test_a_killed_writer_leaves_the_old_file(old):
    script = f"""if True:
        import os, signal
        from hashlayer import _io
        with _io.replacing({str(old)!r}) as file:
            file.write(0, b"new")
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert run_python("-c", script, check=False).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


def test_the_data_is_synced_before_the_rename_and_the_folder_after(old):
    synced = []

    def record(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), old.read_bytes()))

    with mock.patch("os.fsync", record):
        replace(old)
    assert synced == [(False, b"old"), (True, b"new")]


def test_permissions_are_the_old_files_or_else_the_usual_ones(old):
    replace(old.with_name("other"))
    assert old.with_name("other").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    replace(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file of another owner")
def test_the_owner_and_the_group_are_kept(old):
    os.chown(old, 4321, 8765)
    old.chmod(0o660)
    replace(old)
    new = old.stat()
    assert (new.st_uid, new.st_gid, stat.S_IMODE(new.st_mode)) == (4321, 8765, 0o660)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file of another group")
def test_a_group_that_cannot_be_kept_does_not_pass_its_rights_to_ours(old):
    os.chown(old, -1, 8765)
    old.chmod(0o664)
    with mock.patch("os.fchown", side_effect=OSError(errno.EPERM, "not a member")):
        replace(old)
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", 0o644)


def test_extended_attributes_are_kept(old):
    try:
        os.setxattr(old, "user.project", b"atlas")
    except OSError as error:
        pytest.skip(f"this file system has no extended attributes: {error}")
    replace(old)
    assert os.getxattr(old, "user.project") == b"atlas"
    with mock.patch("os.setxattr", side_effect=OSError(errno.E2BIG, "too long")):
        replace(old)
    assert old.read_bytes() == b"new"


def test_a_stream_that_appends_to_a_file_is_not_replaced(old):
    with old.open("ab") as log, pytest.raises(OSError, match="not of an open stream"):
        replace(f"/dev/fd/{log.fileno()}")
    assert old.read_bytes() == b"old"


def test_a_write_protected_file_is_not_replaced(old):
    with mock.patch("os.access", return_value=False), pytest.raises(PermissionError):
        replace(old)
    assert old.read_bytes() == b"old"


def test_a_symbolic_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old)
    replace(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@pytest.mark.parametrize("name", ["x" * 255, "\N{GRINNING FACE}" * 63], ids=["ascii", "wide"])
def test_the_longest_name_works(tmp_path, name):
    replace(os.fsencode(tmp_path / name))
    assert (tmp_path / name).read_bytes() == b"new"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
@pytest.mark.parametrize("opening", [_io.reading, _io.replacing])
def test_only_regular_files_are_opened(tmp_path, make, opening):
    make(tmp_path / "odd")
    with pytest.raises(OSError, match=r"regular file.*odd"), opening(tmp_path / "odd"):
        pass


def test_an_error_names_the_users_file_and_not_the_temporary_one(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        replace(tmp_path / "absent" / "file")
    assert caught.value.filename == str(tmp_path / "absent" / "file")


def test_short_reads_and_writes_are_continued(old):
    pwrite, preadv, buffer = os.pwrite, os.preadv, bytearray(3)
    with mock.patch("os.pwrite", lambda fd, data, offset: pwrite(fd, data[:1], offset)):
        replace(old)
    with (
        mock.patch("os.preadv", lambda fd, into, offset: preadv(fd, [into[0][:1]], offset)),
        _io.reading(old) as file,
    ):
        file.read_into(0, buffer)
    assert buffer == b"new"


def test_reading_past_the_end_is_an_error(old):
    with _io.reading(old) as file, pytest.raises(ValueError, match=r"at least 5 bytes.* has 3"):
        file.read_into(1, bytearray(4))
