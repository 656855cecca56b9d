"""Weights: a named, typed tensor that starts the same on any number of ranks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex, final

import numpy as np
from numpy.typing import DTypeLike

from hashlayer import _arrays, _core, _mpi, init
from hashlayer._arrays import Native
from hashlayer._checks import (
    check_dtype,
    check_layout,
    check_name,
    check_seed,
    check_shape,
    read_dtype,
)
from hashlayer._distributed import DistArray, Grid
from hashlayer._distributed.placement import Placement
from hashlayer._messages import shorten
from hashlayer._mpi.grid import group_of

_C_NAMES = {np.dtype("float32"): "float", np.dtype("float64"): "double"}
_ZERO = init.Constant(0.0)


class WeightsTypeError(TypeError):
    """Weights were asked for their values in a dtype that they do not have."""

    __module__ = "hashlayer"


def _copy_to(values: Native, place: str) -> Native:
    copy = _arrays.empty(values.shape, values.dtype, place)
    _core.copy(values, copy)
    return copy


def _initial_values(
    initializer: init._Given | init._Random, whole: init._Whole, placement: Placement, place: str
) -> Native:
    """Collective."""
    if isinstance(initializer, init._Given) and initializer != _ZERO:
        shard = initializer._shard(whole, placement)
        with placement.group.agreement():
            keep = place == "cpu" and shard.flags.owndata and shard.flags.c_contiguous
            return shard if keep else _copy_to(shard, place)
    with placement.group.agreement():
        if isinstance(initializer, init._Random):
            local = _arrays.empty(placement.local_shape, whole.dtype, place)
            initializer._filler(whole)(*placement.patch, local)
        elif place == "cpu":
            local = np.zeros(placement.local_shape, whole.dtype)  # pages come on first use
        else:
            local = _core.device_empty(placement.local_shape, whole.dtype, place)
            _core.zero(local)
        return local


@final
class Weights:
    """A named tensor of float32 or float64, which `initializer` fills (with zeros by default).

    The first values depend on `name`, `shape`, `dtype`, `initializer` (one from hashlayer.init) and
    `seed` (a str or an int) alone. Weights of one name and seed draw the same random numbers, so
    give each its own name. They live on `device`, which is "cpu", "cuda" or "cuda:N".

    With a `grid`, creation is collective, and `shape` is still the whole tensor's. Given a `layout`
    too, "data_parallel" or "model_parallel", each rank computes and holds only its shard, as in a
    DistArray. Without one, each holds a replica.

    Weights without a grid are equal if their names, devices and values' bits are; on a grid, where
    ranks could disagree, only if they are one object. Copies share nothing.
    """

    __module__ = "hashlayer"
    __slots__ = ("__weakref__", "_initializer", "_local", "_name", "_placement", "_seed")
    _initializer: init.Initializer | None
    _local: Native
    _name: str
    _placement: Placement
    _seed: int | str

    def __new__(
        cls,
        name: str,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        initializer: init.Initializer | None = None,
        *,
        seed: SupportsIndex | str = 0,
        grid: Grid | None = None,
        layout: str | None = None,
        device: str = "cpu",
    ) -> Weights:
        with (_mpi.ALONE if grid is None else group_of(grid)).agreement() as values:
            if grid is None and layout is not None:
                raise ValueError("a layout needs a grid to shard over: pass grid=Grid() as well")
            layout = None if layout is None else check_layout(layout)
            whole = init._Whole(
                check_name(name), check_shape(shape), check_dtype(dtype), check_seed(seed)
            )
            placement = Placement(whole.shape, grid, layout)
            checked = init._check(_ZERO if initializer is None else initializer)
            place = _core.choose_device(device)
            values.update(placement.describe(), call="Weights", name=whole.name, dtype=whole.dtype)
            values.update(seed=str(whole.seed), initializer=checked._identity())
            local = _initial_values(checked, whole, placement, place)
            return cls._wrap(whole.name, local, placement, checked, whole.seed)

    @classmethod
    def _wrap(
        cls,
        name: str,
        local: Native,
        placement: Placement,
        initializer: init.Initializer | None,
        seed: int | str,
    ) -> Weights:
        """Adopts `local`, a writable C-ordered array of `placement.local_shape`. Checks nothing."""
        self = object.__new__(cls)
        self._name, self._local, self._placement = name, local, placement
        self._initializer, self._seed = initializer, seed
        return self

    @property
    def name(self) -> str:
        """The name, which is part of the seed of a random initializer."""
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole tensor."""
        return self._placement.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._local.dtype

    @property
    def initializer(self) -> init.Initializer | None:
        """What gave the first values. A checkpoint keeps no large Values, so that loads as None."""
        return self._initializer

    @property
    def seed(self) -> int | str:
        """The seed of a random initializer."""
        return self._seed

    @property
    def grid(self) -> Grid | None:
        """The ranks that hold the weights, or None if they are this process's alone."""
        return self._placement.grid

    @property
    def layout(self) -> str | None:
        """Either "data_parallel" or "model_parallel", or None if this rank holds every entry."""
        return self._placement.layout

    @property
    def device(self) -> str:
        """Where this rank's values live: "cpu" or "cuda:N"."""
        return self._local.device

    @property
    def index(self) -> tuple[slice, slice]:
        """This rank's slices of the whole as a matrix: `whole.reshape(len(whole), -1)[index]`."""
        return self._placement.index

    @property
    def values(self) -> Any:
        """A read-only view of this rank's values: a NumPy array, or a DeviceArray on a GPU."""
        if isinstance(self._local, np.ndarray):
            return np.asarray(self._local.data.toreadonly())  # whose flag cannot be set again
        return self._local._read_only()

    def mutable_values(self, dtype: DTypeLike) -> Any:
        """A writable view of this rank's values, which keeps their storage alive.

        It is never a copy or a cast: unless `dtype` is the weights' own, this raises
        WeightsTypeError.
        """
        wanted = read_dtype(dtype)
        if wanted != self.dtype:
            raise WeightsTypeError(
                f'Weights object named "{shorten(self._name)}" does not have weights of dynamic '
                f'type "{shorten(_C_NAMES.get(wanted, wanted))}". Its weights are of dynamic type '
                f'"{_C_NAMES[self.dtype]}": ask for mutable_values("{self.dtype}").'
            )
        return self._local.view() if isinstance(self._local, np.ndarray) else self._local

    def gather(self, root: int | None = 0) -> Any:
        """Returns a copy of the whole tensor on rank `root` and None elsewhere, or on all if None.

        It is collective on a grid. Of replicas, a rank gets its own.
        """
        placement, group = self._placement, self._placement.group
        if placement.layout is not None:
            return DistArray._wrap(self._local, self.dtype, placement).gather(root)
        with group.agreement() as values:
            root = group.check_root(root)
            values.update(placement.describe(), call="gather", root=root, dtype=self.dtype)
            return _copy_to(self._local, self.device) if root in (None, group.rank) else None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Weights):
            return NotImplemented
        if self is other or self.grid is not None or other.grid is not None:
            return self is other
        if (self._name, self.dtype, self.device) != (other._name, other.dtype, other.device):
            return False
        a, b = (_arrays.to_host(w._local).view(f"u{self.dtype.itemsize}") for w in (self, other))
        return np.array_equal(a, b)

    def __hash__(self) -> int:
        return hash((self._name, self.shape))

    def __copy__(self) -> Weights:
        local = _copy_to(self._local, self.device)
        return self._wrap(self._name, local, self._placement, self._initializer, self._seed)

    def __deepcopy__(self, memo: object) -> Weights:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        values = _arrays.to_host(self._local)
        # A grid refuses to be pickled, and says what to do instead.
        return _unpickle, (
            self._name,
            values,
            self._initializer,
            self._seed,
            self.device,
            self.grid,
        )

    def __repr__(self) -> str:
        spread = ""
        if self.grid is not None:
            spread = f" {self.layout or 'replicated'} on {self.grid.height}x{self.grid.width}"
        return (
            f"<Weights {self._name!r} shape={self.shape} dtype={self.dtype} "
            f"device={self.device}{spread}>"
        )


def _unpickle(
    name: str,
    values: Native,
    initializer: init.Initializer | None,
    seed: int | str,
    place: str,
    grid: None,
) -> Weights:
    # The values may be read-only, or still the original's, if they travelled out of band.
    local = _copy_to(values, place)
    return Weights._wrap(name, local, Placement(values.shape, grid), initializer, seed)


_unpickle.__module__ = "hashlayer._weights"  # pickles name that module, which never moves
