"""Builds the rows of a conversation: messages, model responses, and tool calls joined with their results."""

import re
from itertools import takewhile
from typing import Any

from runlane.formats.rows import Row, known, other
from runlane.formats.values import Record, elapsed_ms
from runlane.messages.content import joined_thinking
from runlane.messages.message import Attachment, Message, ToolCall
from runlane.messages.rows import marks, message_fields
from runlane.model.aliases import AWAITS_REPLY
from runlane.model.rules import CANCELLED, DENIED, SIDE_CALL

Time = str | float | None

_NO_RESULT = "no result was logged"
_KEPT_BACK = 1000
_WORDS = ("msg", "started_at", "call_key", "run_id", "lane", "parent_span_id", "source_line", "inherited")
#: How coding agents begin to tell a model that its call was not allowed. They flag it like any other failure.
_REFUSAL = (
    r"The user (doesn't want to proceed with this tool use|rejected (permission to use|this tool call))"
    r"|The user has specified a rule which prevents you|Permission for this tool use was denied"
    r"|Claude requested permissions to .{1,500}, but you haven't granted it yet|(exec command|patch) rejected by user"
)


class Transcript:
    """One agent's conversation. Rows are returned so that a later record can add to them."""

    def __init__(self, **shared: Any) -> None:
        #: Fields that every row gets, such as `run_id`, `lane` and `parent_span_id`.
        self.shared = known(**shared)
        self._rows: list[Row] = []
        self._waiting: dict[str | None, list[Row]] = {}
        self._asked_at: Time = None
        #: The calls whose work goes on after their result, by id. A later notice may say how that ended.
        self.background: dict[str | None, Row] = {}
        #: Whether the records now being read are a fork's copies of its parent's.
        self.is_inherited = False
        #: The prompt, or the call with its result, that the model has yet to reply to. None once the turn is over.
        self.owed_a_reply: Row | None = None

    def add(self, row: Row, line: int, time: Time, key: str | None = None) -> Row:
        """Append a row. `key` is what its copies in other files have in common."""
        if time is not None:
            row["started_at"] = time
        if key is not None:
            row["call_key"] = key
        row |= self.shared
        row["source_line"] = line
        if not self.is_inherited:
            self._rows.append(row)
        elif row["kind"] in ("message", "model_call"):
            self._rows.append(row)
            row["inherited"] = True
        return row

    def keep(self, record: Record, line: int, time: Time) -> None:
        if not self.is_inherited:
            self._rows.append(other(record, line, started_at=time, **self.shared))

    def say(self, speaker: str, text: Any, line: int, time: Time, key: str | None = None) -> Row:
        row = self.add({"kind": "message", "name": speaker, "msg": text or ""}, line, time, key)
        if speaker == "user":
            self._asked_at, self.owed_a_reply = time, row
        elif speaker == "assistant":
            self.owed_a_reply = None
        return row

    def prompt(self, time: Time) -> None:
        """Something other than the user has set the model going."""
        self._asked_at = time

    def tell(self, speaker: str, message: Message, line: int, time: Time, key: str | None = None) -> Row:
        """As `say`, with the message's attachments marked."""
        row = self.say(speaker, None, line, time, key)
        row |= message_fields(message)
        return row

    def compact(self, text: str | None, line: int, time: Time, key: str | None = None) -> Row:
        """The history was replaced with a summary."""
        return self.add({"kind": "compaction", "name": "compaction", "msg": text or ""}, line, time, key)

    def ask(self, call: ToolCall, line: int, time: Time, key: str | None = None) -> Row:
        """As `call`, for a call that a reader gave."""
        row = self.call(call.id, call.name, call.for_a_row, line, time, key)
        if call.is_malformed:
            row["malformed"] = True
        return row

    def reply(self, model: str | None, line: int, time: Time, key: str | None = None) -> Row:
        """A response that arrived at `time`. It was asked for when the last prompt or tool result was written."""
        model, asked_at, self._asked_at = model or "unknown", self._asked_at, None
        row: Row = {"kind": "model_call", "name": model, "model": model}
        self.owed_a_reply = None
        if (duration := elapsed_ms(asked_at, time)) is not None:
            row["duration_ms"], time = duration, asked_at
        return self.add(row, line, time, key)

    def fail(self, model: str | None, error: str, line: int, time: Time, key: str | None = None) -> None:
        """A request that got no response, and so used no tokens."""
        self.reply(model, line, time, key).update(error=error, input_tokens=0, output_tokens=0)

    def aside(self, model: str | None, purpose: str | None, line: int, time: Time, key: str | None = None) -> Row:
        """A model call that is no turn of the conversation, such as an advisor's."""
        return self.add(
            known(kind="model_call", name=SIDE_CALL, model=model or "unknown", purpose=purpose), line, time, key
        )

    def call(self, id: str | None, tool: str | None, args: Any, line: int, time: Time, key: str | None = None) -> Row:
        tool = tool or "unknown"
        row: Row = {"kind": "tool_call", "name": tool, "tool": tool}
        if id is not None:
            row["span_id"] = id
        if args is not None:
            row["args"] = args
        self._waiting.setdefault(id, []).append(row)
        return self.add(row, line, time, key)

    def waiting(self) -> list[Row]:
        return [row for rows in self._waiting.values() for row in rows]

    def is_waiting(self, id: str | None) -> bool:
        return id in self._waiting

    def answer(self, id: str | None, output: Any, line: int, time: Time) -> Row:
        """Join a result to the oldest waiting call with its id, or with any id if it has none."""
        self._asked_at = time
        if id is None and None not in self._waiting:
            id = next(iter(self._waiting), None)
        calls = self._waiting.get(id)
        if calls is None:
            row = self.add({"kind": "message", "name": "tool result"}, line, time)
        else:
            row = calls.pop(0)
            if not calls:
                del self._waiting[id]
            if (duration := elapsed_ms(row.get("started_at"), time)) is not None:
                row["duration_ms"] = duration
        if output is not None:
            row["output"] = output
        self.owed_a_reply = row
        return row

    def cancel_waiting(self) -> None:
        """The turn was cut short, so these calls will never be answered."""
        for row in self.waiting():
            row["status"] = "cancelled"
        self._waiting.clear()
        self.owed_a_reply = None

    def settled(self) -> list[Row]:
        """Hand over old rows that nothing will add to, so that a long conversation takes little memory."""
        if len(self._rows) < 2 * (_KEPT_BACK + len(self._waiting) + len(self.background)):
            return []
        waiting = set(map(id, (*self.waiting(), *self.background.values(), self.owed_a_reply)))
        old = self._rows[:-_KEPT_BACK]
        self._rows[:-_KEPT_BACK] = [row for row in old if id(row) in waiting]
        return _own([row for row in old if id(row) not in waiting])

    def stops_in_a_call(self) -> bool:
        """Whether a call is waiting for its result, and the conversation has not gone on without that."""
        if self._rows and self._rows[-1].get("finish_reason") == "tool_calls" and not self.is_inherited:
            return True  # the log stops between a response's words and its calls
        last_turn = takewhile(_leaves_turn_open, reversed(self._rows))
        return not set(map(id, self.waiting())).isdisjoint(map(id, last_turn))

    def mark_owed_reply(self) -> None:
        """For a log that holds every reply: note the row that lacks one. A refused or stopped call ends a turn."""
        if (row := self.owed_a_reply) and row.get("status") not in (DENIED, CANCELLED):
            row[AWAITS_REPLY] = True

    def finish(self) -> list[Row]:
        for row in self.waiting():
            row["msg"] = _NO_RESULT
        rows, self._rows, self._waiting = self._rows, [], {}
        return _own(rows)


