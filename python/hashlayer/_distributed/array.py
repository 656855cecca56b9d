"""DistArray: an array whose entries are dealt to the ranks of a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, final

import numpy as np

from .. import _files
from . import npy, stream
from .exchange import Exchange
from .grid import Grid, group_of
from .placement import Placement, check_layout, check_shape


def _check_array(x: Any, name: str) -> Any:
    if x is None or isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} must be an array without a mask, not {type(x).__name__}")
    array = np.asarray(x)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold integers, floats or other numbers, not {array.dtype}")
    return array


def _matrix(array: Any, patch: Any) -> Any:
    return array.reshape(tuple(map(len, patch)))


@final
class DistArray:
    """An array of shape (samples, *dims) of which each rank of a grid holds one shard.

    Shards are cyclic, not blocks. On p ranks in a grid of height r and width c, rank q holds

        data_parallel    x[q::p]
        model_parallel   x.reshape(samples, -1)[q // r :: c, q % r :: r]

    Make one with `scatter`, `from_local` or `load`. Those, `gather`, `redistribute` and `save` are
    collective: every rank must call them, and a mistake on one rank raises on all.
    """

    __module__ = "hashlayer"
    __slots__ = ("_dtype", "_local", "_placement")
    _is_distributed: ClassVar[bool] = True
    _dtype: np.dtype[Any]
    _local: Any
    _placement: Placement

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a DistArray with DistArray.scatter, .from_local or .load")

    @classmethod
    def _wrap(cls, local: Any, dtype: np.dtype[Any], placement: Placement) -> DistArray:
        self = object.__new__(cls)
        self._local, self._dtype, self._placement = local, dtype, placement
        return self

    @classmethod
    def scatter(
        cls, x: Any, grid: Grid, layout: str, *, root: int | None = 0, device: str = "auto"
    ) -> DistArray:
        """Deals out a copy of the array `x`, which matters on rank `root` only."""
        group = group_of(grid)
        with group.agreement() as values:
            root, layout = group.check_root(root), check_layout(layout)
            values.update(call="scatter", root=root, layout=layout, height=grid.height)
            facts = None
            if root in (None, group.rank):
                x = _check_array(x, "x")
                facts = Placement(x.shape, grid, layout).shape, x.dtype
            if root is None:
                values.update(shape=x.shape, dtype=x.dtype)
        if root is not None and group.size > 1:
            facts = group.private.bcast(facts, root)
        assert facts is not None
        shape, dtype = facts
        placement = Placement(shape, grid, layout)
        with group.agreement():
            source = _matrix(x, placement.whole) if root in (None, group.rank) else None
            local = np.empty(placement.local_shape, dtype)
            exchange = Exchange(group if root is not None else _files.ALONE, dtype, placement.size)
        if root is None:
            exchange.run(local, [placement.patch], source, [placement.whole])
        else:
            exchange.run(local, placement.patches, source, placement.on_root(root))
        return cls._wrap(local, dtype, placement)

    @classmethod
    def from_local(
        cls, local: Any, shape: int | Sequence[int], grid: Grid, layout: str
    ) -> DistArray:
        """Joins the ranks' shards, without copying them, into an array of the global `shape`."""
        with group_of(grid).agreement() as values:
            placement = Placement(check_shape(shape), grid, check_layout(layout))
            local = _check_array(local, "local")
            if local.shape != placement.local_shape:
                raise ValueError(f"local must have shape {placement.local_shape}")
            values.update(placement.describe(), call="from_local", dtype=local.dtype)
        return cls._wrap(local, local.dtype, placement)

    @classmethod
    def load(cls, path: _files.Path, grid: Grid, layout: str, *, device: str = "cpu") -> DistArray:
        """Reads a .npy file in parallel."""
        group = group_of(grid)
        with _files.reading(path, group) as file:
            header = npy.read_header(file, group)
            with group.agreement() as values:
                placement = Placement(header.shape, grid, check_layout(layout))
                values.update(placement.describe())
            local = stream.read_shard(
                placement,
                header.dtype,
                lambda offset, buffer: file.read_into(header.size + offset, buffer),
                fortran_order=header.fortran_order,
            )
        return cls._wrap(local, local.dtype, placement)

    @property
    def local(self) -> Any:
        """This rank's shard: (samples, *dims) if data-parallel, (samples, features) otherwise."""
        return self._local

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array."""
        return self._placement.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._dtype

    @property
    def layout(self) -> str:
        """Either "data_parallel" or "model_parallel"."""
        assert self._placement.layout is not None
        return self._placement.layout

    @property
    def grid(self) -> Grid:
        """The ranks that hold the array."""
        assert self._placement.grid is not None
        return self._placement.grid

    @property
    def index(self) -> tuple[slice, slice]:
        """The slices of samples and of features in this shard: `x.reshape(len(x), -1)[index]`."""
        return self._placement.index

    def gather(self, root: int | None = 0) -> Any:
        """Returns the whole array on rank `root` and None elsewhere, or on all if root is None."""
        placement, group = self._placement, self._placement.group
        with group.agreement() as values:
            root = group.check_root(root)
            values.update(placement.describe(), call="gather", root=root, dtype=self.dtype)
            source = _matrix(self._local, placement.patch)
            whole = np.empty(self.shape, self.dtype) if root in (None, group.rank) else None
            exchange = Exchange(group, self.dtype, placement.size)
        exchange.run(whole, placement.on_root(root), source, placement.patches)
        return whole

    def redistribute(self, layout: str, grid: Grid | None = None) -> DistArray:
        """Returns a copy in `layout`, on `grid` if given."""
        placement, group = self._placement, self._placement.group
        with group.agreement() as values:
            grid = self.grid if grid is None else grid
            if group_of(grid).comm != group.comm:
                raise ValueError("grid must be on the same communicator as the array's")
            new = Placement(self.shape, grid, check_layout(layout))
            values.update(placement.describe(), call="redistribute", dtype=self.dtype)
            values.update(new_layout=new.layout, new_height=new.height)
            source = _matrix(self._local, placement.patch)
            local = np.empty(new.local_shape, self.dtype)
            exchange = Exchange(group, self.dtype, placement.size)
        exchange.run(local, new.patches, source, placement.patches)
        return self._wrap(local, self.dtype, new)

    def save(self, path: _files.Path) -> None:
        """Writes a .npy file in parallel, which replaces `path` atomically."""
        placement, group = self._placement, self._placement.group
        with group.agreement() as values:
            values.update(placement.describe(), call="save", dtype=self.dtype)
        with _files.replacing(path, group) as file:
            start = npy.write_header(file, group, self.shape, self.dtype)
            stream.write_shard(
                placement, self._local, lambda offset, buffer: file.write(start + offset, buffer)
            )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            "a DistArray is spread over ranks and is not one array: "
            "use .local for this rank's shard, or .gather() for the whole"
        )

    def __repr__(self) -> str:
        return (
            f"<DistArray shape={self.shape} dtype={self.dtype} layout={self.layout} "
            f"grid={self.grid.height}x{self.grid.width} local_shape={self._placement.local_shape}>"
        )
