"""What Cursor's CLI prints as `stream-json`: messages, whole or in parts, the start and end of each call, a result."""

from collections.abc import Iterator
from typing import Any

from runlane.formats.outcomes import Ending
from runlane.formats.rows import Records, Row, exit_error, known, tokens
from runlane.formats.transcript import Time, Transcript
from runlane.formats.values import Record, first, instant, mapping, string, text_of
from runlane.messages.content import read_content
from runlane.model.loose import parsed_exactly

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
#: What Cursor adds to the arguments that the model wrote.
_OWN_ARGUMENTS = ("toolCallId", "parsingResult", "simpleCommands", "hasInputRedirect", "hasOutputRedirect")


def translate(records: Records, path: str) -> Iterator[Row]:
    run = None
    for line, record in records:
        if run is None or record.get("subtype") == "init":
            yield from run.ended() if run else ()
            run = _Run(record)
        run.read(record, line)
    yield from run.ended() if run else ()


class _Run(Transcript):
    def __init__(self, init: Record) -> None:
        super().__init__(run_id=string(init.get("session_id")))
        self._model, self._ending, self._line = string(init.get("model")), Ending("its result"), 0
        self._response: Row | None = None
        self._has_spoken = False
        #: The id of the response that made the last call. Early versions give none.
        self._response_id: str | None = None
        self._marks_responses = True

    def read(self, record: Record, line: int) -> None:
        kind, time, self._line = record.get("type"), instant(record.get("timestamp_ms")), line
        content = mapping(record, "message").get("content")
        if kind == "user":
            self._ending.reopen()
            self.tell("user", read_content("user", content), line, time)
        elif kind == "assistant":
            # With `--stream-partial-output` the parts come first, and then all of them again as one message.
            response, text, self._has_spoken = self._respond(line, time), text_of(content) or "", True
            so_far = response.get("msg", "")
            is_repeat = ("model_call_id" in record or time is None) and text.strip() == so_far.strip()
            response["msg"] = so_far if is_repeat else so_far + text
        elif kind == "thinking":
            if text := string(record.get("text")) or "":
                response = self._respond(line, time)
                response["thinking"] = response.get("thinking", "") + text
        elif kind == "tool_call":
            self._read_call(record, line, time)
        elif kind == "result":
            self._read_result(record, line, time)
        elif kind not in ("system", "interaction_query", "connection", "retry"):
            self.keep(record, line, time)

    def _respond(self, line: int, time: Time) -> Row:
        if self._response is None:
            self._response = self.reply(self._model, line, time)
        return self._response

    def _read_call(self, record: Record, line: int, time: Time) -> None:
        call_id = (string(record.get("call_id")) or "").partition("\n")[0] or None
        tool, args, result = _opened(mapping(record, "tool_call"))
        if not self.is_waiting(call_id):
            response_id = string(record.get("model_call_id"))
            if response_id is None or response_id != self._response_id:
                self._respond(line, time)
            self._response_id, self._marks_responses = response_id, response_id is not None
            self.call(call_id, tool, args, line, time)
        if record.get("subtype") == "completed":
            self._response = None
            outcome = next((key for key, value in result.items() if isinstance(value, dict)), "success")
            body = mapping(result, outcome)
            printed = "\n".join(filter(None, (string(body.get("stdout")), string(body.get("stderr")))))
            call = self.answer(call_id, printed or string(body.get("content")) or body or "", line, time)
            call |= known(error=exit_error(body.get("exitCode"), printed))
            if outcome != "success" or body.get("isError"):
                why = string(first(body, "errorMessage", "error", "message", "reason"))
                call.setdefault("error", why or (outcome if outcome != "success" else "the tool failed"))

    def _read_result(self, result: Record, line: int, time: Time) -> None:
        said = string(result.get("result"))
        if result.get("is_error") or result.get("subtype") not in (None, "success"):
            self._ending.state(line, time, error=said or string(result.get("error")) or "the run failed")
        else:
            if said and not self._has_spoken:  # `--output-format json` prints only the result
                self._respond(line, time)["msg"] = said
            self._ending.state(line, time)
        self._ending.totals.state(
            line, time, {self._model or "unknown": tokens(*map(mapping(result, "usage").get, _COUNTS))}
        )

    def ended(self) -> list[Row]:
        rows = self.finish()
        if not self._marks_responses:
            rows = [told for row in rows for told in (_as_words(row) if row["kind"] == "model_call" else [row])]
        return self._ending.close(rows, self._line, self.shared)


def _as_words(response: Row) -> list[Row]:
    """What a response said, as a message, for a stream that does not show where each response begins."""
    words = {key: value for key, value in response.items() if key not in ("model", "duration_ms")}
    return [words | {"kind": "message", "name": "assistant"}] if "msg" in words or "thinking" in words else []


def _opened(wrapper: Record) -> tuple[str | None, Any, Record]:
    """A call's tool, arguments and result. They lie under a key such as `shellToolCall`, or under `function`."""
    key = next((key for key, value in wrapper.items() if isinstance(value, dict)), "")
    call = mapping(wrapper, key)
    args, result = mapping(call, "args"), mapping(call, "result")
    if key == "function":
        return string(call.get("name")), parsed_exactly(call.get("arguments")), result
    if key == "mcpToolCall":
        return string(first(args, "name", "toolName")), args.get("args"), result
    return key.removesuffix("ToolCall"), {name: args[name] for name in args if name not in _OWN_ARGUMENTS}, result
