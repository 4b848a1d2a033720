"""What `claude -p` and the Agent SDK print as `stream-json` or `json`: a transcript's messages, and a result.

Qwen Code prints the same, with the differences that are marked here.
"""

import re
from collections.abc import Iterator

from runlane.formats import claude_code
from runlane.formats.lanes import spawn_id
from runlane.formats.outcomes import Ending
from runlane.formats.rows import Records, Row, inclusive_tokens, known, other, row, tokens, usage_tokens
from runlane.formats.stated_totals import Spending
from runlane.formats.values import Record, count, elapsed_ms, first, mapping, non_negative, string, text_of
from runlane.messages.replies import read_finish
from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS

#: A result lists the calls that were denied, also where it is printed alone. A hook can fail with no harm to the run.
ONLY_MENTIONED = ("tool", "error")

#: The types of record that report progress or steer the process, and are no part of the run.
_PASSING = re.compile(
    r"system|control_.*|tool_progress|tool_use_summary|keep_alive|.*_(event|status|suggestion|lifecycle)"
)


def translate(records: Records, path: str) -> Iterator[Row]:
    sessions: dict[str | None, _Session] = {}
    session_id = None
    for line, record in records:
        # Only the conversation starts a session: a hook or a notice alone would make one that never ends.
        if record.get("type") in ("user", "assistant", "stream_event", "result") or record.get("subtype") == "init":
            session_id = string(record.get("session_id")) or session_id
        if session_id not in sessions:
            sessions[session_id] = _Session(session_id)
        sessions[session_id].read(record, line)
    for session in sessions.values():
        if session.id is not None or len(sessions) == 1 or session.entries or session.rows:
            yield from session.finish(path)


