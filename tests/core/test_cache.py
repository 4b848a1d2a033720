"""The cache never changes an answer."""

import json
import random
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from core.growing_folder import rewrite
from hypothesis import given, settings
from hypothesis import strategies as st

import runlane
from runlane.engine.scan import scan

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes and change times")


def some_rows(rng, count):
    for _ in range(count):
        row = {"ts": rng.randrange(200_000), "session_id": rng.choice("ab"), "tool": rng.choice("xyz")}
        row |= {
            "kind": rng.choice(["tool_ok", "tool_denied"]),
            "usd": rng.randrange(1, 10),
            "latency_ms": rng.randrange(99),
        }
        yield "torn {" if rng.random() < 0.02 else json.dumps(row | {"msg": "private words"})


@pytest.fixture
def cache(tmp_path, monkeypatch, as_if_large):
    as_if_large(1000)
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("runlane.engine.cache.index.SETTLED_NS", -(10**9))
    return tmp_path / "cache"


@pytest.fixture
def ask(tmp_path):
    with ThreadPoolExecutor(1) as thread:

        def ask(by="tool", **options):
            told = []
            stats = runlane.load(tmp_path / "logs", executor=thread, notify=told.append, **options).stats(by)
            return stats.data(), told

        yield ask


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one for each block that is decoded."""
    blocks, real = [], scan.DecodedLines
    monkeypatch.setattr(scan, "DecodedLines", lambda *args, **kw: blocks.append(1) or real(*args, **kw))
    return blocks


questions = st.fixed_dictionaries(
    {"by": st.sampled_from(["tool", "session", "day", "lane", "usd", ()])},
    optional={
        "errors": st.booleans(),
        "lane": st.sampled_from("ac"),
        "tz": st.just("+09:00"),
        "lane_names": st.just("c,d"),
    },
)


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.lists(st.tuples(st.sampled_from(["", "append", "rewrite", "corrupt"]), questions), max_size=6),
)
def test_answers_are_the_same_whatever_the_cache_holds(write_log, cache, ask, seed, steps):
    rng = random.Random(seed)
    paths = [write_log(f"logs/{lane}.jsonl", some_rows(rng, 50)) for lane in "ab"]
    for path in paths:
        rewrite(path, path.read_bytes())
    for change, question in [("", {"by": "session"}), *steps]:
        path = rng.choice(paths)
        if change == "append":
            rewrite(path, path.read_bytes() + "".join(f"{row}\n" for row in some_rows(rng, 5)).encode())
        elif change == "rewrite":
            rewrite(path, path.read_bytes().replace(b'"usd": %d' % rng.randrange(1, 9), b'"usd": 9', 1))
        elif change == "corrupt":
            for entry in cache.iterdir():
                data = bytearray(entry.read_bytes() or b"x")
                data[rng.randrange(len(data))] ^= 1
                entry.write_bytes(data[: rng.choice([None, len(data) // 2])])

        assert ask(**question) == ask(**question, cache=False)


@posix
def test_a_second_question_decodes_nothing_and_a_grown_log_only_its_end(write_log, cache, ask, decoded, monkeypatch):
    path = write_log("logs/a.jsonl", some_rows(random.Random(1), 200))
    ask("session")
    assert len(decoded) > 20

    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(cache.rename(cache.with_name("restored"))))
    decoded.clear()
    ask("tool"), ask("status", errors=True)
    assert not decoded

    with open(path, "a") as log:
        log.write('{"ts":1}\n')
    ask("session")
    assert 1 <= len(decoded) <= 2


@posix
def test_the_cache_is_private_bounded_and_holds_no_text(write_log, cache, ask, monkeypatch):
    write_log("logs/a.jsonl", [*some_rows(random.Random(1), 200), {"usd": "private words"}])
    ask("msg"), ask("tool")
    (cache / "not-ours").write_text("x" * 50_000)

    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert {stat.S_IMODE(entry.stat().st_mode) for entry in cache.glob("*.runlane")} == {0o600}
    assert not any(b"private" in entry.read_bytes() for entry in cache.iterdir())

    monkeypatch.setattr("runlane.engine.cache.store.MOST_BYTES", 80_000)
    for hours in range(12):
        ask("tool", tz=f"+{hours}")
    assert 40_000 < sum(entry.stat().st_size for entry in cache.glob("*.runlane")) <= 80_000
    assert (cache / "not-ours").exists()


def test_a_cache_that_cannot_be_written_is_done_without(write_log, cache, ask, cli):
    write_log("logs/a.jsonl", some_rows(random.Random(1), 200))

    assert cli("stats", "logs", "--no-cache").returncode == 0
    assert not cache.exists()
    cache.write_text("a file, not a folder")
    assert ask() == ask(cache=False)
