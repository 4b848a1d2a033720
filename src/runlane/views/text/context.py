"""All that a model was given at one call."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from runlane.conversation.changes import same_start
from runlane.conversation.context import Context, Marked, whole_text
from runlane.model import figures
from runlane.model.values import one_line
from runlane.views.style import Style, printable, table, wrap
from runlane.views.text.chat import WIDEST, call_notes
from runlane.views.text.messages import MessageDrawing, gist
from runlane.views.view import View

_SIGNS = {"same": (" ", None), "added": ("+", "green"), "changed": ("~", "yellow"), "dropped": ("-", "red")}
_LEAD_IN = 20


class Given(View):
    """A call's messages and tools, marked against the call before, and what fills its context."""

    def __init__(self, context: Context, full: bool = False) -> None:
        self.context, self._full = context, full

    def lines(self, style: Style) -> Iterator[str]:
        context, width = self.context, min(style.width, WIDEST)
        step, parts = context.step, MessageDrawing(style, self._full, most_lines=8)
        yield style.paint(style.cut(f"What call #{context.number} was given", width), "bold")
        yield style.paint(printable(f"{step.file}:{step.line}"), "dim")
        yield from wrap(", ".join([step.shape.model or step.name, *call_notes(step)]), width)
        yield from wrap(self._against(), width)
        if context.tools is not None:
            names = [f"{_SIGNS[how][0].strip() * bool(context.before)}{tool.name}" for how, tool in context.tools]
            yield from wrap(f"tools: {', '.join(names) or 'none'}", width)
        yield ""
        for each in context.messages:
            sign = style.paint(*_SIGNS[each.how])
            yield from (f"{sign} {line}".rstrip() for line in self._message_lines(each, parts, style, width - 2))
        if fill := context.fill():
            whole = sum(fill.values())
            rows = [[f"  {name}", f"~{tokens:,}", f"{tokens / whole:.0%}"] for name, tokens in fill.items()]
            yield ""
            yield from table(["What fills the context", "tokens", "share"], rows, style)
        if parts.has_cut:
            yield style.paint("--full shows what was cut.", "dim")

    def _against(self) -> str:
        context = self.context
        if not (context.is_exact or context.messages):
            return "The log does not hold what this call was given."
        counts = Counter(each.how for each in context.messages)
        told = ", ".join(f"{counts[how]:,} {how}" for how in ("added", "changed", "dropped") if counts[how])
        size = figures.count(len(context.messages) - counts["dropped"], "message")
        said = f"{size}. It is the first call of its thread."
        if context.before:
            said = f"{size}. Since the call before, at line {context.before.line}: {told or 'no message changed'}."
        if context.lacks_start:
            return f"{said} It was also given earlier messages, which the provider kept and the log does not hold."
        return said if context.is_exact else f"{said} The log holds no request, so these are the rows before the call."

    def _message_lines(self, marked: Marked, parts: MessageDrawing, style: Style, width: int) -> Iterator[str]:
        message = marked.message
        if self._full or marked.how == "added":
            yield from parts.labelled(message, width)
        else:
            said = gist(message)
            parts.has_cut |= len(said) > width - 11
            yield style.paint(style.cut(f"{message.role:11}{said}", width), "dim")
        if marked.was:
            texts = whole_text(marked.was), whole_text(message)
            start = max(0, same_start(*texts) - _LEAD_IN)
            for label, look, text in zip(("was", "now"), ("red", "green"), texts):
                excerpt = style.sign("…", "...") * bool(start) + one_line(text[start:], width)
                yield f"  {style.paint(f'{label:9}', look)}{style.cut(excerpt, width - 11)}"

    def data(self) -> dict[str, Any]:
        context, before = self.context, self.context.before
        messages = [
            {"change": how, **msgspec.to_builtins(message), **({"was": msgspec.to_builtins(was)} if was else {})}
            for how, message, was in context.messages
        ]
        return {
            "call": context.number,
            "file": context.step.file,
            "line": context.step.line,
            "before": before and {"file": before.file, "line": before.line},
            "is_exact": context.is_exact and not context.lacks_start,
            "messages": messages,
            "tools": context.tools and [{"change": how, **msgspec.to_builtins(tool)} for how, tool in context.tools],
            "tokens": context.tokens or None,
            "fill": context.fill(),
        }
