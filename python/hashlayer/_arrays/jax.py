"""JAX arrays, which come and go by DLPack. They are immutable, so JAX copies each result."""

from typing import Any

import jax
import jax.dlpack
import numpy as np

from hashlayer._arrays.kind import DType, Kind, Native, Shape
from hashlayer._arrays.protocols import from_dlpack, from_interface
from hashlayer._checks import gpu_ordinal


class Array(Kind):
    def borrow(self, x: Any) -> Native:
        if isinstance(x, jax.core.Tracer):
            raise TypeError(
                "a traced JAX array has no values yet: hash outside jit, grad and vmap, "
                "or go through jax.pure_callback"
            )
        if not isinstance(x.dtype, np.dtype):
            raise TypeError(f"expected a JAX array of numbers, not of {x.dtype}")
        if len(x.devices()) > 1:
            raise ValueError(
                f"the JAX array is spread over {len(x.devices())} devices: hash each of its "
                "addressable_shards, or move it to one device"
            )
        return from_dlpack(x)

    def borrow_out(self, out: Any) -> Native:
        raise TypeError("out cannot be a JAX array, since those are immutable: use the result")

    def empty(
        self, x: Any, source: Native, shape: Shape | None, dtype: DType | None
    ) -> tuple[Any, Native]:
        wanted = source.dtype if dtype is None else dtype
        if (narrowed := jax.dtypes.canonicalize_dtype(wanted)) != wanted:
            raise TypeError(
                f"the result is {wanted}, which JAX would narrow to {narrowed}: turn x64 on with "
                "jax.config.update('jax_enable_x64', True), or pass a NumPy array"
            )
        return super().empty(x, source, source.shape if shape is None else shape, wanted)

    def finish(self, x: Any, result: Any) -> Any:
        if isinstance(result, np.ndarray):
            return jax.device_put(result, *x.devices())
        # Freeing an exported array synchronises the device, which would spoil any graph that XLA
        # is capturing then. So JAX copies from a view that `result` does not count as an export.
        layout = {"data": (result._address, False), "shape": result.shape, "typestr": result.dtype}
        view = from_interface(result, layout, gpu_ordinal(result.device))
        return jax.dlpack.from_dlpack(view).copy().block_until_ready()


KIND = Array()
