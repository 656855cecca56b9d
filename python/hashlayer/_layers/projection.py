"""RandomProjection: a fixed random vector for each ID, with no table in memory."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from hashlayer import _arrays, _core
from hashlayer._arrays import Native
from hashlayer._distributed import DistArray, shards
from hashlayer._distributed.placement import Placement
from hashlayer._layers import distributed as layers
from hashlayer._layers.base import Backprop
from hashlayer._layers.registry import register_layer
from hashlayer._random.table import RandomTable, Scaling, borrow_ids, check_int, check_seed, not_ids


def check_dim(dim: object) -> int:
    checked = check_int(dim, "dim")
    if not 0 < checked < 2**63:
        raise ValueError(f"dim must be from 1 to 2**63 - 1, not {checked}")
    return checked


def scaling_for(dim: int) -> Scaling:
    return Scaling(scale=1 / math.sqrt(dim))


def _window(matrix: Native, first: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Native:
    """A view that has, for each row, an array of `shape` from column `first` on, `steps` apart."""
    down, across = matrix.strides
    shape, strides = (len(matrix), *shape), (down, *(step * across for step in steps))
    if isinstance(matrix, np.ndarray):
        return np.lib.stride_tricks.as_strided(matrix[:, first:], shape, strides)
    address = matrix._address + first * across
    return _core.borrow(matrix, address, shape, strides, 1, matrix.dtype, -1, 0, False, True)


@register_layer("random_projection_layer")
class RandomProjection(_core.Layer):
    """A layer that turns integer IDs of shape `s` into vectors of shape `s + (dim,)`.

    An ID's vector is the first `dim` entries of its row of RandomTable(seed, "normal", dtype),
    times 1 / sqrt(dim). These are not the numbers of LBANN's recipe, which hashes id * dim + j as
    a float.
    """

    def __init__(
        self,
        dim: SupportsIndex,
        seed: SupportsIndex | str = 0,
        dtype: DTypeLike = "float32",
        layout: str = "data_parallel",
        device: str = "auto",
        *,
        name: str | None = None,
    ) -> None:
        checked_dim, checked_seed = check_dim(dim), check_seed(seed)
        super().__init__(dtype, layout, device, name=name)
        self._dim = checked_dim
        self._table = RandomTable(checked_seed, "normal", self.dtype, self.device)

    @property
    def dim(self) -> int:
        """The length of each vector."""
        return self._dim

    @property
    def seed(self) -> int | str:
        """The seed of the normal table."""
        return self._table.seed

    @property
    def backprop_requirements(self) -> Backprop:
        """Only the output's gradient, and that only for its shape."""
        return Backprop.ERROR_SIGNALS

    def get_config(self) -> dict[str, Any]:
        """The dim and the seed."""
        return {"dim": self.dim, "seed": self.seed}

    def compute_output_dims(self, input_dims: tuple[int, ...], /) -> tuple[int, ...]:
        """One sample's IDs gain an axis of length dim."""
        return (*input_dims, self._dim)

    def check_dtype(self, dtype: DTypeLike, /) -> None:
        """Raises TypeError unless `dtype` is an integer type."""
        if (found := np.dtype(dtype)).kind not in "iu":
            raise not_ids(found)

    def forward_local(self, x: Any, out: Any, /) -> Any:
        """The vectors of a local array of IDs."""
        return self._table._take(x, slice(self._dim), out, scaling_for(self._dim))

    def backward_local(self, grad: Any, /) -> Any:
        """Zeros of the IDs' shape, in the layer's dtype."""
        return _arrays.zeros_like(grad, self._ids_shape(_arrays.borrow(grad).shape))

    def _from_numbers(self, ids: Any) -> Native:
        return borrow_ids(ids)

    def _ids_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if shape[-1:] != (self._dim,):
            raise ValueError(f"the gradient must have shape (..., {self._dim}), not {shape}")
        return shape[:-1]

    def _fill_shard(self, ids: Native, features: range, out: Native) -> None:
        """Writes every `step`th feature of each sample, from a matrix of all that sample's IDs.

        Feature i * dim + j is column j of ID i. Unless the step divides dim, the wanted columns
        shift from one ID to the next, and repeat after `period` IDs.
        """
        dim, step, scaling = self._dim, features.step, scaling_for(self._dim)
        period = step // math.gcd(step, dim)
        if period == 1:
            self._table._fill(ids, range(features.start, dim, step), out, scaling)
            return
        for array in ids, out:
            _arrays.synchronize(array)  # a window does not know its array's stream
        for i in range(min(period, ids.shape[1]) if len(ids) else 0):
            count = len(range(i, ids.shape[1], period))
            if columns := range((features.start - i * dim) % step, dim, step):
                first, apart = features.index(i * dim + columns.start), period * dim // step
                part = _window(out, first, (count, len(columns)), (apart, 1))
                self._table._fill(_window(ids, i, (count,), (period,)), columns, part, scaling)

    def _forward_distributed(self, x: DistArray, out: DistArray | None) -> DistArray:
        given = x._placement
        with given.group.agreement() as values:
            source = x._borrow()
            self._check_input(x.shape, source.dtype)
            result = Placement((*x.shape, self._dim), x.grid, self.layout)
            if out is not None:
                layers.check_out(self, x, out, result)
            values.update(call="forward", dim=self._dim, seed=str(self.seed))
            values.update(layers.describe(self, x, result))
            # A rank needs all the IDs of its samples, as do the others of its grid column.
            wanted = [(samples, given.whole[1]) for samples, _ in result.patches]
            shape = tuple(map(len, wanted[given.group.rank]))
            move = shards.Move(given, x.dtype, source, given.patches, x.local, shape, wanted)
        ids = move.run()
        with given.group.agreement():
            local = _arrays.apply(
                lambda source, target: self._fill_shard(source, result.patch[1], target),
                ids,
                None if out is None else out.local,
                shape=result.local_shape,
                dtype=self.dtype,
            )
        self._input_placement = given
        return DistArray._wrap(local, self.dtype, result) if out is None else out

    def _backward_distributed(self, grad: DistArray) -> DistArray:
        with grad._placement.group.agreement() as values:
            self._check_gradient(grad.shape, grad._borrow().dtype)
            like = self._input_placement or grad._placement
            if like.group.comm != grad.grid.comm:
                raise ValueError("the gradient must be on the same communicator as the last input")
            result = Placement(self._ids_shape(grad.shape), like.grid, like.layout)
            values.update(call="backward", **layers.describe(self, grad, result))
            local = _arrays.zeros_like(grad.local, result.local_shape)
        return DistArray._wrap(local, self.dtype, result)


RandomProjection.__module__ = "hashlayer"  # only now, as the registry goes by the true module
