"""Matching a step with one in a snapshot of version 1, which was read and masked by older rules."""

import re
from copy import copy
from typing import Any

from msgspec.structs import replace

from runlane.compare.content import DiffOptions, Facts
from runlane.compare.ordered_tree import Branch
from runlane.formats import claude_notices
from runlane.model import aliases, jsontext, rules
from runlane.model.event import Event
from runlane.model.loose import mapping, string
from runlane.model.values import as_text
from runlane.run.sessions import Session
from runlane.run.table import RunTable
from runlane.secrets.masker import MASK

#: What translators now add to a model call's arguments.
_REQUEST_PARTS = ("system", "tools", "continues")
#: What they now add to a step's fields.
_NEW_FIELDS = {"attachments", "provider", "speed", "service_tier"}
#: How the ids begin of calls to tools that Anthropic runs itself.
_HOSTED_CALLS = ("srvtoolu_", "mcptoolu_")
# What a mask can stand for, by the text before it. The first that applies counts, and a mask elsewhere is one word.
# A quote or a PEM header that was never closed took the rest of the text with it.
_REMOVED = (
    (r'"(?:\w+ +)?', r'(?:[^"]|(?<=\\)")+'),
    (r"'(?:\w+ +)?", r"(?:[^']|(?<=\\)')+"),
    (r"-----", r"(?:(?!-----)[\s\S])+"),
    (r"(?i:cookie)[^\n:=]*[:=]\s*(?:\w+ +)?", r"[^\n\"']+"),
    (r"(?:[:=]|--[\w-]+ )\s*(?:\w+ +)?", r"[^\s\"'&]+"),
)


def as_version_1(facts: Facts, held: Facts, is_translated: bool) -> Facts:
    """`facts` as version 1 would have had them. What it `held` of the same step shows which were read and masked."""
    if is_translated or "model" in facts:  # the span processor reads spans as the translators do
        fields = facts.pop("fields", {})
        unread = _NEW_FIELDS - mapping(held, "fields").keys()
        facts["fields"] = {key: value for key, value in fields.items() if key not in unread}
        if is_translated and "model" in facts and (args := facts.pop("args", None)) is not None and "args" in held:
            facts["args"] = _request(args, held["args"])
    if aliases.are_tags("tags", tags := mapping(held, "fields").get("tags")):  # these are no longer compared
        facts["fields"] = {"tags": tags} | facts.get("fields", {})
    masked: Facts = _masked_like(facts, held)
    return masked


def _request(args: Any, held: Any) -> Any:
    if isinstance(args, dict) and isinstance(held, dict):
        return {key: value for key, value in args.items() if key in held or key not in _REQUEST_PARTS}
    return args


def as_translated_then(steps: list[Branch], table: RunTable, held_names: set[str], options: DiffOptions) -> set[int]:
    """Change the `steps` of `table`, one for each row, to what version 1 read, and give the rows that it did not.

    `held_names` are the names of the snapshot's steps.
    """
    _compactions_as_messages(steps, options)
    formats = {log.name: log.content.format for log in table.inputs.logs}
    claudes, unread = [], set()
    for row, step in enumerate(steps):
        if formats[table.text.file(row)] == "claude-code":
            claudes.append(row)
        elif formats[table.text.file(row)] == "codex" and step.key.startswith("mcp__"):
            step.key = step.name = _without_server(step.key, held_names)
    for row, event in zip(claudes, table.text.events(claudes)):
        if (event.id or "").startswith(_HOSTED_CALLS):
            unread.add(row)
        elif event.status != rules.OK and _has_notice_s_ending(event):
            facts = jsontext.parse(steps[row].content)
            steps[row].content = options.content({key: facts[key] for key in facts.keys() - {"status", "error"}})
    return unread


def _without_server(name: str, held_names: set[str]) -> str:
    """Version 1 has the server in an MCP tool's name only where Codex itself wrote it there."""
    endings = (name[at:] for at in range(len(name)) if at == 0 or name[:at].endswith("__") or name[at] == "_")
    return next(filter(held_names.__contains__, endings), name)


def _has_notice_s_ending(event: Event) -> bool:
    """Version 1 did not read how Claude Code's background tasks ended."""
    if event.kind == "tool_call":
        return event.output is not None  # one that failed at once has none
    return event.kind == "message" and claude_notices.OPENING in as_text(event.text)


def _compactions_as_messages(steps: list[Branch], options: DiffOptions) -> None:
    """Version 1 has a compaction as a message: Hermes's from `context`, and any other from `system`."""
    for step in steps:
        if step.key == "compaction":
            facts = jsontext.parse(step.content)
            step.key = step.name = "context" if str(facts.get("msg")).startswith("[CONTEXT") else "system"
            step.content = options.content(facts | {"kind": "message"})


def without_graph_lanes(table: RunTable) -> RunTable:
    """Version 1 has no lanes for LangGraph's agents. A span is in its parent's, unless it is a nested agent."""
    from runlane.formats.otel_attributes import graph_lane

    firsts = table.text.events(sorted(session.rows[0] for session in table.sessions))
    lanes = {each.lane for each in firsts if each.lane == graph_lane(mapping(each.get("attributes")))}
    if not lanes:
        return table
    agents = [string(event.get("agent")) for event in table.text.events(range(len(table)))]
    file_lanes = {log.name: log.lane for log in table.inputs.logs}
    old = copy(table)
    old.shapes = table.shapes[:]
    waiting = [(row, file_lanes[table.text.file(row)], False) for row in range(len(table)) if table.parent(row) is None]
    for row, parents_lane, is_in_agent in waiting:  # grows as it goes
        if old.shapes[row].lane in lanes:
            old.shapes[row] = replace(old.shapes[row], lane=(is_in_agent and agents[row]) or parents_lane)
        inherited = old.shapes[row].lane, is_in_agent or agents[row] is not None
        waiting += ((child, *inherited) for child in table.children.get(row, ()))
    old.sessions = [part for session in table.sessions for part in _in_lanes_of(old, session)]
    return old


def _in_lanes_of(table: RunTable, session: Session) -> list[Session]:
    """A session, split by the lanes that its rows have in `table`."""
    rows: dict[str, list[int]] = {}
    for row in session.rows:
        rows.setdefault(table.shapes[row].lane, []).append(row)
    parts = [Session(lane, session.id) for lane in rows]
    for part in parts:
        part.rows = rows[part.lane]
    return parts


def _masked_like(value: Any, held: Any) -> Any:
    """`value`, with each part as `held` has it if the two differ only where that is masked."""
    if isinstance(value, dict):
        return {key: _masked_like(item, held.get(key)) for key, item in value.items()} if type(held) is dict else value
    if isinstance(value, list):
        return list(map(_masked_like, value, held)) if type(held) is list and len(held) == len(value) else value
    if not isinstance(held, str) or MASK not in held:
        return value
    *leads, last = held.split(MASK)
    pattern = "".join(re.escape(lead) + _removed_after(lead[-100:]) for lead in leads) + re.escape(last)
    return held if held == MASK or re.fullmatch(pattern, as_text(value)) else value


def _removed_after(lead: str) -> str:
    return next((removed for before, removed in _REMOVED if re.search(rf"{before}\Z", lead)), r"[^\s;&|]+")
