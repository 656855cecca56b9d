"""hashlayer's operations as PyTorch operators and modules. Importing this imports PyTorch."""

import importlib as _importlib
import typing as _typing

from hashlayer.torch._bucket import bucket
from hashlayer.torch._dropout import dropout
from hashlayer.torch._fingerprint import fingerprint
from hashlayer.torch._init import init_
from hashlayer.torch._projection import RandomProjection
from hashlayer.torch._rand import rand, randn
from hashlayer.torch._sampler import BatchSampler
from hashlayer.torch._uniform import UniformHash, uniform_hash

# These two rest on private parts of PyTorch. They are imported on first use, so that a version
# which lacks one of those can still run the rest.
_BLOCKS = {"initializing": "_initializing", "training_step": "_training"}

if _typing.TYPE_CHECKING:
    from hashlayer.torch._initializing import initializing
    from hashlayer.torch._training import training_step
else:

    def __getattr__(name: str) -> object:
        if name not in _BLOCKS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_BLOCKS[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_BLOCKS})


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
