"""How tables and plots write numbers, shares and absent ranks."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from hashlayer._measure.merged import Entry

_MOST_RUNS = 6


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def amount(value: Any, timed: bool) -> str:
    """Writes a statistic, a list of the ranks' values, or a dash for None."""
    if isinstance(value, float):
        return f"{value:,.6f}" if timed else f"{value:,.3f}"
    if isinstance(value, list):
        return "[" + " ".join(amount(each, timed) for each in value) + "]"
    return "-" if value is None else f"{value:,}"


def all_time(entry: Entry) -> int:
    """The nanoseconds of all items on all ranks. Shares are of this, so siblings' shares add up."""
    return sum(item.sum for item in entry.items)


def _runs(ranks: Sequence[int]) -> str:
    """Writes ranks in runs, such as "0-3, 7"."""
    groups = groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])
    runs = [[rank for _, rank in group] for _, group in groups]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts[:_MOST_RUNS] + ["..."] * (len(texts) > _MOST_RUNS))


def absence(count: int, ranks: Sequence[int], size: int) -> str:
    """A warning about an item that `count` of a name's `ranks` have, or "" if all `size` do."""
    if count == size:
        return ""
    warning = f"only {count} of {size} ranks"
    if count < len(ranks):  # which ranks have a later item is not known without `gather`
        return warning
    if 2 * count < size:
        return f"{warning} (on {_runs(ranks)})"
    return f"{warning} (not on {_runs(sorted(set(range(size)).difference(ranks)))})"
