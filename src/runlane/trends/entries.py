"""Each run as one entry of a list: its figures, its title and its labels."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import asdict

from runlane.conversation.threads import MESSAGE
from runlane.diagnose.briefs import Failure, RunBrief, brief_of, last_to_end_first
from runlane.diagnose.diagnosis import VERDICTS, Run, diagnose
from runlane.diagnose.findings import Finding
from runlane.diagnose.measures import MEASURES, Measure
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import listed, nearest
from runlane.model import rules
from runlane.model.aliases import REPLAY_OF
from runlane.model.calls import arguments, given_fields
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.model.memory import no_collections
from runlane.model.values import as_text, error_gist, number, one_line
from runlane.run.said import message_of, request_of
from runlane.run.table import RunTable

Label = str | int | float | bool
Labels = dict[str, Label]

_LONGEST_TITLE, _LONGEST_LABEL = 200, 200
#: A prompt may be only an image, so this many are tried for a title.
_PROMPTS_TRIED = 3
_MEASURE_NAMES = {"cost": "cost_usd", "length": "wall_ms", "duration": "wall_ms", **{name: name for name in MEASURES}}


class RunEntry(RunBrief, kw_only=True):
    """One whole run, with what a list and its trends need of it."""

    measures: dict[str, Measure]
    #: The first prompt, or else the name of the root step, or else the first lane.
    title: str
    is_title_a_name: bool
    #: The run's tags, and the short fields and arguments of its root step.
    tags: Labels
    fields: Labels
    #: The labels that are left out as its sessions disagree on them, which separate jobs taken for one run do.
    mixed: set[str]
    #: The fatal findings after the cause that have another step or error than any before them.
    other_failures: list[Failure]
    models: list[str]
    calls_by_tool: dict[str, int]
    #: Gives the run itself. For an entry from the index that means building its table.
    open_run: Any = None

    @property
    def version(self) -> str:
        """Changes whenever a row of the run is added, or its verdict changes."""
        return f"{self.totals.events}-{self.end_ns}-{self.verdict}"

    @property
    def failures(self) -> list[Failure]:
        return [self.cause, *self.other_failures] if self.cause else []

    @property
    def trouble(self) -> str:
        """The cause of the run's failure, or why its outcome is not known, or nothing."""
        if cause := self.cause:
            return f"{cause.name}: {error_gist(cause.error or cause.status)}"
        return self.doubts[0].reason if self.verdict == rules.UNKNOWN else ""

    @property
    def labels(self) -> Labels:
        return self.tags | {name: value for name, value in self.fields.items() if name not in self.tags}

    def __repr__(self) -> str:
        return f"RunEntry({self.verdict}: {self.title!r})"


def entries(table: RunTable) -> list[RunEntry]:
    """The runs that have a selected row, newest first. Each is whole, as a part would look like a cheap run."""
    with no_collections():
        runs = diagnose(table.without_selection()).runs
        found = describe(table, [run for run in runs if any(table.selected_among(each.rows) for each in run.sessions)])
    return newest_first([each.entry for each in found], table.inputs)


def newest_first(found: Iterable[RunEntry], inputs: Inputs) -> list[RunEntry]:
    ordered = last_to_end_first(found, inputs)
    return sorted(ordered, key=lambda entry: (entry.start_ns is None, -(entry.start_ns or 0)))


def in_order(found: Sequence[RunEntry], name: str) -> list[RunEntry]:
    """Entries that are newest first, by a figure, `start`, `verdict`, `title` or a label.

    The largest figure comes first, and before it those that are not known, as any of them may be larger.
    """
    if figure := _MEASURE_NAMES.get(name):
        return sorted(found, key=lambda entry: (not entry.measures[figure].gap, -entry.measures[figure].seen))
    orders: dict[str, Callable[[RunEntry], Any]] = {
        "start": lambda entry: 0,
        "verdict": lambda entry: VERDICTS.index(entry.verdict),
        "title": lambda entry: entry.title.casefold(),
    }
    if name not in orders:
        name = label_name(found, name, ["start", "verdict", "title", "length", "calls", "tokens", "cost"])
    return sorted(found, key=orders.get(name, lambda entry: _rank(entry.labels.get(name))))


def label_name(found: Sequence[RunEntry], given: str, others: Iterable[str]) -> str:
    """The label that the user means by `given`. If no run has it, the error offers the labels and `others`."""
    names = list(dict.fromkeys(name for entry in found for name in entry.labels))
    for name in (given, given.removeprefix("tags."), given.removeprefix("args.")):
        if name in names or not found:
            return name
    if any(given in entry.mixed for entry in found):
        hint = "if those are separate jobs that ran at the same time, give --run-key file"
        raise RunlaneError(f'each run holds several values of "{given}"', hint=hint)
    known = [*others, *names]
    hint = f"did you mean {close}?" if (close := nearest(given, known)) else f"use one of: {listed(known, 20)}"
    raise RunlaneError(f'no run has a tag, or a field of its root step, called "{given}"', hint=hint)


def _rank(value: Label | None) -> tuple[int, float, str]:
    """Numbers in their order, then words, then nothing."""
    if value is None:
        return 2, 0, ""
    return (1, 0, as_text(value)) if (figure := number(value)) is None else (0, figure, "")


class Described(NamedTuple):
    entry: RunEntry
    run: Run
    #: The rows that the entry's text was taken from.
    rows: list[int]


