"""Initializers whose values are drawn from a table."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np

from hashlayer import _core
from hashlayer._arrays import Native
from hashlayer._checks import check_positive
from hashlayer._random.table import RandomTable, Scaling, Truncation
from hashlayer.init._base import Initializer, _cast, _public, _real, _Whole


def _interval(low: Any, high: Any, *, finite: bool) -> dict[str, float]:
    low, high = _real(low, "low", finite=finite), _real(high, "high", finite=finite)
    if not low < high:
        raise ValueError(
            f"low must be below high, but they are {low} and {high}; for one value, use Constant"
        )
    return {"low": low, "high": high}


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


@_public
@final
@dataclass(frozen=True, eq=False)
class Uniform(_Random):
    """Uniform from `low` up to `high`, which is itself left out."""

    low: float = 0.0
    high: float = 1.0
    _distribution = "uniform"

    def _check_fields(self) -> None:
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


@_public
@final
@dataclass(frozen=True, eq=False)
class Normal(_Random):
    """Normal, with the given `mean` and the standard deviation `std`."""

    mean: float = 0.0
    std: float = 1.0
    _distribution = "normal"

    def _check_fields(self) -> None:
        self._settle(mean=_real(self.mean, "mean"), std=_real(self.std, "std"))
        if self.std < 0:
            raise ValueError(f"std must be 0 or more, not {self.std}")

    def _scaling(self, whole: _Whole) -> Scaling:
        return Scaling(*_cast((self.mean, self.std), whole.dtype, "mean and std").tolist())


@_public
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

    def _check_fields(self) -> None:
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
    """Centred on 0, with a variance that follows from the fans of the whole tensor.

    Each public subclass is a dataclass too, so that a wrong argument's error names that class.
    """

    fan_in: int | None = None

    def _check_fields(self) -> None:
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


@_public
@final
@dataclass(frozen=True, eq=False)
class GlorotUniform(_Glorot):
    """Uniform around 0, with variance 2 / (fan_in + fan_out). PyTorch calls it Xavier's.

    `fan_in` and `fan_out` count a unit's inputs and outputs. By default they are prod(shape[1:])
    and shape[0] * prod(shape[2:]), which suits weights that are stored as (out, in, ...).
    """

    _distribution = "uniform"


@_public
@final
@dataclass(frozen=True, eq=False)
class GlorotNormal(_Glorot):
    """Normal around 0, with variance 2 / (fan_in + fan_out). PyTorch calls it Xavier's.

    `fan_in` and `fan_out` count a unit's inputs and outputs, and default as in GlorotUniform.
    """

    _distribution = "normal"


@_public
@final
@dataclass(frozen=True, eq=False)
class HeUniform(_He):
    """Uniform around 0, with variance 2 / fan_in. PyTorch calls it Kaiming's.

    `fan_in` counts a unit's inputs. By default it is prod(shape[1:]).
    """

    _distribution = "uniform"


@_public
@final
@dataclass(frozen=True, eq=False)
class HeNormal(_He):
    """Normal around 0, with variance 2 / fan_in. PyTorch calls it Kaiming's.

    `fan_in` counts a unit's inputs. By default it is prod(shape[1:]).
    """

    _distribution = "normal"


@_public
@final
@dataclass(frozen=True, eq=False)
class LeCunUniform(_LeCun):
    """Uniform around 0, with variance 1 / fan_in.

    `fan_in` counts a unit's inputs. By default it is prod(shape[1:]).
    """

    _distribution = "uniform"


@_public
@final
@dataclass(frozen=True, eq=False)
class LeCunNormal(_LeCun):
    """Normal around 0, with variance 1 / fan_in.

    `fan_in` counts a unit's inputs. By default it is prod(shape[1:]).
    """

    _distribution = "normal"
