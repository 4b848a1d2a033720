"""What a step is called, in every view and export."""

from runlane.model.event import Event

UNNAMED = "row"
#: What translators call a model that the log does not name.
_UNKNOWN_MODEL = "unknown"


def step_name(kind: str | None, name: str | None, tool: str | None, model: str | None, is_step: bool | None) -> str:
    """A row's tool, or else its own name, or else its model, or else its kind.

    On a row that is neither a step nor a span, `name` may be just the logger's, so there the model comes first.
    """
    own = name if is_step or kind == "span" else None
    found = tool or own or model or name
    return found if found and found != _UNKNOWN_MODEL else kind or found or UNNAMED


def step_title(kind: str | None, name: str) -> str:
    """A step's name behind its kind, where that says more: `tool_denied fetch_url`."""
    return f"{kind} {name}" if kind and kind != name else name


def event_name(event: Event) -> str:
    return step_name(event.kind, event.name, event.tool, event.model, event.is_step)


def event_title(event: Event) -> str:
    return step_title(event.kind, event_name(event))
