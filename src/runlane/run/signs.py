"""Quick looks at a logged value: what a result or an error says in words, and when two calls are nearly the same."""

import re
from typing import Any

from xxhash import xxh3_64_intdigest

from runlane.model import jsontext
from runlane.model.calls import arguments
from runlane.model.values import as_text

# Only the start counts, as a file or a search result may well mention an error further down.
_ERROR_TEXT = re.compile(
    r"""(?:["'\s]|\\[nrt"]){0,8}(?:
        (?i:(?:tool\ |api\ |http\ )?error|exception|fatal|failed)(?:\ ?\d{3})?\ ?:
      | Error\ (?:code|while|when|executing|calling|invoking|running|fetching|reading|occurred)\b
      | An\ error\ occurred\b | Failed\ to\b | Traceback\ \(most\ recent\ call\ last\)
      | (?:[a-z_]+\.){0,4}[A-Z]\w{0,40}(?:Error|Exception)(?::\ |\()
      | (?:HTTP(?:/[\d.]+)?\ [45]\d\d|[45]\d\d\ (?:Client|Server)\ Error)\b
      | \{(?:\s|\\n)*\\?"(?:(?:ok|success)\\?":\s*false|status\\?":\s*\\?"(?:error|failed)\\?"|error\\?":\s*\\?"[^"\\])
    )""",
    re.VERBOSE,
)
_OVERFLOW = re.compile(
    r"context[ _](length|window|limit)|prompt is too long|input is too long|ContextWindowExceeded"
    r"|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
#: The longest phrase that can be said again in other words, in characters. A longer text is a document.
_LONGEST_PHRASE = 200
_RESULT_SAMPLE = 2000
_DIGITS = b"0123456789"


def holds_history(value: Any) -> bool:
    """Whether a value has room for a list of messages. A bare `prompt` is a request only if it went to a model."""
    inner = value.values() if isinstance(value, dict) else ()
    return isinstance(value, list) or any(isinstance(each, (list, dict)) for each in inner)


def reads_as_error(result: Any) -> bool:
    if type(result) is str:
        return _ERROR_TEXT.match(result) is not None
    return isinstance(result, dict) and (
        result.get("ok") is False or result.get("success") is False or result.get("status") in ("error", "failed")
    )


def is_overflow(error: str) -> bool:
    """Whether a provider refused a request as too long for its model."""
    return _OVERFLOW.search(error) is not None


def phrases(args: Any) -> dict[str, str]:
    """The arguments that are a few words, such as a query or a command, by their names."""
    if not isinstance(args, dict):
        return {"": args} if _is_phrase(args) else {}
    return {key: value for key, value in args.items() if _is_phrase(value)}


def _is_phrase(value: Any) -> bool:
    return type(value) is str and len(value) <= _LONGEST_PHRASE and " " in value


def without_echo(result: Any, args: Any) -> str:
    """The start of a result, less the phrases of the call that it repeats."""
    text = as_text(result)[: 2 * _RESULT_SAMPLE]
    for phrase in phrases(args).values():
        text = text.replace(phrase, "")
    return text[:_RESULT_SAMPLE]


def likeness(tool: str, args: Any, result: Any) -> int:
    """A digest that is equal for calls which differ only in their phrases, and in the numbers of their results.

    It is 0 for a call with no phrase, and for an empty result, which is how many tools say that they did their work.
    """
    args = arguments(args)
    if not (worded := phrases(args)) or not (text := without_echo(result, args).strip()):
        return 0
    rest = sorted((key, value) for key, value in args.items() if key not in worded) if isinstance(args, dict) else []
    return xxh3_64_intdigest(jsontext.encode([tool, rest]) + text.encode(errors="replace").translate(None, _DIGITS))
