"""The random projection as a PyTorch operator and module."""

from typing import Any, SupportsIndex

import torch

from hashlayer._checks import check_positive, check_seed
from hashlayer._layers.projection import scaling_for
from hashlayer._random.table import RandomTable
from hashlayer.torch._dtypes import table_dtype


# The seed travels as text, since an operator's ints have only 64 bits.
@torch.library.custom_op("hashlayer::random_projection", mutates_args=())
def _operator(ids: torch.Tensor, dim: int, seed: str, dtype: torch.dtype) -> torch.Tensor:
    table = RandomTable(seed, "normal", table_dtype(dtype))
    return table._take(ids, slice(dim), None, scaling_for(dim)).to(dtype)


@_operator.register_fake
def _fake(ids: torch.Tensor, dim: int, seed: str, dtype: torch.dtype) -> torch.Tensor:
    if ids.is_floating_point() or ids.is_complex() or ids.dtype == torch.bool:
        raise TypeError(f"row IDs must be integers, not {ids.dtype}")
    return ids.new_empty((*ids.shape, dim), dtype=dtype)


def _batched(_info: Any, dims: tuple[int | None, ...], *arguments: Any) -> tuple[torch.Tensor, Any]:
    return _operator(*arguments), dims[0]


if hasattr(_operator, "register_vmap"):  # from PyTorch 2.5
    _operator.register_vmap(_batched)


class RandomProjection(torch.nn.Module):
    """hashlayer.RandomProjection as a module: a frozen embedding of all 2^64 IDs, in no memory.

    `dtype` is the output's. float16 and bfloat16 round the float32 vectors. The module has no
    parameters and no state, so .to() leaves it alone.
    """

    def __init__(
        self,
        dim: SupportsIndex,
        seed: SupportsIndex | str = 0,
        *,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        table_dtype(dtype)
        self.dim, self.seed, self.dtype = check_positive(dim, "dim"), check_seed(seed), dtype

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """The vectors of a tensor of integer IDs, along a new last axis, on the IDs' device."""
        return _operator(ids, self.dim, str(self.seed), self.dtype)

    def extra_repr(self) -> str:
        """The arguments, for the module's repr."""
        return f"dim={self.dim}, seed={self.seed!r}, dtype={self.dtype}"
