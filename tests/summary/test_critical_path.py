import random
from itertools import combinations, count, pairwise

from summary.planted import audit, step, summary_of


def path_of(rows):
    return summary_of(rows).data()["critical_path"]


def simulate(rng, ids, rows, start, depth, parent=None, lane="main"):
    """A step that runs phases one after another, and in each some chains of steps side by side.

    Returns its id, its end, and every way through it as (seconds of work, ids).
    """
    own, now = f"s{next(ids)}", start
    ways = [(0, [own])]
    for _ in range(rng.randint(1, 2) if depth else 0):
        finishes, choices = [], []
        for chain in range(rng.randint(1, 3)):
            at, through = now, [(0, [])]
            for _ in range(rng.randint(1, 2)):
                at, inner = simulate(
                    rng, ids, rows, at, rng.randrange(depth), own, f"{lane}.{chain}" if chain else lane
                )
                through = [(a + b, first + second) for a, first in through for b, second in inner]
            finishes.append(at)
            choices += through
        now, ways = max(finishes), [(a + b, first + second) for a, first in ways for b, second in choices]
    work = rng.randint(1, 10**6)
    rows.append(step("work", start, now + work, own, parent, lane))
    return now + work, [(seconds + work, way) for seconds, way in ways]


def test_the_path_is_the_longest_of_all_ways_through_a_run():
    for seed in range(200):
        rows = []
        end, ways = simulate(random.Random(seed), count(), rows, 0, depth=2)

        path = path_of(rows)

        assert [leg["id"] for leg in path] == max(ways)[1], seed
        assert sum(leg["self_ms"] for leg in path) == end * 1000, seed


def test_self_time_is_the_seconds_in_which_no_child_ran():
    for seed in range(200):
        rng = random.Random(seed)
        spans = [sorted(rng.sample(range(31), 2)) for _ in range(rng.randint(0, 8))]
        rows = [step("top", 0, 30, "top"), *(step("f", a, b, f"c{n}", "top") for n, (a, b) in enumerate(spans))]
        idle = sum(not any(a <= second < b for a, b in spans) for second in range(30))

        top, *chosen = path_of(rows)

        assert (top["self_ms"], top["waiting_ms"]) == (idle * 1000, (30 - idle) * 1000), seed
        assert sum(leg["self_ms"] for leg in chosen) <= top["waiting_ms"], seed
        picked = [spans[int(leg["id"][1:])] for leg in chosen]
        assert all(one[0] < other[0] for one, other in pairwise(picked)), seed
        if not any(a < d and c < b for (a, b), (c, d) in combinations(spans, 2)):
            assert picked == sorted(spans), seed


def test_a_pools_next_job_waited_for_the_one_that_freed_its_thread():
    rows = [step("long", 0, 10), step("short", 0, 5), step("queued", 5, 12)]
    assert [leg["path"] for leg in path_of(rows)] == [["short"], ["queued"]]


def test_a_step_that_overlaps_the_next_a_little_is_cut_not_dropped():
    rows = [step("first", 0, 100), audit(95, "note", run_id="r"), step("second", 99, 101)]
    assert [(leg["path"], leg["self_ms"]) for leg in path_of(rows)] == [(["first"], 99_000), (["second"], 2000)]


def test_a_worker_that_outlives_the_step_that_spawned_it_is_waited_on():
    rows = [
        step("spawn", 0, 1, "spawn", "job", "sup"),
        step("work", 1, 9, parent="spawn"),
        step("job", 0, 10, "job", lane="sup"),
    ]
    data = summary_of(rows).data()
    assert [leg["path"][-1] for leg in data["critical_path"]] == ["job", "spawn", "work"]
    assert data["waits"] == [{"lane": "sup", "on": "w", "duration_ms": 8000, "inferred": False}]


def test_without_ids_an_enclosing_lane_waits_on_the_last_and_workers_do_not_wait_on_each_other():
    rows = [step("join", 0, 10, lane="sup"), step("slow", 1, 9, lane="w1"), step("quick", 2, 3, lane="w2")]
    data = summary_of(rows).data()
    assert data["waits"] == [{"lane": "sup", "on": "w1", "duration_ms": 8000, "inferred": True}]
    assert [(leg["path"], leg["self_ms"]) for leg in data["critical_path"]] == [(["join"], 2000), (["slow"], 8000)]


def test_the_step_gantt_marks_the_path(cli, write_log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [step("slow", 0, 8, parent="job"), step("quick", 0, 4, parent="job", error="E"), step("job", 0, 10, "job")]
    log = write_log("w.jsonl", rows)

    assert cli("gantt", log, "--steps", "--ascii").stdout.splitlines()[:3] == [
        "job        10 s |@@@@@@@@@@@@@@@@@@@@@@|",
        "  slow      8 s |@@@@@@@@@@@@@@@@@@    |",
        "  quick     4 s |========x             |",
    ]
    steps = cli("gantt", log, "--steps", "--json").json["steps"]
    assert [(each["name"], each["line"], each["critical"]) for each in steps] == [
        ("job", 3, True),
        ("slow", 1, True),
        ("quick", 2, False),
    ]
    assert len(cli("gantt", log, "--steps", "--max-depth", "1", "--json").json["steps"]) == 1
    assert [each["critical"] for each in cli("gantt", log, "--steps", "--errors", "--json").json["steps"]] == [False]


def test_the_step_gantt_refuses_a_log_with_no_times(cli, write_log):
    done = cli("gantt", write_log("w.jsonl", [{"kind": "a"}]), "--steps")
    assert (done.returncode, "--ts-key" in done.stderr) == (2, True)


def test_a_step_inside_one_of_its_own_name_is_not_waited_for_twice():
    rows = [step("agent", 0, 10, "a"), step("agent", 1, 9, "b", "a"), step("tool", 2, 8, parent="b")]
    assert "4 s  40%      6 s  agent x2" in summary_of(rows).render()
