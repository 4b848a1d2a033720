"""The names that a page shows: masked, short, and without content if it is to have none."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from itertools import count, takewhile

from runlane.model import rules
from runlane.model.names import UNNAMED
from runlane.run.sessions import Session, session_name
from runlane.run.shape import Shape
from runlane.views.html.fitting import Fitter
from runlane.views.style import printable

_LONGEST_NAME, _LONGEST_SENTENCE = 200, 2000
_ONE_WORD = re.compile(r"[A-Za-z_][\w.:-]{0,63}", re.ASCII)


class PageNames:
    """`mask` takes the secrets out of a name. `file_lanes` are the lanes that are named for their files."""

    def __init__(self, mask: Callable[[str], str], content: bool, file_lanes: Collection[str]) -> None:
        self._mask, self._fitter, self.content = mask, Fitter(mask), content
        self._file_lanes = file_lanes
        self._shown: dict[str, str] = {}
        self._numbered: dict[str, str] = {}

    def name(self, text: str) -> str:
        if text not in self._shown:
            self._shown[text] = printable(self._fitter.cut(self._mask(text), _LONGEST_NAME))
        return self._shown[text]

    def sentence(self, text: str) -> str:
        """One of runlane's own, which may hold names."""
        return printable(self._fitter.cut(self._mask(text), _LONGEST_SENTENCE))

    def lane(self, lane: str) -> str:
        """A lane that is not named for its file may be named for the first words of a subagent's task."""
        if self.content or lane in self._file_lanes:
            return self.name(lane)
        return self._numbered.setdefault(lane, f"lane-{len(self._numbered) + 1}")

    def session(self, session: Session) -> str:
        return session_name(self.lane(session.lane), session.id and self.name(session.id), session.ordinal)

    def step(self, shape: Shape) -> str:
        # On an ordinary log's row, the `name` field is just one of its values.
        is_label = shape.kind in rules.NOT_TOOLS and _ONE_WORD.fullmatch(shape.name)
        is_shown = self.content or is_label or shape.name in (shape.tool, shape.model)
        return self.name(shape.name if is_shown else self.kind(shape.kind) or UNNAMED)

    def kind(self, kind: str | None) -> str | None:
        """Loggers such as structlog put the message where others put the kind."""
        return kind if kind is None or self.content or _ONE_WORD.fullmatch(kind) else None


class Files:
    """Files by their paths below the folder that they share."""

    def __init__(self, files: Iterable[str]) -> None:
        parts = {file: _parts(file) for file in files}
        shared = [same[0] for same in takewhile(_agree, zip(*(each[:-1] for each in parts.values())))]
        # Where files share only the root, the rest would be the absolute path after all.
        start = len(shared) if len(shared) > 1 else -_telling_length(set(map(tuple, parts.values())))
        self.relative = {file: "/".join(filter(None, each[start:])) for file, each in parts.items()}
        self.title = shared[-1] if len(parts) > 1 and any(shared) else ", ".join(list(self.relative.values())[:3])


def _agree(names: tuple[str, ...]) -> bool:
    return len(set(names)) == 1


def _parts(file: str) -> list[str]:
    return file.split("/") if "://" in file else os.path.abspath(file).split(os.sep)


def _telling_length(paths: Collection[tuple[str, ...]]) -> int:
    """How many parts at their ends tell some paths apart, and at least two."""
    return next(length for length in count(2) if len({path[-length:] for path in paths}) == len(paths))
