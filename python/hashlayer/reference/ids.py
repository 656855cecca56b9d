"""`hashlayer.ids` in plain Python over hashlib: slow, and short enough to check by eye.

These take one ID, or a list, tuple, range or NumPy array of IDs. None may be missing. `key`,
`as_date` and `as_uuid` convert at once, to one ID or to an array of objects.
"""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import DTypeLike

__all__ = [
    "as_date",
    "as_uuid",
    "bucket",
    "key",
    "md5",
    "md5_hex",
    "md5_number",
    "sample",
    "split",
    "text",
    "uniform",
]


def text(id: Any) -> bytes:
    """What is hashed for an ID."""
    if isinstance(id, str):
        return id.encode("utf-8")
    if isinstance(id, bytes | bytearray):
        return bytes(id)
    if isinstance(id, UUID):
        return str(id).encode("ascii")
    if isinstance(id, np.datetime64) and id.dtype == "datetime64[D]":
        return text(_date(id))
    if isinstance(id, date) and not isinstance(id, datetime):
        return b"%04d-%02d-%02d" % (id.year, id.month, id.day)
    if isinstance(id, float | np.float32):
        limit = 2**53 if isinstance(id, float) else 2**24
        if not (float(id).is_integer() and abs(float(id)) < limit):
            raise ValueError(f"the float {id} does not stand for one integer")
    elif isinstance(id, Decimal):
        if id.as_tuple().exponent != 0:
            raise ValueError(f"the decimal {id} does not have scale 0")
    elif id is None:
        raise ValueError("the ID is missing")
    elif isinstance(id, bool | np.timedelta64) or not isinstance(id, int | np.integer):
        raise TypeError(f"a {type(id).__name__} is not an ID")
    return b"%d" % int(id)


def _is_column(ids: Any) -> bool:
    return isinstance(ids, list | tuple | range | np.ndarray)


def _map(one: Callable[[Any], Any], ids: Any, dtype: DTypeLike = object) -> Any:
    if not _is_column(ids):
        return one(ids)
    shape, flat = (ids.shape, ids.ravel()) if isinstance(ids, np.ndarray) else (len(ids), ids)
    return np.fromiter(map(one, flat), dtype, len(flat)).reshape(shape)


def _date(id: Any) -> date:
    if isinstance(id, np.datetime64):
        day = id.astype("datetime64[D]")
        if day != id or not isinstance(day.item(), date):
            raise ValueError(f"{id} is not a midnight of the years 1 to 9999")
        return day.item()
    if not isinstance(id, date):
        raise TypeError(f"a {type(id).__name__} is neither a date nor a timestamp")
    if isinstance(id, datetime) and id != datetime(id.year, id.month, id.day):
        raise ValueError(f"{id} has a time of day or a time zone")
    return date(id.year, id.month, id.day)


def _uuid(id: Any) -> UUID:
    if isinstance(id, bytes | bytearray) and len(id) == 16:
        return UUID(bytes=bytes(id))
    if not re.fullmatch(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text(id).lower()):
        raise ValueError(f"{id!r:.200} is not a UUID")
    return UUID(text(id).decode())


def as_date(column: Any) -> Any:
    """The date of each date, or of each timestamp that is naive and at midnight."""
    return _map(_date, column)


def as_uuid(column: Any) -> Any:
    """The UUID that each 16 bytes, or each text in either case, stands for."""
    return _map(_uuid, column)


def key(*parts: Any) -> Any:
    """Each key's text: those of its parts, with ~ as ~0 and / as ~1, joined with /."""

    def join(*texts: bytes) -> bytes:
        return b"/".join(part.replace(b"~", b"~0").replace(b"/", b"~1") for part in texts)

    if len(parts) < 2:
        raise TypeError("a key has two or more parts")
    columns = [np.array(_map(text, part), object) for part in parts]
    if len({column.shape for column in columns} - {()}) > 1:
        raise ValueError("the columns of a key must have one length")
    return np.frompyfunc(join, len(parts), 1)(*columns)


def _each(ids: Any, prefix: str | bytes, result: Callable[[bytes], Any], dtype: DTypeLike) -> Any:
    def one(id: Any) -> Any:
        return result(hashlib.md5(text(prefix) + text(id), usedforsecurity=False).digest())

    return _map(one, ids, dtype)


def _each_n(
    ids: Any, function: str, salt: str | int, result: Callable[[int], Any], dtype: DTypeLike
) -> Any:
    if b":" in text(salt):
        raise ValueError(f"salt must not contain ':', but it is {salt!r:.200}")
    prefix = text(function) + b":" + text(salt) + b":"
    return _each(ids, prefix, lambda digest: result(int(digest.hex()[:13], 16)), dtype)


def md5(ids: Any, *, prefix: str | bytes = "") -> Any:
    """The digest of `prefix` + each ID's text."""
    digests = _each(ids, prefix, bytes, "V16")
    return digests if isinstance(digests, bytes) else digests[..., None].view(np.uint8)


def md5_hex(ids: Any, *, prefix: str | bytes = "") -> Any:
    """That digest in hex."""
    return _each(ids, prefix, bytes.hex, "U32")


def md5_number(
    ids: Any,
    *,
    prefix: str | bytes = "",
    start: int = 8,
    size: int = 8,
    byteorder: Literal["little", "big"] = "little",
) -> Any:
    """`size` bytes of that digest from `start`, as an unsigned integer."""
    return _each(ids, prefix, lambda d: int.from_bytes(d[start:][:size], byteorder), f"u{size}")


def uniform(ids: Any, *, salt: str | int) -> Any:
    """n / 2^52, where n is the first 13 hex digits of the digest of "uniform:<salt>:<text>"."""
    return _each_n(ids, "uniform", salt, lambda n: n / 2**52, np.float64)


def sample(ids: Any, rate: float, *, salt: str | int) -> Any:
    """n < floor(rate * 2^52), with n from "sample:<salt>:<text>"."""
    threshold = math.floor(Fraction(float(rate)) * 2**52)
    return _each_n(ids, "sample", salt, lambda n: n < threshold, np.bool_)


def split(
    ids: Any, fractions: Sequence[float], *, salt: str | int, labels: Sequence[Any] | None = None
) -> Any:
    """How many of the exact thresholds are at most n, with n from "split:<salt>:<text>"."""
    *sums, total = accumulate(Fraction(float(fraction)) for fraction in fractions)
    thresholds = [math.floor(2**52 * part / total) for part in sums]
    parts, dtype = (range(len(fractions)), "int64") if labels is None else (labels, "object")
    return _each_n(ids, "split", salt, lambda n: parts[sum(t <= n for t in thresholds)], dtype)


def bucket(ids: Any, buckets: int, *, salt: str | int) -> Any:
    """n % buckets, with n from "bucket:<salt>:<text>"."""
    return _each_n(ids, "bucket", salt, lambda n: n % int(buckets), np.int64)
