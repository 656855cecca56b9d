"""The values that random initializers give whole weights."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hashlayer.reference._table import BITS, dtype_name, normal_quantile, table, word


def _entries(
    distribution: str, name: str, shape: Sequence[int], dtype: DTypeLike, seed: int | str
) -> NDArray[Any]:
    rows, cols = range(math.prod(shape[:1])), range(math.prod(shape[1:]))
    return table(f"{seed}:{name}", rows, cols, distribution, dtype)


def init_normal(
    name: str,
    shape: Sequence[int],
    mean: float,
    std: float,
    dtype: DTypeLike = "float32",
    *,
    seed: int | str = 0,
) -> NDArray[Any]:
    """The weights called `name` under `Normal(mean, std)`."""
    t = _entries("normal", name, shape, dtype, seed)
    real = t.dtype.type
    return (real(mean) + real(std) * t).reshape(shape)


def init_truncated_normal(
    name: str,
    shape: Sequence[int],
    mean: float,
    std: float,
    low: float,
    high: float,
    dtype: DTypeLike = "float32",
    *,
    seed: int | str = 0,
) -> NDArray[Any]:
    """The weights called `name` under `TruncatedNormal(mean, std, low, high)`."""
    kind = dtype_name(dtype)
    real, size, inputs = np.dtype(kind).type, np.dtype(kind).itemsize, range(2 ** BITS[kind])

    def value(k: ArrayLike) -> Any:
        return real(mean) + real(std) * normal_quantile(k, kind)

    first = bisect.bisect_left(inputs, real(low), key=value)
    end = bisect.bisect_right(inputs, real(high), key=value)
    if end <= first:
        raise ValueError(f"no value lies from {low} to {high}")
    rows, cols = range(math.prod(shape[:1])), range(math.prod(shape[1:]))
    words = [word(f"normal:{kind}:{seed}:{name}", row, col, size) for row in rows for col in cols]
    x = value([first + (w * (end - first) >> 8 * size) for w in words])
    x[x < real(low)] = low
    x[x > real(high)] = high
    return x.reshape(shape)


def init_uniform(
    name: str,
    shape: Sequence[int],
    low: float,
    high: float,
    dtype: DTypeLike = "float32",
    *,
    seed: int | str = 0,
) -> NDArray[Any]:
    """The weights called `name` under `Uniform(low, high)`."""
    t = _entries("uniform", name, shape, dtype, seed)
    real = t.dtype.type
    cap = np.nextafter(real(high), real(-math.inf))
    return np.minimum(real(low) + real(high - low) * t, cap).reshape(shape)


def init_scaled(
    name: str,
    shape: Sequence[int],
    rule: str,
    distribution: str,
    dtype: DTypeLike = "float32",
    *,
    seed: int | str = 0,
    fan_in: int | None = None,
    fan_out: int | None = None,
) -> NDArray[Any]:
    """The weights called `name` under the `rule` "glorot", "he" or "lecun".

    With the `distribution` "uniform", "he" stands for `HeUniform`, and so on.
    """
    fan_in = math.prod(shape[1:]) if fan_in is None else fan_in
    fan_out = math.prod(shape[:1]) * math.prod(shape[2:]) if fan_out is None else fan_out
    variances = {"glorot": 2 / (fan_in + fan_out), "he": 2 / fan_in, "lecun": 1 / fan_in}
    if rule not in variances:
        raise ValueError(f"rule must be 'glorot', 'he' or 'lecun', not {rule!r:.200}")
    if distribution == "normal":
        return init_normal(name, shape, 0, math.sqrt(variances[rule]), dtype, seed=seed)
    if distribution == "uniform":
        a = math.sqrt(3 * variances[rule])
        return init_uniform(name, shape, -a, a, dtype, seed=seed)
    raise ValueError(f"distribution must be 'uniform' or 'normal', not {distribution!r:.200}")
