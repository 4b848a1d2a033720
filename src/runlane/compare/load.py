"""Reading the runs that are to be compared, whether logs or snapshots."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import count, takewhile
from operator import attrgetter

from runlane.compare.baseline import Header, header_of, restore
from runlane.compare.content import DiffOptions, block_contents
from runlane.compare.ordered_tree import Branch, fill_digests, keep_selected, tree_of
from runlane.compare.threads import keep_what_is_added
from runlane.compare.version_1 import compactions_as_messages
from runlane.engine.open.prepare import EMPTY
from runlane.engine.open.unread import unread_logs
from runlane.model import figures
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.model.jsontext import row_too_deep
from runlane.run.sharing import Sharing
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


def read_runs(
    tables: Sequence[RunTable], ignore: str | Iterable[str], outputs: bool
) -> tuple[list[ComparedRun], DiffOptions]:
    """The runs in `tables`, and the options that they were read with: those given, and those of any snapshot."""
    sharing = Sharing(tables[0].inputs, beside=[table.inputs for table in tables[1:]])
    runs = [ComparedRun(table, header_of(table), sharing) for table in tables]
    headers = [run.header for run in runs if run.header]
    ignored = [*DiffOptions(ignore).ignore, *(name for header in headers for name in header.ignore)]
    options = DiffOptions(ignored, outputs or (bool(headers) and all(header.outputs for header in headers)))
    # Two runs share most of their prompts, so one copy of each content is kept.
    held: dict[bytes, bytes] = {}
    for run in runs:
        if not len(run.table):
            raise RunlaneError("no rows to compare", run.name)
        if run.header and options.outputs and not run.header.outputs:
            raise RunlaneError("this snapshot holds no outputs", run.name, hint="write it again with --outputs")
        try:
            if run.header:
                run.tree = restore(run.table, options, sharing)
            else:
                _read_logs(run, options, held, as_version_1=any(each.is_version_1 for each in runs))
            keep_what_is_added(run.tree, options.content)
        except RecursionError:
            raise row_too_deep() from None
        if run.table.has_selection:
            keep_selected(run.tree, run.table.selected)
        fill_digests(run.tree)
    if not any(run.tree.lanes for run in runs):
        cause = "the selection matches no step" if tables[0].has_selection else "the logs hold no step"
        raise RunlaneError(f"{cause}, so there is nothing to compare")
    return runs, options


def _read_logs(run: ComparedRun, options: DiffOptions, held: dict[bytes, bytes], as_version_1: bool) -> None:
    """Fill in the tree of `run`. A snapshot of version 1 has no times to nest by, so it is matched with a flat one."""
    table = run.table
    names = list(map(run.mask, map(attrgetter("name"), table.shapes)))
    steps: list[Branch] = []
    silent: set[int] = set()
    for block in table.text.scan(partial(block_contents, options, run.sharing)):
        first, contents = len(steps), map(held.setdefault, block.contents, block.contents)
        steps += map(Branch, block.keys, names[first : first + len(block.keys)], contents, count(first))
        silent.update(first + index for index in block.silent)
        run.masks += block.masks
    if as_version_1 and run.is_translated:
        compactions_as_messages(steps, options)
    run.tree = tree_of(table.without_parents_by_time() if as_version_1 else table, steps, silent, run.mask)


def _name(files: Sequence[str]) -> str:
    if len(files) == 1:
        return files[0]
    levels = zip(*(file.split("/")[:-1] for file in files))
    folder = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return f"{folder}/" if folder else f"{files[0]} and {len(files) - 1:,} more"
