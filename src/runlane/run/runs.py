"""Which sessions make one run."""

import os
from collections.abc import Iterable, Iterator

from runlane.run.table import Strand, Table


def attempts(table: Table) -> list[tuple[Strand, Strand]]:
    """Each session that a resumed job wrote, with the one that it went on from."""
    resumed = [strand for strand in table.strands if strand.resumed_from]
    named = {(strand.lane, strand.id): strand for strand in table.strands} if resumed else {}
    pairs = ((strand, named.get((strand.lane, strand.resumed_from))) for strand in resumed)
    return [(strand, earlier) for strand, earlier in pairs if earlier and earlier is not strand]


def runs_of(table: Table, resumed: Iterable[tuple[Strand, Strand]], running: set[Strand]) -> list[list[Strand]]:
    """The sessions that parents link, that overlap in time within one folder, or that are attempts at one job."""
    leaders = {strand: strand for strand in table.strands}

    def leader(strand: Strand) -> Strand:
        while leaders[strand] is not strand:
            leaders[strand] = strand = leaders[leaders[strand]]
        return strand

    owner = table.strand_of.__getitem__
    linked = set(zip(map(owner, table.parents), map(owner, table.parents.values())))
    for one, other in (*linked, *resumed, *_overlapping(table, running)):
        leaders[leader(one)] = leader(other)
    runs: dict[Strand, list[Strand]] = {}
    for strand in table.strands:
        runs.setdefault(leader(strand), []).append(strand)
    return list(runs.values())


def _overlapping(table: Table, running: set[Strand]) -> Iterator[tuple[Strand, Strand]]:
    # Each running session ends at the moment when its file was read, and those moments differ a little.
    now = max((strand.end for strand in running), default=0)
    reaching: dict[str, tuple[Strand, int]] = {}
    for strand in sorted((each for each in table.strands if each.is_timed), key=lambda each: each.start):
        folder = os.path.dirname(table.file(strand.rows[0]))
        end = now if strand in running else strand.end
        last, reached = reaching.setdefault(folder, (strand, end))
        if strand.start < reached or (strand.start == reached and strand.lane != last.lane):
            yield strand, last
        if end >= reached:
            reaching[folder] = strand, end
