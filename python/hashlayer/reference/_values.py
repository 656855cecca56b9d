"""The uniform hash of values."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _round_once(word: int, bits: int) -> int:
    """The nearest integer with at most `bits` significant bits; the even one at a tie."""
    unit = 1 << max(0, word.bit_length() - bits)
    kept, rest = divmod(word, unit)
    return unit * (kept + (2 * rest > unit or (2 * rest == unit and kept % 2 == 1)))


def uniform_hash(x: ArrayLike, *, clamp: bool = True) -> NDArray[Any]:
    """hashlayer.uniform_hash, as an ndarray. With clamp=False it can reach 1.0, as LBANN's does."""
    array = np.asarray(x)
    if array.dtype.kind != "f" or array.itemsize not in (4, 8):
        raise TypeError(f"uniform_hash takes float32 or float64, not {array.dtype!s:.200}")
    size, dtype = array.itemsize, array.dtype.newbyteorder("=")
    data = array.astype(dtype.newbyteorder("<")).tobytes()
    bits = 24 if size == 4 else 53

    def unit(message: bytes) -> float:
        digest = hashlib.md5(message, usedforsecurity=False).digest()
        value = math.ldexp(_round_once(int.from_bytes(digest[8:], "little"), bits), -64)
        return min(value, 1 - 2.0**-bits) if clamp else value

    values = [unit(data[start : start + size]) for start in range(0, len(data), size)]
    return np.array(values, dtype).reshape(array.shape)
