"""Ending a job promptly, and without its unfinished file, on Ctrl-C, SIGTERM or a failure."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

from hashlayer._mpi import Group

INTERRUPTED = 130  # the exit status

# Launchers and schedulers stop a job with SIGTERM.
_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# How long the ranks have to stop together. Open MPI kills them one second after its SIGTERM.
_GRACE_SECONDS = 0.5


@contextmanager
def handling_signals(handler: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def leave(status: int) -> NoReturn:
    """Ends the process. After a signal it skips MPI_Finalize, which would wait for the launcher."""
    if status == INTERRUPTED:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _abort(group: Group, unfinished: list[str], status: int) -> None:
    for path in unfinished:
        with suppress(OSError):  # another rank may have been first
            os.unlink(path)
    group.comm.Abort(status)


@contextmanager
def _watchdog(group: Group, unfinished: list[str]) -> Iterator[None]:
    """Aborts the job unless the body ends soon after a signal.

    This takes a thread, since Python runs no handler while MPI waits for a rank that is stuck.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    ended = threading.Event()

    def watch() -> None:
        with open(reader, "rb", buffering=0) as signals:
            if signals.read(1) and not ended.wait(_GRACE_SECONDS):
                _abort(group, unfinished, INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(writer)
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        ended.set()
        os.close(writer)


@contextmanager
def stoppable(group: Group) -> Iterator[list[str]]:
    """Runs the body as one agreement, in which a signal raises KeyboardInterrupt on every rank.

    Where the ranks cannot agree, this aborts the job. It first deletes the files that the body has
    named in the list that it is given.
    """
    unfinished: list[str] = []
    channel = group.channel
    if channel is None or group.size == 1:
        with handling_signals(signal.default_int_handler):
            yield unfinished
        return

    def interrupt(*_: object) -> None:
        channel.interrupt = KeyboardInterrupt()  # raised at once, it could cut a transfer short

    with _watchdog(group, unfinished), handling_signals(interrupt):
        try:
            with group.agreement():
                yield unfinished
        finally:
            if channel.in_flight:
                try:
                    traceback.print_exc()
                finally:
                    _abort(group, unfinished, 1)
