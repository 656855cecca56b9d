"""hashlayer's operations as PyTorch operators and modules. Importing this imports PyTorch."""

from hashlayer.torch._bucket import bucket
from hashlayer.torch._dropout import dropout
from hashlayer.torch._fingerprint import fingerprint
from hashlayer.torch._init import init_
from hashlayer.torch._initializing import initializing
from hashlayer.torch._projection import RandomProjection
from hashlayer.torch._rand import rand, randn
from hashlayer.torch._sampler import BatchSampler
from hashlayer.torch._training import training_step
from hashlayer.torch._uniform import UniformHash, uniform_hash

__all__ = [
    "BatchSampler",
    "RandomProjection",
    "UniformHash",
    "bucket",
    "dropout",
    "fingerprint",
    "init_",
    "initializing",
    "rand",
    "randn",
    "training_step",
    "uniform_hash",
]