def _leaves_turn_open(row: Row) -> bool:
    return (row["kind"] != "model_call" or row.get("name") == SIDE_CALL) and row.get("name") != "user"


def _own(rows: list[Row]) -> list[Row]:
    """Of what a fork inherited only the words stay, as context. It was done, and paid for, in the parent's file."""
    return [
        {key: row[key] for key in _WORDS if key in row} | {"kind": "message", "name": "context"}
        if "inherited" in row
        else row
        for row in rows
        if "inherited" not in row or row.get("msg")
    ]


def priced_in_total(rows: list[Row]) -> list[Row]:
    """Where a log gives one cost for many model calls, mark them, so that they are not taken for unpriced."""
    if any(row["kind"] == "span" and "cost_usd" in row for row in rows):
        for row in rows:
            if row["kind"] == "model_call":
                row["priced_in_total"] = True
    return rows


def add_thought(reply: Row, text: str | None) -> None:
    """Add thinking to a response; with no text, the mark for thinking that the provider hides."""
    reply["thinking"] = joined_thinking(reply.get("thinking", ""), text)


def fail(call: Row, error: str) -> None:
    """Give a tool call its error. One that a user or a permission rule refused never ran, and is denied."""
    call["error"] = error
    if re.match(_REFUSAL, error):
        call["status"] = DENIED


def attach(row: Row, attachments: list[Attachment]) -> None:
    if attachments:
        row["attachments"] = row.get("attachments", []) + marks(attachments)


def extend(reply: Row, text: str | None, time: Time) -> None:
    """Add a part of a response that was written after its first."""
    if text:
        reply["msg"] = f"{reply['msg']}\n{text}" if "msg" in reply else text
    if "duration_ms" in reply and (duration := elapsed_ms(reply["started_at"], time)) is not None:
        reply["duration_ms"] = duration
