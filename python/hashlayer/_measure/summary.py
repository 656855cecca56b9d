"""What is known of one amount across ranks, and the statistics that follow from it."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

MODES = ("min", "max", "sum", "mean", "std", "argmin", "argmax", "gather")  # as in hl_mode

_SECOND = 10**9
_LEAST_REAL_IMBALANCE = 1.1
_LEAST_REAL_DELAY = _SECOND // 1000  # a scheduler alone makes ranks differ by about this much


class Summary(NamedTuple):
    """The exact integers of an hl_summary, over the `ranks` ranks that have the amount."""

    ranks: int
    min: int
    max: int
    sum: int
    squares: int
    argmin: int
    argmax: int

    @classmethod
    def of(cls, by_rank: Mapping[int, int]) -> Self:
        """Summarizes the values of at least one rank, which come in order of rank."""
        argmin, argmax = (pick(by_rank, key=by_rank.__getitem__) for pick in (min, max))
        values = by_rank.values()
        squares = sum(value * value for value in values)
        return cls(len(values), min(values), max(values), sum(values), squares, argmin, argmax)

    def statistic(self, mode: str, timed: bool) -> float:
        """The value of any mode but `gather`. Nothing cancels, since the one division is last."""
        unit = _SECOND if timed else 1
        if mode == "mean":
            return self.sum / (self.ranks * unit)
        if mode == "std":
            return math.sqrt((self.ranks * self.squares - self.sum**2) / (self.ranks * unit) ** 2)
        value: int = getattr(self, mode)
        return value / unit if timed and mode not in ("argmin", "argmax") else value

    @property
    def imbalance(self) -> float | None:
        """max / mean, or None if an amount is negative, which leaves the ratio no meaning."""
        if self.min < 0:
            return None
        return self.max * self.ranks / self.sum if self.sum else 1.0

    @property
    def excess(self) -> float:
        """How far the greatest amount lies above the mean."""
        return (self.max * self.ranks - self.sum) / self.ranks

    def stands_out(self, timed: bool) -> bool:
        """Whether the greatest amount is so far above the mean that its rank is worth naming."""
        if (self.imbalance or 1) < _LEAST_REAL_IMBALANCE:
            return False
        return not timed or self.excess >= _LEAST_REAL_DELAY


def in_units(value: int | None, timed: bool) -> float | None:
    """One rank's value as a report gives it: seconds for a time."""
    return value / _SECOND if timed and value is not None else value
