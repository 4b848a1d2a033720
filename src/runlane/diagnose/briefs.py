"""A run in a few plain values, which need no table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from runlane.diagnose.diagnosis import Diagnosis, Run, worst
from runlane.diagnose.doubts import Doubt
from runlane.diagnose.findings import Finding
from runlane.diagnose.measures import Measure, cost
from runlane.diagnose.run_ids import run_ids
from runlane.engine.open.inputs import Inputs
from runlane.model.memory import no_collections
from runlane.model.rules import OK, RUNNING, UNKNOWN
from runlane.model.totals import Totals
from runlane.run.sessions import SessionKey
from runlane.run.totals import disputes


class Failure(msgspec.Struct, kw_only=True):
    """What a fatal `Finding` says, under the same names."""

    kind: str
    lane: str
    path: list[str]
    status: str
    error: str | None
    file: str
    line: int
    id: str | None
    duration_ms: float | None
    exit_status: int | None
    fatal: bool

    @classmethod
    def of(cls, finding: Finding) -> "Failure":
        return cls(**{name: getattr(finding, name) for name in cls.__struct_fields__})

    @property
    def name(self) -> str:
        return self.path[-1]


class RunBrief(msgspec.Struct, kw_only=True, eq=False):
    #: See `run_ids`.
    ids: list[str]
    verdict: str
    cause: Failure | None
    doubts: list[Doubt]
    is_incomplete: bool
    #: How many it has of each kind.
    warnings: dict[str, int]
    start_ns: int | None
    end_ns: int | None
    wall_ms: float | None
    #: Of its selected rows.
    totals: Totals
    cost: Measure
    scores: dict[str, float]
    #: As `Dispute.data` gives them.
    disputes: list[dict[str, Any]]
    sessions: list[SessionKey]
    files: list[str]
    #: Where its first session begins, in the first of `files`.
    line: int

    @property
    def id(self) -> str:
        return self.ids[0]

    @property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(lane for lane, _ in self.sessions))

    @property
    def session_ids(self) -> list[str]:
        return list(dict.fromkeys(id for _, id in self.sessions if id is not None))

    @property
    def score(self) -> float | None:
        """That of the first scorer."""
        return next(iter(self.scores.values()), None)


Brief = TypeVar("Brief", bound=RunBrief)


def brief_of(run: Run) -> RunBrief:
    text = run.table.text
    return RunBrief(
        ids=run_ids(run),
        verdict=run.verdict,
        cause=Failure.of(run.cause) if run.cause else None,
        doubts=run.doubts,
        is_incomplete=run.is_incomplete,
        warnings=dict(Counter(each.kind for each in run.warnings)),
        start_ns=run.start_ns,
        end_ns=run.end_ns,
        wall_ms=run.wall_ms,
        totals=run.totals,
        cost=cost(run),
        scores=run.scores,
        disputes=[each.data() for each in disputes(run.table, run.sessions).values()],
        sessions=[(session.lane, session.id) for session in run.sessions],
        files=list(dict.fromkeys(text.file(each.rows[at]) for each in run.sessions for at in (0, -1))),
        line=text.line(run.sessions[0].rows[0]),
    )


def last_to_end_first(runs: Iterable[Brief], inputs: Inputs) -> list[Brief]:
    """Those that are running lead. Of two that ended together, the later in the input does."""
    places = {log.name: place for place, log in enumerate(inputs.logs)}
    ordered = sorted(runs, key=lambda run: (run.verdict == RUNNING, run.end_ns or 0, places[run.files[0]], run.line))
    return ordered[::-1]


class Overview(NamedTuple):
    """The newest run in full, and every run in brief."""

    #: None if there is no run.
    newest: Run | None
    #: In the order of `last_to_end_first`.
    runs: Sequence[RunBrief]
    #: At least those of the newest run, and those that bear on no session.
    doubts: Sequence[Doubt]

    @property
    def verdict(self) -> str:
        """The worst of any run. Without a run, nothing is known."""
        return worst([*(run.verdict for run in self.runs), UNKNOWN if self.doubts or not self.runs else OK])


def overview_of(diagnosis: Diagnosis) -> Overview:
    if not diagnosis.runs:
        return Overview(None, [], diagnosis.doubts)
    with no_collections():
        runs = {brief_of(run): run for run in diagnosis.runs}
    briefs = last_to_end_first(runs, diagnosis.runs[0].table.inputs)
    return Overview(runs[briefs[0]], briefs, diagnosis.doubts)
