"""The collective methods of Counter and Timer, which C calls with any `error` met so far.

An aggregation has three rounds, however many names there are. csrc/measure/ defines the messages.

1. Names. The root broadcasts its names. Only those that it lacks are gathered.
2. Plans. A reduction settles each name's modes and number of items.
3. Values. A reduction combines a fixed-size summary of each item, and of each name's totals and
   calls. Only `gather` modes, names that some ranks lack, and totals beyond int64 make each rank
   send details of its own.
"""

from __future__ import annotations

from typing import Any

from hashlayer import _core, _mpi
from hashlayer._measure import transport
from hashlayer._measure.merged import Merged
from hashlayer._measure.printers import Printer, TablePrinter
from hashlayer._measure.report import Report
from hashlayer._messages import shorten
from hashlayer._mpi import Comm, Group


def _share_names(
    group: Group, own: bytes, values: bytes, lead: int
) -> tuple[bytes, bytes, bytearray]:
    """Returns all ranks' names, the lead's first, and our values and plans in that numbering."""
    shared = own
    while True:  # this runs twice at most, since the second broadcast lacks no name
        received = group.broadcast(shared, lead)
        if received == own:
            shared, aligned, missing = own, values, b""
        else:
            shared = bytes(received)
            aligned, missing = _core.align_values(values, own, shared)
        del received
        if not group.greatest(len(missing)):
            return shared, aligned, _core.propose_plans(aligned, shared)
        additions = transport.concatenate(group, missing, lead)
        if group.rank == lead:
            shared = _core.unite_names(shared + additions)


def _merge(group: Group, own: bytes, values: bytes, root: int | None, timed: bool) -> Merged | None:
    names, values, proposal = _share_names(group, own, values, root or 0)
    group.maximize(proposal)
    plans = bytes(proposal)
    del proposal
    summaries, details = _core.summarize_values(values, plans, timed)
    transport.combine(group, summaries, root)
    all_details = b"" if details is None else transport.concatenate(group, details, root)
    if root not in (None, group.rank):
        return None
    return Merged(names, plans, summaries, bytes(all_details), group.size, timed)


def _report(
    recorder: _core.Counter | _core.Timer, group: Group, root: Any, method: str
) -> Report | None:
    timed, root = isinstance(recorder, _core.Timer), group.check_root(root)
    group.expect(call=f"{'Timer' if timed else 'Counter'}.{method}", root=root)
    own, values = _core.take_snapshot(recorder, group.rank)
    merged = _merge(group, own, values, root, timed)
    return None if merged is None else Report._of(merged, timed)


def aggregate(
    recorder: _core.Counter | _core.Timer, comm: Comm, error: BaseException | None, root: object = 0
) -> Report | None:
    group = _mpi.resolve(comm)
    with group.agreement():
        if error is not None:
            raise error
        return _report(recorder, group, root, "aggregate")


def aggregate_and_print(
    recorder: _core.Counter | _core.Timer,
    comm: Comm,
    error: BaseException | None,
    printer: Printer | None = None,
) -> None:
    group = _mpi.resolve(comm)
    with group.agreement():
        if error is not None:
            raise error
        if printer is None:
            printer = TablePrinter()
        elif not callable(getattr(printer, "print", None)):
            raise TypeError(
                f"printer must have a method print(report), as JsonPrinter(file) does, "
                f"but {shorten(type(printer).__name__)} has none"
            )
        if (report := _report(recorder, group, 0, "aggregate_and_print")) is not None:
            printer.print(report)


def synchronize(comm: Comm, error: BaseException | None) -> None:
    _mpi.resolve(comm).agree(error, call="Timer.synchronize_and_start")
