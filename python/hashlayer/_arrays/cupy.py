"""CuPy arrays. Results come from its allocator, and work goes on its current stream."""

from typing import Any

import cupy

from hashlayer._arrays.kind import DType, Kind, Native, Shape
from hashlayer._arrays.protocols import from_interface


class Array(Kind):
    def borrow(self, x: Any) -> Native:
        with x.device:  # the interface names the current device's stream, not the array's
            interface = x.__cuda_array_interface__
            if "stream" not in interface:  # CuPy can be told to speak version 2
                interface["stream"] = cupy.cuda.get_current_stream().ptr or None
        return from_interface(x, interface, x.device.id, ordered=True)

    def empty(
        self, x: Any, source: Native, shape: Shape | None, dtype: DType | None
    ) -> tuple[Any, Native]:
        wanted = x.dtype if dtype is None else dtype
        with x.device:
            result = cupy.empty_like(x, wanted) if shape is None else cupy.empty(shape, wanted)
        return result, self.borrow(result)


KIND = Array()
