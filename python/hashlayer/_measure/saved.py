"""A report as a JSON file. docs/counters.md describes the format."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from hashlayer import _io
from hashlayer._measure.merged import Entry, Merged, pack, total_of
from hashlayer._measure.names import ROOT
from hashlayer._measure.node import Node
from hashlayer._measure.summary import MODES, Summary
from hashlayer._messages import json_string, shorten, show

FORMAT, VERSION = "hashlayer report", 1
_KINDS = ("counter", "timer")
_MAX_DEPTH = 32  # the format needs 5, and the rest is room for what a user adds to the file
_INT64 = range(-(2**63), 2**63)


def _record(node: Node, parent: int | None) -> dict[str, Any]:
    entry = node._entry()
    return {
        "parent": parent,
        "modes": entry.modes,
        "ranks": None if len(entry.ranks) == node._merged.size else entry.ranks,
        "total": entry.total and entry.total._asdict(),
        "calls": entry.calls and entry.calls._asdict(),
        "items": [item._asdict() for item in entry.items],
        "by_rank": entry.by_rank and [list(items) for items in entry.by_rank.values()],
    }


def _lines(report: Node) -> Iterator[str]:
    """Yields a line for each name. The list is flat, since JSON's readers cannot nest deeply."""
    parents: list[int | None] = [None]
    for index, (depth, name, node) in enumerate(report._descend()):
        parents[depth + 1 :] = [index]
        yield f'\n  {{"name": {json_string(name)}, {json.dumps(_record(node, parents[depth]))[1:]}'


def save(report: Node, path: _io.Path) -> None:
    kind, size = _KINDS[report._timed], report._merged.size
    head = f'"format": "{FORMAT}", "version": {VERSION}, "kind": "{kind}", "size": {size}'
    _io.write_bytes(path, f'{{{head}, "names": [{",".join(_lines(report))}\n]}}\n'.encode())


def _field(record: Any, key: str, where: str) -> Any:
    if not isinstance(record, dict):
        raise ValueError(f"{where} must be an object, not {show(record)}")
    if key not in record:
        raise ValueError(f'{where} lacks "{key}"')
    return record[key]


def _list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{where} must be a list, not {show(value)}")
    return value


def _integer(value: Any, allowed: range, where: str) -> int:
    if type(value) is not int or value not in allowed:
        bounds = f"from {allowed.start} to {allowed.stop - 1}"
        raise ValueError(f"{where} must be an integer {bounds}, not {show(value)}")
    return value


