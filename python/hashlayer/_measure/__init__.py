"""The Python half of counters and timers: collectives, reports and printers."""

from hashlayer._core import Counter, Timer
from hashlayer._measure.printers import FlatPrinter, JsonPrinter, TablePrinter
from hashlayer._measure.report import Report

__all__ = ["FlatPrinter", "JsonPrinter", "Report", "TablePrinter", "counter", "timer"]

_COUNTER = Counter()
_TIMER = Timer()


def counter() -> Counter:
    """The process-wide Counter, over MPI.COMM_WORLD."""
    return _COUNTER


def timer() -> Timer:
    """The process-wide Timer, over MPI.COMM_WORLD."""
    return _TIMER
