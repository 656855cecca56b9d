"""Calls the two operations behind dropout with no PyTorch, on the CPU or on a GPU."""

import hashlib

import numpy as np

import hashlayer as hl
from hashlayer import _core, reference
from support import assert_same_bits

KEY = hashlib.md5(b"dropout:uint16:0:site").digest()
DTYPES = ["float16", "bfloat16", "float32", "float64"]


def on(device, array):
    """A DeviceArray, unless the device is the CPU or the array is None or there already."""
    if device == "cpu" or not isinstance(array, np.ndarray):
        return array
    moved = _core.device_empty(array.shape, array.dtype, device)
    _core.copy(array, moved)
    return moved


def fetch(array):
    return array.numpy() if isinstance(array, hl.DeviceArray) else array


def rows(device, leading, starts=None, step=None, axes=(), coordinates=None):
    out = on(device, np.zeros(leading, "uint64"))
    starts = (0,) * (len(leading) + 1) if starts is None else starts
    _core.position_rows(starts, on(device, step), axes, on(device, coordinates), out)
    return out


def drop(device, x, p, first_column=0, step=0):
    """reference.dropout with the name "site", and coordinates from 0 on the leading axes."""
    leading = x.shape[:-1]
    ids = rows(device, leading, (step, *[0] * len(leading)))
    out = on(
        device, np.zeros(x.shape, x.dtype.newbyteorder("=") if x.dtype.kind == "f" else x.dtype)
    )
    _core.dropout(KEY, round(p * 2**16), 1 / (1 - p), first_column, ids, on(device, x), out)
    return fetch(out)


def as_dtype(bits, dtype):
    return bits.view(_core.BFLOAT16 if dtype == "bfloat16" else dtype)


def widen(x):
    """bfloat16 as float32. Other dtypes stay as they are."""
    return x if x.dtype.kind == "f" else (x.view("uint16").astype("uint32") << 16).view("float32")


def round_to_bfloat16(x):
    """Eight significant bits, by arithmetic on doubles. The result is float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        unit = np.ldexp(1.0, np.maximum(np.frexp(x)[1], -125) - 8)
        return (np.rint(x / unit) * unit).astype("float32")


def assert_same_numbers(found, expected):
    """Equal bits, but for those of a NaN."""
    assert_same_bits(*(np.where(np.isnan(x), x.dtype.type("nan"), x) for x in (found, expected)))


def assert_dropped(found, x, p, first_column=0):
    index = [None] * (x.ndim - 1) + [first_column]
    expected = reference.dropout(widen(x), p, name="site", index=index)
    is_bfloat16 = x.dtype.kind != "f"
    assert_same_numbers(widen(found), round_to_bfloat16(expected) if is_bfloat16 else expected)
