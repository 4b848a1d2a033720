"""Seeded folders of logs in which sessions reach into one another in every way that runlane knows."""

import json
import random

START = 1_779_638_600
SECRET = "hunter2-Zq81xLmP40sT"
#: In every prompt, argument, output, error and tag, and in no name.
TEXT = "zebra"


def tangle(seed, folder):
    """Writes the logs into `folder`, and gives each file's rows by its path."""
    rng = random.Random(seed)
    files = {folder / rng.choice(["", "", "x", "y"]) / f"{lane}.jsonl": [] for lane in "abcde"[: rng.randint(2, 5)]}
    maker = _Maker(rng)
    for number in range(rng.randint(4, 10)):
        path = rng.choice(list(files))
        rows = maker.session(number, path.stem)
        if rng.random() < 0.15:  # the rest of it lies in another file
            cut = rng.randrange(len(rows))
            rng.choice(list(files.values())).extend(row | {"lane": path.stem} for row in rows[cut:])
            del rows[cut:]
        _put(rng, files[path], rows)
    for path, rows in files.items():
        if not rows and rng.random() < 0.7:
            continue
        lines = [json.dumps(row) + "\n" for row in rows]
        if lines and rng.random() < 0.1:
            lines.insert(rng.randint(1, len(lines)), '{"ts": 17796\n')
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))
    return files


def _put(rng, rows, more):
    """Adds `more` at the end of `rows`, or in among the last of them."""
    at, is_mixed = max(0, len(rows) - 5), rng.random() < 0.3
    for row in more:
        at = rng.randint(at, len(rows)) if is_mixed else len(rows)
        rows.insert(at, row)
        at += 1


class _Maker:
    def __init__(self, rng):
        self.rng, self.ids, self.sessions, self.histories = rng, ["nowhere"], [], []

    def session(self, number, lane):
        rng = self.rng
        self.id = rng.choice([*[f"s{number}"] * 8, None, "shared"])
        self.now = START + rng.choice([1000 * number, 1000 * number, 1000 * number, 1000 * rng.randrange(3)])
        rows = rng.choice([self._steps, self._steps, self._audit, self._transcript, self._requests])(number)
        extra = {"run_id": self.id} if self.id else {}
        earlier = [id for other, id in self.sessions if other == lane and id]
        if earlier and rng.random() < 0.3:
            rows[0]["resumed_from"] = rng.choice(earlier)
        self.sessions.append((lane, self.id))
        if rng.random() < 0.3:
            self._mark(rows, f"w{number}")
        job, untimed = rng.randrange(8), rng.choice([0, 0, 0, 0.3, 1])
        for row in rows:
            if rng.random() < untimed:
                row.pop("ts", None), row.pop("started_at", None)
            if rng.random() < 0.5:
                row["tags"] = {"job": f"{TEXT}{job + (rng.random() < 0.1)}"}
        return [row | extra for row in rows]

    def _time(self):
        self.now += self.rng.choice([0, 1, 2])
        return self.now

    def _outcome(self):
        failures = [{"error": f"{TEXT} broke"}, {"error": f"{TEXT} broke"}, {"status": "running"}]
        return self.rng.choice([*[{}] * 20, *failures])

    def _steps(self, number):
        rng, rows = self.rng, []
        own = [rng.choice([*[f"i{number}-{at}"] * 9, f"common{at}"]) for at in range(rng.randint(2, 8))]
        for id in own:
            row = {"name": rng.choice("fgh"), "started_at": self._time(), "duration_ms": 1000 * rng.randint(1, 4)}
            row |= {"span_id": id, "input": f"{TEXT} {rng.randrange(3)}", "cost_usd": 0.01} | self._outcome()
            if rng.random() < 0.7:
                row["parent_span_id"] = rng.choice(self.ids if rng.random() < 0.15 else own)
            if rng.random() < 0.1:
                row["input"] = rng.choice([{"password": SECRET}, f"{TEXT} said {SECRET}"])
            rows.append(row)
        self.ids += own
        return rows

    def _audit(self, number):
        rng, rows = self.rng, []
        for _ in range(rng.randint(1, 2)):
            rows.append({"ts": self._time(), "kind": "session_open"})
            for _ in range(rng.randint(1, 5)):
                kind = rng.choice(["tool_ok", "tool_ok", "tool_ok", "tool_denied", "task_start", "task_end"])
                call = {"kind": kind, "tool": rng.choice("fg"), "args": f"{TEXT} said {SECRET}", "usd": 0.25}
                rows.append({"ts": self._time()} | call | self._outcome())
            rows += [{"ts": self._time(), "kind": "session_close", "usd": 0.5}] * (rng.random() < 0.7)
        return rows

    def _transcript(self, number):
        rng, rows = self.rng, []
        rows.append({"ts": self._time(), "kind": "message", "name": "user", "msg": f"{TEXT} {number}"})
        for turn in range(rng.randint(1, 4)):
            tokens = {"input_tokens": 5, "output_tokens": 5, "cache_read_tokens": rng.choice([0, 50_000])}
            tokens["input_tokens"] += 50_000 - tokens["cache_read_tokens"] + turn
            call = {"kind": "model_call", "model": "m", "msg": f"{TEXT} {turn}", "cost_usd": 0.02}
            rows.append({"ts": self._time()} | call | tokens)
            self.ids.append(id := f"t{number}-{turn}")
            use = {"kind": "tool_call", "tool": "f", "span_id": id, "args": {"q": TEXT}, "output": TEXT}
            rows.append({"ts": self._time()} | use | self._outcome())
        if rng.random() < 0.4:  # a subagent
            rows[0]["parent_span_id"] = rng.choice(self.ids)
        return rows

    def _requests(self, number):
        rng, rows = self.rng, []
        is_continued = self.histories and rng.random() < 0.5
        history = rng.choice(self.histories) if is_continued else [{"role": "user", "content": f"{TEXT} {number % 2}"}]
        for turn in range(rng.randint(1, 3)):
            call = {"id": f"c{number % 3}-{turn}", "type": "function", "function": {"name": "f", "arguments": "{}"}}
            message = {"role": "assistant", "content": f"{TEXT} {turn}", "tool_calls": [call]}
            choice = {"message": message, "finish_reason": rng.choice(["tool_calls", "tool_calls", "length"])}
            reply = {"id": f"r{number}-{turn}", "object": "chat.completion", "choices": [choice]}
            row = {"kind": "model_call", "model": "m", "input": {"messages": history}, "output": reply}
            rows.append({"ts": self._time(), "cost_usd": 0.02} | row)
            history = [*history, message, {"role": "tool", "tool_call_id": call["id"], "content": TEXT}]
        self.histories.append(history)
        return rows

    def _mark(self, rows, writer):
        rng = self.rng
        mark = {"format": 2, "writer": writer, "number": 1, "since": self.now - rng.choice([10, 1500])}
        rows[0]["_log"] = mark
        failed = {"ending": "failed", "cause": rng.choice(self.ids), "exception": f"E:{TEXT}", "exit_status": 1}
        if end := rng.choice([{"ending": "normal"}, {"ending": "normal"}, failed, None]):
            rows.append({"ts": self._time(), "kind": "log_end", "_log": mark | {"number": 2, "alone": True} | end})
