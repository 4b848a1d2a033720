"""Threads as a transcript."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from runlane.conversation.threads import COMPACTION
from runlane.conversation.transcript import Dialogue, Edited, Entry, Said, ToolUse, Turn
from runlane.diagnose.warnings import WarningFinding
from runlane.model import figures, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.totals import MONEY
from runlane.run.step import Step
from runlane.run.totals import totals
from runlane.views.style import STATUS_COLOURS, Style, cells, printable, wrap
from runlane.views.text.messages import SPEAKER_LOOKS, MessageDrawing
from runlane.views.view import View

Data = dict[str, Any]

#: Lines of prose any longer are hard to read across.
WIDEST = 140
_NOTHING = (
    "These logs hold no conversation. To record one, start your agent with `runlane run`, or put @log.step on the "
    "function that calls the model. runlane also reads one from a coding agent's transcript, and from OpenTelemetry "
    "spans that carry messages."
)
_NOTHING_SELECTED = "No message, model call or tool call of a conversation is selected."


class Chat(View):
    """`threads` holds each thread that no tool call started. The others are the `subagents` of their calls."""

    def __init__(
        self, threads: Sequence[Dialogue], warnings: Sequence[WarningFinding], has_selection: bool, full: bool = False
    ) -> None:
        self.threads, self._has_selection, self._full = threads, has_selection, full
        self._warnings: dict[int, list[WarningFinding]] = {}
        for warning in warnings:
            self._warnings.setdefault(warning.row, []).append(warning)

    def lines(self, style: Style) -> Iterator[str]:
        width = min(style.width, WIDEST)
        if not self.threads:
            yield from wrap(_NOTHING_SELECTED if self._has_selection else _NOTHING, width)
            return
        drawing = _ChatDrawing(style, self._full, self._warnings)
        for at, thread in enumerate(self.threads):
            yield from ["", ""] * bool(at)
            yield from drawing.thread(thread, width, None)
        hints = ["--full shows what was cut."] * drawing.parts.has_cut
        hints.append("--at N shows all that call #N was given, and `runlane show FILE:LINE` one row.")
        yield ""
        yield from (style.paint(line, "dim") for line in wrap(" ".join(hints), width))

    def data(self) -> Data:
        return {"threads": list(map(self._thread_data, self.threads))}

    def _thread_data(self, thread: Dialogue) -> Data:
        return {
            "lane": thread.step.lane,
            "session": thread.step.session,
            "branches_from": thread.branches_from,
            "messages": list(map(self._entry_data, thread.entries)),
        }

    def _entry_data(self, entry: Entry) -> Data:
        if isinstance(entry, Edited):
            return {
                "role": "edit",
                "changed": entry.changed,
                "dropped": entry.dropped,
                **self._row_data(entry.step, False),
            }
        if isinstance(entry, Said):
            return {**msgspec.to_builtins(entry.message), "speaker": entry.speaker, **self._row_data(entry.step, False)}
        data: Data = msgspec.to_builtins(entry.reply.message)
        data["tool_calls"] = list(map(self._use_data, entry.uses))
        if entry.step is None:
            return data
        added = entry.step.totals
        data |= {"call": entry.number, "model": entry.step.shape.model, "finish_reason": entry.reply.finish}
        return data | {name: getattr(added, name) for name in (*TOKEN_COUNTS, *MONEY)} | self._row_data(entry.step)

    def _use_data(self, use: ToolUse) -> Data:
        data: Data = msgspec.to_builtins(use.call)
        data |= {"result": use.result and use.result.text, "is_error": bool(use.result and use.result.is_error)}
        data |= self._row_data(use.step) if use.step else {}
        return data | {"subagents": list(map(self._thread_data, use.subagents))}

    def _row_data(self, step: Step, with_outcome: bool = True) -> Data:
        data: Data = {"file": step.file, "line": step.line}
        if with_outcome:
            data |= {"status": step.status, "error": step.error, "duration_ms": step.duration_ms}
            data["warnings"] = [each.kind for each in self._warnings.get(step.row, ())]
        return data


def call_notes(step: Step) -> list[str]:
    """A model call's tokens, money and time."""
    added = step.totals
    notes = [*figures.tokens(added), *(each.removeprefix("1 ") for each in figures.spending(added))]
    return notes + ([figures.duration(step.duration_ms)] if step.duration_ms else [])


def thread_facts(thread: Dialogue) -> list[str]:
    """A thread's calls and money, and where it branches off."""
    step = thread.step
    added = totals(step.table, thread.spending_rows)
    calls = len(thread.thread.calls)
    side_calls = sum(step.table.shapes[row].logged_name == rules.SIDE_CALL for row in thread.spending_rows)
    facts = [figures.count(calls, "model call") if calls else "model calls not logged"]
    facts += [figures.count(side_calls, "side call")] if side_calls else []
    facts += figures.spending(added)
    facts += [f"branches off after #{thread.branches_from}"] if thread.branches_from else []
    return facts


def edit_note(edited: Edited) -> str:
    counts = {"changed": edited.changed, "dropped": edited.dropped}
    return ", ".join(f"{figures.count(number, 'earlier message')} {how}" for how, number in counts.items() if number)


