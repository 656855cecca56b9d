"""Checks each function's arguments and turns them into a rule, which both C and SQL follow."""

import functools
import math
import numbers
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from hashlayer._arrays.containers import to_list
from hashlayer._checks import check_int
from hashlayer._messages import show

# hl_id_function in csrc/ops/ids/rule.h
MD5, HEX, NUMBER32, NUMBER64, UNIFORM, SAMPLE, SPLIT, BUCKET = range(8)

SCALE = 2**52  # n, a digest's first 13 hex digits, is below this
MAX_BUCKETS = 2**40


class Rule(NamedTuple):
    function: int
    prefix: bytes
    start: int = 0
    big_endian: bool = False
    bound: int = 0  # a sample's threshold, the number of buckets, or that of a split's thresholds
    thresholds: bytes = b""  # int64s
    labels: tuple[Any, ...] | None = None


def _utf8(text: str, name: str) -> bytes:
    try:
        return str.encode(text)
    except UnicodeEncodeError:
        raise ValueError(
            f"{name} must be valid Unicode, but {show(text)} holds a surrogate"
        ) from None


def _is_real(value: object) -> bool:
    if isinstance(value, numbers.Complex):
        return isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)
    return isinstance(value, numbers.Number)  # as a Decimal is


def _share(value: Any, name: str) -> float:
    """A finite number that is not negative, as a double."""
    if type(value) is not float and not _is_real(value):
        raise TypeError(f"{name} must be a number, not the {type(value).__name__} {show(value)}")
    try:
        share = float(value)
    except OverflowError:
        share = math.inf
    if not 0 <= share < math.inf:
        raise ValueError(f"{name} must be from 0 to 1, not {show(value)}")
    return share


def _in_order(items: Any, name: str) -> tuple[Any, ...]:
    if isinstance(items, (list, tuple)):
        return tuple(items)
    if isinstance(items, Mapping):
        raise TypeError(
            f"{name} must be a list, not a mapping: the order decides who goes where, and a config "
            "file may reorder its keys. Pass fractions=[0.8, 0.2], labels=['train', 'test']"
        )
    if (listed := to_list(items)) is not None:
        return tuple(listed)
    if isinstance(items, Sequence) and not isinstance(items, str | bytes | bytearray):
        return tuple(items)
    raise TypeError(f"{name} must be a list with an item for each part, not {show(items)}")


def _prefix(prefix: str | bytes) -> bytes:
    if isinstance(prefix, str):
        return _utf8(prefix, "prefix")
    if isinstance(prefix, bytes):
        return prefix
    raise TypeError(
        f"prefix must be a str or bytes, not the {type(prefix).__name__} {show(prefix)}"
    )


def _salted(function: bytes, salt: str | int) -> bytes:
    if not isinstance(salt, str):
        return b"%s:%d:" % (function, check_int(salt, "salt", "a str or an int"))
    if ":" in salt:
        raise ValueError(
            f"salt must not contain ':', which parts it from the ID, but it is {show(salt)}: use "
            "another separator, such as '-'"
        )
    return b"%s:%s:" % (function, _utf8(salt, "salt"))


@functools.lru_cache(64)
def _thresholds(fractions: tuple[float, ...]) -> bytes:
    # Every double is a whole multiple of 2**-1074, so these sums are exact.
    ratios = map(float.as_integer_ratio, fractions)
    *sums, total = accumulate(((top << 1074) // bottom for top, bottom in ratios), initial=0)
    if abs(total - (1 << 1074)) * 10**6 > 1 << 1074:
        raise ValueError(
            f"fractions must sum to 1, but {show(list(fractions))} sum to {sum(fractions)}: give "
            "every part's share, as in [0.8, 0.1, 0.1]"
        )
    return struct.pack(f"{len(sums) - 1}q", *(SCALE * part // total for part in sums[1:]))


def digest(function: int, prefix: str | bytes) -> Rule:
    return Rule(function, _prefix(prefix))


def number(prefix: str | bytes, start: int, size: int, byteorder: str) -> Rule:
    start, size = check_int(start, "start"), check_int(size, "size")
    if size not in (4, 8):
        raise ValueError(f"size must be 4 or 8 bytes, not {show(size)}")
    if not 0 <= start <= 16 - size:
        raise ValueError(
            f"start must be from 0 to {16 - size} for {size} of a digest's 16 bytes, "
            f"not {show(start)}"
        )
    if byteorder not in ("little", "big"):
        raise ValueError(f"byteorder must be 'little' or 'big', not {show(byteorder)}")
    return Rule(NUMBER32 if size == 4 else NUMBER64, _prefix(prefix), start, byteorder == "big")


def uniform(salt: str | int) -> Rule:
    return Rule(UNIFORM, _salted(b"uniform", salt))


def sample(rate: float, salt: str | int) -> Rule:
    share = _share(rate, "rate")
    if share > 1:
        raise ValueError(f"rate must be from 0 to 1, not {show(rate)}: for 5%, pass 0.05")
    return Rule(SAMPLE, _salted(b"sample", salt), bound=int(share * SCALE))


def split(fractions: object, salt: str | int, labels: object) -> Rule:
    shares = tuple([_share(x, "each fraction") for x in _in_order(fractions, "fractions")])
    thresholds = _thresholds(shares)
    names = None if labels is None else _in_order(labels, "labels")
    if names is not None and len(names) != len(shares):
        raise ValueError(f"labels must name each of the {len(shares)} parts, not {len(names)}")
    return Rule(SPLIT, _salted(b"split", salt), 0, False, len(shares) - 1, thresholds, names)


def bucket(buckets: int, salt: str | int) -> Rule:
    buckets = check_int(buckets, "buckets")
    if not 1 <= buckets <= MAX_BUCKETS:
        raise ValueError(f"buckets must be from 1 to 2**40, not {show(buckets)}")
    return Rule(BUCKET, _salted(b"bucket", salt), bound=buckets)
