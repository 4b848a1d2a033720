"""The receiver's folder of logs. Each line is an export request in OTLP/JSON.

A log is translated whole whenever it grows, so each is kept small. A trace stays in the log that it began in, as a
parent's totals can be told from its children's only within one file.
"""

import os
import re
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
from runlane.serve.otlp.request import OtlpSpan, ResourceSpans
from runlane.sources.storage import os_errors

#: A log of this size is given no new trace.
FULL_BYTES = 256 << 10

_REMEMBERED_TRACES = 50_000
#: So much of the newest logs is read after a restart, to learn where each trace lies.
_RECALLED_BYTES = 256 << 20
_LOG_NAME = re.compile(r".+-\d{8}-\d{6}-[0-9a-f]{6}\.otlp\.jsonl")
_LOCK_NAME = ".runlane-receiver"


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
                self.close()
                hint = "stop that one, or give --otlp another folder"
                raise RunlaneError("another `runlane serve` is receiving into this folder", folder, hint=hint)
            for log in self._logs():
                _mend(log.path)
        #: The log of each recent trace, oldest first.
        self._homes: dict[str, str] | None = None
        #: For each service, the log that takes its new traces, and that log's size.
        self._current: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def close(self) -> None:
        os.close(self._lock)

    def add(self, batches: list[ResourceSpans]) -> None:
        """Store the spans. Once this returns, they outlive the process."""
        lines: dict[str, list[ResourceSpans]] = defaultdict(list)
        for batch in batches:
            resource = batch.get("resource", {})
            service = _file_word(plain_attributes(resource.get("attributes")).get("service.name"))
            for scope in batch.get("scopeSpans", ()):
                by_log: dict[str, list[OtlpSpan]] = defaultdict(list)
                for span in scope.get("spans", ()):
                    by_log[self._log_for(span, service)].append(span)
                for path, spans in by_log.items():
                    lines[path].append({"resource": resource, "scopeSpans": [{**scope, "spans": spans}]})
        for path, line in lines.items():
            with os_errors(path, "write"):
                _append(path, jsontext.encode({"resourceSpans": line, WHOLE_TRACES: True}) + b"\n")

    def _log_for(self, span: OtlpSpan, service: str) -> str:
        if self._homes is None:
            self._homes = self._recall()
        homes = self._homes
        path = homes[span["traceId"]] = homes.pop(span["traceId"], "") or self._with_room(service)
        if len(homes) > 2 * _REMEMBERED_TRACES:
            self._homes = dict(list(homes.items())[-_REMEMBERED_TRACES:])
        if path in self._sizes:
            self._sizes[path] += len(jsontext.encode(span))
        return path

    def _with_room(self, service: str) -> str:
        path = self._current.get(service)
        if path is None or self._sizes[path] >= FULL_BYTES:
            self._sizes.pop(path or "", None)
            name = f"{service}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.otlp.jsonl"
            path = self._current[service] = os.path.join(self._folder, name)
            self._sizes[path] = 0
        return path

    def _recall(self) -> dict[str, str]:
        homes: dict[str, str] = {}
        room = _RECALLED_BYTES
        with os_errors(self._folder):
            newest_first = sorted(self._logs(), key=lambda log: -log.stat().st_mtime_ns)
        for log in newest_first:
            if room <= 0 or len(homes) >= _REMEMBERED_TRACES:
                break
            homes |= dict.fromkeys(_traces_in(log.path), log.path)
            room -= log.stat().st_size
        return dict(reversed(homes.items()))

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
    try:
        with open(_open(path), "ab") as file:
            file.write(line)
    except OSError:
        _mend(path)
        raise


def _mend(path: str) -> None:
    """Take back a line that a kill or a full disk cut short. It was never acknowledged, so its sender still has it."""
    with suppress(OSError):
        with open(path, "r+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read() == b"\n":
                return
            file.seek(0)
            size = file.truncate(file.read().rfind(b"\n") + 1)
        if not size:
            os.unlink(path)
