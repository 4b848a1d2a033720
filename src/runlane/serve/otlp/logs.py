"""The receiver's folder of logs. Each line is an export request in OTLP/JSON.

A log is translated whole whenever it grows, so each is kept small. A trace stays in the log that it began in, as a
parent's totals can be told from its children's only within one file.
"""

import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from runlane.formats.otlp import WHOLE_TRACES, plain_attributes
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.record import locks
from runlane.record.movable import open_movable
from runlane.serve.otlp.request import OtlpSpan, ResourceSpans, too_large
from runlane.sources.storage import os_errors

#: A log of this size is given no new trace.
FULL_BYTES = 256 << 10

_LOG_NAME = re.compile(r".+-\d{8}-\d{6}-[0-9a-f]{6}\.otlp\.jsonl")
_LOCK_NAME = ".runlane-receiver"
_ADD_HOME = "INSERT OR IGNORE INTO homes VALUES (?, ?)"


class _SpanTrace(msgspec.Struct, rename="camel"):
    trace_id: str


class _Nested(msgspec.Struct, rename="camel"):
    """Any level of a line above its spans."""

    resource_spans: "list[_Nested]" = []
    scope_spans: "list[_Nested]" = []
    spans: list[_SpanTrace] = []


class SpanLogs:
    """Appends spans to the logs in `folder`, which one receiver has to itself. Not thread-safe."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.abspath(folder)
        with os_errors(folder, "write"):
            os.makedirs(folder, exist_ok=True)
            self._lock = _open(os.path.join(folder, _LOCK_NAME))
            if not locks.lock_patiently(self._lock):
                os.close(self._lock)
                hint = "stop that one, or give --otlp another folder"
                raise RunlaneError("another `runlane serve` is receiving into this folder", folder, hint=hint)
            for log in self._logs():
                with suppress(OSError):  # it is tried again before a line is added
                    _mend(log.path)
        #: The log of every trace. With no name, SQLite keeps little in memory, and the rest in a temporary file.
        self._homes = sqlite3.connect("", check_same_thread=False)
        self._homes.execute("CREATE TABLE homes (trace TEXT PRIMARY KEY, log TEXT) WITHOUT ROWID")
        self._has_recalled = False
        #: For each service, the log that takes its new traces, and that log's size.
        self._current: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def close(self) -> None:
        os.close(self._lock)
        self._homes.close()

    def add(self, batches: list[ResourceSpans]) -> None:
        """Store the spans. Once this returns, they outlive the process."""
        try:
            if not self._has_recalled:
                self._recall()
            with self._homes:
                lines = self._lines(batches)
        except sqlite3.Error as error:
            raise RunlaneError(
                f"cannot write a temporary file: {error}", hint="check that its disk has room"
            ) from error
        # Escapes can make a line many times as long as its request.
        if any(len(line) > jsontext.ROW_LIMIT // 2 for line in lines.values()):
            raise too_large()
        for name, line in lines.items():
            with os_errors(path := os.path.join(self._folder, name), "write"):
                _append(path, line)

    def _lines(self, batches: list[ResourceSpans]) -> dict[str, bytes]:
        """By a log's name, the line to add to it."""
        lines: dict[str, list[ResourceSpans]] = defaultdict(list)
        for batch in batches:
            resource = batch.get("resource", {})
            service = _file_word(plain_attributes(resource.get("attributes")).get("service.name"))
            for scope in batch.get("scopeSpans", ()):
                by_log: dict[str, list[OtlpSpan]] = defaultdict(list)
                for span in scope.get("spans", ()):
                    by_log[self._log_for(span, service)].append(span)
                for name, spans in by_log.items():
                    lines[name].append({"resource": resource, "scopeSpans": [{**scope, "spans": spans}]})
        return {name: jsontext.encode({"resourceSpans": lines[name], WHOLE_TRACES: True}) + b"\n" for name in lines}

    def _log_for(self, span: OtlpSpan, service: str) -> str:
        home = self._homes.execute("SELECT log FROM homes WHERE trace = ?", [span["traceId"]]).fetchone()
        name: str = home[0] if home else self._with_room(service)
        if not home:
            self._homes.execute(_ADD_HOME, [span["traceId"], name])
        if name in self._sizes:
            self._sizes[name] += len(jsontext.encode(span))
        return name

    def _with_room(self, service: str) -> str:
        name = self._current.get(service)
        if name is None or self._sizes[name] >= FULL_BYTES:
            self._sizes.pop(name or "", None)
            name = self._current[service] = (
                f"{service}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.otlp.jsonl"
            )
            self._sizes[name] = 0
        return name

    def _recall(self) -> None:
        """Learn where the traces lie that came before this start."""
        with self._homes, os_errors(self._folder), suppress(FileNotFoundError):
            for log in self._logs():
                self._homes.executemany(_ADD_HOME, ((trace, log.name) for trace in set(_traces_in(log.path))))
        self._has_recalled = True

    def _logs(self) -> "list[os.DirEntry[str]]":
        entries = os.scandir(self._folder)
        return [each for each in entries if _LOG_NAME.fullmatch(each.name) and each.is_file(follow_symlinks=False)]


def _file_word(service: object) -> str:
    """A service's name as the start of a file's name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", str(service or ""))[:40].strip("-") or "spans"


def _traces_in(path: str) -> Iterator[str]:
    with suppress(OSError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                batches = msgspec.json.decode(line, type=_Nested).resource_spans
                yield from (span.trace_id for batch in batches for scope in batch.scope_spans for span in scope.spans)


def _open(path: str) -> int:
    return open_movable(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)


def _append(path: str, line: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)  # deleting the folder is a way to clear it
    _mend(path)
    try:
        with open(_open(path), "ab") as file:
            file.write(line)
    except OSError:
        with suppress(OSError):
            _mend(path)
        raise


def _mend(path: str) -> None:
    """Take back a line that a kill or a full disk cut short. It was never acknowledged, so its sender still has it."""
    with suppress(FileNotFoundError):
        with open(path, "r+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read() == b"\n":
                return
            file.seek(0)
            last = file.read().rpartition(b"\n")[2]
            try:
                msgspec.json.decode(last, type=_Nested)
                size = file.write(b"\n")  # only the line's end is missing, as after some editors
            except (ValueError, RecursionError):
                size = file.truncate(file.tell() - len(last))
        if not size:
            os.unlink(path)