def _summary(record: Any, size: int, where: str, allowed: range = _INT64) -> Summary:
    """Accepts only numbers that some ranks' values could have, so that every statistic exists."""

    def number(key: str, allowed: range) -> int:
        return _integer(_field(record, key, where), allowed, f"{where}.{key}")

    ranks = number("ranks", range(1, size + 1))
    least = number("min", allowed)
    most = number("max", range(least, allowed.stop))
    total = number("sum", range((ranks - 1) * least + most, least + (ranks - 1) * most + 1))
    fewest, greatest = -(-total * total // ranks), ranks * max(-least, most) ** 2
    squares = number("squares", range(fewest, greatest + 1))
    argmin, argmax = number("argmin", range(size)), number("argmax", range(size))
    return Summary(ranks, least, most, total, squares, argmin, argmax)


def _ranks(value: Any, size: int, where: str) -> Sequence[int]:
    if value is None:
        return range(size)
    ranks = [_integer(rank, range(size), f"each of {where}") for rank in _list(value, where)]
    if any(low >= high for low, high in pairwise(ranks)):
        raise ValueError(f"{where} must be in rising order, not {show(ranks)}")
    return ranks


def _by_rank(value: Any, ranks: Sequence[int], where: str) -> dict[int, Sequence[int]]:
    if len(_list(value, where)) != len(ranks) or not all(_list(each, where) for each in value):
        raise ValueError(f"{where} must have a list of items for each of the name's ranks")
    return {
        rank: [_integer(item, _INT64, f"each item of {where}") for item in items]
        for rank, items in zip(ranks, value, strict=True)
    }


def _items_of(by_rank: dict[int, Sequence[int]]) -> list[Summary]:
    columns: dict[int, dict[int, int]] = {}
    for rank, items in by_rank.items():
        for index, value in enumerate(items):
            columns.setdefault(index, {})[rank] = value
    return [Summary.of(column) for column in columns.values()]


def _entry(record: Any, size: int, where: str) -> Entry:
    modes, ranks, total, calls, items, by_rank = (
        _field(record, key, where)
        for key in ("modes", "ranks", "total", "calls", "items", "by_rank")
    )
    if any(mode not in MODES for mode in _list(modes, f"{where}.modes")):
        raise ValueError(f"{where}.modes must be among {MODES}, not {show(modes)}")
    ranks = _ranks(ranks, size, f"{where}.ranks")
    items = [
        _summary(item, size, f"{where}.items[{index}]")
        for index, item in enumerate(_list(items, f"{where}.items"))
    ]
    if len(ranks) != (items[0].ranks if items else 0):
        raise ValueError(f"{where}.ranks must list the ranks that have its first item")
    if by_rank is not None:
        by_rank = _by_rank(by_rank, ranks, f"{where}.by_rank")
    elif "gather" in modes:
        raise ValueError(f"{where} has the mode 'gather', but its by_rank is null")
    if total is not None:
        allowed = range(-(2**127), 2**127) if by_rank else _INT64
        total = _summary(total, size, f"{where}.total", allowed)
    if calls is not None:
        calls = _summary(calls, size, f"{where}.calls")

    if by_rank and (items, total) != (_items_of(by_rank), total_of(by_rank)):
        raise ValueError(f"{where}.by_rank does not agree with its items and total")
    lone_differs = len(items) == 1 and total != items[0]
    if lone_differs or (total and total.sum != sum(item.sum for item in items)):
        raise ValueError(f"{where}.total does not agree with its items")
    return Entry(tuple(modes), ranks, items, total, calls, by_rank)


def _check_format(whole: Any) -> None:
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        if isinstance(whole, dict) and "data" in whole and "config" in whole:
            raise ValueError("it is the output of JsonPrinter: write the file with report.save()")
        raise ValueError(f'it is not from report.save(), which writes "format": "{FORMAT}"')
    version = _field(whole, "version", "the file")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"it has format version {show(version)}, and this release reads up to {VERSION}: "
            "upgrade hashlayer"
        )
    _integer(version, range(1, VERSION + 1), "version")


def _decode(data: bytes) -> tuple[Merged, bool]:
    whole = _io.parse_json(data.decode(json.detect_encoding(data)), "it", _MAX_DEPTH)
    _check_format(whole)
    kind, size, records = (_field(whole, key, "the file") for key in ("kind", "size", "names"))
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {_KINDS}, not {show(kind)}")
    size = _integer(size, range(1, 2**31), "size")

    entries: dict[tuple[int, str], Entry] = {}
    for index, record in enumerate(_list(records, "names")):
        where = f"names[{index}]"
        name, parent = _field(record, "name", where), _field(record, "parent", where)
        if not isinstance(name, str):
            raise ValueError(f"{where}.name must be a string, not {show(name)}")
        if parent is not None and not (type(parent) is int and 0 <= parent < index):
            raise ValueError(f"{where}.parent must be null or an earlier index, not {show(parent)}")
        key = (ROOT if parent is None else parent, name)
        if key in entries:
            raise ValueError(f"{where} repeats the name {show(name)} under one parent")
        entries[key] = _entry(record, size, where)
    parents, names = [parent for parent, _ in entries], [name for _, name in entries]
    timed = kind == "timer"
    return pack(parents, names, list(entries.values()), size, timed), timed


def load(path: _io.Path) -> tuple[Merged, bool]:
    """A file's messages, and whether they are a timer's."""
    name = os.fsdecode(path)
    with _io.naming(name), open(name, "rb") as file:
        data = file.read()
    try:
        return _decode(data)
    except ValueError as error:
        raise ValueError(f"cannot load a report from {shorten(name)}: {error}") from None
