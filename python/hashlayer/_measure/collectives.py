"""The collective methods of Counter and Timer, which C calls with any `error` met so far.

An aggregation has three rounds, however many names there are. csrc/measure/ defines the messages.

1. Names. The root broadcasts its names. Only those that it lacks are gathered.
2. Plans. A reduction settles each name's modes and number of items.
3. Values. A reduction combines a fixed-size summary of each item. Only `gather` modes, and names
   that some ranks lack, make each rank send details of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hashlayer import _core, _mpi
from hashlayer._measure import transport
from hashlayer._measure.merged import Merged
from hashlayer._measure.printers import Printer, TablePrinter
from hashlayer._measure.report import Report
from hashlayer._mpi import Group

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def _share_names(
    group: Group, own: bytes, values: bytes, lead: int
) -> tuple[bytes, bytes, bytearray]:
    """Returns all ranks' names, the lead's first, and our values and plans in that numbering."""
    shared = own
    while True:  # this runs twice at most, since the second broadcast lacks no name
        received = transport.broadcast(group, shared, lead)
        with group.agreement():
            if received == own:
                shared, aligned, missing = own, values, b""
            else:
                shared = bytes(received)
                aligned, missing = _core.align_values(values, own, shared)
            del received
            proposal = _core.propose_plans(aligned, shared)
        if not transport.any_rank(group, bool(missing)):
            return shared, aligned, proposal
        additions = transport.concatenate(group, missing, lead)
        with group.agreement():
            if group.rank == lead:
                shared = _core.unite_names(shared + additions)


def _merge(group: Group, own: bytes, values: bytes, root: int | None) -> Merged | None:
    names, values, proposal = _share_names(group, own, values, root or 0)
    transport.maximize(group, proposal)
    with group.agreement():
        plans = bytes(proposal)
        del proposal
        summaries, details = _core.summarize_values(values, plans)
    transport.combine(group, summaries, root)
    all_details = b"" if details is None else transport.concatenate(group, details, root)
    if root not in (None, group.rank):
        return None
    return Merged(names, plans, summaries, bytes(all_details), group.size)


def _report(
    recorder: _core.Counter | _core.Timer,
    group: Group,
    error: Exception | None,
    root: Any,
    method: str,
) -> Report | None:
    timed = isinstance(recorder, _core.Timer)
    with group.agreement() as agreed:
        if error is not None:
            raise error
        root = group.check_root(root)
        agreed.update(call=f"{'Timer' if timed else 'Counter'}.{method}", root=root)
        own, values = _core.take_snapshot(recorder, group.rank)
    merged = _merge(group, own, values, root)
    return None if merged is None else Report._of(merged, timed)


def aggregate(
    recorder: _core.Counter | _core.Timer,
    comm: Intracomm | None,
    error: Exception | None,
    root: object = 0,
) -> Report | None:
    return _report(recorder, _mpi.resolve(comm), error, root, "aggregate")


def aggregate_and_print(
    recorder: _core.Counter | _core.Timer,
    comm: Intracomm | None,
    error: Exception | None,
    printer: Printer | None = None,
) -> None:
    group = _mpi.resolve(comm)
    if printer is None:
        printer = TablePrinter()
    elif not callable(getattr(printer, "print", None)):
        error = TypeError(
            f"printer must have a method print(report), as JsonPrinter(file) does, "
            f"but {type(printer).__name__} has none"
        )
    report = _report(recorder, group, error, 0, "aggregate_and_print")
    with group.agreement():  # or a full disk would end rank 0 and leave the others waiting for it
        if report is not None:
            printer.print(report)


def synchronize(comm: Intracomm | None, error: Exception | None) -> None:
    """A barrier: no rank leaves an agreement before all have entered it."""
    _mpi.resolve(comm).agree(error, call="Timer.synchronize_and_start")
