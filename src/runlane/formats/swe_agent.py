"""Trajectories of SWE-agent (a list of actions) and of mini-swe-agent (chat messages): one document per run."""

import re
from collections.abc import Iterator

from runlane.formats.openai_chat import read_message
from runlane.formats.rows import Records, Row, exit_error, known, other, reported_total, tokens, usage_tokens
from runlane.formats.transcript import Time, Transcript, priced_in_total
from runlane.formats.values import Record, instant, mapping, non_negative, objects, parsed, string, text_of
from runlane.messages import openai_chat
from runlane.messages.read import read_reply
from runlane.messages.rows import message_fields, reply_fields

_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")


def translate(records: Records, path: str) -> Iterator[Row]:
    for position, (line, run) in enumerate(records, 1):
        if "trajectory" not in run and "messages" not in run:
            yield other(run, line)
            continue
        info, run_id = mapping(run, "info"), string(run.get("instance_id")) or f"run-{position}"
        config = mapping(parsed(run.get("replay_config")), "agent", "model") or mapping(info, "config", "model")
        model = string(config.get("name")) or string(config.get("model_name"))
        transcript = Transcript(run_id=run_id)
        if "trajectory" in run:
            _read_actions(transcript, run, model, line)
        else:
            _read_messages(transcript, objects(run["messages"]), model, line)
        rows = transcript.finish()
        ending = transcript.add(known(kind="span", name="end of run", model=model, **_ending(info, rows)), line, None)
        yield from priced_in_total([*rows, ending | known(started_at=rows[-1].get("started_at") if rows else None)])
        yield from reported_total(_reported(info), [*rows, ending], line, run_id=run_id)


def _reported(info: Record) -> Row:
    return known(cost_usd=non_negative(mapping(info, "model_stats").get("instance_cost")) or None)


def _ending(info: Record, rows: list[Row]) -> Row:
    """How the run ended, and those of its totals that no row holds already."""
    status, stats = string(info.get("exit_status")), mapping(info, "model_stats")
    submitted = status is None or status.lower().startswith("submitted")
    ending = known(
        msg=f"run ended: {status}" if status else None,
        output=string(info.get("submission")),
        error=None if submitted else status,
    )
    if not any("output_tokens" in row for row in rows):
        ending |= tokens(stats.get("tokens_sent"), stats.get("tokens_received"))
    if not any("cost_usd" in row for row in rows):
        ending |= _reported(info)
    return ending


def _read_actions(transcript: Transcript, run: Record, model: str | None, line: int) -> None:
    tasks = [entry for entry in objects(run.get("history")) if entry.get("role") == "user" and not entry.get("is_demo")]
    if tasks:
        transcript.say("user", text_of(tasks[0].get("content")), line, None)
    for step in objects(run["trajectory"]):
        transcript.reply(model, line, None).update(known(msg=string(step.get("thought"))))
        if action := (string(step.get("action")) or "").strip():
            tool, *rest = action.split(None, 1)
            transcript.call(None, tool, rest[0] if rest else None, line, None)
            call = transcript.answer(None, step.get("observation"), line, None)
            if took := non_negative(step.get("execution_time")):
                call["duration_ms"] = round(took * 1000, 3)


def _read_messages(transcript: Transcript, messages: list[Record], model: str | None, line: int) -> None:
    for message in messages:
        extra, text = mapping(message, "extra"), text_of(message.get("content"))
        time = instant(extra.get("timestamp", message.get("timestamp")))
        if message.get("role") == "assistant" or message.get("object") == "response":
            _read_response(transcript, message, model, line, time)
        elif message.get("role") == "exit":
            if transcript.waiting():  # the command that submits is answered by the end of the run
                transcript.answer(None, None, line, None)
        else:
            if "response" in extra:  # a reply that could not be parsed is kept on the message that says so
                _read_response(transcript, {"extra": extra}, model, line, time)
            if message.get("role") == "user" and transcript.waiting():
                row: Row | None = transcript.answer(None, text, line, time)
            else:
                row = read_message(transcript, message, model, line, time)
            stated = _RETURN_CODE.search((text or "")[:200])
            code = extra.get("returncode", int(stated[1]) if stated else None)
            if row is not None and row["kind"] == "tool_call":
                row |= known(output=string(extra.get("raw_output")))
                row |= known(error=exit_error(code, extra.get("exception_info") or extra.get("raw_output")))


def _read_response(transcript: Transcript, message: Record, model: str | None, line: int, time: Time) -> None:
    extra = mapping(message, "extra")
    response = mapping(extra, "response") or message
    whole = read_reply(response)
    said = whole.message if whole and response is message else openai_chat.message("assistant", message)
    reply = transcript.reply(string(response.get("model")) or model, line, time)
    reply |= reply_fields(whole) if whole else usage_tokens(response.get("usage"))
    reply |= message_fields(said) | known(cost_usd=non_negative(extra.get("cost")) or None)
    if said.tool_calls:
        for call in said.tool_calls:
            transcript.ask(call, line, time)
        return
    # Without tool calls, a command is the one code block of a reply.
    commands = [action.get("command") for action in objects(extra.get("actions"))] or _COMMAND.findall(said.text)
    if len(commands) == 1:
        transcript.call(None, "bash", {"command": commands[0]}, line, time)
