"""When a tool's result says of itself that the call failed."""

from typing import Any

from runlane.model.loose import parsed
from runlane.model.values import as_text, error_text

FLAGS = ("error", "is_error", "isError")
_SPELLED_EMPTY = ("", "none", "null", "false")
_UNEXPLAINED = "the tool's result is flagged as an error"


def flagged_error(result: Any) -> str | None:
    """The error of a result with a top-level `error`, `is_error` or `isError` that is not empty, and otherwise None.

    The result is an object, or JSON text that spells one.
    """
    if isinstance(result, str) and 'rror"' in result:
        result = parsed(result)
    if not isinstance(result, dict) or not any(_is_set(result.get(flag)) for flag in FLAGS):
        return None
    for key in ("error", "message", "content", "result", "output"):
        if (said := result.get(key)) and said is not True:
            return _sentence(said)
    return _UNEXPLAINED


def _is_set(flag: object) -> bool:
    if isinstance(flag, str):
        return flag.strip().lower() not in _SPELLED_EMPTY
    parts = list(flag.values()) if isinstance(flag, dict) else flag if isinstance(flag, list) else [flag]
    # Fractions are measurements, such as a fit's error.
    return bool(flag) and not all(isinstance(part, float) for part in parts)


def _sentence(said: Any) -> str:
    if isinstance(said, list):  # as MCP's content is
        return "\n".join(as_text(part.get("text", part) if isinstance(part, dict) else part) for part in said)
    return error_text(said)
