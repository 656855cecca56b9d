"""The types that the operators take."""

import operator
from typing import Any

import numpy as np
import torch

from hashlayer._checks import check_int
from hashlayer._messages import show


def check_real(dtype: object, role: str) -> None:
    if dtype not in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        raise TypeError(
            f"{role} must be torch.float32, float64, float16 or bfloat16, not {show(dtype)}: "
            "use float32 and convert the result"
        )


def table_dtype(dtype: object) -> np.dtype[Any]:
    """The dtype of the table to draw on. The half types get finished float32 values, rounded."""
    check_real(dtype, "dtype")
    return np.dtype(np.float64 if dtype is torch.float64 else np.float32)


def check_integers(tensor: torch.Tensor, role: str) -> None:
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise TypeError(f"{role} must be integers, not {tensor.dtype}")


def as_text(seed: object, role: str) -> str:
    """A seed or a salt travels as text, since an operator's ints have only 64 bits."""
    if isinstance(seed, str):
        str.encode(seed)  # refuses a surrogate, for which PyTorch's own error is obscure
        return str.__str__(seed)
    # torch.compile cannot spell a symbolic int. index() makes it take this one as a constant.
    return str(operator.index(check_int(seed, role, "a str or an int")))
