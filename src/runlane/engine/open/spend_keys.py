"""Which logs have a key that ties one row's spending to another's. Most have none, and need no closer look."""

import re
from collections import defaultdict
from collections.abc import Sequence

from runlane.engine.scan.blocks import Log
from runlane.engine.scan.pool import batches, run_tasks
from runlane.model.aliases import COUNTS_FOR, PAYS_FOR
from runlane.sources.storage import Store, read_range
from runlane.sources.urls import is_url

#: The ends of the keys, as they are found. `PAYING` ends both `PAYS_FOR` and `COUNTS_FOR`.
PAYING, RESPONSE = b'_for"', b'_id"'

# Both begin with an underscore, so that one quick pass finds either.
_KEYS = re.compile(f'_for"(?:(?<={PAYS_FOR}")|(?<={COUNTS_FOR}"))|_id"(?<="response_id")'.encode())
_PIECE_BYTES = 1 << 18
_LONGEST_KEY = 16


def logs_by_key(logs: Sequence[Log], is_large: bool) -> dict[bytes, set[Log]]:
    """The logs that hold `PAYING`, and those that hold `RESPONSE`. Of a log behind a URL, only the start is fetched."""
    owners, pieces = [], []
    for log in logs:
        store, size = log.content.store, log.content.size
        for start in range(0, min(size, 1) if is_url(store) else size, _PIECE_BYTES):
            owners.append(log)
            pieces.append((store, start, min(size, start + _PIECE_BYTES + _LONGEST_KEY)))
    tasks = batches(pieces, [end - start for _, start, end in pieces])
    results = [keys for task in run_tasks(_keys_in, tasks, is_large and len(tasks) > 1, None) for keys in task]
    found = defaultdict(set)
    for log, keys in zip(owners, results):
        for key in keys:
            found[key].add(log)
    return found


def _keys_in(pieces: list[tuple[Store, int, int]]) -> list[set[bytes]]:
    return [set(_KEYS.findall(read_range(*piece))) for piece in pieces]
