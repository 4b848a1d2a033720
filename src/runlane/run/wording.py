"""What a result or an error says in words, and when two calls are nearly the same."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from xxhash import xxh3_64_intdigest

from runlane.model import jsontext
from runlane.model.calls import arguments
from runlane.model.values import as_text

# Only the start counts, as a file or a search result may well mention an error further down.
_ERROR_TEXT = r"""(?:["'\s]|\\[nrt"]|(?:\x1b|\\u001[bB])\[[\d;]*m){0,8}(?:
    (?i:(?:tool\ |api\ |http\ )?error|exception|fatal|failed)(?:\ ?\d{3})?\ ?:
  | Error\ (?:code|while|when|executing|calling|invoking|running|fetching|reading|occurred)\b
  | An\ error\ occurred\b | Failed\ to\b | Traceback\ \(most\ recent\ call\ last\)
  | (?:[a-z_]+\.){0,4}[A-Z]\w{0,40}(?:Error|Exception)(?::\ |\()
  | (?:HTTP(?:/[\d.]+)?\ [45]\d\d|[45]\d\d\ (?:Client|Server)\ Error)\b
  | \{(?:\s|\\n)*\\?"(?:(?:ok|success)\\?":\s*false|status\\?":\s*\\?"(?:error|failed)\\?"|error\\?":\s*\\?"[^"\\])
)"""
_OVERFLOW = (
    r"(?i)context[ _](length|window|limit)|prompt is too long|input is too long|ContextWindowExceeded"
    r"|exceeds the maximum number of tokens"
)
#: The longest phrase that can be said again in other words, in characters. A longer text is a document.
LONGEST_PHRASE = 150
#: How much of a result is looked at, which leaves room for an echo, and how much of the rest is digested.
_SAMPLE, _DIGESTED = 400, 100
_DIGITS = b"0123456789"


@cache
def _error_start() -> Callable[[str], object]:
    """Patterns are compiled late, as each takes a millisecond."""
    return re.compile(_ERROR_TEXT, re.VERBOSE | re.ASCII).match


@cache
def may_read_as_error() -> Callable[[Any], object]:
    """A test of a value's JSON bytes, which spares decoding. It fails only for a text that begins well."""
    return re.compile(rb'[^"]|' + _ERROR_TEXT.encode(), re.VERBOSE).match


def reads_as_error(result: Any) -> bool:
    if type(result) is str:
        return _error_start()(result) is not None
    return isinstance(result, dict) and (
        result.get("ok") is False or result.get("success") is False or result.get("status") in ("error", "failed")
    )


def is_overflow(error: str) -> bool:
    """Whether a provider refused a request as too long for its model."""
    return re.search(_OVERFLOW, error) is not None


def phrases(args: Any) -> dict[str, str]:
    """The arguments that are a few words, such as a query or a command, by their names."""
    if not isinstance(args, dict):
        return {"": args} if _is_phrase(args) else {}
    return {key: value for key, value in args.items() if _is_phrase(value)}


def _is_phrase(value: Any) -> bool:
    return type(value) is str and len(value) <= LONGEST_PHRASE and " " in value


def without_echo(result: Any, echoes: Iterable[str], most: int) -> str:
    """The first `most` characters of a result, less the phrases of its call that it repeats."""
    text = as_text(result)[:most]
    for phrase in echoes:
        text = text.replace(phrase, "")
    return text


def likeness(tool: str, args: Any, result: Any) -> int:
    """A digest that is equal for calls that differ only in their phrases, and whose results begin alike.

    It is 0 for a call with no phrase, and for an empty result, which is how many tools say that they did their work.
    """
    args = arguments(args)
    if not (worded := phrases(args)) or not (text := without_echo(result, worded.values(), _SAMPLE).strip()):
        return 0
    rest = sorted((key, value) for key, value in args.items() if key not in worded) if isinstance(args, dict) else []
    start = text.encode(errors="replace").translate(None, _DIGITS)[:_DIGESTED]
    return xxh3_64_intdigest(jsontext.encode([tool, rest]) + start)
