"""Every function that C calls, with the type that C relies on. csrc/python/callbacks.h lists them.

C imports this module at its first call. What is slow to import is imported on its own first use.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hashlayer import _arrays
from hashlayer._checks import check_dims as _check_dims
from hashlayer._checks import read_dtype as _read_dtype
from hashlayer._layers import base, calls, registry
from hashlayer._runtime import node

if TYPE_CHECKING:
    import numpy as np

    from hashlayer._arrays import Native
    from hashlayer._core import Counter, DeviceArray, Layer, Timer, TimerScope
    from hashlayer._mpi import Comm

default_threads: Callable[[int], int] = node.default_threads
own_gpu: Callable[[int], int] = node.own_gpu

share_memory: Callable[[Native, Native], bool] = _arrays.share_memory
to_device: Callable[[object, str], DeviceArray] = _arrays.to_device
uniform_hash: Callable[[object, object, str], object] = _arrays.uniform_hash
zeros_like: Callable[[object], object] = _arrays.zeros_like

forward: Callable[[Layer, object, object], object] = calls.forward
backward: Callable[[Layer, object], object] = calls.backward
check_dims: Callable[[object], tuple[int, ...]] = _check_dims
read_dtype: Callable[[Any], np.dtype[Any]] = _read_dtype
first_fields: Callable[[Any, str, str, object], tuple[object, ...]] = base.first_fields
check_field: Callable[[object, str], object] = base.check_field
backprop_requirements: Callable[[Layer], base.Backprop] = base.backprop_requirements
copy_layer: Callable[[Layer], Layer] = copy.copy
describe_layer: Callable[[Layer], str] = base.describe
reduce_layer: Callable[[Layer], tuple[Any, ...]] = base.reduce
layer_config: Callable[[Layer], dict[str, Any]] = registry.to_config
layer_type: Callable[[Layer], str] = registry.type_of
layer_type_name: Callable[[Layer], str] = registry.type_name


def optional_id_types() -> tuple[Any, Any, tuple[type, ...], str]:
    """UUID, Decimal, the types of the missing values other than None, and a UUID's field."""
    loaded = _arrays.loaded
    markers = [loaded("numpy.ma", "masked"), loaded("pandas", "NA"), loaded("pandas", "NaT")]
    missing = tuple(type(marker) for marker in markers if not isinstance(marker, tuple))
    return loaded("uuid", "UUID"), loaded("decimal", "Decimal"), missing, "int"


def locate(x: object) -> object:
    from hashlayer._layers import locating

    return locating.locate(x)


def resolve_group(comm: Comm) -> object:
    from hashlayer import _mpi

    return _mpi.resolve(comm)


def aggregate(
    recorder: Counter | Timer, comm: Comm, error: BaseException | None, root: object = 0
) -> object:
    from hashlayer._measure import collectives

    return collectives.aggregate(recorder, comm, error, root)


def aggregate_and_print(
    recorder: Counter | Timer, comm: Comm, error: BaseException | None, printer: Any = None
) -> None:
    from hashlayer._measure import collectives

    collectives.aggregate_and_print(recorder, comm, error, printer)


def synchronize(comm: Comm, error: BaseException | None) -> None:
    from hashlayer._measure import collectives

    collectives.synchronize(comm, error)


def save_trace(timer: Timer, comm: Comm, error: BaseException | None, path: Any = None) -> None:
    from hashlayer._measure import trace

    trace.save_trace(timer, comm, error, path)


def timed(scope: TimerScope, function: Callable[..., Any]) -> object:
    from hashlayer._measure import decorator

    return decorator.timed(scope, function)
