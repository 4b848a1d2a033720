"""What `codex exec --json` prints: the items of each turn, and the thread's tokens so far. No times, and no model."""

from collections.abc import Iterator

from runlane.formats.lanes import spawn_id
from runlane.formats.outcomes import Ending, missing_end
from runlane.formats.rows import Records, Row, exit_error, known, usage_tokens
from runlane.formats.transcript import Transcript, add_thought, extend
from runlane.formats.values import Record, error_message, first, mapping, string, text_of
from runlane.model import rules

#: For each type of item that is a call, the tool that Codex has for it and the item's fields that are arguments.
_CALLS = {
    "command_execution": ("shell", ("command",)),
    "file_change": ("apply_patch", ("changes",)),
    "web_search": ("web_search", ("query", "action")),
    "collab_tool_call": (None, ("prompt",)),
    "mcp_tool_call": (None, ()),
}


def translate(records: Records, path: str) -> Iterator[Row]:
    threads: dict[str | None, _Thread] = {}
    thread_id = None
    for line, record in records:
        if record.get("type") == "thread.started":
            thread_id = string(record.get("thread_id"))
        if thread_id not in threads:
            threads[thread_id] = _Thread(thread_id)
        threads[thread_id].read(record, line)
    for thread in threads.values():
        yield from thread.ended()


class _Thread(Transcript):
    def __init__(self, id: str | None) -> None:
        super().__init__(run_id=id)
        self._ending, self._line = Ending("the end of its turn"), 0
        self._response: Row | None = None
        self._started: dict[str | None, Row] = {}

    def read(self, record: Record, line: int) -> None:
        kind, self._line = record.get("type"), line
        if kind in ("thread.started", "turn.started"):
            self._ending.reopen()
            self._response, self._started = None, {}
        elif kind in ("item.started", "item.updated", "item.completed"):
            self._read_item(mapping(record, "item"), line, is_over=kind == "item.completed")
        elif kind == "turn.completed":
            self._ending.totals.state(line, None, {"unknown": usage_tokens(record.get("usage"))})
            self._ending.state(line, None)
        elif kind == "turn.failed":
            error = error_message(record.get("error")) or "the turn failed"
            if (self._ending.closing or {}).get("error") != error:
                self._end_turn(error, line)
        elif kind == "error":
            self._read_error(string(record.get("message")) or "error", line)
        else:
            self.keep(record, line, None)

    def _read_error(self, error: str, line: int) -> None:
        """Codex prints one for each retry too. One that is final comes just before or after `turn.failed`."""
        if error.startswith("Reconnecting") or "error" in (self._ending.closing or {}):
            self.say("system", error, line, None)
        else:
            self._end_turn(error, line)

    def _end_turn(self, error: str, line: int) -> None:
        """It is a request that fails a turn, and not the command that happened to run before it."""
        self.fail(None, error, line, None)
        self._ending.state(line, None, error=error)

    def _read_item(self, item: Record, line: int, is_over: bool) -> None:
        kind = string(first(item, "type", "item_type"))
        if "error" in (self._ending.closing or {}):
            self._ending.reopen()
        if kind in _CALLS:
            self._read_call(kind, item, line, is_over)
        elif not is_over:
            return
        elif kind in ("agent_message", "assistant_message", "plan"):
            extend(self._respond(line), string(item.get("text")), None)
        elif kind == "reasoning":
            add_thought(self._respond(line), string(item.get("text")))
        elif kind == "error":  # a warning, which ends nothing
            self.say("system", string(item.get("message")), line, None)
        elif kind != "todo_list":
            self.keep(item, line, None)

    def _respond(self, line: int) -> Row:
        """What the model says between two calls. The stream does not mark responses, so it is no model call."""
        if self._response is None:
            self._response = self.add({"kind": "message", "name": "assistant"}, line, None)
        return self._response

    def _read_call(self, kind: str, item: Record, line: int, is_over: bool) -> None:
        item_id, (tool, keys) = string(item.get("id")), _CALLS[kind]
        args = known(**{key: item.get(key) for key in keys}) if keys else item.get("arguments")
        if item_id not in self._started:
            server = string(item.get("server"))
            tool = tool or (f"mcp__{server}__{item.get('tool')}" if server else string(item.get("tool")))
            self._started[item_id] = self.call(item_id, tool, args, line, None)
        if not is_over:
            return
        del self._started[item_id]
        self._response, result = None, mapping(item, "result")
        output = first(item, "aggregated_output", "agents_states") or text_of(result.get("content"))
        call = self.answer(item_id, output or result.get("structured_content") or "", line, None)
        call |= known(args=args, error=error_message(item.get("error")) or exit_error(item.get("exit_code"), output))
        if item.get("status") == "declined":
            call |= {"error": "the command was declined", "status": rules.DENIED}
        elif item.get("status") == "failed":
            call.setdefault("error", string(output) or "the tool failed")
        elif item.get("status") == "in_progress":  # the turn ended, and left it running
            call["status"] = rules.CANCELLED
        if item.get("tool") == "spawn_agent" and (agent := text_of(item.get("receiver_thread_ids"))):
            call["span_id"] = spawn_id(agent)

    def ended(self) -> list[Row]:
        rows = self.finish()
        has_worked = any(row["kind"] == "tool_call" or row.get("name") == "assistant" for row in rows)
        if has_worked and "error" in (self._ending.closing or {}):
            rows.append(missing_end("a turn that fails does not state its tokens", self._line, **self.shared))
        return self._ending.close_stream(rows, self._line, self.shared)
