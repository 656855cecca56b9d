"""Reading and writing files at offsets, from one rank or many."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from hashlayer._messages import shorten
from hashlayer._mpi import ALONE, Group

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_LONG_WRITE = 2**20


class File:
    """An open file that has no position, so ranks and threads cannot disturb each other's.

    Errors name `path`, the user's file, even while we write to the `temporary` one beside it.
    """

    def __init__(self, descriptor: int, path: str, temporary: str | None = None) -> None:
        self.descriptor, self.path, self.temporary = descriptor, path, temporary

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read_into(self, offset: int, buffer: Any) -> None:
        """Fills all of a contiguous buffer, or raises ValueError if the file ends first."""
        rest = memoryview(buffer).cast("B")
        while rest:
            with naming(self.path):
                count = os.preadv(self.descriptor, [rest], offset)
            if count == 0:
                raise ValueError(
                    f"{shorten(self.path)} is truncated: expected at least {offset + len(rest)} "
                    f"bytes, but it has {self.size}; copy or write it again"
                )
            rest, offset = rest[count:], offset + count

    def write(self, offset: int, buffer: Any) -> None:
        """Writes all of a contiguous buffer."""
        data, done = memoryview(buffer).cast("B"), 0
        while done < len(data):
            with naming(self.path):
                done += os.pwrite(self.descriptor, data[done:], offset + done)
        if done >= _LONG_WRITE:
            # On Linux this starts writing the pages out, and leaves the last fsync less to do.
            with suppress(OSError):
                os.posix_fadvise(self.descriptor, offset, done, os.POSIX_FADV_DONTNEED)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Makes an OSError name `path`, which Python escapes when it prints the error."""
    try:
        yield
    except OSError as error:
        name = shorten(path) if error.errno == errno.ENAMETOOLONG else path
        raise OSError(error.errno, error.strerror, name) from None


def own_descriptor(name: str) -> int | None:
    """The open descriptor that a name such as /dev/stdout stands for. The name must exist."""
    while os.path.islink(name):
        folder, last = os.path.split(name)
        if os.path.realpath(folder) == os.path.realpath("/proc/self/fd"):
            return int(last)
        name = os.path.join(folder, os.readlink(name))
    return None


def check_regular(path: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        number = errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL
        raise OSError(number, "Expected a regular file, not a directory, pipe or device", path)


def open_in(stack: ExitStack, name: str, flags: int, mode: int = 0o666) -> int:
    descriptor = os.open(name, flags, mode)
    stack.callback(os.close, descriptor)
    return descriptor


@contextmanager
def reading(path: Path, group: Group = ALONE) -> Iterator[File]:
    """Opens one regular file on every rank. Collective."""
    with ExitStack() as stack:
        with group.agreement() as values:
            name = os.fsdecode(path)
            with naming(name):  # without O_NONBLOCK, opening a pipe waits for its writer
                descriptor = open_in(stack, name, os.O_RDONLY | os.O_NONBLOCK)
            check_regular(name, os.fstat(descriptor).st_mode)
            values.update(call="load", path=os.path.abspath(name))
        yield File(descriptor, name)
