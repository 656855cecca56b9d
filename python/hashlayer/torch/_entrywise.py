"""What the operators that heed no entry's position share: DTensors and torch.vmap."""

from collections.abc import Callable
from typing import Any

import torch

from hashlayer.torch._shards import is_dtensor, placed_like, reduced


def entrywise(
    operator: Callable[..., torch.Tensor], x: Any, *arguments: object, added: tuple[int, ...] = ()
) -> torch.Tensor:
    """Applies an operator to a tensor or a DTensor. `added` has the sizes of its new last axes."""
    if not is_dtensor(x):
        return operator(x, *arguments)
    x = reduced(x)
    return placed_like(x, operator(x.to_local(), *arguments), added)


def register_vmap(operator: Any) -> None:
    def batched(_info: Any, dims: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        return operator(*arguments), dims[0]

    if hasattr(operator, "register_vmap"):  # from PyTorch 2.5
        operator.register_vmap(batched)
