"""The parts of a message as the page draws them: first masked, then cut, and only then parsed."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from runlane.messages.message import Message, ToolCall, ToolResult
from runlane.model import figures
from runlane.model.calls import arguments
from runlane.model.jsontext import says_the_same
from runlane.model.loose import first, mapping, string
from runlane.model.values import as_text, one_line, spelled_arguments
from runlane.run.sharing import Sharing
from runlane.views.html.chat.edits import GAP, THE_PATCH, DiffLine, FileEdit, changed_span, file_edits
from runlane.views.html.chat.markdown import markdown_tree
from runlane.views.html.fitting import Fitter, fair_share
from runlane.views.html.limits import NO_LIMIT
from runlane.views.style import printable
from runlane.views.text.messages import unquoted

Data = dict[str, Any]

_LONGEST_GIST = 200
_NOT_BREAKS = re.compile(r"[^\n\t]+")
#: The arguments that say best what a call does, the most telling first.
_TELLING = ("command", "cmd", "pattern", "query", "file_path", "absolute_path", "path", "url", "description")
_TASK_TEXT = ("content", "step", "description")
_MOST_TASKS = 50


def visible(text: str) -> str:
    """`text` with its control characters spelled out, but for tabs and line breaks."""
    return _NOT_BREAKS.sub(lambda found: printable(found[0]), text.replace("\r\n", "\n"))


def present(**members: Any) -> Data:
    """A pack leaves out what is empty."""
    return {key: value for key, value in members.items() if value}


def sizes(message: Message) -> Iterator[int]:
    """The length of each text that `MessageParts` gives room to. Words come twice: as written, and parsed."""
    yield from (len(message.text), len(message.text), len(message.thinking))
    yield from (len(as_text(call.arguments)) for call in message.tool_calls)
    yield from (len(result.text) for result in message.tool_results)


class MessageParts:
    """Each text gets `room` characters. `fitter.cuts` counts those that were longer."""

    def __init__(self, sharing: Sharing, room: int) -> None:
        self._sharing, self._room, self.fitter = sharing, room, Fitter(sharing.value)

    def message(self, message: Message, is_markdown: bool = True) -> Data:
        text = self._text(self._masked_words(message.text.lstrip("\n").rstrip()))
        return present(
            text=text,
            tree=is_markdown and markdown_tree(text, visible),
            thinking=self.text(message.thinking),
            attachments=[self.line(": ".join(filter(None, (each.kind, each.label)))) for each in message.attachments],
            calls=[self.call(call) for call in message.tool_calls],
            results=[self.result(result) for result in message.tool_results],
        )

    def call(self, call: ToolCall) -> Data:
        given = self.arguments(call)
        edits, rest = file_edits(call.name, given)
        tasks = _tasks(rest)
        done = f"{sum(status == 'completed' for status, _ in tasks):,} of {len(tasks):,} done" if tasks else ""
        rooms = fair_share([sum(len(line.text) + 1 for line in each.lines) for each in edits], self._room)
        return present(
            name=self.line(self._sharing.name(call.name)),
            gist=self.line(done or _gist(rest, edits)),
            arguments=rest not in (None, {}, "") and [self.value(rest)],
            edits=[self._edit(each, rooms) for each in edits],
            tasks=[[self.line(status), self.line(text)] for status, text in tasks],
            is_malformed=call.is_malformed,
        )

    def arguments(self, call: ToolCall) -> Any:
        """A call's arguments, masked. They stay text where parsing has respelled a number or lost a repeated key."""
        is_parsed = call.written and isinstance(call.arguments, (dict, list))
        if not is_parsed or says_the_same(call.written.encode(errors="replace"), call.arguments):
            return self._sharing.value(call.arguments)
        # Fitting finds the secrets that escapes hide in such a text.
        return Fitter(self._sharing.value).fit(self._sharing.value(call.written), NO_LIMIT)

    def result(self, result: ToolResult, is_markdown: bool = False) -> Data:
        text = unquoted(result.text)
        # In JSON, a secret may be known only by its key, or be hidden behind escapes.
        if (value := arguments(text)) is not text and (masked := self._sharing.value(value)) != value:
            as_logged = self._sharing.value(text)
            text = as_logged if arguments(as_logged) == masked else as_text(masked)
        name = result.name and self.line(self._sharing.name(result.name))
        text = self._text(self._masked_words(text.rstrip())) if is_markdown else self.text(text.rstrip())
        tree = is_markdown and markdown_tree(text, visible)
        return {"text": text} | present(tree=tree, name=name, is_error=result.is_error)

    def text(self, text: str) -> str:
        return text and self._text(self._sharing.value(text))

    def line(self, text: str) -> str:
        """The start of a text, on one line."""
        masked = one_line(self._sharing.value(text), _LONGEST_GIST + 1)
        return printable(masked[:_LONGEST_GIST]) + "…" * (len(masked) > _LONGEST_GIST)

    def value(self, masked: Any) -> Any:
        return _all_visible(self.fitter.fit(masked, self._room))

    def _text(self, masked: str) -> str:
        return visible(self.fitter.cut(masked, self._room))

    def _masked_words(self, text: str) -> str:
        """Markdown's escapes, as in `ghp\\_abc`, hide a secret from the masker, and then fall away."""
        masked: str = self._sharing.value(text)
        if "\\" not in masked and "&" not in masked:
            return masked
        from markdown_it.common.utils import unescapeAll

        plain = unescapeAll(masked)
        safe: str = masked if plain == masked else self._sharing.value(plain)
        return masked if safe == plain else safe

    def _edit(self, edit: FileEdit, room: int) -> Data:
        signs = [line.sign for line in edit.lines]
        lines: list[DiffLine] = []
        for at, line in enumerate(edit.lines):
            if room <= 0:
                lines.append(DiffLine(GAP, f"[cut: {figures.count(len(edit.lines) - at, 'more line')}]"))
                self.fitter.cuts += 1
                break
            lines.append(DiffLine(line.sign, visible(self.fitter.cut(line.text.removesuffix("\r"), room))))
            room -= len(line.text) + 1
        return {
            "path": self.line(edit.path),
            "verb": edit.verb,
            "added": signs.count("+"),
            "removed": signs.count("-"),
            "lines": list(_with_changes(lines)),
        }