class _ChatDrawing:
    def __init__(self, style: Style, full: bool, warnings: Mapping[int, list[WarningFinding]]) -> None:
        self._style, self._warnings = style, warnings
        self.parts = MessageDrawing(style, full)

    def thread(self, thread: Dialogue, width: int, outer_file: str | None) -> Iterator[str]:
        style, step, file = self._style, thread.step, thread.step.file
        told = ", ".join(thread_facts(thread))
        lane = style.cut_name(step.lane, max(16, width - len(told) - 2))
        yield f"{style.paint(lane, 'bold')}  {style.paint(style.cut(told, width - cells(lane) - 2), 'dim')}"
        if file != outer_file:
            yield style.paint(printable(file), "dim")
        # The agent and its model are named only where they change.
        named: list[str | None] = [step.lane, None]
        for entry in thread.entries:
            yield ""
            if isinstance(entry, Turn):
                own = [entry.step.lane, entry.step.shape.model] if entry.step else named
                yield from self._turn(entry, [new for new, old in zip(own, named) if new and new != old], width, file)
                named = own
            elif isinstance(entry, Said):
                yield from self._said(entry, width, file)
            else:
                yield from self._heading("history", "bold yellow", [edit_note(entry)], entry.step, width, file)

    def _said(self, said: Said, width: int, file: str) -> Iterator[str]:
        look = "bold yellow" if said.speaker == COMPACTION else SPEAKER_LOOKS.get(said.speaker, "bold dim")
        yield from self._heading(said.speaker, look, [], said.step, width, file)
        yield from _indented(self.parts.message(said.message, width - 2))
        if said.step.shape.kind in ("message", COMPACTION):
            yield from _indented(self._trouble(said.step, width - 2))

    def _turn(self, turn: Turn, names: list[str], width: int, file: str) -> Iterator[str]:
        title = f"assistant #{turn.number}" if turn.number else "assistant"
        notes = [*names, *(call_notes(turn.step) if turn.step else [])]
        yield from self._heading(title, SPEAKER_LOOKS["assistant"], notes, turn.step, width, file)
        yield from _indented(self.parts.words(turn.reply.message, width - 2))
        for use in turn.uses:
            yield from _indented(self._use(use, width - 2, file))
        if turn.step:
            yield from _indented(self._trouble(turn.step, width - 2))

    def _use(self, use: ToolUse, width: int, file: str) -> Iterator[str]:
        style, step = self._style, use.step
        took = [figures.duration(ms)] if step and (ms := step.duration_ms or 0) >= 1000 else []
        tail = "  ".join([*took, _place(step, file)]) if step else ""
        first, *rest = self.parts.call(use.call, width - cells(tail) - 2 * bool(tail))
        yield _ending_with(first, tail, width, style)
        yield from rest
        rail = style.paint(f"  {style.sign('│', '|')}", "cyan")
        for thread in use.subagents:
            # Far down, the rails would leave no room for the text.
            inner = self.thread(thread, max(width - 4, 30), file)
            yield from (f"{rail} {line}" if line else rail for line in inner)
        if use.result:
            yield from self.parts.result(use.result, width)
        if step and step.status not in (rules.OK, rules.ERROR):
            yield f"  {style.paint(step.status, STATUS_COLOURS[step.status])}"
        elif not use.result:
            yield f"  {style.paint('no result was logged', 'dim')}"
        if step:
            yield from _indented(self._warning_lines(step, width - 2))

    def _trouble(self, step: Step, width: int) -> Iterator[str]:
        if step.status != rules.OK:
            said = (
                step.error
                if step.error and step.status == rules.ERROR
                else ": ".join(filter(None, (step.status, step.error)))
            )
            yield from self.parts.text(
                f"{self._style.sign('✗', '!')} {said}", "error", width, STATUS_COLOURS[step.status]
            )
        yield from self._warning_lines(step, width)

    def _warning_lines(self, step: Step, width: int) -> Iterator[str]:
        for warning in self._warnings.get(step.row, ()):
            yield from self.parts.text(f"warning: {warning.kind}: {warning.detail}", "tool", width, "yellow")

    def _heading(
        self, title: str, look: str, notes: list[str], step: Step | None, width: int, file: str
    ) -> Iterator[str]:
        """Figures are never cut. Where room is short, they go on below."""
        style, place = self._style, _place(step, file) if step else ""
        title = style.cut(title, max(12, width // 2))
        lines: list[list[str]] = [[]]
        room = width - cells(title) - 2
        for note in notes:
            note = style.cut(note, room)
            if cells(", ".join([*lines[-1], note])) > room - (cells(place) + 2) * (len(lines) == 1):
                lines.append([])
            lines[-1].append(note)
        first, *rest = (style.paint(", ".join(line), "dim") for line in lines)
        yield _ending_with(f"{style.paint(title, look)}  {first}".rstrip(), place, width, style)
        yield from (f"{' ' * cells(title)}  {line}" for line in rest)


def _place(step: Step, file: str) -> str:
    """The file is named only if it is not the thread's own."""
    return printable(f"{'' if step.file == file else step.file}:{step.line}")


def _ending_with(line: str, tail: str, width: int, style: Style) -> str:
    gap = max(2, width - cells(style.unpainted(line)) - cells(tail))
    return f"{line}{' ' * gap}{style.paint(tail, 'dim')}" if tail else line


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" if line else "" for line in lines)
