"""hashlayer's operations as PyTorch operators and modules. Importing this imports PyTorch."""

from hashlayer.torch._uniform import UniformHash, uniform_hash

__all__ = ["UniformHash", "uniform_hash"]
