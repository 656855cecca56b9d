"""Reading and writing files at offsets, and replacing a file all at once, from one rank or many."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from hashlayer._mpi import Group

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# The group of a call that is not collective. Unlike MPI.COMM_SELF, it does not start MPI.
ALONE = Group(None)

_LONG_WRITE = 2**20


class File:
    """An open file that has no position, so ranks and threads cannot disturb each other's.

    Errors name `path`, the user's file, even while we write to a temporary one beside it.
    """

    def __init__(self, descriptor: int, path: str) -> None:
        self.descriptor, self.path = descriptor, path

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read_into(self, offset: int, buffer: Any) -> None:
        """Fills all of a contiguous buffer, or raises ValueError if the file ends first."""
        rest = memoryview(buffer).cast("B")
        while rest:
            with _naming(self.path):
                count = os.preadv(self.descriptor, [rest], offset)
            if count == 0:
                raise ValueError(
                    f"{self.path} is truncated: expected at least {offset + len(rest)} bytes, "
                    f"but it has {self.size}; copy or write it again"
                )
            rest, offset = rest[count:], offset + count

    def write(self, offset: int, buffer: Any) -> None:
        """Writes all of a contiguous buffer."""
        data, done = memoryview(buffer).cast("B"), 0
        while done < len(data):
            with _naming(self.path):
                done += os.pwrite(self.descriptor, data[done:], offset + done)
        if done >= _LONG_WRITE:
            # On Linux this starts writing the pages out, and leaves the last fsync less to do.
            with suppress(OSError):
                os.posix_fadvise(self.descriptor, offset, done, os.POSIX_FADV_DONTNEED)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def _check_regular(path: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        number = errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL
        raise OSError(number, "Expected a regular file, not a directory, pipe or device", path)


def _open(stack: ExitStack, name: str, flags: int, mode: int = 0o666) -> int:
    descriptor = os.open(name, flags, mode)
    stack.callback(os.close, descriptor)
    return descriptor


@contextmanager
def reading(path: Path, group: Group = ALONE) -> Iterator[File]:
    """Opens one regular file on every rank. Collective."""
    with ExitStack() as stack:
        with group.agreement() as values:
            name = os.fsdecode(path)
            # Without O_NONBLOCK, opening a pipe waits for its writer.
            descriptor = _open(stack, name, os.O_RDONLY | os.O_NONBLOCK)
            _check_regular(name, os.fstat(descriptor).st_mode)
            values.update(call="load", path=os.path.abspath(name))
        yield File(descriptor, name)


def _create_beside(stack: ExitStack, target: str) -> tuple[str, int, int | None]:
    """A new file's name and descriptor, and the permissions of `target` if that exists."""
    permissions = None
    with suppress(FileNotFoundError):
        mode = os.stat(target).st_mode
        _check_regular(target, mode)
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        permissions = stat.S_IMODE(mode)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(8).hex()}.tmp")
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
    descriptor = _open(stack, temporary, flags, 0o666 if permissions is None else 0o600)
    stack.callback(_remove, temporary)
    return temporary, descriptor, permissions


def _remove(temporary: str) -> None:
    with suppress(OSError):  # it is gone once renamed, and no error here may hide the first one
        os.unlink(temporary)


def _join(stack: ExitStack, temporary: str) -> int:
    stack.callback(_remove, temporary)  # when a job is stopped, rank 0 may be stuck inside MPI
    try:
        return _open(stack, temporary, os.O_RDWR)
    except FileNotFoundError:
        raise OSError(
            errno.ENOENT, "Cannot see the file that rank 0 made; use a folder that all ranks share"
        ) from None


def _sync_folder(folder: str) -> None:
    try:
        with ExitStack() as stack:
            os.fsync(_open(stack, folder, os.O_RDONLY | os.O_DIRECTORY))
    except OSError as error:
        # Some folders cannot be read, and some file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


@contextmanager
def replacing(path: Path, group: Group = ALONE) -> Iterator[File]:
    """Yields an empty file that takes the place of `path`, durably, if the body succeeds.

    Until then `path` is untouched, whatever happens to the process. A symbolic link is followed,
    and an old file's permissions are kept.

    Collective: every rank gets the same file. The body must raise on all ranks or on none.
    """
    with ExitStack() as stack:
        temporary = ""
        with group.agreement() as values:
            name = os.fsdecode(path)
            values.update(call="save", path=os.path.abspath(name))
            if group.rank == 0:
                target = os.path.realpath(name)
                with _naming(name):
                    temporary, descriptor, permissions = _create_beside(stack, target)
        if group.size > 1:
            temporary = group.private.bcast(temporary)
            with group.agreement(), _naming(name):
                if group.rank != 0:
                    descriptor = _join(stack, temporary)

        yield File(descriptor, name)

        with group.agreement(), _naming(name):
            if group.rank == 0 and permissions is not None:
                with suppress(PermissionError):  # a file system that has no permissions
                    os.fchmod(descriptor, permissions)
            os.fsync(descriptor)
        with group.agreement(), _naming(name):
            if group.rank == 0:
                os.replace(temporary, target)
                _sync_folder(os.path.dirname(target))
