"""Every command gives the same answer with the index as without, and reads only what is new."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from core.growing_folder import PRIVATE, SECRET, SESSIONS, Folder, rewrite
from formats import stream_samples
from formats.samples import NOON, claude, claude_reply, iso
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import runlane
from runlane.engine.open import prepare
from runlane.engine.scan import scan

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs change times")

CHANGES = ["append", "tear", "rewrite", "rename", "swap", "delete", "copy", "annotate", "spoil"]
SELECTIONS = [
    *(["--session", session] for session in SESSIONS),
    ["--session", "job-*", "--tool", "search"],
    ["--lane", "map-views-*"],
    ["--lane", "plain"],
    ["--errors"],
    ["--model", "gpt-4o"],
    ["--since", iso(4000), "--until", iso(20_100)],
    ["--until", "+20s"],
    ["--where", "tool=Bash or tool=fetch"],
    ["--session", "plain-a", "--where", "usd>4"],
    ["--grep", f"{PRIVATE}1"],
]
WHOLE = [
    ["summary", "--json"],
    ["summary"],
    ["list", "--json"],
    ["trends", "--json"],
    ["trends", "--json", "--by", "ticket"],
    ["check", "--json", "--max-cost", "3", "--per-run"],
    ["stats", "--json"],
    ["stats", "--json", "--by", "day", "--by", "model"],
    ["stats", "--json", "--by", "session"],
    ["stats", "--json", "--by", "msg"],
    ["show", "--json"],
]
SELECTING = [["tree", "--json"], ["chat", "--json"], ["filter"], ["report", "-o", "page.html"], ["stats"], ["list"]]
READINGS = [[], [], [], ["--tz", "+09:00"], ["--run-key", "file"], ["--strict"], ["--session-key", "tool"]]

commands = st.one_of(
    st.sampled_from(WHOLE), st.builds(list.__add__, st.sampled_from(SELECTING), st.sampled_from(SELECTIONS))
)
questions = st.builds(list.__add__, commands, st.sampled_from(READINGS))


@pytest.fixture
def cache(tmp_path, monkeypatch, as_if_large):
    as_if_large(900)
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("runlane.engine.cache.index.SETTLED_NS", -(10**9))
    monkeypatch.setattr("runlane.engine.scan.pool.cores", lambda: 1)
    return tmp_path / "cache"


@pytest.fixture
def answer(cli, tmp_path):
    """All that a command gives: its exit status, its output, its notices and its page."""

    def answer(command, *rest):
        page = tmp_path / "page.html"
        page.unlink(missing_ok=True)
        done = cli(command, "logs", *rest)
        return done.returncode, done.stdout, done.stderr, page.exists() and page.read_bytes()

    return answer


@pytest.fixture
def work(monkeypatch):
    """The names of the files that were opened, and of the file of each block that was decoded."""
    opened, decoded, open_stream, decode = [], [], prepare.open_stream, scan.DecodedLines
    monkeypatch.setattr(prepare, "open_stream", lambda path: opened.append(Path(path).name) or open_stream(path))
    monkeypatch.setattr(scan, "DecodedLines", lambda *a, **kw: decoded.append(Path(a[3]).name) or decode(*a, **kw))
    return opened, decoded


def with_step(question, folder):
    return [question[0], folder.some_place(), *question[1:]] if question[0] == "show" else question


def corrupt(cache, rng):
    for entry in cache.glob("*"):
        data = bytearray(entry.read_bytes() or b"x")
        for _ in range(rng.choice([1, 30, 300])):
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        entry.write_bytes(data[: rng.choice([None, None, None, len(data) // 2])])


def assert_holds_no_text(cache):
    for entry in cache.glob("*"):
        data = entry.read_bytes()
        # A subagent's lane is named after the plain words of its task, and so has none of these.
        assert PRIVATE.encode() not in data and SECRET[-20:].encode() not in data


@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(
    st.integers(0, 999),
    st.lists(st.tuples(st.sampled_from(["", "corrupt", *CHANGES]), questions), min_size=3, max_size=6),
    st.booleans(),
)
def test_every_answer_is_the_same_whatever_the_index_holds(tmp_path, monkeypatch, cache, answer, seed, steps, settled):
    shutil.rmtree(tmp_path / "logs", ignore_errors=True)
    shutil.rmtree(cache, ignore_errors=True)
    monkeypatch.setattr("runlane.engine.cache.index.SETTLED_NS", -(10**9) if settled or seed % 2 else 10**12)
    folder = Folder(tmp_path / "logs", seed)
    for change, question in steps:
        question = with_step(question, folder)
        answer(*question)
        if change == "corrupt":
            corrupt(cache, folder.rng)
        elif change:
            folder.change(change)

        assert answer(*question) == answer(*question) == answer(*question, "--no-cache")
    assert_holds_no_text(cache)


@pytest.mark.parametrize("change", CHANGES)
def test_each_change_shows_in_the_next_answer(tmp_path, cache, answer, change):
    folder, whole = Folder(tmp_path / "logs", 1), [["stats", "--json", "--by", "lane"], ["list", "--json"]]
    seen = [[answer(*question) for question in whole]]
    for _ in range(3):
        folder.change(change)
        seen.append([answer(*question) for question in whole])

        assert seen[-1] == [answer(*question, "--no-cache") for question in whole]
    assert any(each != seen[0] for each in seen)


def test_no_command_leaves_logged_text_in_the_cache_folder(tmp_path, cache, answer):
    folder = Folder(tmp_path / "logs", 1)
    folder._spoil(None, sorts=None)
    for change in ("tear", "copy", "annotate"):
        folder.change(change)
    outputs = [answer(*with_step(question, folder))[1] for question in WHOLE]
    outputs += [answer(*command, *selection)[1] for command, selection in zip(SELECTING * 3, SELECTIONS)]

    assert sum(PRIVATE in output for output in outputs) > 5
    assert b"gpt-4o" in (cache / "index.runlane").read_bytes()
    assert_holds_no_text(cache)


_AS_IF_LARGE = """
from runlane.cli.main import run
from runlane.engine.cache import index
from runlane.engine.scan import blocks
blocks.BLOCK_BYTES, blocks.LARGE_BYTES, index.SETTLED_NS = 900, 1, 0
run()
"""


def test_processes_that_fill_the_index_at_once_give_the_same_answers(tmp_path, cache, answer):
    folder = Folder(tmp_path / "logs", 1)
    asked = [["list", "--json"], ["list", "--json"], ["stats", "--json"], ["tree", "--json", "--session", "talk-1"]]
    for change in ("annotate", "append"):
        folder.change(change)
        with tempfile.TemporaryDirectory() as outputs:
            files = [Path(outputs, str(number)) for number in range(len(asked))]
            lines = [[sys.executable, "-c", _AS_IF_LARGE, *q, "logs", "-o", file] for q, file in zip(asked, files)]
            running = [subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL) for line in lines]
            found = [(each.wait(), file.read_text("utf-8")) for each, file in zip(running, files)]

        assert found == [answer(*question, "--no-cache")[:2] for question in asked]
        assert found == [answer(*question)[:2] for question in asked]


@posix
@pytest.mark.parametrize("name", ["talks/talk-0.jsonl", "job-0.jsonl", "packed.jsonl.gz"])
def test_only_the_file_that_changed_is_opened(tmp_path, cache, answer, work, name):
    folder = Folder(tmp_path / "logs", 1)
    answer("stats", "--by", "day")
    for each in work:
        each.clear()

    answer("stats", "--by", "day"), answer("stats", "--by", "model", "--errors")
    assert work == ([], [])

    folder._append(tmp_path / "logs" / name)
    answer("stats", "--by", "day")
    assert set(work[0]) == set(work[1]) == {Path(name).name}


@posix
@pytest.mark.parametrize(
    ("earlier", "unpacked"), [(["stats"], []), (["filter", "--session=job-0"], ["job-1.jsonl.gz"])]
)
def test_a_selection_translates_only_the_logs_that_have_its_rows(tmp_path, cache, answer, work, earlier, unpacked):
    """A first `filter` only searches a compressed log, which is quickest. The next one indexes it."""
    Folder(tmp_path / "logs", 1)
    answer(*earlier)

    for others in (unpacked, []):
        work[0].clear()
        assert "talk-0" in answer("filter", "--session", "talk-0")[1]
        assert work[0] == [*others, "talk-0.jsonl"]


@posix
def test_a_log_that_is_translated_late_is_read_as_it_stood_when_it_was_found(write_log, cache):
    path = write_log("talk.jsonl", [claude("user", second, "go") for second in range(3)])
    runlane.load(path).stats()
    grown, rewritten = runlane.load(path), runlane.load(path)
    grown.stats(), rewritten.stats()

    rewrite(path, path.read_bytes() * 2)
    assert [event.ts for event in grown] == [NOON, NOON + 1, NOON + 2]

    rewrite(path, path.read_bytes().replace(b"go", b"no"))
    with pytest.raises(runlane.RunlaneError, match="rewritten while it was being read"):
        list(rewritten)


def test_a_call_with_no_time_is_priced_anew_each_time(write_log, cache, work):
    path = write_log("a.jsonl", [{"kind": "model_call", "model": "gpt-4o", "input_tokens": 5}])

    assert runlane.load(path).stats().total.estimated_usd == runlane.load(path).stats().total.estimated_usd > 0
    assert len(work[1]) == 2


def test_a_corrupt_index_is_begun_afresh(tmp_path, cache, answer, work):
    Folder(tmp_path / "logs", 1)
    answer("stats")
    (cache / "index.runlane").write_bytes(random.Random(1).randbytes(50_000))
    answer("stats"), answer("stats")
    work[1].clear()

    answer("stats")
    assert not work[1]


def test_workers_translate_the_logs_that_the_index_put_off(tmp_path, monkeypatch, cache, answer):
    Folder(tmp_path / "logs", 1)
    expected = answer("merge", "--no-cache")
    monkeypatch.setattr("runlane.engine.scan.pool.cores", lambda: 2)

    assert answer("merge") == answer("merge") == expected


@pytest.mark.parametrize(
    "named",
    [
        {"event": f"{PRIVATE} card declined", "level": "error"},
        {"event": f"could not reach {PRIVATE} for user_42 today", "level": "info"},
        {"event": f"{PRIVATE}@example.com"},
        {"event": f"{PRIVATE}被拒绝"},
        {"name": f"{PRIVATE}用户的信用卡已经被拒绝了", "span_id": "a1"},
        {"name": "job", "span_id": SECRET},
        {"name": f"GET /search?q={PRIVATE}", "span_id": "a1"},
    ],
)
def test_text_in_the_place_of_a_name_is_not_kept_with_its_run_either(write_log, cache, named):
    first = write_log("a.jsonl", [{"ts": NOON, **named}])
    second = write_log("b.jsonl", [{"ts": NOON + 900, "kind": "tool_ok", "tool": "search"}])

    assert len(runlane.load([first, second], quiet=True).runs().runs) == 2
    assert b"search" in (cache / "index.runlane").read_bytes()
    assert_holds_no_text(cache)


def test_filling_the_index_gives_no_notice_of_its_own(tmp_path, cache, answer):
    """To tell whether a block may be kept takes its times, which the search for copied sessions does not read."""
    Folder(tmp_path / "logs", 1)
    (tmp_path / "logs/stream.jsonl").write_text(json.dumps(stream_samples.CLAUDE_INIT) + "\n")
    reply = claude_reply(1, "m7", "hello", (100, 10, 900), session="late") | {"timestamp": "2026-05-01T12:00:00"}
    (tmp_path / "logs/talks/late.jsonl").write_text(json.dumps(reply) + "\n")
    (tmp_path / "logs/z.jsonl").write_text('{"ts": "2026-05-01T12:00:00", "kind": "tool_ok"}\n')

    expected = answer("list", "--no-cache")
    assert "z.jsonl: times with no zone" in expected[2]
    assert answer("list") == answer("list") == expected


@posix
def test_a_database_that_is_being_written_is_read_anew_through_a_link(tmp_path, cache):
    path, link = tmp_path / "state.db", tmp_path / "link.db"
    link.symlink_to(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(_SESSIONS_AND_MESSAGES)
        counts = []
        for second in range(2):
            database.execute("INSERT INTO messages VALUES (NULL, 's', 'user', 'go', ?, NULL)", [NOON + second])
            counts.append(runlane.load(link).stats().total.events)

    assert counts == [1, 2]


_SESSIONS_AND_MESSAGES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id, source, started_at, end_reason);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp, tool_calls);
    INSERT INTO sessions VALUES ('s', 'cli', 1, NULL);
"""


def test_the_cache_of_the_first_release_is_cleared_and_nothing_else(write_log, cache):
    cache.mkdir()
    for name in (f"{'a1' * 16}.runlane", "notes.runlane"):
        (cache / name).touch()

    runlane.load(write_log("a.jsonl", [{"ts": NOON, "kind": "tool_ok"}])).stats()
    assert sorted(each.name for each in cache.iterdir()) == ["index.runlane", "notes.runlane"]
