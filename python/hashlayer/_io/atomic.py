"""Replacing a file all at once, from one rank or many."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from hashlayer._io.files import File, Path, check_regular, naming, open_in
from hashlayer._mpi import ALONE, Group


def _create_beside(stack: ExitStack, target: str) -> tuple[str, int, int | None]:
    """A new file's name and descriptor, and the permissions of `target` if that exists."""
    permissions = None
    with suppress(FileNotFoundError):
        mode = os.stat(target).st_mode
        check_regular(target, mode)
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        permissions = stat.S_IMODE(mode)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(8).hex()}.tmp")
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
    descriptor = open_in(stack, temporary, flags, 0o666 if permissions is None else 0o600)
    stack.callback(_remove, temporary)
    return temporary, descriptor, permissions


def _remove(temporary: str) -> None:
    with suppress(OSError):  # it is gone once renamed, and no error here may hide the first one
        os.unlink(temporary)


def _join(stack: ExitStack, temporary: str) -> int:
    stack.callback(_remove, temporary)  # when a job is stopped, rank 0 may be stuck inside MPI
    try:
        return open_in(stack, temporary, os.O_RDWR)
    except FileNotFoundError:
        raise OSError(
            errno.ENOENT, "Cannot see the file that rank 0 made; use a folder that all ranks share"
        ) from None


def _sync_folder(folder: str) -> None:
    try:
        with ExitStack() as stack:
            os.fsync(open_in(stack, folder, os.O_RDONLY | os.O_DIRECTORY))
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
                with naming(name):
                    temporary, descriptor, permissions = _create_beside(stack, target)
        if group.size > 1:
            temporary = group.private.bcast(temporary)
            with group.agreement(), naming(name):
                if group.rank != 0:
                    descriptor = _join(stack, temporary)

        yield File(descriptor, name)

        with group.agreement(), naming(name):
            if group.rank == 0 and permissions is not None:
                with suppress(PermissionError):  # a file system that has no permissions
                    os.fchmod(descriptor, permissions)
            os.fsync(descriptor)
        with group.agreement(), naming(name):
            if group.rank == 0:
                os.replace(temporary, target)
                _sync_folder(os.path.dirname(target))
