"""`hashlayer.ids` in plain Python over hashlib: slow, and short enough to check by eye.

These take one ID, or a list, tuple, range or NumPy array of IDs. None may be missing.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import DTypeLike

__all__ = ["bucket", "md5", "md5_hex", "md5_number", "sample", "split", "text", "uniform"]


def text(id: Any) -> bytes:
    """What is hashed for an ID."""
    if isinstance(id, str):
        return id.encode("utf-8")
    if isinstance(id, bytes | bytearray):
        return bytes(id)
    if isinstance(id, UUID):
        return str(id).encode("ascii")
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


def _each(ids: Any, prefix: str | bytes, result: Callable[[bytes], Any], dtype: DTypeLike) -> Any:
    def one(id: Any) -> Any:
        return result(hashlib.md5(text(prefix) + text(id), usedforsecurity=False).digest())

    if not isinstance(ids, list | tuple | range | np.ndarray):
        return one(ids)
    shape, flat = (ids.shape, ids.ravel()) if isinstance(ids, np.ndarray) else (len(ids), ids)
    return np.fromiter(map(one, flat), dtype, len(flat)).reshape(shape)


def _each_n(
    ids: Any, function: str, salt: str | int, result: Callable[[int], Any], dtype: DTypeLike
) -> Any:
    if b":" in text(salt):
        raise ValueError(f"salt must not contain ':', but it is {salt!r}")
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
