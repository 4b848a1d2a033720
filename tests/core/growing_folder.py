"""A folder with every sort of log, and the ways in which such a folder changes. All logged text holds `PRIVATE`."""

import gzip
import json
import os
import random
import sys
from itertools import count

from formats import stream_samples
from formats.samples import NOON, claude, claude_reply, claude_result, tool_use

PRIVATE = "zqprivate"
SECRET = "sk-ant-api03-" + "aB3xQ9zK" * 10
SESSIONS = ["plain-a", "plain-b", "job-0", "job-1", "talk-0", "talk-1", "s"]


def rewrite(path, data):
    """Write `data` in place with the old modification time, as `cp -p` would."""
    before = path.stat()
    while True:
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        # SETTLED_NS, which the tests lift, guards this tick. On Windows, st_ctime is when the file was made.
        if sys.platform == "win32" or path.stat().st_ctime_ns != before.st_ctime_ns:
            return


class Folder:
    def __init__(self, path, seed):
        self.path, self.rng, self._numbers = path, random.Random(seed), count(1)
        self._sources = {}
        first_talk = self._talk("talk-0") + self._talk("talk-0")
        self._add("plain.jsonl", self._plain, 3)
        self._add("packed.jsonl.gz", self._plain, 2)
        self._add("job-0.jsonl", lambda: self._steps("job-0"), 2)
        self._add("night/job-1.jsonl.gz", lambda: self._steps("job-1"), 2)
        self._add("talks/talk-0.jsonl", lambda: self._talk("talk-0"), 1, first_talk)
        resumed = [record | {"sessionId": "talk-1"} for record in first_talk]
        self._add("talks/talk-1.jsonl", lambda: self._talk("talk-1") + self._spawn(), 1, resumed)
        self._add("talks/talk-1/subagents/agent-a1b2.jsonl", self._subagent, 1)
        self._notes = path / "talks/talk-1/subagents/agent-a1b2.meta.json"
        self._notes.write_text("{}")
        if self.rng.random() < 0.5:
            reply = stream_samples.streamed_reply("m1", {"type": "text", "text": PRIVATE})
            self._add("stream.jsonl", list, 0, [stream_samples.CLAUDE_INIT, reply, stream_samples.claude_ending()])
            told = [claude("user", 0, self._text(), "s"), claude_reply(1, "m1", PRIVATE, (100, 10, 900), session="s")]
            self._add("talks/s.jsonl", lambda: self._talk("s"), 0, told)

    def change(self, how):
        getattr(self, f"_{how}")(self.rng.choice(sorted(self._sources)))

    def some_place(self):
        """A FILE:LINE, which may or may not have a step."""
        return f"{self.rng.choice(sorted(self._sources)).name}:{self.rng.randint(1, 8)}"

    # Changes

    def _append(self, path):
        self._write(path, self._read(path) + _lines(self._sources[path]()))

    def _tear(self, path):
        self._write(path, self._read(path) + b'{"torn": "%b\n' % PRIVATE.encode())

    def _rewrite(self, path):
        """At the same size, and at the start, where only a whole read would see it."""
        data = self._read(path)
        for key in (b'"usd": ', b'"input_tokens": ', b'"duration_ms": '):
            if (at := data.find(key) + len(key)) >= len(key):
                data = data[:at] + b"%d" % (int(data[at : at + 1]) % 9 + 1) + data[at + 1 :]
        self._write(path, data)

    def _rename(self, path):
        target = path.with_name(f"n{next(self._numbers)}-{path.name}")
        self._sources[path.rename(target)] = self._sources.pop(path)

    def _swap(self, path):
        other = self.rng.choice([each for each in sorted(self._sources) if each.suffix == path.suffix])
        own, others = self._read(path), self._read(other)
        self._write(path, others), self._write(other, own)
        self._sources[path], self._sources[other] = self._sources[other], self._sources[path]

    def _delete(self, path):
        if len(self._sources) > 2:
            path.unlink()
            del self._sources[path]

    def _copy(self, path):
        target = path.with_name(f"{path.name}.bak")
        self._write(target, self._read(path))
        self._sources[target] = self._sources[path]

    def _annotate(self, path):
        """Change the file beside a subagent's transcript, which names its lane and its parent."""
        notes = {"description": self.rng.choice(["Map views", "Count files"]), "toolUseId": self._spawned}
        rewrite(self._notes, json.dumps(notes).encode())

    def _spoil(self, path, sorts=2):
        """Add some sorts of rows of which nothing may be kept, or with `sorts=None` all."""
        oddities = [
            {"usd": self._text()},
            {"kind": f"could not reach {PRIVATE} in time"},
            {"kind": None, "event": f"{PRIVATE} left"},
            {"tool": SECRET},
            {"ts": "2026-05-01T12:00:00"},
            {"ts": None, "kind": "model_call", "model": "gpt-4o", "usd": None, "input_tokens": 5},
        ]
        for odd in self.rng.sample(oddities, sorts or len(oddities)):
            self._add(f"odd-{next(self._numbers)}.jsonl", lambda odd=odd: [row | odd for row in self._plain()[:2]], 1)
        self._add(f"keyed-{next(self._numbers)}.jsonl", lambda: [{f"to {PRIVATE}": 1} | self._plain()[0]], 1)

    # Rows

    def _text(self):
        # One word, so that nothing but leaving it out keeps it from the index.
        return f"{PRIVATE}{self.rng.randrange(3)}"

    def _plain(self):
        rng, session = self.rng, self.rng.choice(SESSIONS[:2])
        return [
            {"ts": NOON - 9000 + next(self._numbers), "session_id": session, "tool": rng.choice(["search", "fetch"])}
            | {"kind": "tool_ok", "usd": rng.randrange(1, 10), "latency_ms": rng.randrange(99), "msg": self._text()}
            | ({"kind": "tool_error", "error": self._text()} if rng.random() < 0.2 else {})
            for _ in range(6)
        ]

    def _steps(self, run):
        """As the recorder writes them: a model call, a tool call, a row that accounts for the first, and the end."""
        start = NOON + 5000 * int(run[-1]) + next(self._numbers)
        root, ask, tool, bill, end, writer = (f"{self.rng.getrandbits(64):016x}" for _ in range(6))
        shared = {"started_at": start, "duration_ms": 100.5, "run_id": run, "tags": {"ticket": self._text()}}
        below, mark = shared | {"parent_span_id": root}, {"format": 2, "writer": writer, "since": start}
        call = {"kind": "model_call", "model": "gpt-4o", "input_tokens": 900, "output_tokens": 20}
        call |= {"response_id": f"chatcmpl-{ask}{ask}", "input": self._text(), "output": self._text()}
        failure = {"error": f"ValueError: {self._text()}"} if self.rng.random() < 0.4 else {}
        counting = {"model": "gpt-4o", "input_tokens": 900, "_counts_for": [ask]}
        account = self.rng.choice([{"_pays_for": [ask]}, counting])
        ending = mark | {"number": 9, "alone": True, "ending": "normal"}
        return [
            {"name": "ask", **below, "span_id": ask, **call, "_log": mark | {"number": 1}},
            {"name": "search", **below, "span_id": tool, "kind": "tool_call", "args": {"q": self._text()}, **failure},
            {"name": "bill", **below, "span_id": bill, "cost_usd": 0.25, **account},
            {"name": "job", **shared, "duration_ms": 900, "span_id": root, "input": self._text()},
            {"name": "log_end", **shared, "started_at": start + 1, "duration_ms": 0, "span_id": end, "_log": ending},
        ]

    def _talk(self, session, **fields):
        at, own = 20_000 + 10 * next(self._numbers), {"session": session, **fields}
        return [
            claude("user", at, self._text(), **own),
            claude_reply(at + 1, f"msg_{at:024}", tool_use(f"t{at}", command=self._text()), **own),
            claude_result(at + 2, f"t{at}", self._text(), self.rng.random() < 0.3, **own),
            claude_reply(at + 3, f"msg_{at + 3:024}", self._text(), **own),
        ]

    def _spawn(self):
        at = 20_000 + 10 * next(self._numbers)
        self._spawned = f"t{at}"
        return [claude_reply(at, f"msg_{at:024}", tool_use(self._spawned, "Agent"), session="talk-1")]

    def _subagent(self):
        return self._talk("talk-1", isSidechain=True, agentId="a1b2")

    # Files

    def _add(self, name, more_rows, times, first=()):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self._sources[path] = more_rows
        self._write(path, _lines([*first, *(row for _ in range(times) for row in more_rows())]))

    def _read(self, path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    def _write(self, path, data):
        path.touch()
        rewrite(path, gzip.compress(data, compresslevel=0, mtime=0) if path.suffix == ".gz" else data)


def _lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
