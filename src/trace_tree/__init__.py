"""The trace-tree article's interface, over runlane: by session unless given a parent key, and nothing folded."""

from collections.abc import Iterable
from typing import Any

from runlane.model.event import Event
from runlane.run.tree import Node
from runlane.trace import Path, Trace, from_rows, load

__all__ = ["Event", "Node", "Tree", "parse_file", "parse_lines", "render_file", "render_lines"]


class Tree:
    def __init__(self, trace: Trace, flat: bool) -> None:
        self._trace, self._flat = trace, flat

    @classmethod
    def from_jsonl(cls, path: Path, session_key: str | None = None, parent_key: str | None = None) -> "Tree":
        return cls(load(path, **_keys(session_key, parent_key)), flat=parent_key is None)

    @classmethod
    def from_lines(cls, lines: Iterable[str], session_key: str | None = None, parent_key: str | None = None) -> "Tree":
        return cls(from_rows(lines, **_keys(session_key, parent_key)), flat=parent_key is None)

    @classmethod
    def from_events(
        cls, events: Iterable[Event], session_key: str | None = None, parent_key: str | None = None
    ) -> "Tree":
        return cls(from_rows(events, **_keys(session_key, parent_key)), flat=parent_key is None)

    @property
    def roots(self) -> list[Node]:
        return self._trace.tree(self._flat).roots

    def render(
        self, max_depth: int | None = 100, show_timing: bool = True, show_args: bool = False, ascii_only: bool = False
    ) -> str:
        tree = self._trace.tree(self._flat, max_depth=max_depth, timing=show_timing, show_args=show_args, all=True)
        return tree.render(ascii=ascii_only)


def render_file(path: Path, session_key: str | None = None, parent_key: str | None = None, **options: Any) -> str:
    """The tree of a log. The options are those of `Tree.render`."""
    return Tree.from_jsonl(path, session_key, parent_key).render(**options)


def render_lines(
    lines: Iterable[str], session_key: str | None = None, parent_key: str | None = None, **options: Any
) -> str:
    return Tree.from_lines(lines, session_key, parent_key).render(**options)


def parse_file(path: Path) -> list[Event]:
    return list(load(path))


def parse_lines(lines: Iterable[str]) -> list[Event]:
    return list(from_rows(lines))


def _keys(session_key: str | None, parent_key: str | None) -> dict[str, Any]:
    # These two are the article's usual values, and there they stand for all of their aliases.
    return {
        "session_key": None if session_key == "session_id" else session_key,
        "parent_key": None if parent_key == "parent_span_id" else parent_key,
    }
