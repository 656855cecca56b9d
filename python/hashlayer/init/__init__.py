"""Initializers, for `hashlayer.Weights` and `hashlayer.torch.init_`.

The random ones hash the seed, the weights' name and each entry's place in the whole tensor. So the
values do not depend on the number of ranks, the layout, the device or the order of creation.
"""

from hashlayer.init._base import Initializer
from hashlayer.init._base import _cast as _cast
from hashlayer.init._base import _Whole as _Whole
from hashlayer.init._drawn import (
    GlorotNormal,
    GlorotUniform,
    HeNormal,
    HeUniform,
    LeCunNormal,
    LeCunUniform,
    Normal,
    TruncatedNormal,
    Uniform,
)
from hashlayer.init._drawn import _Random as _Random
from hashlayer.init._given import Constant, NumpyFile, Values
from hashlayer.init._given import _Given as _Given

__all__ = [
    "Constant",
    "GlorotNormal",
    "GlorotUniform",
    "HeNormal",
    "HeUniform",
    "Initializer",
    "LeCunNormal",
    "LeCunUniform",
    "Normal",
    "NumpyFile",
    "TruncatedNormal",
    "Uniform",
    "Values",
]


def _check(initializer: object) -> _Given | _Random:
    if isinstance(initializer, _Given | _Random):
        return initializer
    if isinstance(initializer, type) and issubclass(initializer, Initializer):
        raise TypeError(f"initializer is a class: call it, as in {initializer.__name__}()")
    raise TypeError(
        f"initializer must come from hashlayer.init, not be a {type(initializer).__name__}: "
        "use Constant(x) for a number, or Values(x) for an array"
    )
