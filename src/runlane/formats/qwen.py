"""Qwen Code's chats: Gemini's messages in records like Claude Code's, with a line of telemetry for each request."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from runlane.formats.lanes import lane_name, session_lane
from runlane.formats.outcomes import closing, last_time, missing_end
from runlane.formats.rows import Records, Row, exit_error, known, tool_call
from runlane.formats.transcript import Time, Transcript, attach
from runlane.formats.values import Record, count, error_message, first, instant, mapping, parsed, string
from runlane.messages import gemini
from runlane.messages.message import Message
from runlane.messages.rows import message_fields
from runlane.messages.usage import gemini_usage, usage_fields
from runlane.model import rules

_EXIT_CODE = re.compile(r"\nOutput: (.*)\nError: .*\nExit Code: (-?\d{1,10})\n", re.DOTALL)
_IN_MESSAGE = (
    "promptTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "cachedContentTokenCount",
    "totalTokenCount",
)
_IN_TELEMETRY = tuple(f"{name}_token_count" for name in ("input", "output", "thoughts", "cached_content", "total"))


def translate(records: Records, path: str) -> Iterator[Row]:
    chats: dict[tuple[str | None, str | None], _Chat] = {}
    for line, record in records:
        session, agent = string(record.get("sessionId")), string(record.get("agentId"))
        if (session, agent) not in chats:
            own_lane = agent and lane_name(string(record.get("agentName")), agent[-4:])
            lane = own_lane or session_lane(path, session, string(record.get("cwd")))
            chats[session, agent] = _Chat(session, lane, is_subagent=agent is not None)
        chats[session, agent].read(record, line)
    for chat in chats.values():
        yield from chat.finish()


class _Chat(Transcript):
    def __init__(self, session: str | None, lane: str | None, is_subagent: bool) -> None:
        super().__init__(run_id=session, lane=lane)
        self._is_subagent = is_subagent
        #: The requests in the telemetry that no message has claimed: those of subagents and of side tasks.
        self._requests: list[tuple[int, Record, Record]] = []
        #: The tool calls in the telemetry, by the prompt and the response that asked for them.
        self._calls: dict[tuple[str, str], list[tuple[int, Time, Record]]] = defaultdict(list)
        self._alike: Counter[str] = Counter()

    def read(self, record: Record, line: int) -> None:
        kind, subtype, time = record.get("type"), record.get("subtype"), instant(record.get("timestamp"))
        key = string(record.get("uuid")) and f"qwen {record['uuid']}"
        payload, parts = mapping(record, "systemPayload"), mapping(record, "message").get("parts")
        if kind == "user":
            said = gemini.message("user", parts)
            said.text = string(payload.get("displayText")) or said.text
            self.tell("user" if subtype in (None, "mid_turn_user_message") else "system", said, line, time, key)
        elif kind == "assistant":
            self._read_response(record, gemini.message("assistant", parts), line, time, key)
        elif kind == "tool_result":
            self._read_results(gemini.message("user", parts), mapping(record, "toolCallResult"), line, time)
        elif kind != "system":
            self.keep(record, line, time)
        elif subtype == "chat_compression":
            self.compact("Conversation compacted", line, time, key)
        elif (event := mapping(payload, "uiEvent")).get("event.name") == "qwen-code.api_response":
            self._requests.append((line, record, event))
        elif event.get("event.name") == "qwen-code.tool_call":
            self._calls[_request_of(event)].append((line, time, event))
        elif event.get("event.name") == "qwen-code.api_error" and not event.get("subagent_name"):
            error = string(first(event, "error_message", "error")) or "API error"
            self.fail(string(event.get("model")), error, line, time, key)

    def _read_response(self, record: Record, said: Message, line: int, time: Time, key: str | None) -> None:
        used = _tokens(mapping(record, "usageMetadata"), _IN_MESSAGE)
        key = self._key(record, used) or key
        reply = self.reply(string(record.get("model")), line, time, key)
        reply |= message_fields(said) | used | known(context_window=count(record.get("contextWindowSize")))
        for at in reversed(range(len(self._requests))):
            event = self._requests[at][2]
            if _tokens(event, _IN_TELEMETRY) == used or not (used or event.get("subagent_name")):
                reply |= _tokens(event, _IN_TELEMETRY) | known(response_id=string(event.get("response_id")))
                del self._requests[at]
                break
        for index, call in enumerate(said.tool_calls):
            self.ask(call, line, time, key and f"{key} {index}")

    def _read_results(self, said: Message, outcome: Record, line: int, time: Time) -> None:
        for result in said.tool_results:
            call = self.answer(result.call_id, result.text, line, time)
            attach(call, said.attachments)
            if outcome.get("status") == "cancelled":
                call["status"] = rules.CANCELLED
            elif call.get("tool") == "run_shell_command" and (report := _EXIT_CODE.search(result.text)):
                call |= known(error=exit_error(int(report[2]), report[1].removesuffix("(empty)")))
            elif outcome.get("status") == "error" or (result.is_error and "status" not in outcome):
                call["error"] = (
                    error_message(mapping(parsed(call.pop("output"))).get("error")) or result.text or "the tool failed"
                )

    def _key(self, record: Record, used: Row) -> str | None:
        """A subagent's response is in its own file and in its parent's telemetry, with only its tokens in common."""
        if not any(used.values()):
            return None
        mark = f"qwen {mapping(record, 'forkedFrom').get('sessionId') or record.get('sessionId')} {used}"
        self._alike[mark] += 1
        return f"{mark} {self._alike[mark]}"

    def finish(self) -> list[Row]:
        if not (is_cut := bool(self.waiting())):
            self.mark_owed_reply()
        rows = super().finish()
        if rows and not self._is_subagent:
            line, time = rows[-1]["source_line"], last_time(rows)
            if rows[-1].get("status") == rules.CANCELLED:
                rows.append(closing(line, time, status=rules.INTERRUPTED, **self.shared))
            elif is_cut and rows[-1]["kind"] == "tool_call":
                rows.append(missing_end(rules.UNANSWERED, line, started_at=time, **self.shared))
        return rows + [row for request in self._requests for row in self._side_rows(*request)]

    def _side_rows(self, line: int, record: Record, event: Record) -> list[Row]:
        """A request that only the telemetry shows, and a subagent's calls, of which it keeps no results."""
        used, subagent = _tokens(event, _IN_TELEMETRY), string(event.get("subagent_name"))
        side, key = Transcript(**self.shared | {"lane": lane_name(subagent or "side", "task")}), self._key(record, used)
        reply = side.reply(string(event.get("model")), line, instant(record.get("timestamp")), key)
        reply |= used | known(msg=string(event.get("response_text")))
        for index, (line, time, ran) in enumerate(self._calls.pop(_request_of(event), ()) if subagent else ()):
            error = (string(ran.get("error")) or "the tool failed") if ran.get("status") == "error" else None
            call = tool_call(string(ran.get("function_name")), line, args=ran.get("function_args"), error=error)
            side.add(call, line, time, key and f"{key} {index}")
        return side.finish()


def _request_of(event: Record) -> tuple[str, str]:
    return str(event.get("prompt_id")), str(event.get("response_id"))


def _tokens(stated: Record, keys: tuple[str, ...]) -> Row:
    """Thinking is part of the output for OpenAI's protocol, and apart from it for Gemini's. The total tells which."""
    prompt, output, thoughts, cached, total = (count(stated.get(key)) or 0 for key in keys)
    apart = thoughts if total == prompt + output + thoughts else 0
    return usage_fields(gemini_usage(prompt, 0, output, apart, cached)) if prompt or output else {}
