"""Initializers, for `hashlayer.Weights` and `hashlayer.torch.init_`.

The random ones hash the seed, the weights' name and each entry's place in the whole tensor. So the
values do not depend on the number of ranks, the layout, the device or the order of creation.
"""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import math
import numbers
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hashlayer import _core, _io
from hashlayer._arrays import Native, to_host
from hashlayer._arrays.host import Leaves
from hashlayer._checks import check_positive
from hashlayer._distributed import stream
from hashlayer._distributed.placement import Placement
from hashlayer._io import npy
from hashlayer._messages import shorten, show
from hashlayer._random.table import RandomTable, Scaling, Truncation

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


class _Whole(NamedTuple):
    """The tensor that is being initialized, of which a caller may want only a part."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    seed: int | str


class Initializer:
    """The type of this module's initializers. They are immutable, and compare by value."""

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
            raise ValueError(f"an initializer must be one of {', '.join(_TYPES)}, not {show(name)}")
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
        """Checks the fields, and gives them plain types."""

    def _settle(self, **fields: object) -> None:
        vars(self).update(fields)


def _check(initializer: object) -> _Given | _Random:
    if isinstance(initializer, _Given | _Random):
        return initializer
    if isinstance(initializer, type) and issubclass(initializer, Initializer):
        raise TypeError(f"initializer is a class: call it, as in {initializer.__name__}()")
    raise TypeError(
        f"initializer must come from hashlayer.init, not be a {type(initializer).__name__}: "
        "use Constant(x) for a number, or Values(x) for an array"
    )


def _real(value: Any, role: str, *, finite: bool = True) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{role} must be a real number, not {type(value).__name__}")
    if finite and not math.isfinite(value):
        raise ValueError(f"{role} must be finite, not {value}")
    return float(value)


def _interval(low: Any, high: Any, *, finite: bool) -> dict[str, float]:
    low, high = _real(low, "low", finite=finite), _real(high, "high", finite=finite)
    if not low < high:
        raise ValueError(
            f"low must be below high, but they are {low} and {high}; for one value, use Constant"
        )
    return {"low": low, "high": high}


def _cast(values: ArrayLike, dtype: np.dtype[Any], role: str = "initial values") -> NDArray[Any]:
    try:
        with np.errstate(all="ignore", over="raise"):
            return _core.call_in_default_mode(np.asarray, values, dtype)
    except FloatingPointError:
        raise OverflowError(f"{role} must fit {dtype}: use smaller numbers or float64") from None


class _Given(Initializer):
    """Its values exist already."""

    def _array(self, whole: _Whole) -> NDArray[Any]:
        """All the values, in `whole`'s shape and any real dtype, without a copy if possible."""
        raise NotImplementedError

    def _shard(self, whole: _Whole, placement: Placement) -> NDArray[Any]:
        """This rank's values, in `whole`'s dtype. They may be a read-only view. Collective."""
        with placement.group.agreement():
            matrix = self._array(whole).reshape(tuple(map(len, placement.whole)))
            shard = matrix[placement.index].reshape(placement.local_shape)
            return _cast(shard, whole.dtype)


def _check_fit(shape: tuple[int, ...], whole: _Whole, source: str) -> None:
    if shape not in (whole.shape, (math.prod(whole.shape),)):
        raise ValueError(
            f'{source} must have the shape of the whole of weights "{shorten(whole.name)}", '
            f"{show(whole.shape)}, or be a flat list of their {math.prod(whole.shape)} entries, "
            f"but has shape {shape}"
        )


@final
@dataclass(frozen=True, eq=False)
class Constant(_Given):
    """Every entry is `value`."""

    value: float = 0.0
    _unbounded = ("value",)

    def __post_init__(self) -> None:
        self._settle(value=_real(self.value, "value", finite=False))

    def _array(self, whole: _Whole) -> NDArray[Any]:
        return np.broadcast_to(_cast(self.value, whole.dtype, "value"), whole.shape)


