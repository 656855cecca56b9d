"""Which of PyTorch's dtypes the operators take."""

from typing import Any

import numpy as np
import torch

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
