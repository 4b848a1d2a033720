"""Writing a result so that it appears whole or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.storage import os_errors
from runlane.sources.urls import is_url, public_name, without_file_scheme

_COMPRESSED = (".gz", ".zst", ".bz2", ".xz")


def write_chunks(target: "str | os.PathLike[str] | BinaryIO", chunks: Iterable[bytes]) -> None:
    """Write to a path, a URL or an open binary file."""
    if isinstance(target, (str, os.PathLike)):
        with open_output(os.fspath(target)) as file:
            file.writelines(chunks)
    else:
        for chunk in chunks:
            target.write(chunk)
            target.flush()


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A file or URL to write to, compressed if its name says so."""
    with _open_whole(without_file_scheme(path)) as file:
        if path.endswith(_COMPRESSED):
            from xopen import xopen

            with xopen(file, "wb", format=path.rpartition(".")[2], threads=0) as compressed:
                yield compressed
        else:
            yield file


def is_stamped(source: Source) -> bool:
    """Whether `open_output` wrote this local file, and nothing has written to it since."""
    return source.stamp is not None and source.stamp[0] == _stamp(source.stamp[0], source.size or 0)


def _stamp(time_ns: int, size: int) -> int:
    """A modification time in the same millisecond, whose last digits are a checksum of the rest and of the size.

    A filtered log's rows are its original's, byte for byte, so only something outside them can mark it as a result.
    """
    ms = time_ns // 10**6
    return ms * 10**6 + (1 + (ms + size) % 9999) * 100  # Windows keeps times in steps of 100 ns


def names_folder(path: object) -> bool:
    return isinstance(path, str) and path.endswith(("/", os.sep))


@contextmanager
def folder_of_parts(folder: str, names: Sequence[str]) -> Iterator[list[str]]:
    """Where to write each of `names` in a new or empty folder. If that fails, none of them is left."""
    remove: Callable[[str], None] = os.unlink
    if is_url(folder := without_file_scheme(folder)):
        from runlane.sources.remote import is_vacant_url, remove_url

        shown, vacant, remove = public_name(folder), is_vacant_url(folder), remove_url
    else:
        with os_errors(folder, "write"):
            os.makedirs(folder, exist_ok=True)
            shown, vacant, folder = folder, not os.listdir(folder), os.path.join(os.path.abspath(folder), "")
    if not vacant:
        raise RunlaneError("this folder is not empty", shown, hint="parts need a folder of their own")
    paths = [folder + name for name in names]
    try:
        yield paths
    except BaseException:
        for path in paths:
            with suppress(OSError, RunlaneError):
                remove(path)
        raise


@contextmanager
def _open_whole(path: str) -> Iterator[BinaryIO]:
    if names_folder(path):
        raise RunlaneError("the output is a folder, and only `merge` writes to one", hint="name a file")
    if is_url(path):
        from runlane.sources.remote import create_url

        with create_url(path) as file:
            yield file
    elif os.path.exists(path) and not os.path.isfile(path):
        with os_errors(path, "write"), open(path, "wb") as file:
            yield file
    else:
        with os_errors(path, "write"), _replacing(os.path.realpath(path)) as file:
            yield file


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(path), f".runlane-{os.urandom(6).hex()}.tmp")
    try:
        # A result holds what the logs hold, so a new one is as private as a new log.
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
        if os.path.exists(path):
            os.chmod(draft, os.stat(path).st_mode)
        status = os.stat(draft)
        with suppress(OSError):
            os.utime(draft, ns=(status.st_atime_ns, _stamp(status.st_mtime_ns, status.st_size)))
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
