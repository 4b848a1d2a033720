"""Gemini CLI's sessions: one document, or a header followed by messages and patches to them."""

import re
from collections import Counter
from collections.abc import Iterator

from runlane.formats.lanes import lane_name, spawn_id
from runlane.formats.outcomes import finished
from runlane.formats.rows import Records, Row, exit_error, known, other
from runlane.formats.transcript import Time, Transcript, attach
from runlane.formats.values import Record, count, error_message, instant, mapping, objects, string, text_of
from runlane.messages import gemini
from runlane.messages.usage import gemini_usage, usage_fields

_EXIT_CODE = re.compile(
    r"(.*)\nExit Code: (-?\d{1,10})(?:\n(?:Signal|Background PIDs|Process Group PGID): |\s*\Z|\n<)", re.DOTALL
)
_SIGNAL = re.compile(
    r"\nSignal: (\w+)(?:\n(?:Background PIDs|Process Group PGID): .*)*\s*(?:</untrusted_context>\s*)?\Z"
)
_STOPPED = re.compile(r"(?:<untrusted_context>\n)?(Command was (automatically )?cancelled .*?\.)(?:\s|$)")

Messages = dict[object, tuple[int, Record]]


def translate(records: Records, path: str) -> Iterator[Row]:
    header: Record = {}
    messages: Messages = {}
    history = _History()
    for line, record in records:
        if "sessionId" in record:
            if record["sessionId"] != header.get("sessionId"):
                yield from _session(header, history.originals(messages))
                header, messages, history = record, {}, _History()
            written = objects(record.get("messages"))
        elif "$set" in record:
            written = objects(mapping(record, "$set").get("messages"))
        elif "$patch" in record:
            patches = [mapping(record, "$patch"), *objects(mapping(record, "$patch").get("updates"))]
            written = [patch for patch in patches if string(patch.get("id")) in messages]
        elif "id" in record and "type" in record:
            written = [record]
        else:
            written = []
            if "$rewindTo" not in record:  # what the user rewound was still done, and paid for
                yield other(record, line, run_id=string(header.get("sessionId")))
        for message in written:
            key = string(message.get("id")) or len(messages)
            first_line, earlier = messages.get(key, (line, {}))
            messages[key] = first_line, _updated(earlier, message)
        if written and "$set" in record:
            kept = {string(message.get("id")) for message in written}
            history.drop([key for key in messages if key not in kept], messages)
        elif isinstance(removed := mapping(record, "$patch").get("removeIds"), list):
            history.drop([key for key in map(string, removed) if key in messages], messages)
    yield from _session(header, history.originals(messages))


class _History:
    """As the CLI trims the model's context, it writes the messages that it keeps again, under new ids."""

    def __init__(self) -> None:
        self._dropped: set[object] = set()
        self._copies: set[object] = set()

    def drop(self, keys: list[object], messages: Messages) -> None:
        """The messages with these `keys` have left the context. Those just written that say the same are copies."""
        gone = Counter(_words(messages[key][1]) for key in keys if key not in self._dropped)
        self._dropped.update(keys)
        for key, (_, message) in reversed(messages.items()):
            if key in self._dropped or _is_response(message):
                break
            if gone[words := _words(message)] > 0:
                gone[words] -= 1
                self._copies.add(key)

    def originals(self, messages: Messages) -> Messages:
        return {key: message for key, message in messages.items() if key not in self._copies}


def _words(message: Record) -> tuple[str | None, str]:
    return string(message.get("type")), (text_of(message.get("content")) or "").strip()


def _is_response(message: Record) -> bool:
    return any(message.get(part) for part in ("model", "tokens", "toolCalls"))


def _updated(earlier: Record, message: Record) -> Record:
    """The CLI later rewrites texts and results as it trims the model's context, so the first ones are what happened."""
    calls: dict[object, Record] = {}
    for version in (earlier, message):
        for index, call in enumerate(objects(version.get("toolCalls"))):
            key = string(call.get("id")) or index
            calls[key] = calls.get(key, {}) | call | known(result=calls.get(key, {}).get("result"))
    latest = earlier | {key: value for key, value in message.items() if value is not None}
    return latest | known(content=earlier.get("content") or None, toolCalls=list(calls.values()) or None)


