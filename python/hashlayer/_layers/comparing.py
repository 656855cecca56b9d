"""The values of a layer's config, in a form that ranks can compare.

A config should hold JSON values, but one that is never saved may hold anything. Equal values must
be spelled alike on every rank, which `repr` does not do for a set or for an object with an address.
"""

import enum
import numbers
import zlib
from collections.abc import Mapping, Set
from pathlib import PurePath

import numpy as np

_PLAIN = (str, bytes, numbers.Number, range, slice, enum.Enum, np.dtype, PurePath, type(None))


class _Text(str):
    """A spelling, which is its own repr."""

    def __repr__(self) -> str:
        return str(self)


def _ordered(spellings: list[str]) -> str:
    return "{" + ", ".join(sorted(spellings)) + "}"


def _spell(value: object) -> str:
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_spell, value)) + "]"
    if isinstance(value, Mapping):
        return _ordered([f"{_spell(key)}: {_spell(item)}" for key, item in value.items()])
    if isinstance(value, Set):
        return _ordered(list(map(_spell, value)))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return (
            f"<{value.dtype} array of shape {value.shape}, CRC {zlib.crc32(value.tobytes()):08x}>"
        )
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"


def spell(value: object) -> str:
    """Text for a value. A function or class is known by its name, and other objects by type."""
    return _Text(_spell(value))
