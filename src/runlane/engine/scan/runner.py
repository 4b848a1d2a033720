"""Running a scan over some blocks, in the place that suits their size."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Block
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.pool import batches, run_tasks
from runlane.engine.scan.scan import Scan, Scanned
from runlane.sources.spool import Scratch
from runlane.sources.storage import Deferred, at_hand

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Runner(NamedTuple):
    scratch: Scratch
    executor: "Executor | None"

    def results(self, scan: Scan, todo: Sequence[Block], here: bool = False) -> Iterator[Scanned]:
        """The scan's result for each block. With `here`, the job runs in this process, a block at a time."""
        self.translate(todo)
        if here:
            return map(partial(scan.one, plan=Plan()), todo)
        sizes = [block.end - block.start for block in todo]
        tasks = map(self.shipped, batches(todo, sizes))
        return chain.from_iterable(run_tasks(scan, tasks, sum(sizes) >= blocks.LARGE_BYTES, self.executor))

    def translate(self, needed: Sequence[Block]) -> None:
        """Spool the logs of some blocks, where the index has put that off. Reading each would too, but on one core."""
        sizes = {b.store: b.size for b in needed if isinstance(b.store, Deferred) and b.store.made is None}
        if len(sizes) > 1:
            self.scratch.folder()
            tasks = batches(list(sizes), list(sizes.values()))
            results = run_tasks(_all_at_hand, tasks, sum(sizes.values()) >= blocks.LARGE_BYTES / 4, None)
            for store, made in zip(sizes, chain.from_iterable(results)):
                store.made = made
        for block in needed:
            block.store = at_hand(block.store)

    def shipped(self, task: list[Block]) -> list[Block]:
        """The blocks as a worker can read them. One on another machine cannot see our temporary files."""
        if self.executor is None:
            return task
        return [block.loaded() if self.scratch.holds(block.store) else block for block in task]


def _all_at_hand(stores: Sequence[Deferred]) -> list[bytes | str]:
    return [store.get() for store in stores]
