"""Random numbers by hashing: the same bits on any CPU, GPU, rank count and release."""

import importlib
from typing import Any

from hashlayer._core import (
    DeviceArray,
    DeviceError,
    Layer,
    UniformHash,
    backends,
    get_backend,
    get_num_threads,
    set_backend,
    set_num_threads,
    uniform_hash,
)

__version__ = "0.1.0"

# Imported on first use, so that `import hashlayer` costs next to nothing.
_SUBMODULES = ("cuda", "ids", "init", "lbann", "reference", "sql", "torch")
_HOMES = {
    "_core": ("Counter", "Timer"),
    "_config": ("show_config",),
    "_layer": ("Backprop",),
    "_registry": ("create_layer", "register_layer", "registered_layers"),
    "_measure": ("FlatPrinter", "JsonPrinter", "Report", "TablePrinter", "counter", "timer"),
    "_distributed": ("DistArray", "Grid"),
    "_table": ("RandomTable",),
    "_projection": ("RandomProjection",),
    "_weights": ("Weights", "WeightsTypeError"),
    "_checkpoint": ("CheckpointError", "load", "save"),
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
