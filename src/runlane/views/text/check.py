"""Whether a run passes the gate."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from runlane.check.rules import Citation, Outcome
from runlane.model import figures
from runlane.views.style import Style, printable
from runlane.views.text.ci_text import fenced, inert
from runlane.views.view import View

if TYPE_CHECKING:
    from runlane.views.text.diff import Diff

# A comment on GitHub holds 65,536 characters.
_MOST_MARKDOWN = 25_000
_LONGEST_MARKDOWN_LINE = 1000


class Checked(View):
    """True if the run passed, so that `assert trace.check()` works."""

    def __init__(self, verdict: str, outcomes: list[Outcome], diff: "Diff | None" = None) -> None:
        #: The worst verdict of any run. Only `ok` passes.
        self.verdict = verdict
        #: One for each rule that was applied.
        self.outcomes = outcomes
        self.failures = [outcome for outcome in outcomes if not outcome.passed]
        #: The comparison with the baseline, if there is one.
        self.diff = diff

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    @property
    def headline(self) -> str:
        rules = figures.count(len(self.outcomes), "rule")
        return f"Failed {len(self.failures):,} of {rules}" if self.failures else f"Passed {rules}"

    def lines(self, style: Style) -> Iterator[str]:
        yield from self._rule_lines(style)
        if self.diff and not self.diff.same:
            yield ""
            yield from self.diff.lines(style)
        yield ""
        yield style.paint(self.headline, "bold green" if self.passed else "bold red")

    def _rule_lines(self, style: Style) -> Iterator[str]:
        width = max(len(outcome.rule) for outcome in self.outcomes)
        for outcome in self.outcomes:
            mark = style.paint("ok  ", "green") if outcome.passed else style.paint("FAIL", "bold red")
            yield inert(f"{mark}  {outcome.rule:<{width}}  {printable(outcome.message)}")
            yield from (inert(f"        {printable(_told(place))}") for place in outcome.where)
            if outcome.more:
                yield f"        and {outcome.more:,} more"

    def markdown(self) -> str:
        """For a pull request comment. Whatever came from a log stands inside a code block."""
        style = Style()
        lines = [f"### {'✅' if self.passed else '❌'} runlane check: {self.headline.lower()}", ""]
        lines += fenced(_fitted(self._rule_lines(style)))
        if self.diff and not self.diff.same:
            lines += ["", "**Changes from the baseline**", "", *fenced(_fitted(self.diff.lines(style)), "diff")]
        return "\n".join(lines)

    def data(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "verdict": self.verdict,
            "failures": msgspec.to_builtins(self.failures),
            "rules": msgspec.to_builtins(self.outcomes),
            "diff": self.diff and self.diff.data(),
        }


def _told(place: Citation) -> str:
    source = figures.place(place.file, place.line)
    return " ".join(filter(None, (source, place.lane and f"[{place.lane}]", place.what)))


def _fitted(lines: Iterator[str]) -> list[str]:
    kept, room = [], _MOST_MARKDOWN
    for line in lines:
        kept.append(line if len(line) <= _LONGEST_MARKDOWN_LINE else f"{line[:_LONGEST_MARKDOWN_LINE]}…")
        room -= len(kept[-1]) + 1
        if room < 0:
            return [*kept, "… cut short; run the command to see the rest"]
    return kept
