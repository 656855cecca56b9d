"""hashlayer's operations as PyTorch operators and modules. Importing this imports PyTorch."""

from hashlayer.torch._init import init_
from hashlayer.torch._projection import RandomProjection
from hashlayer.torch._sampler import BatchSampler
from hashlayer.torch._uniform import UniformHash, uniform_hash

__all__ = ["BatchSampler", "RandomProjection", "UniformHash", "init_", "uniform_hash"]
