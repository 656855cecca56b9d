"""Counters stated in plain Python, to compare with, and helpers for their tests."""

import io
import statistics
from fractions import Fraction

import hashlayer as hl
from hashlayer._measure import collectives, merged
from hashlayer._measure.summary import Summary

MODES = ["min", "max", "sum", "mean", "std", "argmin", "argmax", "gather"]
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


def replay(counter, operations):
    """Runs (method, name, value, modes) rows, as the vectors hold them."""
    for method, name, value, modes in operations:
        if method == "clear":
            counter.clear()
        else:
            getattr(counter, method)(name, value, modes)
    return counter


def alone(recorder):
    """The report of this one process, made without starting MPI in the test runner."""
    return collectives.aggregate(recorder, "self", None)


def stats(report):
    return {".".join(node.path): node.stats for node in report.walk()}


def printed(printer_type, report, *arguments):
    file = io.StringIO()
    printer_type(file, *arguments).print(report)
    return file.getvalue()


def counted(**values):
    counter = hl.Counter()
    for name, value in values.items():
        counter.add(name, value)
    return counter


def report_of(names, timed):
    """The report of ranks that recorded these amounts: {path: [each rank's list of items]}.

    Parents come first. A real timer cannot be given its times, which are nanoseconds here.
    """
    entries = []
    for lists in names.values():
        by_rank = {rank: items for rank, items in enumerate(lists) if items}
        items = [
            Summary.of({rank: own[i] for rank, own in by_rank.items() if i < len(own)})
            for i in range(max(map(len, lists)))
        ]
        total, calls = (
            Summary.of({rank: of(own) for rank, own in by_rank.items()}) for of in (sum, len)
        )
        entries.append(merged.Entry((), list(by_rank), items, total, calls, None))
    paths = [path.rpartition(".") for path in names]
    parents = [list(names).index(parent) if parent else -1 for parent, _, _ in paths]
    messages = merged.pack(parents, [name for _, _, name in paths], entries, len(lists), timed)
    return hl.Report._of(messages, timed)


def everything(report):
    """All that a report tells of each name."""
    fields = "path", "stats", "ranks", "counts", "imbalance", "top_rank", "calls"
    return [report.ranks, *([getattr(node, field) for field in fields] for node in report.walk())]


def expected_balance(operations_by_rank):
    """{name: (imbalance, top_rank)}"""
    totals = {}
    for rank, operations in enumerate(operations_by_rank):
        for name, entry in _record(operations).items():
            totals.setdefault(name, {})[rank] = sum(entry["items"])

    def balance(by_rank):
        ranks, values = list(by_rank), list(by_rank.values())
        mean = Fraction(sum(values), len(values))
        imbalance = None if min(values) < 0 else float(max(values) / mean) if mean else 1.0
        return imbalance, ranks[values.index(max(values))]

    return {name: balance(by_rank) for name, by_rank in totals.items()}


def _record(operations):
    names = {}
    for method, name, value, modes in operations:
        if method == "clear":
            names.clear()
            continue
        entry = names.setdefault(name, {"items": [], "modes": ["sum"]})
        if method == "append" or not entry["items"]:
            entry["items"].append(0)
        entry["items"][-1] += value
        entry["modes"] = modes or entry["modes"]
    return names


def _combine(mode, by_rank):
    if mode == "gather":
        return by_rank
    present = [value for value in by_rank if value is not None]
    if mode.startswith("arg"):
        return by_rank.index(_combine(mode[3:], by_rank))
    if mode == "mean":
        return sum(present) / len(present)
    return {"min": min, "max": max, "sum": sum, "std": statistics.pstdev}[mode](present)


def expected_report(operations_by_rank, root):
    """{name: (stats, ranks, counts)}, in the report's order."""
    recorded = [_record(operations) for operations in operations_by_rank]
    result = {}
    for name in dict.fromkeys(name for names in [recorded[root or 0], *recorded] for name in names):
        ranks = [rank for rank, names in enumerate(recorded) if name in names]
        lists = [names[name]["items"] if name in names else [] for names in recorded]
        items = [
            [values[i] if i < len(values) else None for values in lists]
            for i in range(max(map(len, lists)))
        ]
        modes = recorded[ranks[0]][name]["modes"]
        combined = {mode: [_combine(mode, item) for item in items] for mode in modes}
        result[name] = combined, ranks, [len(item) - item.count(None) for item in items]
    return result
