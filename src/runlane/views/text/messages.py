"""How a message is drawn, in every view that shows one."""

from collections.abc import Iterator
from typing import Any

from runlane.messages.message import Message, ToolCall, ToolResult
from runlane.messages.read import read_request
from runlane.model import figures
from runlane.model.calls import arguments
from runlane.model.values import as_text, one_line, spelled_arguments
from runlane.views.style import Style, cells, printable, wrap

SPEAKER_LOOKS = {"user": "bold blue", "assistant": "bold green"}
#: How many lines each part gets, unless all is to be shown.
_LINES = {"user": 20, "assistant": 40, "system": 3, "tool": 4, "thinking": 2, "call": 1, "error": 8}
_NARROWEST = 12
_LONGEST_PATH = 44
_LONGEST_GIST = 400


class MessageDrawing:
    """Draws the parts of messages as lines of at most `width` cells, with no indent of their own."""

    def __init__(self, style: Style, full: bool = False, most_lines: int = max(_LINES.values())) -> None:
        self._style, self._full, self._most_lines = style, full, most_lines
        #: Whether anything was left out so far.
        self.has_cut = False

    def message(self, message: Message, width: int) -> Iterator[str]:
        yield from self.words(message, width)
        for call in message.tool_calls:
            yield from self.call(call, width)
        for result in message.tool_results:
            yield from self.result(result, width)

    def labelled(self, message: Message, width: int) -> Iterator[str]:
        """A message beside its role."""
        label = self._style.paint(f"{message.role:11}", SPEAKER_LOOKS.get(message.role, "dim"))
        for at, line in enumerate(list(self.message(message, width - 11)) or [self._style.paint("(empty)", "dim")]):
            yield f"{' ' * 11 if at else label}{line}".rstrip()

    def words(self, message: Message, width: int) -> Iterator[str]:
        """All of a message but its tool calls and results."""
        if message.thinking:
            thinking = message.thinking if self._full else " ".join(message.thinking.split())
            yield from self.text(f"thinking: {thinking}", "thinking", width, "dim")
        if message.text.strip():
            yield from self.text(message.text, message.role, width, "dim" if message.role == "system" else None)
        for each in message.attachments:
            mark = f"[{': '.join(filter(None, (each.kind, each.label)))}]"
            yield self._style.paint(self._style.cut(mark, width), "magenta")

    def call(self, call: ToolCall, width: int) -> Iterator[str]:
        style, arrow = self._style, self._style.sign("→", ">")
        name = style.cut(call.name, max(8, width - 16))
        lead = style.paint(f"{arrow} {name}", "cyan")
        if call.is_malformed:
            lead, name = f"{lead} {style.paint('(not JSON)', 'yellow')}", f"{name} (not JSON)"
        said, room = _spelled(call.arguments, self._full), width - cells(name) - 3
        if "\n" not in said and len(said) <= room and cells(printable(said)) <= room:
            yield f"{lead} {printable(said)}".rstrip()
        elif self._full:
            yield lead
            yield from (f"    {line}".rstrip() for line in self.text(said, "call", width - 4))
        else:
            self.has_cut = True
            yield f"{lead} {style.cut(said, room)}"

    def result(self, result: ToolResult, width: int) -> Iterator[str]:
        look = "red" if result.is_error else "dim"
        lines = self.text(
            unquoted(result.text).rstrip() or "(empty)", "error" if result.is_error else "tool", width - 4, look
        )
        for at, line in enumerate(lines):
            sign = " " if at else self._style.sign("✗", "!") if result.is_error else self._style.sign("←", "<")
            yield f"  {self._style.paint(sign, look)} {line}".rstrip()

    def text(self, text: str, part: str, width: int, look: str | None = None) -> Iterator[str]:
        text, width, most = text.strip("\n"), max(width, _NARROWEST), min(_LINES[part], self._most_lines)
        shown = text if self._full else text[: 2 * width * (most + 2)]
        lines = wrap(shown, width)
        # One more line takes no more room than saying that it was left out.
        if self._full or (len(lines) <= most + 1 and len(shown) == len(text)):
            yield from (self._style.paint(line, look) for line in lines)
            return
        self.has_cut = True
        yield from (self._style.paint(line, look) for line in lines[:most])
        breaks = text.count("\n")
        size = figures.count(breaks + 1, "line") if breaks > most else figures.count(len(text), "character")
        yield self._style.paint(self._style.cut(f"{self._style.sign('…', '...')} {size} in all", width), "dim")


def gist(message: Message) -> str:
    """A message on one line: its words, its tool calls and its results."""
    parts = [
        one_line(message.text, _LONGEST_GIST),
        *(f"{call.name}({_spelled(call.arguments, False)})" for call in message.tool_calls),
        *(one_line(unquoted(result.text), _LONGEST_GIST) for result in message.tool_results),
        *(f"[{each.kind}]" for each in message.attachments),
    ]
    return " ".join(filter(None, parts)) or ("(thinking)" if message.thinking else "")


def history_gist(args: Any) -> str | None:
    """How the messages in a call's arguments end, which is what the model had to answer. None if there are none."""
    request = read_request(args)
    if request is None or not (messages := request.messages):
        return None
    last = f"{messages[-1].role}: {gist(messages[-1])}"
    return last if len(messages) == 1 else f"{len(messages):,} messages, the last from {last}"


def _spelled(args: Any, full: bool) -> str:
    """A call's arguments: on one line or, in full, with each text as it was written."""
    if not isinstance(args, dict):
        return "" if args is None else as_text(args) if full else spelled_arguments(args)
    if not full:
        return spelled_arguments({key: _short(value) for key, value in args.items()})
    texts = [
        f"{key}:\n{value}" if isinstance(value, str) and "\n" in value else f"{key}={as_text([value])[1:-1]}"
        for key, value in args.items()
    ]
    return ("\n" if sum(map(len, texts)) > 60 or any("\n" in each for each in texts) else ", ").join(texts)


def _short(value: Any) -> Any:
    """A path tells most at its end."""
    is_long_path = isinstance(value, str) and value.startswith("/") and len(value) > _LONGEST_PATH and " " not in value
    return f"...{value[3 - _LONGEST_PATH :]}" if is_long_path else value


def unquoted(text: str) -> str:
    """Programs pass a tool's text through `json.dumps`, which hides its line breaks."""
    inner = arguments(f"[{text}]") if text.startswith('"') and text.endswith('"') else None
    return inner[0] if isinstance(inner, list) and len(inner) == 1 else text
