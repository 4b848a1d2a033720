"""Whether a Hermes tool call failed. Hermes marks only some failures, so its result has to be read."""

import json
import re

from runlane.formats.rows import Row, exit_error, known
from runlane.formats.values import error_message, mapping, string

_UNTRUSTED = re.compile(r"<untrusted_tool_result[^>]*>\n.*?\n\n", re.DOTALL)
_FAILED = re.compile(r"Error executing tool|Error: |Tool '.*' does not exist")
_NOT_RUN = re.compile(r"\[?Tool execution (cancelled|skipped)|Skipped: ")


def judge(row: Row) -> Row:
    """Give a row the outcome that its output tells of, and return it."""
    if told := outcome(row.get("output")):
        row.pop("error", None)  # a call that Hermes skipped has a result that flags itself, too
    row |= told
    return row


def outcome(result: object) -> Row:
    """The `error` or `status` that a tool's result, as text or parsed, gives its row. Empty if the call succeeded."""
    if isinstance(result, str):
        wrapper = _UNTRUSTED.match(result)
        text = result[wrapper.end() if wrapper else 0 :].lstrip()
        if _NOT_RUN.match(text):
            return {"status": "cancelled"}
        if _FAILED.match(text):
            return {"error": text.removesuffix("</untrusted_tool_result>").rstrip()}
        try:
            # Hermes may append a warning to the JSON.
            result = json.JSONDecoder().raw_decode(text)[0]
        except (ValueError, RecursionError):
            return {}
    fields = mapping(result)
    error = error_message(fields.get("error"))
    if fields.get("status") == "cancelled" or _NOT_RUN.match(error or ""):
        return {"status": "cancelled"}
    if error is None and fields.get("success") is False:
        error = string(fields.get("message")) or "the tool failed"
    # Hermes explains an exit code that is no failure, such as that of a grep which finds nothing.
    if error is None and not fields.get("exit_code_meaning"):
        error = exit_error(fields.get("exit_code"), fields.get("output"))
    return known(error=error)
