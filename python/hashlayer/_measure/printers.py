"""Printers: KaMPIng's two formats for scripts, and a table for people."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from hashlayer import _io
from hashlayer._measure.report import Report, check_report
from hashlayer._messages import escape, json_string

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

    _File: TypeAlias = SupportsWrite[str] | str | os.PathLike[str] | None

_DEEPEST_INDENT = 64  # or the text of a deep timer would grow with the square of its depth


class Printer(Protocol):
    """What `aggregate_and_print` takes."""

    def print(self, report: Report, /) -> object: ...


class _FilePrinter:
    def __init__(self, file: _File = None) -> None:
        if not (file is None or isinstance(file, str | os.PathLike) or hasattr(file, "write")):
            raise TypeError(
                f"file must be a text file, a path, or None for sys.stdout, "
                f"not {type(file).__name__}"
            )
        self._file = file

    def _format(self, report: Report) -> str:
        raise NotImplementedError

    def print(self, report: Report, /) -> None:
        """Writes `report`. A path is opened only now, so only on this rank.

        An old file stays until the new one is whole.
        """
        check_report(report)
        text = self._format(report)
        if isinstance(self._file, str | os.PathLike):
            _io.write_bytes(self._file, text.encode())
            return
        stream = sys.stdout if self._file is None else self._file
        stream.write(text)
        if hasattr(stream, "flush"):  # mpiexec may end this process when another rank fails
            stream.flush()


def _values(value: Any, timed: bool) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(_values(each, timed) for each in value) + "]"
    if value is None:
        return "null"
    return f"{value:.6f}" if timed and isinstance(value, float) else repr(value)


def _members(lines: Iterable[str]) -> str:
    return ",".join(f"\n{line}" for line in lines)


class JsonPrinter(_FilePrinter):
    """Writes the JSON of KaMPIng's SimpleJsonPrinter, with no newline at the end.

    `file` is a text file, a path, or None for sys.stdout. `config` describes the run; its keys and
    values are written as strings. The format uses the key "statistics" itself, so a name of that
    word and any number of underscores is written with one more underscore.
    """

    __module__ = "hashlayer"

    def __init__(self, file: _File = None, config: Mapping[str, object] | None = None) -> None:
        super().__init__(file)
        if config is not None and not isinstance(config, Mapping):
            raise TypeError(f"config must be a dict or None, not {type(config).__name__}")
        self._config = {str(key): str(value) for key, value in (config or {}).items()}

    def _format(self, report: Report) -> str:
        parts = ['{\n  "data": {']
        closers: list[str] = []
        nodes = [(depth, node) for depth, _, node in report._descend()]
        if not report.path:  # the format shows the root as a name
            nodes = [(0, report), *((depth + 1, node) for depth, node in nodes)]
        for depth, node in nodes:
            while len(closers) > depth:
                parts.append(closers.pop())
            indent = "  " * (min(depth, _DEEPEST_INDENT) + 2)
            key = node.name + "_" if re.fullmatch("statistics_*", node.name) else node.name
            stats = _members(
                f'{indent}    "{mode}": {_values(values, node._timed)}'
                for mode, values in node.stats.items()
            )
            parts.append(f"{',' if depth else ''}\n{indent}{json_string(key)}: {{")
            parts.append(f'\n{indent}  "statistics": {{{stats}\n{indent}  }}')
            closers.append(f"\n{indent}}}")
        parts += reversed(closers)
        config = _members(f"    {json_string(k)}:{json_string(v)}" for k, v in self._config.items())
        parts += ['\n  },\n  "config": {', config and config + "\n  ", "}\n}"]
        return "".join(parts)


class FlatPrinter(_FilePrinter):
    """Writes KaMPIng's flat format, ` root.a.b:max=[1, 2]` for each mode, with no newline.

    `file` is a text file, a path, or None for sys.stdout.
    """

    __module__ = "hashlayer"

    def _format(self, report: Report) -> str:
        return "".join(
            f" root.{escape(path)}:{mode}={_values(values, node._timed)}"
            for path, node in report._dotted()
            for mode, values in node.stats.items()
        )


class TablePrinter(_FilePrinter):
    """Writes a table for people, which shows imbalance and flags what only some ranks have.

    `file` is a text file, a path, or None for sys.stdout.
    """

    __module__ = "hashlayer"

    def _format(self, report: Report) -> str:
        return f"{report}\n"