@final
@dataclass(frozen=True, eq=False, repr=False, init=False)
class Values(_Given):
    """A copy of `values`: the whole tensor's entries, in its shape or flat in C order."""

    values: NDArray[np.float64]

    def __init__(self, values: Any) -> None:
        if isinstance(values, np.ma.MaskedArray):
            raise TypeError("values must not be a masked array: use its filled()")
        is_list = isinstance(values, list | tuple)  # which may mix types, as all become float64
        array = np.asarray(Leaves(values).lists) if is_list else to_host(values)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"values must be real numbers, not {shorten(array.dtype)}")
        data = _cast(array, np.dtype(np.float64), "values").tobytes()  # which nobody can write
        self._settle(values=np.frombuffer(data).reshape(array.shape))

    def _arguments(self) -> dict[str, Any]:
        data = base64.b64encode(self.values.tobytes()).decode()
        return {"shape": list(self.values.shape), "float64": data}

    @classmethod
    def _rebuild(cls, /, *, shape: list[int], float64: str) -> Initializer:  # type: ignore[override]
        return cls(np.frombuffer(base64.b64decode(float64, validate=True)).reshape(shape))

    def _identity(self) -> str:
        digest = hashlib.blake2b(self.values.reshape(-1).data, digest_size=16).hexdigest()
        return f"Values(<shape {self.values.shape}, digest {digest}>)"

    def _array(self, whole: _Whole) -> NDArray[Any]:
        _check_fit(self.values.shape, whole, "values")
        return self.values.reshape(whole.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, (self.values,)

    def __repr__(self) -> str:
        few = self.values.size <= 16
        return f"Values({self.values.tolist() if few else f'<shape {self.values.shape}>'})"


@final
@dataclass(frozen=True, eq=False, init=False)
class NumpyFile(_Given):
    """The whole tensor's entries, in its shape or flat, from a .npy file.

    The file is read when weights are made. Ranks share the reading, and none holds all of it.
    """

    path: str

    def __init__(self, path: _io.Path) -> None:
        self._settle(path=os.fsdecode(path))

    def _check_header(self, header: npy.Header, whole: _Whole) -> None:
        if header.dtype.kind not in "biuf":
            raise TypeError(f"{shorten(self.path)} must hold real numbers, not {header.dtype}")
        _check_fit(header.shape, whole, shorten(self.path))

    def _array(self, whole: _Whole) -> NDArray[Any]:
        with _io.reading(self.path) as file:
            header = npy.read_header(file)
        self._check_header(header, whole)
        return np.load(self.path, mmap_mode="r", allow_pickle=False).reshape(whole.shape)

    def _shard(self, whole: _Whole, placement: Placement) -> NDArray[Any]:
        group = placement.group
        with _io.reading(self.path, group) as file:
            header = npy.read_header(file, group)
            self._check_header(header, whole)  # the ranks have agreed on both, so all raise
            shard = stream.read_shard(
                placement,
                header.dtype,
                stream.shifted(file.read_into, header.size),
                fortran_order=header.fortran_order and len(header.shape) > 1,
            )
        with group.agreement():
            return _cast(shard, whole.dtype, f"the values in {shorten(self.path)}")


class _Random(Initializer):
    """Its values are scaled entries of a table."""

    _distribution: ClassVar[str]

    def _scaling(self, whole: _Whole) -> Scaling:
        raise NotImplementedError

    def _filler(self, whole: _Whole) -> Callable[[range, range, Native], None]:
        """A function that writes some rows by some columns of the tensor, taken as a matrix."""
        table = RandomTable(f"{whole.seed}:{whole.name}", self._distribution, whole.dtype)
        scaling = _core.call_in_default_mode(self._scaling, whole)
        return lambda rows, columns, out: table._fill(rows, columns, out, scaling)


@final
@dataclass(frozen=True, eq=False)
class Uniform(_Random):
    """Uniform on [low, high)."""

    low: float = 0.0
    high: float = 1.0
    _distribution = "uniform"

    def __post_init__(self) -> None:
        self._settle(**_interval(self.low, self.high, finite=True))
        if math.isinf(self.high - self.low):
            raise OverflowError("high - low must fit float64: use a narrower range")

    def _scaling(self, whole: _Whole) -> Scaling:
        ends = (self.low, self.high, self.high - self.low)
        low, high, width = _cast(ends, whole.dtype, "low, high and high - low")
        if low == high:
            raise ValueError(
                f"low and high, {self.low} and {self.high}, are one number in {whole.dtype}: "
                "move them apart, or use Constant"
            )
        with np.errstate(under="ignore"):
            return Scaling(float(low), float(width), float(np.nextafter(high, low)))


@final
@dataclass(frozen=True, eq=False)
class Normal(_Random):
    """Normal, with the given mean and standard deviation."""

    mean: float = 0.0
    std: float = 1.0
    _distribution = "normal"

    def __post_init__(self) -> None:
        self._settle(mean=_real(self.mean, "mean"), std=_real(self.std, "std"))
        if self.std < 0:
            raise ValueError(f"std must be 0 or more, not {self.std}")

    def _scaling(self, whole: _Whole) -> Scaling:
        return Scaling(*_cast((self.mean, self.std), whole.dtype, "mean and std").tolist())


@final
@dataclass(frozen=True, eq=False)
class TruncatedNormal(_Random):
    """A normal of the given `mean` and `std`, restricted to the values from `low` to `high`.

    As in PyTorch, the bounds are values and not multiples of `std`, so a cut at two standard
    deviations is TruncatedNormal(0, 0.02, -0.04, 0.04). A bound may be infinite.
    """

    mean: float = 0.0
    std: float = 1.0
    low: float = -2.0
    high: float = 2.0
    _distribution = "normal"
    _unbounded = ("low", "high")

    def __post_init__(self) -> None:
        self._settle(**vars(Normal(self.mean, self.std)))
        self._settle(**_interval(self.low, self.high, finite=False))

    def _scaling(self, whole: _Whole) -> Scaling:
        mean, std, *_ = Normal(self.mean, self.std)._scaling(whole)
        with np.errstate(all="ignore"):  # a bound beyond the dtype's range is an infinite one
            low, high = np.array((self.low, self.high), whole.dtype).tolist()
        first, size = _core.truncate_normal(whole.dtype.itemsize, mean, std, low, high)
        if not size:
            raise ValueError(
                f"a {whole.dtype} normal of mean {self.mean} and std {self.std} has no value from "
                f"{self.low} to {self.high}: move low and high apart, or nearer to the mean"
            )
        return Scaling(mean, std, truncation=Truncation(first, size, low, high))


@dataclass(frozen=True, eq=False)
class _Scaled(_Random):
    """Centred on 0, with a variance that follows from the fans of the whole tensor."""

    fan_in: int | None = None

    def __post_init__(self) -> None:
        for role, given in self._arguments().items():
            if given is not None:
                self._settle(**{role: check_positive(given, role, "an int or None")})

    def _variance(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def _scaling(self, whole: _Whole) -> Scaling:
        # A fan of 0 means that there are no entries to scale.
        fan_in = self.fan_in or math.prod(whole.shape[1:]) or 1
        variance = self._variance(fan_in, math.prod(whole.shape[:1] + whole.shape[2:]))
        if self._distribution == "normal":
            return Normal(0, math.sqrt(variance))._scaling(whole)
        bound = math.sqrt(3 * variance)
        return Uniform(-bound, bound)._scaling(whole)


@dataclass(frozen=True, eq=False)
class _Glorot(_Scaled):
    fan_out: int | None = None

    def _variance(self, fan_in: int, fan_out: int) -> float:
        return 2 / (fan_in + (self.fan_out or fan_out))


class _He(_Scaled):
    def _variance(self, fan_in: int, fan_out: int) -> float:
        return 2 / fan_in


class _LeCun(_Scaled):
    def _variance(self, fan_in: int, fan_out: int) -> float:
        return 1 / fan_in


@final
class GlorotUniform(_Glorot):
    """Uniform, with variance 2 / (fan_in + fan_out).

    Unless they are given, fan_in is prod(shape[1:]) and fan_out is shape[0] * prod(shape[2:]).
    """

    _distribution = "uniform"


@final
class GlorotNormal(_Glorot):
    """Normal, with variance 2 / (fan_in + fan_out). The fans are as for GlorotUniform."""

    _distribution = "normal"


@final
class HeUniform(_He):
    """Uniform, with variance 2 / fan_in. Unless it is given, fan_in is prod(shape[1:])."""

    _distribution = "uniform"


@final
class HeNormal(_He):
    """Normal, with variance 2 / fan_in. Unless it is given, fan_in is prod(shape[1:])."""

    _distribution = "normal"


@final
class LeCunUniform(_LeCun):
    """Uniform, with variance 1 / fan_in. Unless it is given, fan_in is prod(shape[1:])."""

    _distribution = "uniform"


@final
class LeCunNormal(_LeCun):
    """Normal, with variance 1 / fan_in. Unless it is given, fan_in is prod(shape[1:])."""

    _distribution = "normal"


_TYPES: dict[str, type[Initializer]] = {
    name: globals()[name] for name in __all__ if name != "Initializer"
}