def describe(table: RunTable, runs: Sequence[Run]) -> list[Described]:
    """An entry for each run. Titles and labels are fetched in one pass over the blocks that hold them."""
    roots, prompts = {run: _root_rows(run) for run in runs}, {run: _prompt_rows(run) for run in runs}
    firsts = {run: [session.rows[0] for session in run.sessions] for run in runs}
    tags = _fetched(table, firsts.values(), _tags_of)
    fields = _fetched(table, roots.values(), _fields_of)
    said = _fetched(table, prompts.values(), _prompt_of)
    found = []
    for run in runs:
        root_names = (table.shapes[row].name for row in roots[run] if table.shapes[row].kind != rules.OPENING)
        commands = (fields[row].get("command") for row in roots[run] if table.shapes[row].name == "run")
        # A bare `/clear` says less than the prompt after it.
        asked = sorted((said[row] for row in prompts[run]), key=lambda text: bool(re.fullmatch(r"/[\w:-]+", text)))
        told = str(next(filter(None, chain(asked, commands)), ""))
        fatal = _distinct_failures(run)
        entry = RunEntry(
            **asdict(brief_of(run)),
            measures={name: measure(run) for name, measure in MEASURES.items()},
            title=told or next(filter(None, root_names), run.lanes[0]),
            is_title_a_name=not told,
            tags={},
            fields={},
            mixed=set(),
            other_failures=list(map(Failure.of, fatal[1:])),
            models=list(dict.fromkeys(shape.model for shape in run.totals_by_shape if shape.model)),
            calls_by_tool=dict(run.calls_by_tool),
            open_run=lambda run=run: run,
        )
        labelled = _label(entry, entry.tags, firsts[run], tags) + _label(entry, entry.fields, roots[run], fields)
        found.append(Described(entry, run, [*prompts[run], *labelled, *(each.row for each in fatal)]))
    return found


def _label(entry: RunEntry, own: Labels, rows: Sequence[int], fetched: dict[int, Labels]) -> list[int]:
    """Put into `own` the labels on which `rows` agree. Gives the rows that brought a new name."""
    used = []
    for row in rows:
        used += [row] if fetched[row].keys() - own.keys() else []
        entry.mixed.update(name for name, value in fetched[row].items() if own.setdefault(name, value) != value)
    for name in entry.mixed:
        own.pop(name, None)
    return used


def _distinct_failures(run: Run) -> list[Finding]:
    found: dict[object, Finding] = {}
    for each in takewhile(attrgetter("fatal"), run.findings):
        found.setdefault((each.name, each.status, run.table.troubled.get(each.row)), each)
    return list(found.values())


def _fetched(table: RunTable, wanted: Iterable[list[int]], read: Callable[[Event], Any]) -> dict[int, Any]:
    blocks = table.text.blocks(row for rows in wanted for row in rows)
    return {row: read(event) for rows, block in blocks for row, event in zip(rows, block.events())}


def _root_rows(run: Run) -> list[int]:
    """Of each session that no other called: its longest step that holds others or stands alone, and its opening row."""
    table, found = run.table, []
    for session in sorted(run.sessions, key=lambda each: (each.start, -each.end)):
        tops = [row for row in table.top_rows(session) if not table.shapes[row].is_ending]
        steps = [row for row in tops if table.shapes[row].is_step or table.shapes[row].kind == "span"]
        holders = [row for row in tops if row in table.children] or (steps if len(tops) == 1 else [])
        found += [max(holders, key=lambda row: table.ends[row] - table.starts[row])] if holders else []
        found += [row for row in tops if table.shapes[row].kind == rules.OPENING][:1]
    return found


def _prompt_rows(run: Run) -> list[int]:
    """The first rows that hold what a user said. A subagent's come last, as its prompt is no title for the run."""
    table, exchanges = run.table, run.table.conversations.exchanges
    found: list[int] = []
    for session in sorted(run.sessions, key=lambda each: (each in table.first_called_rows, each.start)):
        spoken = {shape for shape in session.shapes if shape.kind == MESSAGE and shape.logged_name in ("user", None)}
        if spoken:
            found += [row for row in session.rows if table.shapes[row] in spoken][:_PROMPTS_TRIED]
        elif asked := [row for row in session.rows if row in exchanges and exchanges[row].given]:
            found.append(min(asked, key=table.starts.__getitem__))
    return found[:_PROMPTS_TRIED]


def _prompt_of(event: Event) -> str:
    request = None if event.kind == MESSAGE else request_of(event)
    messages = request.messages if request else [message_of(event)]
    texts = (one_line(message.text, _LONGEST_TITLE) for message in messages if message.role == "user")
    return next(filter(None, texts), "")[:_LONGEST_TITLE]


def _tags_of(event: Event) -> Labels:
    return _short_values(event.get("tags"))


def _fields_of(event: Event) -> Labels:
    own = (given_fields(event.row) if event.is_step else None) or event.fields
    for name in ("command", REPLAY_OF):  # as `runlane run` and `replay` log them
        if isinstance(words := own.get(name), list):
            own[name] = shlex.join(map(as_text, words))[:_LONGEST_LABEL]
    return _short_values(arguments(event.args)) | _short_values({name: own[name] for name in own if name != "tags"})


def _short_values(fields: object, prefix: str = "") -> Labels:
    """The numbers and short texts of an object, and of the objects straight inside it under dotted names."""
    found: Labels = {}
    for name, value in fields.items() if isinstance(fields, dict) else ():
        if isinstance(value, (int, float)) or (isinstance(value, str) and len(value) <= _LONGEST_LABEL):
            found[prefix + name] = value
        elif not prefix:
            found |= _short_values(value, f"{name}.")
    return found
