"""What all initializers share: equality, a form for JSON, and the checks of numbers."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hashlayer import _core
from hashlayer._messages import show

_TYPES: dict[str, type[Initializer]] = {}
_Class = TypeVar("_Class", bound="type[Initializer]")


class _Whole(NamedTuple):
    """The tensor that is being initialized, of which a caller may want only a part."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    seed: int | str


class Initializer:
    """The type of this module's initializers. They are immutable, and compare by value."""

    __module__ = "hashlayer.init"
    _unbounded: ClassVar[tuple[str, ...]] = ()  # fields that may hold what JSON has no number for

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if _TYPES.get(cls.__name__) is not cls:
            raise TypeError(
                f"{cls.__name__} is not one of hashlayer's initializers: use one such as "
                "HeNormal(), or pass your own numbers to Values()"
            )
        return super().__new__(cls)

    def _arguments(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)  # type: ignore[call-overload]
        return fields | {
            role: str(fields[role]) for role in self._unbounded if not math.isfinite(fields[role])
        }

    def _config(self) -> dict[str, Any]:
        """What `_from_config` rebuilds the initializer from. It is ready for strict JSON."""
        return {"type": type(self).__name__, **self._arguments()}

    @classmethod
    def _rebuild(cls, /, **arguments: Any) -> Initializer:
        spelled = {
            role: float(arguments[role])
            for role in cls._unbounded
            if arguments.get(role) in ("inf", "-inf", "nan")
        }
        return cls(**arguments | spelled)

    @staticmethod
    def _from_config(config: Mapping[str, Any]) -> Initializer:
        """Raises TypeError, ValueError or OverflowError for what `_config` cannot have returned."""
        arguments = {**config}
        name = arguments.pop("type", None)
        if not isinstance(name, str) or name not in _TYPES:
            known = ", ".join(sorted(_TYPES))
            raise ValueError(f"an initializer must be one of {known}, not {show(name)}")
        return _TYPES[name]._rebuild(**arguments)

    def _identity(self) -> str:
        """Short text that is the same for equal initializers, for ranks to compare."""
        return _core.call_in_default_mode(repr, self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Initializer):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __post_init__(self) -> None:
        _core.call_in_default_mode(self._check_fields)  # another mode can take a tiny number for 0

    def _check_fields(self) -> None:
        """Checks the fields, and gives them plain types."""

    def _settle(self, **fields: object) -> None:
        vars(self).update(fields)


def _public(cls: _Class) -> _Class:
    """Lists one of the package's initializers, under the name that pickles know it by."""
    cls.__module__ = Initializer.__module__
    _TYPES[cls.__name__] = cls
    return cls


def _real(value: Any, role: str, *, finite: bool = True) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{role} must be a real number, not {type(value).__name__}")
    if finite and not math.isfinite(value):
        raise ValueError(f"{role} must be finite, not {value}")
    return float(value)


def _cast(values: ArrayLike, dtype: np.dtype[Any], role: str = "initial values") -> NDArray[Any]:
    try:
        with np.errstate(all="ignore", over="raise"):
            return _core.call_in_default_mode(np.asarray, values, dtype)
    except FloatingPointError:
        raise OverflowError(f"{role} must fit {dtype}: use smaller numbers or float64") from None
