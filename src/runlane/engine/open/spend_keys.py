"""Which logs have a key that ties one row's spending to another's. Most have none, and need no closer look."""

from collections.abc import Sequence
from functools import partial

from stringzilla import contains

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Log
from runlane.engine.scan.pool import batches, run_tasks
from runlane.model.aliases import COUNTS_FOR, PAYS_FOR, STANDS_FOR
from runlane.sources.storage import at_hand, read_range
from runlane.sources.urls import is_url

PAYING = tuple(f'{key}"'.encode() for key in (PAYS_FOR, COUNTS_FOR, STANDS_FOR))
RESPONSE = (b'"response_id"',)

_Keys = tuple[bytes, ...]
_PIECE_BYTES = 1 << 18
_LONGEST_KEY = 16


def logs_holding(keys: _Keys, inputs: Inputs, logs: Sequence[Log]) -> set[Log]:
    """Those of `logs` that hold one of `keys`. Of a log behind a URL, only the start is fetched."""
    look = partial(_keys_by_log, inputs)
    found = inputs.index.facts(logs, "spend keys", set[bytes], look, None) if inputs.index else look(logs)
    return {log for log, held in zip(logs, found) if not held.isdisjoint(keys)}


def _keys_by_log(inputs: Inputs, logs: Sequence[Log]) -> list[set[bytes]]:
    inputs.runner.translate([block for log in logs for block in log.blocks()])
    owners, pieces = [], []
    for log in logs:
        store, size = at_hand(log.content.store), log.content.size
        for start in range(0, min(size, 1) if is_url(store) else size, _PIECE_BYTES):
            owners.append(log)
            pieces.append((store, start, min(size, start + _PIECE_BYTES + _LONGEST_KEY)))
    sizes = [end - start for _, start, end in pieces]
    results = run_tasks(_keys_in, batches(pieces, sizes), sum(sizes) >= 8 * blocks.LARGE_BYTES, None)
    found: dict[Log, set[bytes]] = {log: set() for log in logs}
    for log, keys in zip(owners, (keys for task in results for keys in task)):
        found[log] |= keys
    return list(found.values())


def _keys_in(pieces: list[tuple[bytes | str, int, int]]) -> list[set[bytes]]:
    # Every byte of every recording comes by here, and this search is ten times as quick as Python's own.
    return [set(filter(partial(contains, read_range(*piece)), (*PAYING, *RESPONSE))) for piece in pieces]
