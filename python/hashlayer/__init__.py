"""Random numbers by hashing: the same bits on any CPU, GPU, rank count and release."""

import importlib as _importlib
import typing as _typing

from hashlayer._core import (
    Counter,
    DeviceArray,
    DeviceError,
    Layer,
    Timer,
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
_SUBMODULES = ("cuda", "ids", "init", "lbann", "reference", "sklearn", "sql", "torch")
_HOMES = {
    "_checkpoint": ("CheckpointError", "load", "save"),
    "_runtime.config": ("show_config",),
    "_distributed": ("DistArray", "Grid"),
    "_layers.base": ("Backprop",),
    "_measure": ("FlatPrinter", "JsonPrinter", "Report", "TablePrinter", "counter", "timer"),
    "_layers.projection": ("RandomProjection",),
    "_layers.registry": ("create_layer", "register_layer", "registered_layers"),
    "_random.permutation": ("Permutation",),
    "_random.table": ("RandomTable",),
    "_random.weights": ("Weights", "WeightsTypeError"),
}

# Without lbann, sklearn and torch, which need extras.
__all__ = [
    "Backprop",
    "CheckpointError",
    "Counter",
    "DeviceArray",
    "DeviceError",
    "DistArray",
    "FlatPrinter",
    "Grid",
    "JsonPrinter",
    "Layer",
    "Permutation",
    "RandomProjection",
    "RandomTable",
    "Report",
    "TablePrinter",
    "Timer",
    "UniformHash",
    "Weights",
    "WeightsTypeError",
    "backends",
    "counter",
    "create_layer",
    "cuda",
    "get_backend",
    "get_num_threads",
    "ids",
    "init",
    "load",
    "reference",
    "register_layer",
    "registered_layers",
    "save",
    "set_backend",
    "set_num_threads",
    "show_config",
    "sql",
    "timer",
    "uniform_hash",
]

if _typing.TYPE_CHECKING:
    from hashlayer import cuda, ids, init, reference, sql
    from hashlayer import lbann as lbann
    from hashlayer import sklearn as sklearn
    from hashlayer import torch as torch
    from hashlayer._checkpoint import CheckpointError, load, save
    from hashlayer._distributed import DistArray, Grid
    from hashlayer._layers.base import Backprop
    from hashlayer._layers.projection import RandomProjection
    from hashlayer._layers.registry import create_layer, register_layer, registered_layers
    from hashlayer._measure import FlatPrinter, JsonPrinter, Report, TablePrinter, counter, timer
    from hashlayer._random.permutation import Permutation
    from hashlayer._random.table import RandomTable
    from hashlayer._random.weights import Weights, WeightsTypeError
    from hashlayer._runtime.config import show_config
else:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                found = getattr(_importlib.import_module(f"{__name__}.{home}"), name)
                found.__module__ = __name__  # so that a pickle names the public place
                return globals().setdefault(name, found)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
