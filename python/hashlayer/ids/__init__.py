"""Splits, samples and buckets of IDs that never change, and that `hashlayer.sql` reproduces.

An ID is hashed as text: a str in UTF-8, bytes as they are, an integer in decimal, a UUID in lower
case with hyphens. So 42, "42" and the float 42.0 agree.

`ids` is one ID, which gives a Python scalar; or a list, tuple, range, NumPy array, or pandas,
pyarrow or polars column, which gives a NumPy array; or an integer tensor of PyTorch, CuPy or JAX,
which gives a tensor of its own kind, on its own device.

A missing ID (None, NaN, NA, null, masked) raises ValueError. With `missing="mask"` the result is a
masked array instead, which holds -1, NaN, False, None or zeros under the mask.
"""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from hashlayer.ids import _inputs, _rules

__all__ = ["bucket", "md5", "md5_hex", "md5_number", "sample", "split", "uniform"]

_Missing = Literal["raise", "mask"]


def md5(ids: Any, *, prefix: str | bytes = "", missing: _Missing = "raise") -> Any:
    """The MD5 digest of `prefix` + each ID: uint8 with a last axis of 16, or bytes for one ID."""
    return _inputs.apply(_rules.digest(_rules.MD5, prefix), ids, missing)


def md5_hex(ids: Any, *, prefix: str | bytes = "", missing: _Missing = "raise") -> Any:
    """The MD5 digest of `prefix` + each ID in 32 lower-case hex digits, as SQL's md5() gives it."""
    return _inputs.apply(_rules.digest(_rules.HEX, prefix), ids, missing)


def md5_number(
    ids: Any,
    *,
    prefix: str | bytes = "",
    start: int = 8,
    size: int = 8,
    byteorder: Literal["little", "big"] = "little",
    missing: _Missing = "raise",
) -> Any:
    """`size` bytes (4 or 8) from `start` of the digest of `prefix` + each ID: uint32 or uint64.

    The default is DuckDB's md5_number_lower. With `start=0, byteorder="big"` it is ClickHouse's
    halfMD5 and Snowflake's MD5_NUMBER_UPPER64.
    """
    return _inputs.apply(_rules.number(prefix, start, size, byteorder), ids, missing)


def uniform(ids: Any, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """A float64 in [0, 1) for each ID. `salt`, an int or a str without ":", picks the numbers."""
    return _inputs.apply(_rules.uniform(salt), ids, missing)


def sample(ids: Any, rate: float, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """Whether each ID is in a sample that takes the share `rate` of all IDs.

    With one `salt`, a higher rate keeps everyone whom a lower rate took.
    """
    return _inputs.apply(_rules.sample(rate, salt), ids, missing)


def split(
    ids: Any,
    fractions: Sequence[float] | NDArray[Any],
    *,
    salt: str | int,
    labels: Sequence[Any] | NDArray[Any] | None = None,
    missing: _Missing = "raise",
) -> Any:
    """The part that each ID falls in, where part i takes the share `fractions[i]` of all IDs.

    The fractions must sum to 1, and their order matters. The result holds int64 indices, or with
    `labels`, such as ["train", "test"], those objects.
    """
    return _inputs.apply(_rules.split(fractions, salt, labels), ids, missing)


def bucket(ids: Any, buckets: int, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """An int64 from 0 to `buckets - 1` for each ID. There may be up to 2**40 buckets."""
    return _inputs.apply(_rules.bucket(buckets, salt), ids, missing)
