"""The files that Hermes Agent writes: session exports, trace exports and training trajectories."""

import re
from collections import defaultdict
from collections.abc import Iterator

from runlane.formats.hermes_results import judge
from runlane.formats.hermes_sessions import Session, translate_sessions
from runlane.formats.openai_chat import read_message
from runlane.formats.rows import Records, Row, known, other
from runlane.formats.transcript import Transcript
from runlane.formats.values import Record, instant, mapping, non_negative, objects, parsed, string
from runlane.messages.content import read_tool_call

_SPEAKERS = {"human": "user", "system": "system"}


def translate(records: Records, path: str) -> Iterator[Row]:
    sessions: list[Session] = []
    traces: dict[str | None, Transcript] = defaultdict(Transcript)
    for position, (line, record) in enumerate(records, 1):
        if "conversations" in record:
            yield from _trajectory(record, f"run-{position}", line)
        elif "messages" in record:
            sessions.append((line, record, [(line, message) for message in objects(record["messages"])]))
        elif "parentUuid" in record and "message" in record:
            # A trace export stamps every record with the time of the export, so its times are left out.
            session = string(record.get("sessionId"))
            traces[session].shared = known(run_id=session)
            read_message(traces[session], mapping(record, "message"), None, line, None)
        else:
            yield other(record, line)
    sessions.sort(key=lambda session: non_negative(session[1].get("started_at")) or 0)
    yield from translate_sessions(sessions)
    for transcript in traces.values():
        yield from _judged(transcript)


def _judged(transcript: Transcript) -> Iterator[Row]:
    return (judge(row) for row in transcript.finish())


def _trajectory(run: Record, run_id: str, line: int) -> Iterator[Row]:
    transcript, model = Transcript(run_id=run_id), string(run.get("model"))
    for turn in objects(run["conversations"]):
        speaker, text = string(turn.get("from")) or "unknown", string(turn.get("value")) or ""
        if speaker == "gpt":
            spoken, thoughts = _split(text, "think")
            said, calls = _split(spoken, "tool_call")
            thinking = "\n".join(filter(None, thoughts))
            transcript.reply(model, line, None).update(known(msg=said or None, thinking=thinking or None))
            for call in calls:
                transcript.ask(read_tool_call(mapping(parsed(call)) or {"arguments": call}), line, None)
        elif speaker == "tool":
            for response in _split(text, "tool_response")[1] or [text]:
                transcript.answer(None, mapping(parsed(response)).get("content", response), line, None)
        else:
            transcript.say(_SPEAKERS.get(speaker, speaker), text, line, None)
    # The one time in a trajectory is when it was saved.
    ending = known(kind="span", name="end of run", error="not completed" if run.get("completed") is False else None)
    transcript.add(ending, line, instant(run.get("timestamp")))
    return _judged(transcript)


def _split(text: str, tag: str) -> tuple[str, list[str]]:
    """The text outside a tag, and what each of its occurrences holds. One that is never closed runs to the end."""
    parts = re.split(f"<{tag}>(.*?)(?:</{tag}>|$)", text, flags=re.DOTALL)
    return "".join(parts[::2]).strip(), [part.strip() for part in parts[1::2]]
