"""What an adapter does. As it stands, this is the one for ndarrays and DeviceArrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hashlayer import _core

Native: TypeAlias = NDArray[Any] | _core.DeviceArray
Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]


class Kind:
    def borrow(self, x: Any) -> Native:
        """`x`'s entries, to read."""
        return np.asarray(x) if isinstance(x, np.ndarray) else x

    def borrow_out(self, out: Any) -> Native:
        """`out`'s entries, to write: never a copy."""
        return self.borrow(out)

    def wrote(self, out: Any, x: Any) -> None:
        """Follows the writing of `out` from the input `x`."""

    def empty(
        self, x: Any, source: Native, shape: Shape | None, dtype: DType | None
    ) -> tuple[Any, Native]:
        """A new array in `x`'s place, as finish() takes it and as C does. None means `x`'s own."""
        if dtype is None:
            dtype = source.dtype if source.dtype.isnative else source.dtype.newbyteorder("=")
        result: Native
        if isinstance(source, np.ndarray):
            result = np.empty_like(source, dtype) if shape is None else np.empty(shape, dtype)
        else:
            shape = source.shape if shape is None else shape
            result = _core.device_empty(shape, dtype, source.device)
        return result, result

    def finish(self, x: Any, result: Any) -> Any:
        """The filled array from empty(), as the caller gets it."""
        return result


def refuse_out(out: object) -> TypeError:
    return TypeError(f"out must be an array that can be written in place, not {type(out).__name__}")