class _Session:
    def __init__(self, id: str | None) -> None:
        self.id, self.line, self.model = id, 0, "unknown"
        #: The messages as a transcript would hold them, and the rows that a transcript has no record for.
        self.entries: list[tuple[int, Record]] = []
        self.rows: list[Row] = []
        self._ending = Ending("its result")
        #: By agent, the response that is arriving in parts. By response, the part that has its final figures.
        self._arriving: dict[str | None, str | None] = {}
        self._last_parts: dict[str | None, Record] = {}
        #: What became of calls, beyond their results, by call id.
        self._fates: dict[str | None, Row] = {}
        self._windows: dict[str, int | None] = {}
        self._is_qwen = False
        #: When the first prompt was given, by the first result's duration.
        self._began: float | None = None

    def read(self, record: Record, line: int) -> None:
        kind, subtype, self.line = record.get("type"), record.get("subtype"), line
        if kind in ("assistant", "user"):
            self._add_message(record, line)
        elif kind == "result":
            self._read_result(record, line)
        elif kind == "stream_event":
            event, agent = mapping(record, "event"), string(record.get("parent_tool_use_id"))
            if event.get("type") == "message_start" and not self._is_qwen:
                self._arriving[agent] = string(mapping(event, "message").get("id"))
            elif event.get("type") == "message_delta":
                self._last_parts[self._arriving.get(agent)] = event
        elif subtype == "init":
            self.model = string(record.get("model")) or self.model
            self._is_qwen = "qwen_code_version" in record
            self._ending.reopen()
        elif subtype == "compact_boundary":
            self._add_entry(record, line, content="Conversation compacted")
        elif subtype == "api_retry":
            self._add_entry(record, line, subtype="api_error", error={"status": record.get("error_status")})
        elif subtype == "task_notification" and record.get("status") in ("failed", "stopped"):
            failure = {"error": string(record.get("summary")) or "the task failed"}
            fate = failure if record["status"] == "failed" else {"status": rules.CANCELLED}
            self._fates[string(record.get("tool_use_id"))] = fate
        elif not _PASSING.fullmatch(str(kind)):
            self.rows.append(other(record, line))

    def _add_message(self, record: Record, line: int) -> None:
        spawner = string(record.get("parent_tool_use_id"))
        if spawner is None and not record.get("isReplay"):
            self._ending.reopen()
        message = mapping(record, "message")
        if self._is_qwen:  # each kind of block has a message and an id of its own, and the last has the usage
            if record["type"] == "user":
                self._arriving.pop(spawner, None)
            else:
                id = self._arriving.setdefault(spawner, string(message.get("id")))
                message = message | {"id": id, "usage": _exclusive(mapping(message, "usage"))}
        self._add_entry(
            record,
            line,
            message=message,
            isSidechain=spawner is not None,
            agentId=spawner,
            isMeta=record.get("isSynthetic") is True,
            isApiErrorMessage=bool(record.get("error")),
        )

    def _add_entry(self, record: Record, line: int, **fields: object) -> None:
        entry = {"type": "system"} | {
            key: record[key] for key in ("type", "subtype", "uuid", "timestamp") if key in record
        }
        self.entries.append((line, entry | {"sessionId": self.id} | fields))

    def _read_result(self, result: Record, line: int) -> None:
        subtype, said = string(result.get("subtype")) or "", string(result.get("result"))
        outcome: Row = {"output": result.get("structured_output") or said}
        if result.get("is_error") or subtype.startswith("error"):
            why = text_of(result.get("errors")) or said or string(mapping(result, "error").get("message"))
            outcome = {"error": ": ".join(filter(None, (subtype.removeprefix("success"), why))) or "the run failed"}
        elif said and not self.entries:  # `--output-format json` prints only the result
            self.rows.append(row("message", "assistant", line, msg=said))
        if result.get("terminal_reason") in ("aborted_streaming", "aborted_tools"):
            outcome["status"] = rules.INTERRUPTED
        self._ending.state(line, None, **outcome)
        if self._began is None and self.entries and (took := non_negative(result.get("duration_ms"))):
            ended = elapsed_ms(0, self.entries[-1][1].get("timestamp"))
            self._began = ended and (ended - took) / 1000
        # `modelUsage` runs on from turn to turn, and from the earlier runs of a resumed session.
        if isinstance(new := result.get("model_usage_since_last_result"), dict):
            self._ending.totals.state(line, None, self._by_model(new), is_new=True)
        else:
            self._ending.totals.state(line, None, self._spending(result))

    def _by_model(self, usage: Record) -> Spending:
        spending: Spending = {}
        for model, used in usage.items():
            figures = tokens(*map(mapping(used).get, claude_code.MODEL_USAGE)) or usage_tokens(used)
            spending[model] = figures | known(cost_usd=non_negative(mapping(used).get("costUSD")))
            self._windows[model] = count(mapping(used).get("contextWindow"))
        return spending

    def _spending(self, result: Record) -> Spending:
        """`usage` leaves out subagents and side tasks, so it serves only where `modelUsage` is missing."""
        spending = self._by_model(mapping(result, "modelUsage"))
        if not spending:
            used = usage_tokens(_exclusive(mapping(result, "usage")) if self._is_qwen else result.get("usage"))
            spending[self.model] = {name: used[name] for name in TOKEN_COUNTS if name in used}
        if not any("cost_usd" in figures for figures in spending.values()):
            cost = non_negative(first(result, "total_cost_usd", "total_cost", "cost_usd"))
            next(iter(spending.values())).update(known(cost_usd=cost))
        return spending

    def finish(self, path: str) -> list[Row]:
        shared = known(run_id=self.id)
        if not any("timestamp" in entry for _, entry in self.entries if entry["type"] == "assistant"):
            for _, entry in self.entries:  # the times of results alone would make the run look shorter than it was
                entry.pop("timestamp", None)
        rows = [*claude_code.translate(self.entries, path), *(each | shared for each in self.rows)]
        spawners = {spawn_id(each["span_id"]): each["span_id"] for each in rows if "span_id" in each}
        for each in rows:
            each |= known(parent_span_id=spawners.get(each.get("parent_span_id", "")))
            if each["kind"] == "tool_call":
                each |= self._fates.get(each.get("span_id", ""), {})
            elif each["kind"] == "model_call":
                self._complete(each)
        rows = self._ending.close_stream(rows, self.line, shared)
        if rows[0].get("name") == "context" and "started_at" in rows[0]:  # it stands for the prompt
            rows[0] |= known(started_at=self._began)
        return rows

    def _complete(self, response: Row) -> None:
        """A response is printed before it ends, with a placeholder for its output tokens."""
        response |= known(context_window=self._windows.get(response["model"]))
        if last := self._last_parts.get(response.get("response_id", "")):
            response |= known(output_tokens=count(mapping(last, "usage").get("output_tokens")))
            response |= known(finish_reason=read_finish(mapping(last, "delta").get("stop_reason")))
        elif "finish_reason" not in response and response["model"] in self._windows and self._ending.closing:
            response.pop("output_tokens", None)


def _exclusive(usage: Record) -> Record:
    """Qwen Code's usage as Anthropic's, whose keys it has. Its input contains the cached tokens."""
    fresh = inclusive_tokens(usage.get("input_tokens"), None, usage.get("cache_read_input_tokens")).get("input_tokens")
    return usage | {"input_tokens": fresh}
