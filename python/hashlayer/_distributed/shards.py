"""Shards of any library, on the host or on a GPU, and how they enter and leave an exchange."""

import ctypes
import importlib
import math
import os
from typing import Any

import numpy as np

from hashlayer import _arrays, _core, _mpi
from hashlayer._distributed.exchange import Exchange
from hashlayer._distributed.placement import Patch, Placement
from hashlayer._messages import show

# For each adapter, the module whose from_dlpack() makes its kind of array.
_LIBRARIES = {"pytorch": "torch", "cupy": "cupy", "jax": "jax.numpy"}


def borrow_shard(local: object, placement: Placement, name: str) -> _arrays.Native:
    """The memory of an array that must be this rank's shard."""
    native = _arrays.borrow_numbers(local, name)
    if native.shape != placement.local_shape:
        rows, columns = (f"{patch.start}::{patch.step}" for patch in placement.patch)
        raise ValueError(
            f"{name} must have shape {show(placement.local_shape)}, for the cyclic "
            f"{placement.layout} shard (samples {rows}, features {columns}) of an array of shape "
            f"{show(placement.shape)}, not {native.shape}"
        )
    return native


def to_host(native: _arrays.Native) -> Any:
    """Waits for the whole GPU, since a shard may have been written on any stream."""
    _arrays.synchronize(native)
    return _arrays.to_host(native)


def library_of(x: object) -> str | None:
    """A name from which another rank can make `x`'s kind of array."""
    return _LIBRARIES.get(type(_arrays.kind_of(x)).__module__.rpartition(".")[2])


def example(library: str | None, device: str) -> Any:
    """A small array of that library, or a plain one, on `device`."""
    native = _arrays.empty((1,), np.dtype(np.uint8), device)
    return native if library is None else importlib.import_module(library).from_dlpack(native)


def _mpi_takes_gpu_memory() -> bool:
    """Whether the user has opted in. An MPI library that is not CUDA-aware would crash."""
    name = "HASHLAYER_CUDA_AWARE_MPI"
    choice = os.environ.get(name) or "0"
    if choice not in ("0", "1", "force"):
        raise ValueError(f"{name} must be 0, 1 or force, not {show(choice)}")
    if choice == "1":
        query = getattr(ctypes.CDLL(_mpi.mpi().__file__), "MPIX_Query_cuda_support", None)
        if query is not None and not query():
            raise ValueError(
                f"{name} is 1, but the MPI library says that it is not CUDA-aware: unset it to go "
                "through the host, or set it to force if the library is wrong"
            )
    return choice != "0"


def _laid_out(source: _arrays.Native, held: Patch, device: str) -> _arrays.Native:
    """`source` on `device`, in a form that `_core.copy_patch` takes."""
    shape = len(held[0]), len(held[1])
    if device == "cpu":
        return to_host(source).reshape(shape)
    _arrays.synchronize(source)
    dense = tuple(
        source.dtype.itemsize * math.prod(source.shape[axis + 1 :]) for axis in range(source.ndim)
    )
    return source if source.shape == shape or source.strides == dense else _arrays.to_device(source)


def move(
    placement: Placement,
    dtype: np.dtype[Any],
    source: _arrays.Native | None,
    held: list[Patch],
    like: object,
    shape: tuple[int, ...] | None,
    wanted: list[Patch],
) -> Any:
    """Exchanges entries into a new array, and returns it. Collective: call it in an agreement.

    Rank q has `held[q]` in `source`, and gets `wanted[q]` in an array of `shape` that has the kind
    and place of `like`. `source` and `shape` are None on a rank that has or gets nothing. Given
    lists of one patch, a rank works alone.
    """
    kind, result, target = _arrays.kind_of(like), None, None
    if shape is not None:
        model = _arrays.borrow(like)
        own = dtype if model.device == "cpu" else dtype.newbyteorder("=")
        result, target = kind.empty(like, model, shape, own)
    if held == wanted and len(held) > 1:  # nothing changes owner
        held = wanted = [held[placement.group.rank]]
    ranks = placement.group if len(held) > 1 else _mpi.ALONE

    # Messages are the same wherever they are packed, so each rank chooses for itself.
    places = {array.device for array in (source, target) if array is not None}
    device = places.pop() if len(places) == 1 else "cpu"
    if device != "cpu" and ranks.size > 1 and not _mpi_takes_gpu_memory():
        device = "cpu"
    source = None if source is None else _laid_out(source, held[ranks.rank], device)
    is_staged = target is not None and target.device != device
    landing = np.empty(shape or (), dtype) if is_staged else target
    Exchange(ranks, dtype, placement.size, device).run(landing, wanted, source, held)
    if target is None or landing is None:
        return None
    if is_staged:
        _core.copy(landing, target)
    return kind.finish(like, result)
