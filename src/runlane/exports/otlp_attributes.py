"""What a row's span is called and says, in the GenAI conventions and in OpenInference's, which Phoenix draws."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from runlane.conversation.threads import Threads
from runlane.diagnose.diagnosis import Run
from runlane.formats.otel_rows import row_attributes
from runlane.model import jsontext
from runlane.model.calls import given_fields
from runlane.model.event import Event
from runlane.model.names import event_name, event_title
from runlane.model.values import as_text
from runlane.run.parents import NO_ROW
from runlane.run.shape import Shape

INTERNAL, _CLIENT = 1, 3
STATUS_OK, STATUS_ERROR = 1, 2
_CHAT, _TOOL, _WORKFLOW = "chat", "execute_tool", "invoke_workflow"
_INPUT, _OUTPUT = "input.value", "output.value"
_TOOL_ARGUMENTS, _TOOL_RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
# Only the names that their makers' own APIs use. A gateway or a cloud adds a prefix or a suffix.
_MAKERS = {"anthropic": r"claude-[\w.-]+", "openai": r"(gpt-|o)\d[\w.-]*", "gcp.gemini": r"gemini-[\w.-]+"}


class _Common(NamedTuple):
    """What the spans of many rows have alike."""

    name: str
    operation: str | None
    #: Already encoded.
    attributes: list[msgspec.Raw]
    maker: str | None


class RowDescriber:
    def __init__(self, threads: Threads, runs: Sequence[Run]) -> None:
        self._table = threads.table
        self._asked_for = {row for rows in threads.tool_rows.values() for row in rows}
        self._common: dict[tuple[Shape, bool], _Common] = {}
        self._findings: dict[int, str] = {}
        for run in runs:
            for finding in run.findings:
                self._findings.setdefault(finding.row, "cause" if finding is run.cause else finding.kind)
        self._has_lanes = {session: len(run.lanes) > 1 for run in runs for session in run.sessions}

    def describe(self, row: int, event: Event, carried: dict[str, Any], messages: dict[str, str]) -> dict[str, Any]:
        """A span's name, kind, attributes and status. `event` is masked, and `carried` is the row to read back."""
        table = self._table
        shape, parent = table.shapes[row], table.parents[row]
        # A step that states no kind and no tool has its name for both.
        key = (
            shape,
            shape.kind == shape.tool == shape.logged_name and row in table.children and row not in self._asked_for,
        )
        common = self._common.get(key) or self._common.setdefault(key, _common(event, is_holder=key[1]))
        attributes = {
            "gen_ai.conversation.id": event.session,
            "runlane.finding": self._findings.get(row),
            **_spending(event, shape),
            **_content(event, carried, common.operation),
            **messages,
        }
        if common.operation == _CHAT:
            stated = carried.get("provider")
            attributes["gen_ai.provider.name"] = stated if isinstance(stated, str) else common.maker
        # No back end draws lanes, so the name tells where one begins.
        begins_lane = self._has_lanes[table.session_of[row]] and (
            parent == NO_ROW or table.shapes[parent].lane != shape.lane
        )
        span = {
            "name": f"[{event.lane}] {common.name}" if begins_lane else common.name,
            "kind": _CLIENT if common.operation == _CHAT else INTERNAL,
            "attributes": [*common.attributes, *pairs(attributes)],
        }
        if event.failed:
            span["status"] = {"code": STATUS_ERROR, "message": event.error or event.status}
        return span


def pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    """Attributes as OTLP/JSON spells them, less those that are None."""
    return [{"key": key, "value": typed(value)} for key, value in attributes.items() if value is not None]


def shown(side: str, value: Any) -> dict[str, str]:
    """The attributes that have a back end draw `value` as a span's "input" or "output"."""
    if isinstance(value, str):
        return {f"{side}.value": value}
    return {f"{side}.value": as_text(value), f"{side}.mime_type": "application/json"}


def typed(value: Any) -> dict[str, Any]:
    """A JSON value in the wrapper that OTLP/JSON has for its type."""
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if value is None or isinstance(value, bool):
        return {} if value is None else {"boolValue": value}
    return {"intValue": str(min(value, 2**63 - 1))} if isinstance(value, int) else {"doubleValue": value}


def _common(event: Event, is_holder: bool) -> _Common:
    """`is_holder` is set for a step that only groups the steps inside it."""
    if not event.is_call:
        name, operation, drawn_as = event_title(event), None, "TOOL" if event.tool else "CHAIN"
    elif event.model and event.kind != "tool_call":
        name, operation, drawn_as = f"{_CHAT} {event_name(event)}", _CHAT, "LLM"
    elif is_holder:
        name, operation, drawn_as = event_name(event), _WORKFLOW, "CHAIN"
    else:
        name, operation, drawn_as = f"{_TOOL} {event_name(event)}", _TOOL, "TOOL"
    attributes = {
        "openinference.span.kind": drawn_as,
        "gen_ai.operation.name": operation,
        "gen_ai.tool.name": event.tool if drawn_as == "TOOL" else None,
        "gen_ai.request.model": event.model,
        "error.type": event.status if event.failed else None,
        "runlane.lane": event.lane,
        "runlane.kind": event.kind,
        "runlane.status": event.status,
    }
    maker = next((maker for maker, names in _MAKERS.items() if re.fullmatch(names, event.model or "")), None)
    return _Common(name, operation, [msgspec.Raw(jsontext.encode(pair)) for pair in pairs(attributes)], maker)


def _spending(event: Event, shape: Shape) -> dict[str, float | None]:
    logged, estimated = event.cost_usd, event.estimated_usd
    money = {
        "gen_ai.usage.cost": logged,
        "llm.cost.total": estimated if logged is None else logged,
        "runlane.attempted_usd": event.attempted_usd,
        "runlane.estimated_usd": estimated,
    }
    if not shape.has_tokens:
        return money
    inputs = [event.input_tokens, event.cache_read_tokens, event.cache_write_tokens]
    return money | {
        # The conventions count cached tokens as input.
        "gen_ai.usage.input_tokens": None if inputs == [None] * 3 else sum(filter(None, inputs)),
        "gen_ai.usage.output_tokens": event.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": event.cache_read_tokens,
        # The conventions renamed this count, and back ends know one name or the other.
        "gen_ai.usage.cache_creation.input_tokens": event.cache_write_tokens,
        "gen_ai.usage.cache_write.input_tokens": event.cache_write_tokens,
    }


def _content(event: Event, carried: dict[str, Any], operation: str | None) -> dict[str, str]:
    """The row itself, and what it was given and gave. A step with no arguments was given its own fields."""
    given, gave = (_TOOL_ARGUMENTS, _TOOL_RESULT) if operation == _TOOL else (_INPUT, _OUTPUT)
    attributes = row_attributes(carried, (given, gave))
    if given in attributes:
        attributes[_INPUT] = attributes[given]
        if not isinstance(event.args, str):
            attributes["input.mime_type"] = "application/json"
    elif fields := given_fields(carried) if event.is_step else event.url:
        attributes |= shown("input", fields)
        attributes[given] = attributes[_INPUT]
    if gave in attributes:
        if not isinstance(event.output, str):
            attributes["output.mime_type"] = "application/json"
    elif event.text is not None:
        attributes |= shown("output", event.text)
    return attributes
