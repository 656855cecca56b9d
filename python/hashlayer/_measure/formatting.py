"""How tables and plots write names, numbers and absent ranks."""

from itertools import groupby

from hashlayer._measure.node import Node

_MOST_RUNS = 6


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def printable(name: str) -> str:
    """Escapes what would break a line or steer a terminal."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def _runs(ranks: list[int]) -> str:
    """Writes ranks in runs, such as "0-3, 7"."""
    groups = groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])
    runs = [[rank for _, rank in group] for _, group in groups]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts[:_MOST_RUNS] + ["..."] * (len(texts) > _MOST_RUNS))


def absence(node: Node, count: int) -> str:
    """A warning about an item of `node` that `count` ranks have, or "" if that is all of them."""
    size = node._merged.size
    if count == size:
        return ""
    warning = f"only {count} of {size} ranks"
    ranks = node.ranks
    if count < len(ranks):  # which ranks have a later item is not known without `gather`
        return warning
    if 2 * count < size:
        return f"{warning} (on {_runs(ranks)})"
    return f"{warning} (not on {_runs(sorted(set(range(size)).difference(ranks)))})"


def imbalance(least: float, mean: float, most: float) -> float | None:
    """max / mean, where that says something: for amounts that are not negative, nor all zero."""
    return most / mean if least >= 0 and mean > 0 else None
