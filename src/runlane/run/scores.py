"""The scores and rewards that a log states."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum

from runlane.model import rules
from runlane.model.values import number
from runlane.run.sessions import Session
from runlane.run.table import RunTable


def scores(table: RunTable, sessions: Iterable[Session]) -> dict[str, float]:
    """The mean score that each scorer gave these sessions, in the log's order."""
    scored = (session for session in sessions if session.has_kind(rules.SCORE))
    rows = [row for session in scored for row in session.rows if table.shapes[row].kind == rules.SCORE]
    given = defaultdict(list)
    for event in table.text.events(rows):
        if (score := number(event.get("score"))) is not None:
            given[str(event.get("scorer") or "score")].append(score)
    return {scorer: fsum(each) / len(each) for scorer, each in given.items()}
