"""Layer.forward and Layer.backward: one dispatch from every kind of input to the layer's hooks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hashlayer import _arrays
from hashlayer._arrays import Native
from hashlayer._arrays.host import Scalar, from_numbers
from hashlayer._core import Layer, UniformHash
from hashlayer._layers import hooks


def is_distributed(x: object) -> bool:
    return isinstance(x, _arrays.loaded("hashlayer._distributed.array", "DistArray"))


def forward(
    layer: Layer,
    x: Any,
    out: Any,
    read_numbers: Callable[[Any], Any] | None = None,
    compute: Callable[[Any, Native, Any], Any] | None = None,
) -> Any:
    """The last two arguments are for the package's own layers.

    `read_numbers` makes the array for a list or a number, whose floats otherwise take the layer's
    dtype. `compute(x, source, out)` stands for a forward_local that would borrow `x` a second time.
    """
    array = source = x
    if type(x) is not np.ndarray:
        if isinstance(kind := _arrays.kind_of(x), Scalar):
            array = read_numbers(x) if read_numbers else from_numbers(x, layer.dtype)
        elif is_distributed(x):
            from hashlayer._layers import distributed

            return distributed.forward(layer, x, out)
        source = _arrays.borrow(array)
    hooks.check_input(layer, source.shape, source.dtype)
    if out is not None:
        hooks.check_out(layer, source, out)
    if compute:
        result = compute(array, source, out)
    elif type(layer) is UniformHash:
        result = _arrays.uniform_hash(array, out, layer.device, (source,))
    else:
        result = hooks.deliver(layer.forward_local(array, out), out, "forward_local")
    return kind.finish(x, result) if array is not x and out is None else result


def backward(layer: Layer, grad: Any) -> Any:
    if is_distributed(grad):
        from hashlayer._layers import distributed

        return distributed.backward(layer, grad, grad.shape[1:])
    kind = _arrays.kind_of(grad)
    array = from_numbers(grad, layer.dtype) if isinstance(kind, Scalar) else grad
    source = _arrays.borrow(array)
    hooks.check_gradient(layer, source.shape, source.dtype)
    result = layer.backward_local(array)
    return result if array is grad else kind.finish(grad, result)
