"""Telling which records of a Codex rollout are copies of its parent's. Codex stamps those anew, and marks none."""

import re

from runlane.formats.transcript import Time
from runlane.formats.values import Record, count, elapsed_ms, first, mapping, string

#: Such ids sort by the time at which they were made.
_TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-")
_MILLISECOND_DIGITS = len("00000000-0000")
#: Copies are written in one burst, faster than any model answers.
_BURST_MS = 500


class Fork:
    """Follows one session's records, from its header `meta` on."""

    def __init__(self, meta: Record, time: Time) -> None:
        self._session, self._time = string(meta.get("id")) or "", time
        self._first_own = count(meta.get("subagent_history_start_ordinal"))
        #: The sessions whose headers may yet be copied.
        self.ancestors = _parents(meta)
        self._has_own = not self.ancestors and self._first_own is None
        self._is_copying = self._is_in_older_turn = False

    def is_copy(self, record: Record, kind: str | None, item: Record, time: Time) -> bool:
        """Takes each record in turn. All the copies come before the session's own first turn."""
        if self._has_own:
            return False
        pause, self._time = elapsed_ms(self._time, time), time
        turn, ordinal = string(item.get("turn_id")) or "", count(record.get("ordinal"))
        if kind == "session_meta":
            self.ancestors |= _parents(item)
            self._is_copying = True
        elif _TIMED_ID.match(turn) and _TIMED_ID.match(self._session):
            self._is_in_older_turn = turn[:_MILLISECOND_DIGITS] < self._session[:_MILLISECOND_DIGITS]
            self._is_copying, self._has_own = self._is_in_older_turn, not self._is_in_older_turn
        elif self._first_own is not None and ordinal is not None:
            self._is_copying, self._has_own = ordinal < self._first_own, ordinal >= self._first_own
        elif item.get("thread_id") == self._session or ((pause or 0) >= _BURST_MS and not self._is_in_older_turn):
            self._is_copying, self._has_own = False, True
        if self._has_own:
            self.ancestors = set()
        return self._is_copying


def _parents(meta: Record) -> set[str | None]:
    spawn = mapping(meta, "source", "subagent", "thread_spawn")
    return {string(meta.get("forked_from_id")), string(first(meta | spawn, "parent_thread_id"))} - {None}
