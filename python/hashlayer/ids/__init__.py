"""Splits, samples and buckets of IDs that never change, and that `hashlayer.sql` reproduces.

An ID is hashed as text: a str in UTF-8, bytes as they are, an integer in decimal, a UUID in lower
case with hyphens, a date as YYYY-MM-DD. So 42, "42" and the float 42.0 agree.

What a function returns depends on its `ids`:

    one ID                                     a Python scalar
    a list, tuple, range or NumPy array        a NumPy array
    a pandas, polars or pyarrow column         a NumPy array; with missing="null", a column like it
    a polars expression                        a lazy expression
    an integer tensor of PyTorch, CuPy or JAX  a tensor of its own kind, on its own device

A missing ID (None, NaN, NA, NaT, null, masked) raises ValueError. With `missing="null"` its result
is null instead, which is the way for data frames. With `missing="mask"` the result is a masked
array, which holds -1, NaN, False, None or zeros under the mask.
"""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from hashlayer.ids import _inputs, _keys, _rules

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
    "uniform",
]

_Missing = Literal["raise", "null", "mask"]


def split(
    ids: Any,
    fractions: Sequence[float] | NDArray[Any],
    *,
    salt: str | int,
    labels: Sequence[Any] | NDArray[Any] | None = None,
    missing: _Missing = "raise",
) -> Any:
    """The part that each ID falls in: its int64 index, or its label.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    fractions: the share of all IDs that each part takes, such as [0.8, 0.1, 0.1]. They must sum
        to 1, and their order decides who goes where.
    salt: a str without ":", or an int, that names this split. The same salt gives the same
        result for ever, and another salt gives an independent one.
    labels: what to return for each part, such as ["train", "valid", "test"]. With
        missing="null" they are all str or all int, and the column is categorical.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.split(fractions, salt, labels), ids, missing)


def sample(ids: Any, rate: float, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """Whether each ID is in a sample.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    rate: the share of all IDs that the sample takes, from 0 to 1. With one salt, a higher rate
        keeps everyone whom a lower rate took.
    salt: a str without ":", or an int, that names this sample. The same salt gives the same
        result for ever, and another salt gives an independent one.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.sample(rate, salt), ids, missing)


def bucket(ids: Any, buckets: int, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """An int64 from 0 to `buckets - 1` for each ID.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    buckets: how many there are, from 1 to 2**40. Changing that moves nearly every ID.
    salt: a str without ":", or an int, that names this experiment. The same salt gives the same
        result for ever, and another salt gives an independent one.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.bucket(buckets, salt), ids, missing)


def uniform(ids: Any, *, salt: str | int, missing: _Missing = "raise") -> Any:
    """A float64 in [0, 1) for each ID. The k smallest pick a sample of exactly k IDs.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    salt: a str without ":", or an int, that names this draw. The same salt gives the same
        result for ever, and another salt gives an independent one.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.uniform(salt), ids, missing)


def md5(ids: Any, *, prefix: str | bytes = "", missing: _Missing = "raise") -> Any:
    """Each ID's MD5 digest: uint8 with a last axis of 16, or bytes for one ID and in a column.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    prefix: a str or bytes that is hashed before each ID's text, with no separator.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.digest(_rules.MD5, prefix), ids, missing)


def md5_hex(ids: Any, *, prefix: str | bytes = "", missing: _Missing = "raise") -> Any:
    """Each ID's MD5 digest in 32 lower-case hex digits, as SQL's md5() gives it.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    prefix: a str or bytes that is hashed before each ID's text, with no separator.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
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
    """Some bytes of each ID's MD5 digest as an unsigned integer, to match another system's.

    The default is DuckDB's md5_number_lower. With `start=0, byteorder="big"` it is ClickHouse's
    halfMD5 and Snowflake's MD5_NUMBER_UPPER64.

    ids: one ID, or a list, array, column or tensor of them, or a `key`. An ID is an int, a str,
        bytes, a UUID or a date. `help(hashlayer.ids)` says what each input gives.
    prefix: a str or bytes that is hashed before each ID's text, with no separator.
    start: the first of the digest's 16 bytes to take.
    size: how many to take: 4 for a uint32, or 8 for a uint64.
    byteorder: "little" if the first of them is the least significant, and "big" if the most.
    missing: what an ID that is None, NaN, NA or null gets. "raise" makes it a ValueError; "null"
        gives a pandas, polars or pyarrow column with a null there; "mask" gives a masked array.
    """
    return _inputs.apply(_rules.number(prefix, start, size, byteorder), ids, missing)


def key(*parts: Any) -> _keys.Lazy:
    """IDs that are made of several columns, as in `bucket(key(df.user, df.day), 100, salt="v1")`.

    A key's text is its parts' texts joined with "/", such as "42/2024-01-19", with escapes that
    keep ("a/b", "c") apart from ("a", "b/c"). A key that has a missing part is missing. Nothing is
    read or copied until a function of this module hashes the result.

    parts: two or more, in an order that matters. Each is a column of IDs on the CPU, a polars
        expression, the result of `as_date` or `as_uuid`, or one ID that goes with every row.
        Columns must have one length, and pandas columns one index. Beside an expression, a str
        must be in `pl.col` or `pl.lit`.
    """
    return _keys.key(parts)


def as_date(column: Any) -> _keys.Lazy:
    """Timestamps that stand for dates, as pandas holds them, to be hashed as those dates.

    The result goes wherever IDs go. Hashing it raises for a timestamp that has a time zone or is
    not at midnight, since its date is then a matter of choice.

    column: timestamps or dates, in any container that IDs come in, or just one.
    """
    return _keys.read_as(_keys.AS_DATES, column)


def as_uuid(column: Any) -> _keys.Lazy:
    """UUIDs in whatever form a reader gave them, to be hashed as `uuid.UUID` objects are.

    Without this, a UUID's bytes and its text in upper case are other IDs than the UUID. The result
    goes wherever IDs go. Hashing it raises for an entry that is not a UUID.

    column: UUIDs, their 16 bytes, or their text with hyphens in either case, in any container that
        IDs come in, or just one.
    """
    return _keys.read_as(_keys.AS_UUIDS, column)