def _session(header: Record, messages: Messages) -> list[Row]:
    session = string(header.get("sessionId"))
    transcript = Transcript(run_id=session)
    if session and header.get("kind") == "subagent":
        task = next((text_of(message.get("content")) for _, message in messages.values()), None)
        transcript.shared |= {"lane": lane_name(task, session[-4:]), "parent_span_id": spawn_id(session)}
    for line, message in messages.values():
        kind, time, text = message.get("type"), instant(message.get("timestamp")), text_of(message.get("content"))
        key = f"gemini {message.get('id')} {time}" if time else None
        if kind == "gemini" and not _is_response(message):
            transcript.say("context", text, line, time, key)  # put in by the CLI, as when it compresses the history
        elif kind == "gemini":
            used = mapping(message, "tokens")
            reply = transcript.reply(string(message.get("model")), line, time, key)
            reply |= known(msg=text, thinking=_thinking(message)) | (_tokens(used) if used else {})
            for index, call in enumerate(objects(message.get("toolCalls"))):
                _read_call(transcript, call, line, time, key and f"{key} {index}")
        elif kind == "error":
            transcript.say("system", None, line, time, key)["error"] = text or "error"
        elif kind in ("info", "warning"):
            transcript.say("system", text, line, time, key)
        elif kind != "user":
            transcript.keep(message, line, time)
        elif text or not any("functionResponse" in part for part in objects(message.get("content"))):
            # A user message of function responses only repeats the tools' results.
            speaker = "context" if text and text.startswith("<session_context>") else "user"
            row = transcript.say(speaker, text, line, time, key)
            attach(row, gemini.message("user", objects(message.get("content"))).attachments)
        # The CLI itself answers a command, and says when a request was cancelled or failed.
        if kind in ("error", "info", "warning") or (kind == "user" and text and text.startswith(("/", "!"))):
            transcript.owed_a_reply = None
    return finished(transcript)


def _tokens(used: Record) -> Row:
    prompt, tool, output, thoughts = (count(used.get(key)) or 0 for key in ("input", "tool", "output", "thoughts"))
    return usage_fields(gemini_usage(prompt, tool, output, thoughts, used.get("cached")))


def _thinking(message: Record) -> str | None:
    thoughts = (
        map(string, (each.get("subject"), each.get("description"))) for each in objects(message.get("thoughts"))
    )
    return "\n".join(": ".join(filter(None, parts)) for parts in thoughts) or None


def _read_call(transcript: Transcript, call: Record, line: int, time: Time, key: str | None) -> None:
    call_id, status, ended = string(call.get("id")), call.get("status"), instant(call.get("timestamp"))
    row = transcript.call(call_id, string(call.get("name")), call.get("args"), line, time, key)
    if agent := string(call.get("agentId")):
        row["span_id"] = spawn_id(agent)
    if status not in ("success", "error", "cancelled") and call.get("result") is None:
        return
    # A rewritten result holds the responses to all the calls of its turn.
    responses = [mapping(part, "functionResponse") for part in objects(call.get("result"))]
    own = [response for response in responses if response.get("id") == call_id] or responses
    response = mapping(own[0], "response") if own else {}
    output = response.get("output", response or call.get("result"))
    transcript.answer(call_id, output, line, ended)
    attach(row, gemini.message("tool", objects(call.get("result"))).attachments)
    if ended == time:  # older versions write a call with no text before it only once it has ended
        row.pop("duration_ms", None)
    if status == "cancelled":
        row["status"] = "cancelled"
    elif status == "error":
        row["error"] = error_message(response.get("error")) or "the tool failed"
    elif row["tool"] == "run_shell_command":
        row |= _shell_outcome(string(output) or "")


def _shell_outcome(report: str) -> Row:
    """The shell tool succeeds whatever became of its command, and tells that only in words."""
    if stopped := _STOPPED.match(report):
        return {"error": stopped[1]} if stopped[2] else {"status": "cancelled"}
    if (signal := _SIGNAL.search(report)) and signal[1] != "0":
        return {"error": f"killed by signal {signal[1]}"}
    if exited := _EXIT_CODE.match(report):
        printed = exited[1].removesuffix("\nError: (none)").removeprefix("<untrusted_context>\n")
        return known(error=exit_error(int(exited[2]), printed.removeprefix("Output: ").removesuffix("(empty)")))
    return {}
