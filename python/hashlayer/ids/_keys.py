"""What key(), as_date() and as_uuid() return: a note of how to read columns, which is no copy."""

from collections.abc import Sized
from typing import Any, NoReturn, final

import numpy as np

from hashlayer._arrays.libraries import loaded, unwrap
from hashlayer._messages import show

AS_THEY_ARE, AS_DATES, AS_UUIDS = range(3)  # hl_id_form in csrc/ops/ids/part.h
_NAMES = {AS_DATES: "as_date", AS_UUIDS: "as_uuid"}

SINGLE = (str, int, bytes, float, np.generic, bytearray)  # IDs, though some are sequences


Part = tuple[Any, int]  # IDs in any container, and the form to read them in


def _describe(ids: Any, form: int) -> str:
    shown = f"<{type(ids).__name__}>"
    return f"{_NAMES[form]}({shown})" if form else shown


@final
class Lazy:
    """IDs whose texts are made only as a function of `hashlayer.ids` hashes them."""

    __slots__ = ("parts",)

    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def __repr__(self) -> str:
        shown = ", ".join(_describe(*part) for part in self.parts)
        return f"key({shown})" if len(self.parts) > 1 else shown

    def __iter__(self) -> NoReturn:
        """Without this and a length, pandas would store the one object in every row of a column."""
        raise TypeError(
            f"{self!r} is not a column that can be stored or read: pass it to a function of "
            "hashlayer.ids, or to HashKFold.split()"
        )

    __len__ = __iter__


def check_aligned(parts: tuple[Part, ...]) -> None:
    """Rows are paired by position, which pandas' users would not expect of differing indexes."""
    sized = [ids for ids, _ in parts if isinstance(ids, Sized) and not isinstance(ids, SINGLE)]
    lengths = {len(ids): None for ids in sized if getattr(ids, "ndim", None) != 0}
    if len(lengths) > 1:
        found = " and ".join(map(str, lengths))
        raise ValueError(f"the columns of a key must have one length, not {found}")
    indexes = [ids.index for ids, _ in parts if isinstance(ids, loaded("pandas", "Series"))]
    if not all(indexes[0].equals(index) for index in indexes[1:]):
        raise ValueError(
            "the pandas columns of a key have different indexes, so their rows may not belong "
            "together: take them from one frame, or pair them by position with .array"
        )


def key(parts: tuple[Any, ...]) -> Lazy:
    if len(parts) < 2:
        raise TypeError(
            f"a key has two or more parts, not {len(parts)}: pass each column as an argument, as "
            "in key(df.user, df.day), or hash a single column as it is"
        )
    if any(isinstance(part, Lazy) and len(part.parts) > 1 for part in parts):
        raise TypeError("a key cannot be a part of a key: pass all of the columns to one key()")
    lazy = Lazy(*(x.parts[0] if isinstance(x, Lazy) else (unwrap(x), AS_THEY_ARE) for x in parts))
    check_aligned(lazy.parts)
    return lazy


def read_as(form: int, column: Any) -> Lazy:
    if not isinstance(column, Lazy):
        return Lazy((unwrap(column), form))
    if [own for _, own in column.parts] != [form]:
        raise TypeError(f"{_NAMES[form]}() takes a column, not {show(column)}")
    return column
