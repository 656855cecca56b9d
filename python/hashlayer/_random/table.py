"""RandomTable: a table of 2^64 by 2^64 random numbers that is never stored."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, SupportsIndex, final

import numpy as np
from numpy.typing import DTypeLike

from hashlayer import _arrays, _core
from hashlayer._arrays import Native
from hashlayer._arrays.host import from_numbers
from hashlayer._checks import check_choice, check_dtype, check_int, check_seed
from hashlayer._messages import shorten, show
from hashlayer.ids import md5

SIDE = 2**64


@functools.lru_cache(256)  # PyTorch's operators make their table anew in each call
def table_key(text: str) -> bytes:
    """The MD5 digest that keys a table. It is our own, since a FIPS build of Python has none."""
    return md5(text)


class Truncation(NamedTuple):
    """Normal entries come from `size` of the routine's inputs, and are clamped to the bounds."""

    first: int = 0
    size: int = 0  # 0 leaves the entries as they are
    low: float = -math.inf
    high: float = math.inf


class Scaling(NamedTuple):
    """Entry t becomes min(offset + scale * t, cap), with each of these rounded to the dtype."""

    offset: float = 0.0
    scale: float = 1.0
    cap: float = math.inf
    truncation: Truncation = Truncation()


UNSCALED = Scaling()


