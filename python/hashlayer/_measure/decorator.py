"""What `@timer("name")` does."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from hashlayer._core import TimerScope

_SUSPENDING = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)


def timed(scope: TimerScope, function: Callable[..., Any]) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(timed(scope, function.__func__))
    if not callable(function):
        raise TypeError(f"a timer decorates a function, not {type(function).__name__}")
    if any(test(function) for test in _SUSPENDING):
        raise TypeError(
            "a timer cannot decorate a generator or an async function, whose call returns before "
            "its work begins: use `with timer(name):` around the work"
        )

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    return wrapper
