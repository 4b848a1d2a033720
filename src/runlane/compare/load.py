"""Reading the runs that are to be compared, whether logs or snapshots."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import count, takewhile
from operator import attrgetter

from runlane.compare.baseline import Header, header_of, restore
from runlane.compare.content import BlockContents, DiffOptions, block_contents
from runlane.compare.ordered_tree import Branch, fill_digests, keep_selected, tree_of
from runlane.compare.snapshots import is_snapshot
from runlane.compare.threads import keep_what_is_added
from runlane.compare.version_1 import as_translated_then, without_graph_lanes
from runlane.engine.open.prepare import EMPTY
from runlane.engine.open.unread import unread_logs
from runlane.engine.query import Query
from runlane.model import figures
from runlane.model.errors import RunlaneError
from runlane.model.event import Event, Rows
from runlane.model.jsontext import row_too_deep
from runlane.run.pieces import SideJob
from runlane.run.sharing import Sharing, Survey, survey_elsewhere
from runlane.run.step import Step
from runlane.run.table import RunTable


class ComparedRun:
    """One run of a comparison: its table, its tree, and what is missing from it. Only a snapshot has a `header`."""

    def __init__(self, table: RunTable, header: Header | None, sharing: Sharing) -> None:
        self.table, self.header, self.sharing = table, header, sharing
        self.is_version_1 = header is not None and header.version == 1
        self.is_translated = any(log.content.format for log in table.inputs.logs)
        self.mask = cache(sharing.name)
        self.name = self.mask(_name([log.name for log in table.inputs.logs]))
        self.tree = Branch()
        #: How many secrets were masked in its rows.
        self.masks = 0
        # A log that could not be read at all has one damaged line at least.
        unread = sum(why != EMPTY for _, why in unread_logs(table.inputs))
        self.damaged_lines = header.damaged_lines if header else unread
        self.damaged_lines += sum(lines for lines, _, _ in table.inputs.notices.damaged.values())
        self.lost_rows = sum(writer.mark.lost_rows for writer in table.writers)
        self._events: dict[int, Event] = {}

    @property
    def gaps(self) -> str:
        """What is missing from the run, in words, or "" if nothing is."""
        missing = {"damaged line": self.damaged_lines, "lost row": self.lost_rows}
        return " and ".join(figures.count(number, noun) for noun, number in missing.items() if number)

    def step(self, branch: Branch | None) -> Step | None:
        return None if branch is None or branch.row is None else Step(self.table, branch.row)

    def event(self, branch: Branch | None) -> Event | None:
        """The whole row of a branch. The others of its block are fetched with it."""
        if branch is None or branch.row is None:
            return None
        if branch.row not in self._events:
            rows = self.table.text.block_of(branch.row)
            self._events.update(zip(rows, self.table.text.events(rows)))
        return self._events[branch.row]


class _Reader:
    """Builds the runs' tables, and in the same pass looks for secrets and takes what is compared of each row.

    Contents that were taken before the secrets were known stand only if there are none, as is usual.
    """

    def __init__(self) -> None:
        self.sharing = Sharing()
        self._surveys: list[Survey] = []
        self._unmasked: dict[RunTable, list[BlockContents]] = {}
        # Two runs share most of their prompts, so one copy of each content is kept.
        self._held: dict[bytes, bytes] = {}

    def read_snapshot(self, query: Query) -> RunTable:
        return RunTable(query, SideJob(self.sharing.survey, self._surveys.append), with_calls=False)

    def read_logs(self, query: Query, options: DiffOptions, with_calls: bool) -> RunTable:
        blocks: list[BlockContents] = []

        def take(found: tuple[Survey, BlockContents | None]) -> None:
            self._surveys.append(found[0])
            if found[1]:
                blocks.append(self._sharing_copies(found[1]))

        table = RunTable(query, SideJob(partial(_first_look, options, self.sharing), take), with_calls)
        self._surveys.append(survey_elsewhere(query.inputs))
        self._unmasked[table] = blocks
        return table

    def learn_secrets(self) -> None:
        """Call this once every run has been read."""
        self.sharing.learn(self._surveys)
        if any(map(any, self._surveys)):
            self._unmasked.clear()
            self._held.clear()

    def contents(self, table: RunTable, options: DiffOptions) -> Iterable[BlockContents]:
        if table in self._unmasked:
            return self._unmasked.pop(table)
        return map(self._sharing_copies, table.text.scan(partial(block_contents, options, self.sharing)))

    def _sharing_copies(self, block: BlockContents) -> BlockContents:
        block.contents = list(map(self._held.setdefault, block.contents, block.contents))
        return block


def _first_look(options: DiffOptions, sharing: Sharing, rows: Rows) -> tuple[Survey, BlockContents | None]:
    survey = sharing.survey(rows)
    return survey, None if any(survey) else block_contents(options, sharing, rows)


def read_runs(
    queries: Sequence[Query], ignore: str | Iterable[str], outputs: bool, with_calls: bool = False
) -> tuple[list[ComparedRun], DiffOptions]:
    """The runs of `queries`, and the options that they were read with: those given, and those of any snapshot.

    The table of a log can be diagnosed only if it was read `with_calls`.
    """
    try:
        return _read_runs(queries, ignore, outputs, with_calls)
    except RecursionError:
        raise row_too_deep() from None


def _read_runs(
    queries: Sequence[Query], ignore: str | Iterable[str], outputs: bool, with_calls: bool
) -> tuple[list[ComparedRun], DiffOptions]:
    reader = _Reader()
    snapshots = {query: reader.read_snapshot(query) for query in queries if is_snapshot(query.inputs)}
    headers = [header for header in map(header_of, snapshots.values()) if header]
    ignored = [*DiffOptions(ignore).ignore, *(name for header in headers for name in header.ignore)]
    options = DiffOptions(ignored, outputs or (bool(headers) and all(header.outputs for header in headers)))
    tables = [
        snapshots[query] if query in snapshots else reader.read_logs(query, options, with_calls) for query in queries
    ]
    reader.learn_secrets()
    runs = [ComparedRun(table, header_of(table), reader.sharing) for table in tables]
    for run in runs:
        if not len(run.table):
            raise RunlaneError("no rows to compare", run.name)
        if run.header and options.outputs and not run.header.outputs:
            raise RunlaneError("this snapshot holds no outputs", run.name, hint="write it again with --outputs")
        if run.header:
            run.tree = restore(run.table, options, reader.sharing)
        else:
            version_1 = next((each for each in runs if each.is_version_1), None)
            _fill_tree(run, reader.contents(run.table, options), options, version_1)
        keep_what_is_added(run.tree, options.content)
        if run.table.has_selection:
            keep_selected(run.tree, run.table.selected)
        fill_digests(run.tree)
    if not any(run.tree.lanes for run in runs):
        cause = "the selection matches no step" if tables[0].has_selection else "the logs hold no step"
        raise RunlaneError(f"{cause}, so there is nothing to compare")
    return runs, options


def _fill_tree(
    run: ComparedRun, blocks: Iterable[BlockContents], options: DiffOptions, version_1: ComparedRun | None
) -> None:
    """Fill in the tree of `run`. A snapshot of version 1 has no times to nest by, so it is matched with a flat one."""
    table = run.table
    names = list(map(run.mask, map(attrgetter("name"), table.shapes)))
    steps: list[Branch] = []
    silent: set[int] = set()
    for block in blocks:
        first = len(steps)
        steps += map(Branch, block.keys, names[first : first + len(block.keys)], block.contents, count(first))
        silent.update(first + index for index in block.silent)
        run.masks += block.masks
    if version_1 and run.is_translated:
        silent |= as_translated_then(steps, table, {shape.name for shape in version_1.table.shapes}, options)
    run.tree = tree_of(
        without_graph_lanes(table.without_parents_by_time()) if version_1 else table, steps, silent, run.mask
    )


def _name(files: Sequence[str]) -> str:
    if len(files) == 1:
        return files[0]
    levels = zip(*(file.split("/")[:-1] for file in files))
    folder = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return f"{folder}/" if folder else f"{files[0]} and {len(files) - 1:,} more"
