"""Tells a person why a replay stopped."""

import re
from collections.abc import Iterator

from runlane.capturing.player import Stop
from runlane.compare.words import FieldChange, Words
from runlane.model.shell import command_line
from runlane.views.style import printable

_MOST_CHANGES = 5
_CONTEXT, _LONGEST_EDIT, _MOST_EDITS = 40, 300, 8
#: Text that is new on every run: a time, a date, a UUID, a temporary folder, a long hex id, epoch seconds.
_FLEETING = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    r"\d{4}-\d\d-\d\d",
    r"\d\d?:\d\d:\d\d[\d.]*",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"/tmp/[\w.-]+",
    r"\b1\d{9,18}(\.\d+)?\b",
    r"\b(0x)?[0-9a-f]{8,}\b",
)


def stop_text(stop: Stop) -> str:
    """A message whose later lines are indented. Recorded words are `[-so-]`, and new ones `{+so+}`."""
    lines = [f"the replay stopped at request {stop.number:,}, and sent nothing for it: {stop.reason}"]
    if stop.place:
        lines.append(f"{'against the nearest' if stop.changes else 'recorded at'}: {stop.place}")
    lines += (f"  {change.field}: {''.join(_edits(change.words))}" for change in stop.changes[:_MOST_CHANGES])
    if len(stop.changes) > _MOST_CHANGES:
        lines.append(f"  and {len(stop.changes) - _MOST_CHANGES:,} more")
    if patterns := _fleeting(stop.changes):
        flags = " ".join(command_line(["--ignore", pattern]) for pattern in patterns)
        lines.append(f"hint: only a time or an id differs; add {flags}")
    else:
        lines.append("hint: --live sends the requests that the recording cannot answer")
    return "\n  ".join(map(printable, lines))


def _edits(words: Words) -> Iterator[str]:
    for at, (how, text) in enumerate(words[: 3 * _MOST_EDITS]):
        if how != "equal":
            text = text if len(text) <= _LONGEST_EDIT else f"{text[:_LONGEST_EDIT]}..."
            yield f"[-{text}-]" if how == "removed" else f"{{+{text}+}}"
        elif len(text) > 2 * _CONTEXT:
            yield f"{text[: _CONTEXT if at else 0]}...{text[-_CONTEXT:] if at + 1 < len(words) else ''}"
        else:
            yield text
    if len(words) > 3 * _MOST_EDITS:
        yield "..."


def _fleeting(changes: list[FieldChange]) -> list[str]:
    """The fewest patterns that account for all of the changes, or none if something else differs too."""

    def account_for_all(patterns: list[str]) -> bool:
        anything = re.compile("|".join(patterns) or "(?!)")
        return all(anything.sub("*", str(each.old)) == anything.sub("*", str(each.new)) for each in changes)

    needed = list(_FLEETING)
    if not account_for_all(needed):
        return []
    for pattern in reversed(_FLEETING):
        if account_for_all(fewer := [each for each in needed if each != pattern]):
            needed = fewer
    return needed
