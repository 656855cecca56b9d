"""Permutation: a shuffle of up to 2^63 items that is never stored."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NoReturn, SupportsIndex, final

import numpy as np

from hashlayer import _arrays, _core
from hashlayer._arrays import Native
from hashlayer._checks import check_int, check_seed
from hashlayer._messages import shorten, show
from hashlayer._random.table import check_room, length_of, read_ids, table_key

_INT64 = np.dtype(np.int64)
_PIECE = 2**14  # the values that iteration computes at a time


def check_count(n: object) -> int:
    """The number of items in a permutation."""
    if not 1 <= (count := check_int(n, "n")) <= 2**63:
        raise ValueError(f"n must be from 1 to 2**63, not {show(count)}")
    return count


@final
class Permutation:
    """The numbers 0 to `n - 1` in a random order, any part of which is computed on request.

    The order depends on `n`, which may be up to 2**63, and `seed`, a str or an int, and on nothing
    else. It is indexed like an int64 array that holds it:

        p[5]                    the value at one position; p[-1] is the last
        p[rank::ranks]          one rank's share
        p[positions]            a value for each entry of an integer array, in an array of its kind

    `device` says where to compute: "auto" (where the array of positions lives, and otherwise on the
    CPU), "cpu", "cuda" or "cuda:N".
    """

    __module__ = "hashlayer"
    __slots__ = ("_device", "_key", "_n", "_seed")
    _device: str
    _key: bytes
    _n: int
    _seed: int | str

    def __new__(
        cls, n: SupportsIndex, seed: SupportsIndex | str = 0, device: str = "auto"
    ) -> Permutation:
        self = super().__new__(cls)
        self._n, self._seed = check_count(n), check_seed(seed)
        self._device = _core.device_name(device)
        self._key = table_key(f"permutation:{self._n}:{self._seed}")
        return self

    @property
    def n(self) -> int:
        """The number of items. It is also len(), which Python limits to 2**63 - 1."""
        return self._n

    @property
    def seed(self) -> int | str:
        """The seed as it was given. 7 and "7" make the same order."""
        return self._seed

    @property
    def device(self) -> str:
        """Where values are computed: "auto", "cpu", "cuda" or "cuda:N"."""
        return self._device

    def __getitem__(self, positions: Any) -> Any:
        return self._map(positions, inverse=False)

    def inverse(self, values: Any) -> Any:
        """The positions of `values`, so that `p[p.inverse(values)]` equals them.

        `values` is an int, a slice of range(n), or an integer array. A value that is negative, or
        is n or more, raises IndexError.
        """
        return self._map(values, inverse=True)

    def _map(self, index: Any, *, inverse: bool) -> Any:
        role, least = ("values", 0) if inverse else ("positions", -self._n)
        permute = functools.partial(_core.permute, self._key, self._n, inverse)

        def refuse(stray: int) -> NoReturn:
            raise IndexError(f"{role} must be from {least} to {self._n - 1}, not {show(stray)}")

        def map_run(first: int, step: int, shape: tuple[int, ...]) -> Any:
            check_room(shape, _INT64)
            return _arrays.apply(
                lambda out: permute(None, (first, step), out, self._device),
                (),
                plan=lambda: (shape, _INT64),
                device=self._device,
            )

        def plan(indices: Native) -> tuple[tuple[int, ...], np.dtype[Any]]:
            if indices.dtype.kind not in "iu":
                advice = ": for a mask, use np.flatnonzero(mask)" if indices.dtype == bool else ""
                raise TypeError(f"{role} must be integers, not {shorten(indices.dtype)}{advice}")
            return indices.shape, _INT64

        def fill(indices: Native, out: Native) -> None:
            if not permute(indices, (0, 0), out, self._device):
                host = _arrays.to_host(indices)
                refuse(int(host.min()) if int(host.min()) < least else int(host.max()))

        if isinstance(index, slice):
            run = range(self._n)[index]
            return map_run(run.start, run.step, (length_of(run),))
        if isinstance(index, int | np.integer):
            if not least <= (one := check_int(index, role, "integers")) < self._n:
                refuse(one)
            return map_run(one % self._n, 0, ())
        if isinstance(index, tuple) and not inverse:
            raise TypeError("a permutation has one axis: for several positions, pass a list")
        if isinstance(index, np.ma.MaskedArray):  # what lies under the mask may be out of range
            index = np.ma.MaskedArray(index.filled(0), index.mask)
        listed = isinstance(index, list | tuple | range)
        return _arrays.apply(fill, (read_ids(index, role) if listed else index,), plan=plan)

    def __len__(self) -> int:
        return self._n

    def __iter__(self) -> Iterator[int]:
        """Gives the values in order as ints, and holds only a few thousand at a time."""
        for first in range(0, self._n, _PIECE):
            yield from _arrays.to_host(self[first : first + _PIECE]).tolist()

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | np.integer) and 0 <= int(value) < self._n

    def __reduce__(self) -> tuple[Any, ...]:
        return Permutation, (self._n, self._seed, self._device)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Permutation):
            return NotImplemented
        return (self._key, self._device) == (other._key, other._device)

    def __hash__(self) -> int:
        return hash((self._key, self._device))

    def __repr__(self) -> str:
        return f"Permutation({self._n}, {self._seed!r}, device={self._device!r})"
