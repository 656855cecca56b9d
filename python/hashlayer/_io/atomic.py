"""Replacing a file all at once, from one rank or many."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from hashlayer._io.files import File, Path, check_regular, naming, open_in, own_descriptor
from hashlayer._mpi import ALONE, Group

_NOT_ALLOWED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)

# The user's own and the access control lists. Others, such as Lustre's, describe the old contents.
_INHERITED_ATTRIBUTES = ("user.", "system.")


def _check_replaceable(name: str) -> os.stat_result | None:
    """The status of the old file, or None if there is none."""
    try:
        old = os.stat(name)
    except FileNotFoundError:
        return None
    check_regular(name, old.st_mode)
    if not os.access(name, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # After `>> log`, /dev/stdout leads to a file whose contents the user has asked to keep.
    if own_descriptor(name) is not None and (old.st_size or not old.st_nlink):
        raise OSError(errno.EINVAL, "Expected the name of a file, not of an open stream")
    return old


def _create_beside(stack: ExitStack, target: str, mode: int) -> tuple[str, int]:
    """A new file's name and descriptor."""
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(8).hex()}.tmp")
    stack.callback(_remove, temporary)  # first, since a signal may come as soon as the file exists
    return temporary, open_in(stack, temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)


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


@contextmanager
def _if_allowed() -> Iterator[None]:
    """Passes over what this user may not do, or this file system cannot."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_ALLOWED:
            raise


def _inherit(descriptor: int, target: str, old: os.stat_result) -> None:
    """Gives the new file the old one's group, owner, extended attributes and permissions.

    Only the permissions are worth failing for. The rest can be refused in many ways, as by a quota.
    """
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    with suppress(OSError):
        for attribute in os.listxattr(target):
            if attribute.startswith(_INHERITED_ATTRIBUTES):
                os.setxattr(descriptor, attribute, os.getxattr(target, attribute))
    mode = stat.S_IMODE(old.st_mode)
    if os.fstat(descriptor).st_gid != old.st_gid:  # the new group gets no more than anyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with _if_allowed():
        os.fchmod(descriptor, mode)
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)


def _sync_folder(folder: str) -> None:
    with _if_allowed(), ExitStack() as stack:
        os.fsync(open_in(stack, folder, os.O_RDONLY | os.O_DIRECTORY))


@contextmanager
def replacing(path: Path, group: Group = ALONE) -> Iterator[File]:
    """Yields an empty file that takes the place of `path`, durably, if the body succeeds.

    Until then `path` is untouched, whatever happens to the process. A symbolic link is followed,
    and an old file's permissions, owner and group are kept as far as this user may set them.

    Collective: every rank gets the same file. Call it inside an agreement, which tells the other
    ranks if the body fails on one.
    """
    with ExitStack() as stack:
        temporary = ""
        with group.agreement() as values:
            name = os.fsdecode(path)
            values.update(call="save", path=os.path.abspath(name))
            if group.rank == 0:
                target = os.path.realpath(name)
                with naming(name):
                    old = _check_replaceable(name)
                    temporary, descriptor = _create_beside(stack, target, 0o600 if old else 0o666)
        if group.size > 1:
            temporary = group.share(temporary)
            with group.agreement(), naming(name):
                if group.rank != 0:
                    descriptor = _join(stack, temporary)

        yield File(descriptor, name, temporary)

        with group.agreement(), naming(name):
            if group.rank == 0 and old:
                _inherit(descriptor, target, old)
            os.fsync(descriptor)
        with group.agreement(), naming(name):
            if group.rank == 0:
                os.replace(temporary, target)
                _sync_folder(os.path.dirname(target))
