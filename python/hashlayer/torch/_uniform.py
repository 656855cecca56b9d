"""The uniform hash as a PyTorch operator."""

from typing import Any

import torch

from hashlayer import _core
from hashlayer.torch._entrywise import entrywise, register_vmap


@torch.library.custom_op("hashlayer::uniform_hash", mutates_args=())
def _operator(x: torch.Tensor) -> torch.Tensor:
    return _core.uniform_hash(x)


@_operator.register_fake
def _fake(x: torch.Tensor) -> torch.Tensor:
    if x.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"uniform_hash takes float32 or float64, not {x.dtype}: cast it yourself")
    return torch.empty_like(x)


def _backward(_context: Any, grad: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(grad)


_operator.register_autograd(_backward)
register_vmap(_operator)


def uniform_hash(x: torch.Tensor) -> torch.Tensor:
    """hashlayer.uniform_hash as an operator, which has a zero gradient and can be compiled.

    `x` is a float32 or float64 tensor, or DTensor.
    """
    return entrywise(_operator, x)


class UniformHash(torch.nn.Module):
    """A module that applies uniform_hash(). It has no parameters and no state."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Hashes each entry of a float32 or float64 tensor to [0, 1)."""
        return uniform_hash(x)
