"""A folder of answers that took long to find. It is never needed: any fault in it is just a miss."""

import os
import re
import sys
import time
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec

import runlane
from runlane.engine.scan.blocks import digest
from runlane.model.columns import Reading
from runlane.model.errors import RunlaneError
from runlane.sources.output import write_chunks

MOST_BYTES = 512 << 20

_DIGEST_BYTES = 16
_OURS = re.compile(r"[0-9a-f]{32}\.runlane|\.runlane-[0-9a-f]+\.tmp")


def _checksum(path: str, data: bytes) -> bytes:
    return digest(os.path.basename(path).encode() + data)


class Cache:
    """Values by key. `context` is part of every key, as are the code, the list prices and the local time zone."""

    def __init__(self, reading: Reading, *context: object) -> None:
        self._context = (reading, context)

    def get(self, key: object, value_type: Any) -> Any:
        path = self._path(key)
        try:
            with open(path, "rb") as file:
                checksum, data = file.read(_DIGEST_BYTES), file.read()
            value = msgspec.msgpack.decode(data, type=value_type) if checksum == _checksum(path, data) else None
        except (OSError, ValueError):
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: object, value: object) -> None:
        with suppress(OSError, RunlaneError, ValueError, OverflowError):
            path, data = self._path(key), msgspec.msgpack.encode(value)
            if len(data) < MOST_BYTES // 4:
                os.makedirs(self._folder, mode=0o700, exist_ok=True)
                write_chunks(path, [_checksum(path, data), data])

    def trim(self) -> None:
        """Delete the least recently used entries past `MOST_BYTES`."""
        with suppress(OSError):
            entries = [(each.stat(), each.path) for each in os.scandir(self._folder) if _OURS.fullmatch(each.name)]
            size = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                size += max(status.st_size, 4096)
                if size > MOST_BYTES:
                    os.unlink(path)

    def _path(self, key: object) -> str:
        return os.path.join(self._folder, f"{digest(ascii((self._salt, key)).encode()).hex()}.runlane")

    @cached_property
    def _folder(self) -> str:
        if folder := os.environ.get("RUNLANE_CACHE_DIR"):
            return os.path.abspath(folder)
        from platformdirs import user_cache_dir

        return user_cache_dir("runlane")

    @cached_property
    def _salt(self) -> str:
        from importlib.util import find_spec

        # File times stand for versions, since a clone or an edit changes the code and not its number.
        folders = [
            os.path.join(runlane.__path__[0], name) for name in ("model", "messages", "sources", "formats", "engine")
        ]
        listings = [listing for folder in folders for listing in os.walk(folder)]
        files = [os.path.join(path, name) for path, _, names in listings for name in names if name.endswith(".py")]
        if (prices := find_spec("genai_prices")) and prices.origin:
            files.append(prices.origin)
        code = sorted(os.stat(file).st_mtime_ns for file in files)
        zone = os.environ.get("TZ"), os.path.realpath("/etc/localtime"), time.tzname, time.timezone
        return ascii((runlane.__version__, sys.byteorder, code, zone, self._context))
