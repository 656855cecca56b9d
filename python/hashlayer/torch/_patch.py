"""Stands in for a function of PyTorch's that no mode can intercept, for as long as it is needed."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Patch:
    """Puts `wrap(original)` in the place of `owner.name` while any thread is inside applied().

    Every thread sees the replacement, so it must act as the original does on the other threads.
    """

    def __init__(self, owner: object, name: str, wrap: Callable[[Any], Any]) -> None:
        self._owner, self._name, self._wrap = owner, name, wrap
        self._lock, self._users = threading.Lock(), 0
        self._original: Any = None

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._original = vars(self._owner)[self._name]
                setattr(self._owner, self._name, self._wrap(self._original))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    setattr(self._owner, self._name, self._original)
