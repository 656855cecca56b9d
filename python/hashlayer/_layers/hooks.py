"""What a layer asks of its arrays before a hook runs, and of the hook's result afterwards."""

from typing import Any

import numpy as np

from hashlayer import _arrays, _core
from hashlayer._arrays import Native
from hashlayer._arrays.kind import DType, Shape
from hashlayer._core import Layer
from hashlayer._messages import show


def _check_shape(layer: Layer, shape: Shape, dims: Shape | None, what: str) -> None:
    if dims is not None and (not shape or shape[1:] != dims):
        raise ValueError(
            f"layer {show(layer.name)} takes {what} of shape (samples, *{dims}), not {shape}: "
            "reshape it, or call setup() again"
        )


def check_input(layer: Layer, shape: Shape, dtype: DType) -> None:
    layer.check_dtype(dtype)
    _check_shape(layer, shape, layer.input_dims, "input")


def check_gradient(layer: Layer, shape: Shape, dtype: DType) -> None:
    Layer.check_dtype(layer, dtype)  # a subclass's method is about the input, not the output
    _check_shape(layer, shape, layer.output_dims, "a gradient")


def check_out(layer: Layer, source: Native, out: object) -> None:
    """Refuses an `out` that cannot be written, or that this layer's input would be written over."""
    target = _arrays.borrow_out(out)
    _core.check_out(target)
    overlaps = source.device == target.device and _arrays.share_memory(source, target)
    if overlaps and not layer.can_run_inplace:
        raise ValueError(
            "out overlaps the input, and this layer cannot run in place: pass an array of its own"
        )


def deliver(result: Any, out: Any, hook: str) -> Any:
    """Returns a hook's result, in `out` if there is one: a hook may have made an array instead."""
    if out is None or result is out:
        return result
    if result is None:  # the hook has filled `out`, and returned nothing
        return out

    def copy(source: Native, target: Native) -> None:
        if source.shape != target.shape:
            raise ValueError(
                f"out must have shape {source.shape}, as the result of {hook} has, "
                f"not {target.shape}"
            )
        if isinstance(source, np.ndarray) and isinstance(target, np.ndarray):
            np.copyto(target, source)  # casts as a ufunc does into its `out`
        else:
            _core.copy(source, target)

    return _arrays.apply(copy, (result,), out)
