"""The random projection as a PyTorch operator and module."""

from typing import SupportsIndex

import torch

from hashlayer._checks import check_positive, check_seed
from hashlayer._layers.projection import scaling_for
from hashlayer._random.table import RandomTable
from hashlayer.torch._dtypes import as_text, check_integers, table_dtype
from hashlayer.torch._entrywise import entrywise, register_vmap


@torch.library.custom_op("hashlayer::random_projection", mutates_args=())
def _operator(ids: torch.Tensor, dim: int, seed: str, dtype: torch.dtype) -> torch.Tensor:
    table = RandomTable(seed, "normal", table_dtype(dtype))
    return table._take(ids, slice(dim), None, scaling_for(dim)).to(dtype)


@_operator.register_fake
def _fake(ids: torch.Tensor, dim: int, seed: str, dtype: torch.dtype) -> torch.Tensor:
    check_integers(ids, "row IDs")
    return ids.new_empty((*ids.shape, dim), dtype=dtype)


register_vmap(_operator)


class RandomProjection(torch.nn.Module):
    """hashlayer.RandomProjection as a module: a frozen embedding of all 2^64 IDs, in no memory.

    Each vector has `dim` entries, and `seed` (an int or a str) picks the vectors. `dtype` is the
    output's: float16 and bfloat16 round the float32 vectors. A cast such as model.bfloat16() leaves
    a given dtype alone. With `dtype=None` the output follows such casts, as a parameter would. The
    module has no parameters, and adds nothing to a state_dict.
    """

    _like: torch.Tensor

    def __init__(
        self,
        dim: SupportsIndex,
        seed: SupportsIndex | str = 0,
        *,
        dtype: torch.dtype | None = torch.float32,
    ) -> None:
        super().__init__()
        if dtype is None:  # casts reach buffers, so an empty one keeps track of them
            self.register_buffer("_like", torch.empty(0), persistent=False)
        else:
            table_dtype(dtype)
        self.dim, self.seed, self.dtype = check_positive(dim, "dim"), check_seed(seed), dtype

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """The vectors of a tensor of integer IDs, along a new last axis, on the IDs' device."""
        dtype = self._like.dtype if self.dtype is None else self.dtype
        seed = as_text(self.seed, "seed")
        return entrywise(_operator, ids, self.dim, seed, dtype, added=(self.dim,))

    def extra_repr(self) -> str:
        """The arguments, for the module's repr."""
        return f"dim={self.dim}, seed={self.seed!r}, dtype={self.dtype}"
