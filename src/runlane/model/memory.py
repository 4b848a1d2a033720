"""Making many objects quickly, keeping what was slow to make, and giving memory back."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    slow_property = cached_property
else:

    class slow_property(cached_property):
        """A `cached_property` without the one lock for all instances, on which every other thread would wait."""

        def __get__(self, instance: object, owner: object = None) -> object:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


@contextmanager
def no_collections() -> Iterator[None]:
    """Pause the cycle collector, which would walk a million new objects again and again to free none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def release_freed_memory() -> None:
    """Give back to the system what a long-lived process no longer uses. glibc does not do that unasked."""
    import ctypes

    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
