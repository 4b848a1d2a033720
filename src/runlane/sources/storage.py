"""Bytes, wherever they are kept: in memory, in a file or behind a URL."""

import errno
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from runlane.model.errors import RunlaneError
from runlane.record.movable import open_movable
from runlane.sources.urls import is_url

STDIN, STDOUT = "-", "stdout"


class Deferred:
    """Bytes that take work to come by, which is put off until they are read."""

    def __init__(self, make: "Callable[[], Store]") -> None:
        self._make = make
        self.made: bytes | str | None = None

    def get(self) -> bytes | str:
        if self.made is None:
            self.made = at_hand(self._make())
        return self.made


#: The content itself, its path or URL, or the way to make it.
Store = bytes | str | Deferred

_NEXT_STEP = {
    PermissionError: "check its permissions",
    FileNotFoundError: "check the path; its folder has to exist",
    IsADirectoryError: "name a file",
}


@contextmanager
def os_errors(name: str, doing: str = "read") -> Iterator[None]:
    """Report the system's refusal as ours."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if sys.platform == "win32" and name == STDOUT and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError from error
        hint = _NEXT_STEP.get(type(error), "check the disk and its free space, or use another place")
        raise RunlaneError(f"cannot {doing}: {error.strerror or error}", name, hint=hint) from error


@contextmanager
def open_stream(path: str) -> Iterator[BinaryIO]:
    if path == STDIN:
        yield sys.stdin.buffer
    elif is_url(path):
        from runlane.sources.remote import open_url

        with open_url(path) as stream:
            yield stream
    else:
        with open(path, "rb", opener=open_movable) as stream:
            yield stream


def at_hand(store: Store) -> bytes | str:
    return store.get() if isinstance(store, Deferred) else store


def read_range(store: Store, start: int, end: int) -> bytes:
    """Exactly the bytes from `start` to `end`."""
    store = at_hand(store)
    if isinstance(store, bytes):
        return store[start:end]
    if is_url(store):
        from runlane.sources.remote import read_url_range

        return read_url_range(store, start, end)
    with os_errors(store), io.FileIO(store, opener=open_movable) as file:
        file.seek(start)
        data = file.read(end - start)
    if len(data) < end - start:
        raise _shrank(store)
    return data


def read_into(store: Store, spans: Iterable[tuple[int, memoryview]]) -> None:
    """Fill each buffer from its offset in a store that is not behind a URL."""
    store = at_hand(store)
    with os_errors(store if isinstance(store, str) else ""), _open_local(store) as file:
        for offset, buffer in spans:
            file.seek(offset)
            if file.readinto(buffer) != len(buffer):
                raise _shrank(str(store))


def _open_local(store: bytes | str) -> io.BytesIO | io.FileIO:
    return io.BytesIO(store) if isinstance(store, bytes) else io.FileIO(store, opener=open_movable)


def _shrank(path: str) -> RunlaneError:
    return RunlaneError("the file shrank while it was being read", path, hint="read it again")
