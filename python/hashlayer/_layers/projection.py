"""RandomProjection: a fixed random vector for each ID, with no table in memory."""

from __future__ import annotations

import functools
import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from hashlayer import _arrays, _core
from hashlayer._arrays import Native
from hashlayer._checks import check_positive, check_seed, read_dtype
from hashlayer._layers import calls
from hashlayer._layers.base import Backprop
from hashlayer._random.table import RandomTable, Scaling, check_ids, read_ids


@functools.lru_cache(64)
def scaling_for(dim: int) -> Scaling:
    return Scaling(scale=_core.call_in_default_mode(lambda: 1 / math.sqrt(dim)))


def _window(matrix: Native, first: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Native:
    """A view that has, for each row, an array of `shape` from column `first` on, `steps` apart."""
    down, across = matrix.strides
    shape, strides = (len(matrix), *shape), (down, *(step * across for step in steps))
    if isinstance(matrix, np.ndarray):
        return np.lib.stride_tricks.as_strided(matrix[:, first:], shape, strides)
    address = matrix._address + first * across
    return _core.borrow(matrix, address, shape, strides, 1, matrix.dtype, -1, 0, False, True)


class RandomProjection(_core.Layer):
    """A layer that turns integer IDs of shape `s` into vectors of shape `s + (dim,)`.

    An ID's vector is the first `dim` entries of its row of RandomTable(seed, "normal", dtype),
    times 1 / sqrt(dim). These are not the numbers of LBANN's recipe, which hashes id * dim + j as
    a float.

    `seed` is an int or a str. `dtype` is that of the vectors, float32 or float64. `layout`,
    `device` and `name` are as for any Layer.
    """

    __module__ = "hashlayer"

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
        checked_dim, checked_seed = check_positive(dim, "dim"), check_seed(seed)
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
        check_ids(read_dtype(dtype))

    def forward(self, x: Any, out: Any = None) -> Any:
        """Returns the vectors of the IDs `x`, as the same kind of array on the same device.

        They are written to `out` if that is given. The call is collective if `x` is a DistArray.
        """
        compute = None if self._overrides("forward_local") else self._project
        return calls.forward(self, x, out, read_ids, compute)

    def backward(self, grad: Any) -> Any:
        """Zeros of the IDs' shape. Collective if `grad` is a DistArray."""
        if not calls.is_distributed(grad):
            return calls.backward(self, grad)
        from hashlayer._layers import distributed

        if self._overrides("backward_local"):
            return distributed.backward(self, grad, grad.shape[1:-1])
        return distributed.zero_gradient(self, grad, self._ids_shape)

    def forward_local(self, x: Any, out: Any, /) -> Any:
        """The vectors of a local array of IDs."""
        return self._project(x, None, out)

    def forward_shard(self, x: Any, features: range, out: Any, /) -> Any:
        """Some features of each sample's flattened vectors, from a matrix of all its IDs."""
        return _arrays.apply(
            lambda ids, target: self._fill_shard(ids, features, target),
            (x,),
            out,
            plan=lambda ids: ((len(ids), len(features)), self.dtype),
        )

    def backward_local(self, grad: Any, /) -> Any:
        """Zeros of the IDs' shape, in the layer's dtype."""
        return _arrays.zeros_like(grad, self._ids_shape(_arrays.borrow(grad).shape))

    def _overrides(self, hook: str) -> bool:
        return getattr(getattr(self, hook), "__func__", None) is not vars(RandomProjection)[hook]

    def _project(self, ids: Any, source: Native | None, out: Any) -> Any:
        return self._table._take(ids, slice(self._dim), out, scaling_for(self._dim), source)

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
