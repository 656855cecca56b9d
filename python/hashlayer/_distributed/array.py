"""DistArray: an array whose entries are dealt to the ranks of a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn, final

import numpy as np

from hashlayer import _arrays, _core, _io
from hashlayer._checks import check_layout, check_shape, device_kind
from hashlayer._distributed import shards, stream
from hashlayer._distributed.placement import Patch, Placement
from hashlayer._io import npy
from hashlayer._mpi.grid import Grid, group_of


@final
class DistArray:
    """An array of shape (samples, *dims) of which each rank of a grid holds one shard.

    Shards are cyclic, not blocks. On p ranks in a grid of height r and width c, rank q holds

        data_parallel    x[q::p]
        model_parallel   x.reshape(samples, -1)[q // r :: c, q % r :: r]

    Make one with `scatter`, `from_blocks`, `from_local` or `load`. Every method is collective: all
    ranks must call it, and a failure on one rank raises on all.
    """

    __module__ = "hashlayer"
    __slots__ = ("_dtype", "_local", "_placement")
    _dtype: np.dtype[Any]
    _local: Any
    _placement: Placement

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(
            "make a DistArray with DistArray.scatter, .from_blocks, .from_local or .load"
        )

    @classmethod
    def _wrap(cls, local: Any, dtype: np.dtype[Any], placement: Placement) -> DistArray:
        self = object.__new__(cls)
        self._local, self._dtype, self._placement = local, dtype, placement
        return self

    def _borrow(self) -> _arrays.Native:
        """The shard's memory. It may have been changed in place, so call this in an agreement."""
        native = shards.borrow_shard(self._local, self._placement, "the shard")
        if native.dtype != self._dtype:
            raise TypeError(f"the shard must still have dtype {self._dtype}, not {native.dtype}")
        return native

    def _describe(self) -> dict[str, object]:
        """What the ranks must agree on."""
        return {**self._placement.describe(), "dtype": self._dtype}

    @classmethod
    def scatter(
        cls, x: Any, grid: Grid, layout: str, *, root: int | None = 0, device: str = "auto"
    ) -> DistArray:
        """Deals out a copy of the array `x` to the ranks of `grid`, in `layout`. Collective.

        `x` matters on rank `root` only. With `root=None`, every rank has `x` and copies its part.

        With `device="auto"`, shards are of `x`'s kind: on the host if `x` is, and else on each
        rank's GPU. Given another `device`, they are NumPy arrays or DeviceArrays there.
        """
        group = group_of(grid)
        source: _arrays.Native | None = None
        facts: Any = None
        with group.agreement() as values:
            root, layout = group.check_root(root), check_layout(layout)
            device = _core.device_name(device)
            values.update(call="scatter", root=root, layout=layout, height=grid.height)
            if root in (None, group.rank):
                source = _arrays.borrow_numbers(x, "x")
                facts = source.shape, source.dtype, shards.library_of(x), device_kind(source.device)
            if root is None:
                values.update(shape=facts[0], dtype=facts[1])
            shape, dtype, library, place = facts if root is None else group.share(facts, root)

            placement = Placement(shape, grid, layout)
            chosen = place if device == "auto" else device
            if source is not None and chosen == place:
                chosen = source.device
            like = shards.example(library if device == "auto" else None, chosen)
            held = [placement.whole] if root is None else placement.on_root(root)
            wanted = [placement.patch] if root is None else placement.patches
            local = shards.move(placement, dtype, source, held, like, placement.local_shape, wanted)
            return cls._wrap(local, _arrays.borrow(local).dtype, placement)

    @classmethod
    def from_blocks(cls, local: Any, grid: Grid, layout: str) -> DistArray:
        """Joins the ranks' runs of samples, in rank order, and deals them out. Collective.

        `local` is this rank's block, of shape (its samples, *dims). Blocks may have any number of
        samples, or none, but must have the same dims and dtype. The result is a copy of their
        concatenation, in `layout` on `grid`, whose shards have each block's kind and place.
        """
        group = group_of(grid)
        with group.agreement() as values:
            block, layout = _arrays.borrow_numbers(local, "local"), check_layout(layout)
            if not block.ndim:
                raise ValueError("local must have an axis of samples: reshape it to (1,)")
            values.update(call="from_blocks", layout=layout, height=grid.height, dtype=block.dtype)
            values["the shape of a sample"] = dims = block.shape[1:]
            lengths = group.each_ranks(len(block))
            new = Placement(check_shape((sum(lengths), *dims)), grid, layout)
            like, held = local if hasattr(local, "shape") else block, new.in_blocks(lengths)
            shard = shards.move(new, block.dtype, block, held, like, new.local_shape, new.patches)
            return cls._wrap(shard, _arrays.borrow(shard).dtype, new)

    @classmethod
    def from_local(
        cls, local: Any, shape: int | Sequence[int], grid: Grid, layout: str
    ) -> DistArray:
        """Joins the ranks' shards, without copying them, into an array of `shape`. Collective.

        `local` must be this rank's shard already, for `layout` on `grid`, and shards are cyclic. On
        p ranks, rank q's data-parallel one is x[q::p], so `gather` interleaves the ranks' samples.
        If each rank holds a run of samples instead, use `from_blocks`. With g for the grid, a
        model-parallel shard is the matrix x.reshape(len(x), -1)[g.col::g.width, g.row::g.height].
        """
        with group_of(grid).agreement() as values:
            placement = Placement(check_shape(shape), grid, check_layout(layout))
            native = shards.borrow_shard(local, placement, "local")
            self = cls._wrap(local if hasattr(local, "shape") else native, native.dtype, placement)
            values.update(call="from_local", **self._describe())
        return self

    @classmethod
    def load(cls, path: _io.Path, grid: Grid, layout: str, *, device: str = "cpu") -> DistArray:
        """Reads the .npy file at `path` in parallel, into `layout` on `grid`. Collective.

        Shards are NumPy arrays, or DeviceArrays if `device` is a GPU. The file may have either
        order of axes and of bytes. Shards have this machine's byte order.
        """
        group = group_of(grid)
        with group.agreement() as values, _io.reading(path, group) as file:
            header = npy.read_header(file, group)
            placement = Placement(header.shape, grid, check_layout(layout))
            device = _core.choose_device(device, "cpu")
            values.update(placement.describe())
            read = stream.shifted(file.read_into, header.size)
            local: _arrays.Native = stream.read_shard(
                placement, header.dtype, read, fortran_order=header.fortran_order
            )
            if device != "cpu":
                local = _arrays.to_device(local, device)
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
        """Returns a copy of the whole array on rank `root`, and None elsewhere. Collective.

        With `root=None`, every rank gets one. It has the kind and place of that rank's shard.
        """
        old, group = self._placement, self._placement.group
        with group.agreement() as values:
            root = group.check_root(root)
            values.update(call="gather", root=root, **self._describe())
            shape = self.shape if root in (None, group.rank) else None
            return self._move(shape, old.on_root(root))

    def to_blocks(self) -> Any:
        """Returns a copy of this rank's run of samples, with all their features. Collective.

        On p ranks, rank q gets `np.array_split(x, p)[q]`, in the kind and place of its shard.
        """
        old, group = self._placement, self._placement.group
        with group.agreement() as values:
            values.update(call="to_blocks", **self._describe())
            length, longer = divmod(self.shape[0], group.size)
            lengths = [length + (rank < longer) for rank in range(group.size)]
            return self._move((lengths[group.rank], *self.shape[1:]), old.in_blocks(lengths))

    def redistribute(self, layout: str, grid: Grid | None = None) -> DistArray:
        """Returns a copy in `layout`. Only entries that change owner are sent. Collective.

        `grid`, if given, is the copy's grid, and must be on the same communicator.
        """
        group = self._placement.group
        with group.agreement() as values:
            grid = self.grid if grid is None else grid
            if group_of(grid).comm != group.comm:
                raise ValueError(
                    "grid must be on the same communicator as the array: make it with "
                    "Grid(a.grid.comm, height), or save the array and load it on the other"
                )
            new = Placement(self.shape, grid, check_layout(layout))
            values.update(call="redistribute", **self._describe())
            values.update({"the new layout": new.layout, "the new height": grid.height})
            return self._wrap(self._move(new.local_shape, new.patches), self.dtype, new)

    def _move(self, shape: tuple[int, ...] | None, wanted: list[Patch]) -> Any:
        old = self._placement
        return shards.move(old, self.dtype, self._borrow(), old.patches, self._local, shape, wanted)

    def save(self, path: _io.Path) -> None:
        """Writes the whole array to the .npy file `path`, in parallel. Collective.

        The new file replaces `path` atomically, so an old one survives any failure.
        """
        group = self._placement.group
        with group.agreement() as values:
            values.update(call="save", **self._describe())
            local = shards.to_host(self._borrow())
            with _io.replacing(path, group) as file:
                start = npy.write_header(file, group, self.shape, self.dtype)
                stream.write_shard(self._placement, local, stream.shifted(file.write, start))

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            "expected a local array, not a DistArray: call a layer on it instead, "
            "or use .local for this rank's shard or .gather() for the whole"
        )

    def __repr__(self) -> str:
        return (
            f"<DistArray shape={self.shape} dtype={self.dtype} layout={self.layout} "
            f"grid={self.grid.height}x{self.grid.width} local_shape={self._placement.local_shape}>"
        )
