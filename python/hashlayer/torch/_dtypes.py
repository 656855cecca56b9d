"""Which table a PyTorch dtype draws on."""

from typing import Any

import numpy as np
import torch


def table_dtype(dtype: object) -> np.dtype[Any]:
    """The half types get finished float32 values, rounded."""
    if dtype is torch.float64:
        return np.dtype(np.float64)
    if dtype is torch.float32 or dtype is torch.float16 or dtype is torch.bfloat16:
        return np.dtype(np.float32)
    raise TypeError(
        f"dtype must be torch.float32, float64, float16 or bfloat16, not {dtype!r}: "
        "use float32 and convert the result"
    )
