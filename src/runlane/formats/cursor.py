"""Cursor's agent transcripts: prompts, replies and calls, with no results, times, tokens or model."""

import os
import re
from collections.abc import Iterator

from runlane.formats.outcomes import closing
from runlane.formats.rows import Records, Row
from runlane.formats.transcript import Transcript, add_thought
from runlane.formats.values import error_message, mapping
from runlane.messages.content import read_content
from runlane.messages.rows import message_fields
from runlane.model import aliases, rules

_QUERY = re.compile(r"(.*?)<user_query>(.*)</user_query>\s*", re.DOTALL)
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
#: Stands in a reply for its thinking.
_REDACTED = "[REDACTED]"


def translate(records: Records, path: str) -> Iterator[Row]:
    # Only the file's name has the id by which a stream calls the same session.
    session = _SESSION_ID.match(os.path.basename(path))
    transcript = Transcript(run_id=session and session[0])
    for line, record in records:
        content = mapping(record, "message").get("content")
        if record.get("role") == "user":
            said = read_content("user", content)
            if wrapped := _QUERY.fullmatch(said.text):
                said.text = wrapped[2].strip()
                if context := wrapped[1].strip():
                    transcript.say("context", context, line, None)
            transcript.tell("user", said, line, None)
        elif record.get("role") == "assistant":
            said, reply = read_content("assistant", content), transcript.reply(None, line, None)
            if said.text.endswith(_REDACTED):
                said.text = said.text.removesuffix(_REDACTED).strip()
                add_thought(reply, None)
            reply |= message_fields(said)
            for call in said.tool_calls:
                transcript.ask(call, line, None)
        elif record.get("type") != "turn_ended":
            transcript.keep(record, line, None)
        elif record.get("status") != "success":
            why = error_message(record.get("error")) or f"the turn ended: {record.get('status')}"
            fate = (
                {"msg": why, "status": rules.CANCELLED}
                if "aborted" in f"{record.get('status')} {why}"
                else {"error": why}
            )
            transcript.say("system", None, line, None).update(fate)
    rows = transcript.finish()
    if rows and rows[-1].get("status") == rules.CANCELLED:
        rows.append(closing(rows[-1]["source_line"], None, status=rules.INTERRUPTED, **transcript.shared))
    if session and rows:
        rows[-1][aliases.ABRIDGED] = True
    yield from rows
