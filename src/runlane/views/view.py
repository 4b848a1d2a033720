"""What every result can do."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from runlane.model.event import Event
from runlane.model.names import event_name
from runlane.views.style import Style


class View:
    """Prints as text, shows itself in a notebook, and gives the data that `--json` prints."""

    def lines(self, style: Style) -> Iterable[str]:
        raise NotImplementedError

    def data(self) -> Any:
        raise NotImplementedError

    def render(self, width: int | None = None, colour: bool = False, ascii: bool = False) -> str:
        return "\n".join(self.lines(Style(width or Style.of().width, colour, ascii)))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from html import escape

        return f'<pre style="line-height: 1.25">{escape(self.render())}</pre>'


_CONCEPTS = (
    *("lane", "session", "id", "parent", "kind", "tool", "model", "status", "duration_ms"),
    *("cost_usd", "attempted_usd", "estimated_usd", "error", "text"),
)
_columns_of = attrgetter(*_CONCEPTS)


def event_data(event: Event) -> dict[str, Any]:
    """An event's name, time and place, and each concept that it states."""
    index, columns = event.index, zip(_CONCEPTS, _columns_of(event.rows))
    data = {"name": event_name(event)} | {name: each[index] for name, each in columns if each[index] is not None}
    placed = {"ts": event.ts, "file": event.file, "line": event.line}
    return data | {name: value for name, value in placed.items() if value is not None}
