"""Checks of the arguments that several functions take. Each returns the value in a plain form."""

import itertools
import math
import operator
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hashlayer._messages import shorten, show

LAYOUTS = ("data_parallel", "model_parallel")
_MAX_AXES = 64  # NumPy's limit


def check_int(value: Any, role: str, expected: str = "an int") -> int:
    """Takes any integer type but a bool. The error says that `role` must be `expected`."""
    if type(value) is int:
        return value
    if not isinstance(value, bool | np.bool_):
        with suppress(TypeError):
            return operator.index(value)
    raise TypeError(f"{role} must be {expected}, not {type(value).__name__}")


def check_positive(value: object, role: str, expected: str = "an int") -> int:
    if not 0 < (number := check_int(value, role, expected)) < 2**63:
        raise ValueError(f"{role} must be from 1 to 2**63 - 1, not {show(number)}")
    return number


def _lengths(given: Any, role: str) -> tuple[int, ...]:
    """Reads at most one length too many, since an array given by mistake may be of any size."""
    try:
        sizes = itertools.islice(given, _MAX_AXES + 1) if isinstance(given, Iterable) else [given]
        return tuple(map(operator.index, sizes))
    except TypeError:
        raise TypeError(f"{role} must be an int or a sequence of ints, not {show(given)}") from None


def check_shape(shape: object) -> tuple[int, ...]:
    """The shape of a whole array, whose entries must be countable in 64 bits."""
    sizes = _lengths(shape, "shape")
    if len(sizes) > _MAX_AXES:
        raise ValueError(f"shape must be at most {_MAX_AXES} lengths, not {show(shape)}")
    if any(size < 0 for size in sizes) or math.prod(filter(None, sizes)) > sys.maxsize:
        raise ValueError(
            f"shape must have no negative size and under 2**63 entries, not {show(sizes)}"
        )
    return sizes


def check_dims(dims: object) -> tuple[int, ...]:
    """The shape of one sample, which must leave one of NumPy's 64 axes for the samples."""
    sizes = _lengths(dims, "dims")
    if len(sizes) >= _MAX_AXES or not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(
            f"dims must be at most 63 lengths, each from 0 to 2**63 - 1, not {show(dims)}"
        )
    return sizes


def check_choice(value: object, role: str, choices: tuple[str, ...]) -> str:
    """Takes one of `choices` in any letter case."""
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f"{role} must be {' or '.join(map(repr, choices))}, not {show(value)}")


def check_layout(layout: object) -> str:
    return check_choice(layout, "layout", LAYOUTS)


def read_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """`np.dtype(dtype)`, whose own errors would quote all of what they were given."""
    try:
        return np.dtype(dtype)
    except TypeError as error:
        raise TypeError(shorten(error)) from None
    except (ValueError, SyntaxError) as error:  # it parses some strings as Python
        raise ValueError(shorten(error)) from None


def check_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Returns float32 or float64, in this machine's byte order."""
    found = read_dtype(dtype)
    if found.name not in ("float32", "float64"):
        raise TypeError(f"dtype must be float32 or float64, not {shorten(found)}")
    return np.dtype(found.name)


def check_seed(seed: object) -> int | str:
    if isinstance(seed, str):
        seed.encode()  # this refuses lone surrogates
        return str.__str__(seed)
    return check_int(seed, "seed", "a str or an int")


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    if not name.encode():
        raise ValueError("name must not be empty: it keeps these numbers apart from others")
    return str.__str__(name)


def check_json(value: object, role: str) -> Any:
    """A copy in JSON's own types. It refuses what JSON would alter, tuples aside."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{role} is {value}, which JSON cannot hold: give it as a str")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [check_json(item, f"{role}[{i}]") for i, item in enumerate(value)]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: check_json(item, f"{role}[{show(key)}]") for key, item in value.items()}
    raise TypeError(
        f"{role} must be ready for JSON (None, a bool, number or str, or a list of those or a "
        f"dict with str keys), not {show(value)}; keep arrays in Weights"
    )


def device_kind(device: str) -> str:
    """Returns "auto", "cpu" or "cuda", for a name that `_core.device_name` has checked."""
    return device.partition(":")[0]


def gpu_ordinal(place: str) -> int:
    """Returns the N of "cuda:N"."""
    return int(place.partition(":")[2])