def _with_changes(lines: Sequence[DiffLine]) -> Iterator[Sequence[str]]:
    """Each line's sign and text. Where lines replace as many others, the text is split around what changed."""
    for is_change, members in groupby(lines, lambda line: line.sign in "+-"):
        stretch = list(members)
        half = len(stretch) // 2
        is_paired = is_change and [line.sign for line in stretch] == ["-"] * half + ["+"] * half
        for at, (sign, text) in enumerate(stretch):
            start, end = changed_span(text, stretch[at - half].text) if is_paired else (0, 0)
            stop = len(text) - end
            is_alike = (text[:start] + text[stop:]).strip()
            yield [sign, text[:start], text[start:stop], text[stop:]] if is_alike else [sign, text]


def _gist(given: Any, edits: Sequence[FileEdit]) -> str:
    """The files that a call edits, within any command that stands around them; or else its most telling argument."""
    told, paths = _telling(given), ", ".join(each.path for each in edits)
    return told.replace(THE_PATCH, paths) if edits and THE_PATCH in told else paths or told


def _telling(given: Any) -> str:
    if not isinstance(given, dict):
        return "" if given is None else as_text(given)
    telling = next((given[key] for key in _TELLING if given.get(key)), None)
    if isinstance(telling, list) and all(isinstance(word, str) for word in telling):
        return " ".join(telling)
    return telling if isinstance(telling, str) else spelled_arguments(given)


def _tasks(given: Any) -> list[tuple[str, str]]:
    """The status and text of each entry, if a call sets a to-do list."""
    listed = given.get("todos") or given.get("plan") if isinstance(given, dict) else None
    if not isinstance(listed, list) or len(listed) > _MOST_TASKS:
        return []
    found = [(string(each.get("status")), string(first(each, *_TASK_TEXT))) for each in map(mapping, listed)]
    tasks = [(status, text) for status, text in found if status and text]
    return tasks if len(tasks) == len(listed) else []


def _all_visible(value: Any) -> Any:
    if isinstance(value, dict):
        return {visible(key): _all_visible(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_all_visible, value))
    return visible(value) if isinstance(value, str) else value
