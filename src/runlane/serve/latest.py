"""A value that follows the logs."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    """Holds what `make` gives, and makes that again for a later version. Threads that ask at once make it once."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._lock, self._version = make, threading.Lock(), -1
        self.value: T | None = None

    def at(self, version: int) -> T:
        with self._lock:
            if self.value is None or self._version < version:
                self.value, self._version = self._make(), version
            return self.value
