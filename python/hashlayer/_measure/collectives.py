"""The collective methods of Counter and Timer, which C calls with any `error` it has met so far.

An aggregation has three rounds, however many names there are. csrc/measure/ defines the messages.

1. Names. The root broadcasts its outline. Only names that it lacks are gathered.
2. Shapes. A reduction settles each name's modes and number of items.
3. Values. A reduction combines a fixed-size summary of each item. Only `gather` modes, and names
   that some ranks lack, make each rank send details of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hashlayer import _core, _mpi
from hashlayer._measure import transport
from hashlayer._measure.printers import Printer, TablePrinter
from hashlayer._measure.report import Report
from hashlayer._mpi import Group

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def _share_names(
    group: Group, own: bytes, ledger: bytes, lead: int
) -> tuple[bytes, bytes, bytearray]:
    """The outline of all ranks' names, the lead's first; our ledger and shapes in its numbering."""
    shared = own
    while True:  # twice at most: the second outline lacks nothing
        received = transport.broadcast(group, shared, lead)
        with group.agreement():
            if received == own:
                shared, aligned, missing = own, ledger, b""
            else:
                shared = bytes(received)
                aligned, missing = _core.align_ledger(ledger, own, shared)
            del received
            proposal = _core.propose_shapes(aligned, shared)
        if not transport.any_rank(group, bool(missing)):
            return shared, aligned, proposal
        additions = transport.concatenate(group, missing, lead)
        with group.agreement():
            if group.rank == lead:
                shared = _core.unite_outlines(shared + additions)


def _merge(group: Group, own: bytes, ledger: bytes, root: int | None) -> _core.Merged | None:
    outline, ledger, proposal = _share_names(group, own, ledger, root or 0)
    transport.maximize(group, proposal)
    with group.agreement():
        shapes = bytes(proposal)
        del proposal
        summaries, details = _core.summarize_ledger(ledger, shapes)
    transport.combine(group, summaries, root)
    all_details = b"" if details is None else transport.concatenate(group, details, root)
    if root not in (None, group.rank):
        return None
    return _core.Merged(outline, shapes, summaries, bytes(all_details), group.size)


def _report(
    recorder: _core.Counter | _core.Timer,
    group: Group,
    error: Exception | None,
    root: Any,
    method: str,
) -> Report | None:
    timed = isinstance(recorder, _core.Timer)
    with group.agreement() as values:
        if error is not None:
            raise error
        root = group.check_root(root)
        values.update(call=f"{'Timer' if timed else 'Counter'}.{method}", root=root)
        own, ledger = _core.take_snapshot(recorder, group.rank)
    merged = _merge(group, own, ledger, root)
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