def length_of(span: range) -> int:
    """len() stops at 2^63."""
    return max(0, -((span.start - span.stop) // span.step))


def check_room(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise MemoryError(
            f"a block of {dtype} with shape {shape} is too large to allocate: take it in parts"
        )


def _check_bounds(first: int, last: int, role: str) -> None:
    if role == "cols" and first < 0:
        raise ValueError(
            f"cols must not be negative, as a table has no last column; got {show(first)}"
        )
    if first < -SIDE // 2 or last >= SIDE:
        raise OverflowError(
            f"{role} must fit int64 or uint64, but reach {show(last if last >= SIDE else first)}"
        )


def _span(index: Any, role: str, expected: str) -> tuple[range, tuple[int, ...]]:
    """The rows or columns that an int or a slice names, and their part of the result's shape."""
    if not isinstance(index, slice):
        one = check_int(index, role, expected)
        _check_bounds(one, one, role)
        return range(one, one + 1), ()
    if index.stop is None:
        raise ValueError(f"a table has 2**64 {role}, so give their slice a stop, as in 0:128")
    start = 0 if index.start is None else check_int(index.start, "a slice's start")
    step = 1 if index.step is None else check_int(index.step, "a slice's step")
    stop = check_int(index.stop, "a slice's stop")
    if step < 1:
        raise ValueError(
            f"a slice's step must be positive, not {show(step)}: reverse the result instead"
        )
    if stop < 0 <= start:
        raise ValueError(
            f"a table has no end for the stop {show(stop)} to count from: count from 0"
        )
    span = range(start, stop, step)
    if span:
        _check_bounds(start, span[-1], role)
    return span, (length_of(span),)


def check_ids(dtype: np.dtype[Any]) -> None:
    if dtype.kind in "iu":
        return
    advice = {
        "f": "floats lose the last digits of large IDs, so keep them as integers throughout",
        "b": "for the rows of a mask, use np.flatnonzero(mask)",
    }.get(dtype.kind, "hashlayer.ids.md5_number() makes integers of other IDs")
    raise TypeError(f"row IDs must be integers, not {shorten(dtype)}: {advice}")


def read_ids(ids: Any, role: str = "rows") -> Native:
    """A number or nested lists as an array, of an integer type if they are all integers."""
    if (items := from_numbers(ids)).size and items.dtype != object:
        return items
    # NumPy finds no integer type for an empty list, nor for one that has both -1 and 2**63.
    if not all(type(item) is int or isinstance(item, np.integer) for item in items.flat):
        return items
    rows = [int(item) for item in items.flat]
    _check_bounds(min(rows, default=0), max(rows, default=0), role)
    return np.array([row % SIDE for row in rows], np.uint64).reshape(items.shape)


@final
class RandomTable:
    """A table of 2^64 by 2^64 random numbers, any part of which is computed when it is asked for.

    An entry depends on `seed` (a str or an int), `distribution` ("uniform" on [0, 1), or standard
    "normal"), `dtype` (float32 or float64), its row and its column, and on nothing else.

        table[3, 7]             one entry
        table[rank:n:p, :128]   a cyclic shard
        table[ids, :128]        a vector for each entry of an integer array

    `device` says where to compute: "auto" (where the IDs or `out` live), "cpu", "cuda" or "cuda:N".
    """

    __module__ = "hashlayer"
    __slots__ = ("_device", "_distribution", "_dtype", "_key", "_seed")
    __iter__ = None  # else Python would iterate by way of __getitem__
    _device: str
    _distribution: str
    _dtype: np.dtype[Any]
    _key: bytes
    _seed: int | str

    def __new__(
        cls,
        seed: SupportsIndex | str,
        distribution: str = "uniform",
        dtype: DTypeLike = "float32",
        device: str = "auto",
    ) -> RandomTable:
        self = super().__new__(cls)
        self._distribution = check_choice(distribution, "distribution", ("uniform", "normal"))
        self._seed = check_seed(seed)
        self._dtype, self._device = check_dtype(dtype), _core.device_name(device)
        self._key = table_key(f"{self._distribution}:{self._dtype.name}:{self._seed}")
        return self

    @property
    def seed(self) -> int | str:
        """The seed as it was given. 7 and "7" make the same table."""
        return self._seed

    @property
    def distribution(self) -> str:
        """Either "uniform" or "normal"."""
        return self._distribution

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._dtype

    @property
    def device(self) -> str:
        """Where entries are computed: "auto", "cpu", "cuda" or "cuda:N"."""
        return self._device

    def take(self, rows: Any, cols: SupportsIndex | slice, *, out: Any = None) -> Any:
        """Returns `table[rows, cols]`, in `out` if that is given.

        Each index is an int, or a slice that has a stop and a positive step. `rows` may also be an
        array of integer IDs of any shape, and the result then has that array's kind and place.
        Otherwise it is a NumPy array, or a DeviceArray from a GPU table. Negative rows wrap, as
        two's complement. `out` must have the result's shape and dtype, and may have any strides.
        """
        return self._take(rows, cols, out, UNSCALED)

    def __getitem__(self, index: tuple[Any, SupportsIndex | slice]) -> Any:
        if not isinstance(index, tuple) or len(index) != 2:
            raise TypeError("a table takes two indices, rows and columns, as in table[ids, :128]")
        return self._take(index[0], index[1], None, UNSCALED)

    def _take(
        self, rows: Any, cols: Any, out: Any, scaling: Scaling, source: Native | None = None
    ) -> Any:
        """`source` is the memory of an array of rows, if that has been borrowed already."""
        columns, width = _span(cols, "cols", "an int or a slice")

        def plan(height: tuple[int, ...]) -> tuple[tuple[int, ...], np.dtype[Any]]:
            shape = (*height, *width)
            check_room(shape, self._dtype)
            return shape, self._dtype

        def plan_for_ids(ids: Native) -> tuple[tuple[int, ...], np.dtype[Any]]:
            check_ids(ids.dtype)
            return plan(ids.shape)

        if isinstance(rows, (slice, int, np.integer)):
            span, height = _span(rows, "rows", "an int, a slice or an array of IDs")
            return _arrays.apply(
                lambda target: self._fill(span, columns, target, scaling),
                (),
                out,
                plan=lambda: plan(height),
                device=self._device,
            )
        return _arrays.apply(
            lambda ids, target: self._fill(ids, columns, target, scaling),
            (read_ids(rows) if isinstance(rows, (list, tuple, range)) else rows,),
            out,
            plan=plan_for_ids,
            sources=None if source is None else (source,),
        )

    def _fill(self, rows: range | Native, cols: range, out: Native, scaling: Scaling) -> None:
        """Writes the block to `out` in C order, whatever the shape of that is."""
        ids, steps = (None, (rows.start, rows.step)) if isinstance(rows, range) else (rows, (0, 0))
        count = length_of(cols)
        columns = (cols.start, cols.step if count > 1 else 1, count)
        normal = self._distribution == "normal"
        _core.table_fill(self._key, normal, scaling, ids, steps, columns, out, self._device)

    def _config(self) -> dict[str, Any]:
        """What `_from_config` rebuilds the table from. It is ready for JSON."""
        return {
            "seed": self._seed,
            "distribution": self._distribution,
            "dtype": self._dtype.name,
            "device": self._device,
        }

    @classmethod
    def _from_config(cls, config: Mapping[str, Any]) -> RandomTable:
        """Raises TypeError or ValueError for what `_config` cannot have returned."""
        return cls(**config)

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomTable, tuple(self._config().values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RandomTable):
            return NotImplemented
        return (self._key, self._device) == (other._key, other._device)

    def __hash__(self) -> int:
        return hash((self._key, self._device))

    def __repr__(self) -> str:
        return "RandomTable({seed!r}, {distribution!r}, {dtype!r}, device={device!r})".format_map(
            self._config()
        )
