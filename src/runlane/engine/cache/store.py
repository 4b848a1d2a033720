"""Where the index lies: one SQLite file in the cache folder. It is never needed, so any fault in it is just a miss."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import runlane
from runlane.engine.scan.blocks import digest

if TYPE_CHECKING:
    import sqlite3

MOST_BYTES = 1 << 30

Entries = Mapping[int, tuple[bytes, bytes | None]]

_PAGE_BYTES = 1 << 13
_PATIENCE_SECONDS = 2
_EARLIER_ENTRY = re.compile(r"[0-9a-f]{32}\.runlane")
_SCHEMA = """
    PRAGMA page_size = {page_bytes};
    PRAGMA journal_mode = MEMORY;
    PRAGMA synchronous = OFF;
    PRAGMA max_page_count = {pages};
    CREATE TABLE IF NOT EXISTS entries (key BLOB, number INTEGER, version BLOB, checksum BLOB, data BLOB);
    CREATE UNIQUE INDEX IF NOT EXISTS places ON entries (key, number);
"""
# Many small entries are read more quickly at once, and large ones must wait until they are needed.
_ENTRIES = "SELECT number, version, checksum, CASE WHEN length(data) < 8000 THEN data END FROM entries WHERE key = ?"
_DROP_OLDEST = """
    DELETE FROM entries WHERE rowid IN
        (SELECT rowid FROM entries ORDER BY rowid LIMIT (SELECT 1 + count(*) / 4 FROM entries))
"""


def cache_folder() -> str:
    if not (folder := os.environ.get("RUNLANE_CACHE_DIR")):
        from platformdirs import user_cache_dir

        folder = user_cache_dir("runlane")
    return os.path.abspath(folder)


class Cache:
    """Holds bytes by key and number, each with the version of what they were made from.

    A key is any value with a lasting `repr`. `context` is part of every key, as are the code, the list prices and the
    local time zone. When the file is full, the oldest entries make room.
    """

    def __init__(self, *context: object) -> None:
        self._context = context
        self._is_broken = False
        self._close: Callable[[], object] = lambda: None
        self._lock = threading.RLock()

    def entries(self, key: object) -> Entries:
        """The version of each entry under `key`, by number, with its bytes if they are few and sound."""
        name = self._name(key)
        return {
            number: (version, _checked((name, number, version), checksum, data))
            for number, version, checksum, data in self._run(_ENTRIES, name)
        }

    def get(self, key: object, version: bytes, number: int = 0) -> bytes | None:
        place = self._name(key), number, version
        found = self._run("SELECT checksum, data FROM entries WHERE key = ? AND number = ? AND version = ?", *place)
        return _checked(place, *found[0]) if found else None

    def put(self, key: object, version: bytes, data: bytes, number: int = 0) -> None:
        place = self._name(key), number, version
        if len(data) < MOST_BYTES // 8:
            self._run("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", *place, _checksum(place, data), data)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Lock the file once for many reads, or for many writes. Other processes wait meanwhile."""
        with self._lock:
            self._run("SAVEPOINT many")
            try:
                yield
            finally:
                if not self._is_broken and self._database.in_transaction:  # a full file has ended it already
                    self._run("RELEASE many")

    def _run(self, statement: str, *values: object) -> list[Any]:
        """The rows of a statement. After a fault there are none, for this or any later one."""
        import sqlite3

        with self._lock:
            try:
                return [] if self._is_broken else self._run_with_room(statement, values)
            except (OSError, ValueError, MemoryError, sqlite3.Error) as error:
                self._is_broken = True
                self._close()  # Windows deletes no open file
                # A file that is only busy is another process's to finish. Any other is begun afresh next time.
                if "locked" not in str(error):
                    with suppress(OSError):
                        os.unlink(self._path)
                return []

    def _run_with_room(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        import sqlite3

        while True:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                if "full" not in str(error) or not self._database.execute(_DROP_OLDEST).rowcount:
                    raise

    @cached_property
    def _database(self) -> "sqlite3.Connection":
        import sqlite3
        import weakref

        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            _clear_earlier_cache(os.path.dirname(self._path))
        database = sqlite3.connect(self._path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        self._close = weakref.finalize(self, database.close)
        database.executescript(_SCHEMA.format(page_bytes=_PAGE_BYTES, pages=MOST_BYTES // _PAGE_BYTES))
        return database

    @cached_property
    def _path(self) -> str:
        return os.path.join(cache_folder(), "index.runlane")

    def _name(self, key: object) -> bytes:
        return digest(self._salt + ascii(key).encode())

    @cached_property
    def _salt(self) -> bytes:
        from importlib.util import find_spec

        # File times stand for versions, since a clone or an edit changes the code and not its number.
        files = []
        for folder, folders, names in os.walk(runlane.__path__[0]):
            folders[:] = set(folders) - {"__pycache__", "capturing", "cli", "demo", "exports", "integrations", "serve"}
            files += [f"{folder}/{name}" for name in names if name.endswith(".py")]
        if (prices := find_spec("genai_prices")) and prices.origin:
            files.append(prices.origin)
        code = sorted(os.stat(file).st_mtime_ns for file in files)
        zone = os.environ.get("TZ"), os.path.realpath("/etc/localtime"), time.tzname, time.timezone
        return digest(ascii((runlane.__version__, sys.version, sys.byteorder, code, zone, self._context)).encode())


class Memory:
    """Stands in for the cache during a watch. Holds only the keys that were asked for since `before` was."""

    def __init__(self, before: "Memory | None" = None) -> None:
        self._old: dict[str, dict[int, tuple[bytes, bytes]]] = before._new if before else {}
        self._new: dict[str, dict[int, tuple[bytes, bytes]]] = {}

    def entries(self, key: object) -> Entries:
        return self._entries(key)

    def get(self, key: object, version: bytes, number: int = 0) -> bytes | None:
        held, data = self._entries(key).get(number, (None, None))
        return data if held == version else None

    def put(self, key: object, version: bytes, data: bytes, number: int = 0) -> None:
        self._entries(key)[number] = version, data

    def at_once(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _entries(self, key: object) -> dict[int, tuple[bytes, bytes]]:
        name = ascii(key)
        return self._new.setdefault(name, self._old.get(name, {}))


def _clear_earlier_cache(folder: str) -> None:
    """Delete the files that version 0.1.0 kept, which nothing reads or bounds any more."""
    for name in filter(_EARLIER_ENTRY.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            os.unlink(os.path.join(folder, name))


def _checked(place: object, checksum: object, data: object) -> bytes | None:
    return data if isinstance(data, bytes) and checksum == _checksum(place, data) else None


def _checksum(place: object, data: bytes) -> bytes:
    return digest(ascii(place).encode() + digest(data))
