"""Writing from first byte to last, as a report does, to whatever a path names."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from hashlayer._io.atomic import replacing
from hashlayer._io.files import File, Path, naming, open_in, own_descriptor

# A file that the user may write can still be fixed in its place: its folder is another's or
# read-only, or it is mounted by itself into a container.
_FIXED_IN_PLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def _stream_of(name: str) -> int | str | None:
    """What to open for a pipe, a device or an open descriptor, or None for an ordinary file."""
    if not os.path.exists(name):
        return None
    # Opening /dev/stdout anew would empty a file that the shell has sent it to.
    if (descriptor := own_descriptor(name)) is not None:
        return descriptor
    return None if os.path.isfile(name) else name


@contextmanager
def writing(path: Path) -> Iterator[Callable[[bytes], object]]:
    """Yields a function that writes the next bytes. Local.

    A file is replaced atomically when the body ends. A pipe, a device or /dev/stdout has no old
    contents to keep, and gets the bytes as they come.
    """
    name = os.fsdecode(path)
    if (stream := _stream_of(name)) is None:
        with replacing(name) as file:
            yield lambda data: file.write(file.size, data)
        return
    if stream == 1 and sys.__stdout__ and not sys.__stdout__.closed:
        sys.__stdout__.flush()  # what the program has printed comes first
    with naming(name), open(stream, "wb", closefd=isinstance(stream, str)) as opened:
        yield opened.write


def _overwrite(name: str, data: bytes) -> None:
    """Writes the part beyond the old end first, so that a full disk leaves the old contents."""
    with ExitStack() as stack:
        file = File(open_in(stack, name, os.O_WRONLY), name)
        size = file.size
        try:
            file.write(size, data[size:])
        except BaseException:
            os.ftruncate(file.descriptor, size)
            raise
        file.write(0, data[:size])
        os.ftruncate(file.descriptor, len(data))


def write_bytes(path: Path, data: bytes) -> None:
    """Does as `writing` does, and also overwrites a file that cannot be replaced."""
    try:
        with writing(path) as write:
            write(data)
    except OSError as error:
        name = os.fsdecode(path)
        writable = os.path.isfile(name) and os.access(name, os.W_OK)
        if error.errno not in _FIXED_IN_PLACE or not writable:
            raise
        with naming(name):
            _overwrite(name, data)
