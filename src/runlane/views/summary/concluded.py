"""The last summary of a watch, with why it is the last."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

from runlane.diagnose.briefs import overview_of
from runlane.diagnose.diagnosis import Diagnosis
from runlane.diagnose.waiting import Conclusion, Stall
from runlane.model import figures
from runlane.model.rules import END_MISSING
from runlane.views.style import Style, wrap
from runlane.views.summary import parts
from runlane.views.summary.summary import Summary

_MOST_STALLS = 5


class Concluded(Summary):
    """`passed` is whether every run that was waited for ended `ok`, with no stall."""

    def __init__(self, conclusion: Conclusion, last: Summary | None, zone: tzinfo | None) -> None:
        diagnosis = last.diagnosis if last else Diagnosis([], [])
        super().__init__(overview_of(diagnosis), lambda: diagnosis, last.next_commands if last else [], zone)
        self.passed, self.stalls, self._conclusion = conclusion.passed, conclusion.stalls, conclusion

    def lines(self, style: Style, height: int | None = None) -> list[str]:
        summary, closing = super().lines(style, height) if self.run else [], list(self._closing_lines(style))
        return [*summary, *[""] * bool(summary and closing), *closing]

    def _closing_lines(self, style: Style) -> Iterator[str]:
        verdict, run, stalls, note = self._conclusion
        if stalls:
            yield style.paint("STALLED", "bold red")
        for step, is_lane, silent_ms in stalls[:_MOST_STALLS]:
            silence, room = figures.duration(silent_ms), parts.room_beside_label(style)
            if step is None:
                yield from parts.labelled(silence, "without a first row", style, look="red")
            elif is_lane:
                is_work = not step.shape.is_ending and step.shape.kind != END_MISSING
                said = f"{step.lane}: silent" + f" since {step.name}" * is_work
                yield from parts.labelled(silence, said, style, look="red")
            else:
                yield from parts.labelled(silence, parts.route(step, style, room), style, look="red")
        if len(stalls) > _MOST_STALLS:
            yield from parts.labelled("", f"and {len(stalls) - _MOST_STALLS:,} more", style)
        if run and run is not self.run and not (stalls or self.passed):
            about = parts.route(run.cause, style, style.width) if run.cause else run.lanes[0]
            yield style.cut(f"An earlier run of this watch ended as {verdict}: {about}", style.width)
        yield from (style.paint(line, "dim") for line in (wrap(note, style.width) if note else ()))

    def data(self) -> dict[str, Any]:
        return super().data() | {"passed": self.passed, "stalled": list(map(_stall_data, self.stalls))}


def _stall_data(stall: Stall) -> dict[str, Any]:
    step = stall.step
    path = None if step is None or stall.is_lane else step.path
    return {"lane": step and step.lane, "path": path, "file": step and step.file, "silent_ms": stall.silent_ms}
