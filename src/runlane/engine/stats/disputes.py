"""The sessions whose reported totals differ from their rows, found from cells."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from runlane.engine.stats.cells import Cell, totals_of
from runlane.model import rules
from runlane.model.disputes import Account, Dispute, add_reports, disputes_among


def may_be_disputed(cells: Sequence[Cell]) -> bool:
    """Whether some lane as a whole differs from what its sessions report. Only then are they worth telling apart."""
    if not any(cell.reported for cell in cells):
        return False
    return any(disputes_among(_accounts(((cell.key[0], None), cell) for cell in cells)))


def disputes_in(cells: Sequence[Cell], session_place: int) -> list[Dispute]:
    """The disputes among cells whose keys hold the session at `session_place`."""
    keyed = [((cell.key[0], cell.key[session_place]), cell) for cell in cells]
    # Sessions with no id are told apart only by time, so a lane of those can be judged only if all have closed.
    unclosed: dict[tuple[str, str | None], int] = defaultdict(int)
    for key, cell in keyed:
        if key[1] is None:
            unclosed[key] += cell.events * ((cell.key[1] == rules.OPENING) - (cell.key[1] == rules.CLOSING))
    accounts = _accounts((key, cell) for key, cell in keyed if unclosed.get(key, 0) <= 0)
    return [dispute for _, dispute in disputes_among(accounts)]


def _accounts(keyed: Iterable[tuple[tuple[str, str | None], Cell]]) -> list[Account]:
    groups = defaultdict(list)
    for key, cell in keyed:
        groups[key].append(cell)
    return [
        Account(
            *key,
            add_reports(cell.reported for cell in cells if cell.reported),
            any(cell.key[1] == rules.TOTAL for cell in cells),
            partial(totals_of, cells),
        )
        for key, cells in groups.items()
    ]
