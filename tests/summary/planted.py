"""Rows for tests, and a seeded generator of runs whose outcome is known by construction."""

import random
from itertools import count

from runlane.trace import from_rows

T0 = 1_779_638_601


def step(name, start, end, id=None, parent=None, lane="w", run="r", **fields):
    """A recorder's row. Times are seconds into the run."""
    row = {"name": name, "started_at": T0 + start, "duration_ms": (end - start) * 1000, "run_id": run, "lane": lane}
    return row | {"span_id": id or f"{lane}-{name}-{start}"} | ({"parent_span_id": parent} if parent else {}) | fields


def audit(at, kind, tool=None, lane="w", **fields):
    return {"ts": T0 + at, "kind": kind, "lane": lane, **({"tool": tool} if tool else {}), **fields}


def summary_of(rows, **selection):
    return from_rows(rows).filter(**selection).summary()


def told(rows, **selection):
    """The verdict, and each finding as `kind lane: path`."""
    data = summary_of(rows, **selection).data()
    return data["verdict"], [f"{each['kind']} {each['lane']}: {' > '.join(each['path'])}" for each in data["findings"]]


class PlantedRun:
    """A supervisor and some workers, with harmless trouble everywhere and at most one `fault` that is fatal."""

    def __init__(self, seed, nested, fault):
        self.rng, self.ids, self.nested, self.fault = random.Random(seed), count(), nested, fault
        self.rows, self.cause, self.harmless = [], None, {"recovered": 0, "handled": 0, "denied": 0}
        self.is_linked = nested and self.rng.random() < 0.7
        lanes = [f"w{number}" for number in range(self.rng.randint(1, 4))]
        victim = self.rng.choice(lanes) if fault else None
        end = max(self._worker(lane, lane == victim) for lane in lanes) + 1
        error = {"error": "a worker exited with an error"} if fault else {}
        if nested:
            self.rows.append(step("supervise", 0, end, "boss", lane="boss", run="boss", **error))
        else:
            self.rows += [audit(0, "session_open", lane="boss"), audit(end, "session_close", lane="boss", **error)]

    def write(self, write_log, folder):
        """Returns the folder, and the file and line of the cause."""
        place = None
        for lane in {row["lane"] for row in self.rows}:
            rows = [row for row in self.rows if row["lane"] == lane]
            path = write_log(f"{folder}/{lane}.jsonl", rows)
            place = (str(path), rows.index(self.cause) + 1) if self.cause in rows else place
        return path.parent, place

    def _worker(self, lane, is_victim):
        now = self.rng.randint(1, 6)
        if self.nested:
            return self._nest(lane, "boss" if self.is_linked else None, now, self.rng.randint(0, 4), is_victim)[0]
        self.rows.append(audit(now, "session_open", lane=lane))
        now = self._chores(lane, None, now + 1)
        if is_victim:
            now = self._fall(lane, None, now)
        if self.rng.random() < 0.7 and not (is_victim and self.fault == "interrupted"):
            self.rows.append(audit(now, "session_close", lane=lane, error=self.cause["error"] if is_victim else None))
        return now

    def _nest(self, lane, parent, start, depth, is_victim):
        own, outcome = f"s{next(self.ids)}", {}
        now = self._chores(lane, own, start + 1)
        if depth:
            now, outcome = self._nest(lane, own, now, depth - 1, is_victim)
        elif is_victim:
            now = self._fall(lane, own, now)
            outcome = {key: self.cause[key] for key in ("error", "status") if key in self.cause}
        if "error" in outcome and (chance := self.rng.random()) < 0.6:
            if chance < 0.3:
                now = self._call(lane, own, now, "clean_up", own)
            else:
                outcome = {"error": f"StageError: stage {own} failed"}
        elif not outcome:
            now = self._chores(lane, own, now)
        self.rows.append(step(f"stage{depth}", start, now + 1, own, parent, lane, lane, **outcome))
        return now + 1, outcome

    def _chores(self, lane, parent, now):
        for _ in range(self.rng.randint(0, 4)):
            tool, key = self.rng.choice(["search", "fetch", "sql"]), next(self.ids)
            trouble = self.rng.choice([None, "recovered", "handled", "denied"])
            if trouble == "denied":
                where = {"run_id": lane, "parent_span_id": parent} if self.nested else {}
                self.rows.append(audit(now, "tool_denied", tool, lane, error="not allowed", **where))
            tries = self.rng.randint(1, 3) if trouble == "recovered" else int(trouble in ("handled", "denied"))
            for _ in range(tries * (trouble != "denied")):
                now = self._call(lane, parent, now, tool, key, error="TimeoutError: no answer")
            if trouble:
                self.harmless[trouble] += tries
            now = self._call(lane, parent, now + 1, tool, key if trouble == "recovered" else next(self.ids))
        return now

    def _fall(self, lane, parent, now):
        # Often the very error that was harmless elsewhere.
        error = self.rng.choice(["TimeoutError: no answer", "KeyError: 'rows'"])
        outcome = {"status": "interrupted"} if self.fault == "interrupted" else {"error": error}
        now = self._call(lane, parent, now, self.rng.choice(["search", "write"]), next(self.ids), **outcome)
        self.cause = self.rows[-1]
        return now

    def _call(self, lane, parent, now, tool, key, **outcome):
        end = now + self.rng.randint(1, 3)
        if self.nested:
            self.rows.append(step(tool, now, end, f"s{next(self.ids)}", parent, lane, lane, key=key, **outcome))
        else:
            kind = "tool_error" if "error" in outcome else "tool_call"
            self.rows.append(audit(now, kind, tool, lane, args_hash=f"h{key}", **outcome))
        return end
