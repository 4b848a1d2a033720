"""Where coding agents keep a session's other files: its subagents' transcripts, and notes that are no logs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CLAUDE = re.compile(rf"({_UUID})\.jsonl")
_CODEX = re.compile(rf"rollout-[\dT-]+-({_UUID})\.jsonl")
_GEMINI = re.compile(r"session-[\dT-]+-(\w{8})\.jsonl?")
_WORKFLOW = re.compile(r"[/\\]subagents[/\\]workflows[/\\]([^/\\]+)[/\\][^/\\]+$")
_NOTES = re.compile(
    r"/subagents/(?:workflows/[^/]+/)?(?:agent-[^/]+\.meta\.json|journal\.jsonl)$"
    rf"|/workflows/wf_[^/]+\.json$|/{_UUID}/tool-results/"
)
_SESSION_ID = re.compile(rb'"sessionId": ?"([\w-]+)"')
_PARENT_THREAD = re.compile(rb'"parent_thread_id": ?"([\w-]+)"')
_HEAD_BYTES = 1 << 16


def is_notes(path: str) -> bool:
    """Whether a file is one of those in which Claude Code keeps books on a session."""
    return _NOTES.search(path.replace("\\", "/")) is not None


def workflow_of(path: str) -> str | None:
    """The id of the Claude Code workflow run whose agent has its transcript at `path`."""
    found = _WORKFLOW.search(os.path.abspath(path))
    return found[1] if found else None


class Subagents:
    """Finds the subagents of transcripts. Each folder is searched once, however many are asked about."""

    def __init__(self) -> None:
        self._children: dict[tuple[str, str], dict[str, list[str]]] = {}

    def of(self, path: str) -> Iterator[str]:
        """The files and folders that hold the subagents of the transcript at `path`, if it is one."""
        folder, name = os.path.split(path)
        stem, extension = os.path.splitext(name)
        if extension == ".jsonl" and os.path.isdir(own := os.path.join(folder, stem, "subagents")):
            yield own
        elif session := _CLAUDE.fullmatch(name):
            if os.path.basename(os.path.abspath(folder)) == stem:  # Cursor's layout
                yield from filter(os.path.isdir, [os.path.join(folder, "subagents")])
            yield from self._by_parent(folder, "agent-", _SESSION_ID).get(session[1], ())  # early versions'
        elif session := _GEMINI.fullmatch(name):
            yield from filter(os.path.isdir, _entries(folder, session[1]))
        elif session := _CODEX.fullmatch(name):
            yield from self._threads_below(session[1], list(_days_of(path)))

    def _threads_below(self, thread: str, folders: list[str]) -> Iterator[str]:
        threads = [thread]
        for parent in threads:  # grows as it goes
            for folder in folders:
                for path in self._by_parent(folder, "rollout-", _PARENT_THREAD).get(parent, ()):
                    if (child := _CODEX.fullmatch(os.path.basename(path))) and child[1] not in threads:
                        threads.append(child[1])
                        yield path

    def _by_parent(self, folder: str, prefix: str, parent: re.Pattern[bytes]) -> dict[str, list[str]]:
        """The folder's files whose names begin with `prefix`, by the `parent` that their first line names."""
        if (folder, prefix) not in self._children:
            children = self._children[folder, prefix] = defaultdict(list)
            for path in filter(os.path.isfile, _entries(folder, prefix)):
                with suppress(OSError), open(path, "rb") as file:
                    if found := parent.search(file.readline(_HEAD_BYTES)):
                        children[found[1].decode()].append(path)
        return self._children[folder, prefix]


def _entries(folder: str, prefix: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder or ".")) if name.startswith(prefix)]
    except OSError:
        return []


def _days_of(rollout: str) -> Iterator[str]:
    """A Codex rollout's folder, and those of the later days on which it was still being written."""
    from datetime import date, timedelta

    folder = os.path.dirname(rollout)
    yield folder
    with suppress(ValueError, TypeError, OverflowError, OSError):
        day = date(*map(int, os.path.abspath(folder).split(os.sep)[-3:]))
        for later in range(1, (date.fromtimestamp(os.path.getmtime(rollout)) - day).days + 2):
            yield os.path.normpath(os.path.join(folder, "../../..", f"{day + timedelta(later):%Y/%m/%d}"))
