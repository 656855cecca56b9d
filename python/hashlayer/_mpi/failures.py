"""An exception as a report: a few bytes from which another rank can raise its like.

Nothing here raises, since a rank that left while describing its failure would tell nobody.
"""

import pickle
import sys
from contextlib import suppress
from typing import Any

from hashlayer._messages import shorten, show

_LONGEST_TEXT = 1500
REPORT_BYTES = 2 * 4 * _LONGEST_TEXT + 512  # a message and a file name in UTF-8, and a type


def _portable_type(error: BaseException) -> type[BaseException]:
    """The nearest of the error's types that every rank can find, and make from a message."""
    return next(
        kind
        for kind in type(error).__mro__
        if str(kind.__module__).partition(".")[0] in ("builtins", "hashlayer")
        and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
        and issubclass(kind, BaseException)
        and not issubclass(kind, UnicodeError | BaseExceptionGroup)
    )


def _arguments(error: BaseException, suffix: str) -> tuple[Any, ...]:
    with suppress(BaseException):  # the error's own methods may fail in any way
        if isinstance(error, OSError) and isinstance(error.errno, int):
            filename = error.filename and str(error.filename)[:_LONGEST_TEXT]
            return int(error.errno), shorten(error.strerror, _LONGEST_TEXT) + suffix, filename
        if isinstance(error, SystemExit):
            return (f"sys.exit({show(error.code)}){suffix}",)
        if text := shorten(error, _LONGEST_TEXT):
            return (text + suffix,)
    return (shorten(type(error).__name__) + suffix,)


def describe(error: BaseException, rank: int | None) -> bytes:
    """The report, whose message ends by naming `rank`. It is empty if none can be made."""
    with suppress(BaseException):
        suffix = "" if rank is None else f" (on rank {rank})"
        report = pickle.dumps((_portable_type(error), _arguments(error, suffix)))
        if len(report) <= REPORT_BYTES:
            return report
    return b""


def rebuild(report: bytes, culprit: int, rank: int, own: BaseException | None) -> BaseException:
    """What `rank` raises for the culprit's report, given its `own` error if it has one too."""
    try:
        if report:
            kind, arguments = pickle.loads(report)
        else:
            kind, arguments = RuntimeError, (f"rank {culprit} failed, and could not say how",)
        if own is not None and not isinstance(own, Exception):
            return own  # a rank that is leaving keeps its exit status
        if own is not None and rank == culprit and type(own) is not kind:
            with suppress(Exception):
                own.add_note(f"on rank {culprit}")
            return own  # its type is a subclass of what the others raise
        error = kind(*arguments)
        error.__cause__ = own
    except BaseException as failure:
        return failure
    return error
