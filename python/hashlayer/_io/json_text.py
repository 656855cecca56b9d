"""Parsing JSON from a file that may be damaged."""

import json
import re
from itertools import accumulate
from typing import Any, NoReturn

from hashlayer._messages import show


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) != len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"an object has a key twice: {show(key)}")
            seen.add(key)
    return record


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


def parse_json(text: str, what: str, max_depth: int) -> Any:
    """Refuses a repeated key, NaN, and nesting that would overflow a small thread's stack.

    `what` names the text in the ValueError.
    """
    brackets = re.sub(r'"[^"]*"?|[^][{}"]+', "", re.sub(r"\\.", "", text))
    if max_depth + 1 in accumulate(1 if bracket in "[{" else -1 for bracket in brackets):
        raise ValueError(f"{what} is nested deeper than the limit of {max_depth} levels")
    try:
        return json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    except ValueError as error:
        raise ValueError(f"{what} is not valid JSON: {error}") from None
