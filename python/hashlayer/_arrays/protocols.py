"""Arrays known only by a protocol: DLPack, __cuda_array_interface__, buffers and __array__.

Nothing says how long such a producer leaves its memory alone, so work on it ends before we return.
"""

import sys
from typing import Any

import numpy as np

from hashlayer import _core
from hashlayer._arrays import containers, libraries
from hashlayer._arrays.kind import Kind, Native, refuse_out
from hashlayer._messages import shorten

_LEGACY_STREAM = 1
_GPU_DEVICE_TYPES = (2, 13)  # CUDA and CUDA managed


def from_dlpack(x: Any) -> Native:
    """Borrows `x`. Given our stream, the producer makes it wait for the work that is pending."""
    stream = _LEGACY_STREAM if x.__dlpack_device__()[0] in _GPU_DEVICE_TYPES else None
    try:
        capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # The producer is older than DLPack 1.
        capsule = x.__dlpack__(stream=stream)
    except RuntimeError:  # TensorFlow takes no stream, and finishes its work before it exports.
        capsule = x.__dlpack__(stream=None)
    return _core.from_dlpack(capsule)


def from_interface(
    x: object, interface: dict[str, Any], ordinal: int = -1, *, ordered: bool = False
) -> _core.DeviceArray:
    """Borrows `x`. Work on it will go on the producer's own stream, if it names one."""
    if interface.get("mask") is not None:
        raise TypeError("a GPU array with a mask is not supported: pass its data alone")
    if interface.get("stream") == 0:
        raise ValueError("__cuda_array_interface__ forbids stream 0: the legacy stream is 1")
    try:
        (address, read_only), shape = interface["data"], tuple(interface["shape"])
        dtype, strides = np.dtype(interface["typestr"]), interface.get("strides")
    except KeyError as error:
        raise ValueError(f"the array's __cuda_array_interface__ lacks {shorten(error)}") from None
    strides = None if strides is None else tuple(strides)
    stream = interface.get("stream") or _LEGACY_STREAM
    return _core.borrow(
        x, address or 0, shape, strides, 1, dtype, ordinal, stream, ordered, not read_only
    )


class Producer(Kind):
    def _lend(self, x: Any) -> Native | None:
        if hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__"):
            return from_dlpack(x)
        if (interface := getattr(x, "__cuda_array_interface__", None)) is not None:
            return from_interface(x, interface)
        try:
            return np.asarray(memoryview(x))
        except TypeError:
            return None

    def borrow(self, x: Any) -> Native:
        if (lent := self._lend(x)) is not None:
            return lent
        if libraries.exports_numpy(x):
            return containers.to_numpy(x)
        raise TypeError(f"expected an array, a number or a list, not {type(x).__name__}")

    def borrow_out(self, out: Any) -> Native:
        if (lent := self._lend(out)) is None:
            raise refuse_out(out)
        return lent

    def finish(self, x: Any, result: Any) -> Any:
        if not hasattr(x, "__dlpack__") and isinstance(result, np.ndarray):
            return result
        package = type(x).__module__.partition(".")[0]
        if package == "cudf":
            # Its from_dlpack() takes only capsules, and gives a Series a new index, by which an
            # assignment would misalign the rows. A plain array is assigned by position.
            return result
        has_namespace = hasattr(x, "__array_namespace__")
        library = x.__array_namespace__() if has_namespace else sys.modules.get(package)
        convert = getattr(library, "from_dlpack", None)
        return result if convert is None else convert(result)
