import random
import runpy
from pathlib import Path

import pytest
from rich.cells import cell_len

import runlane

RATES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/trend_rates.py"))["rates"]


def trends(runs, **options):
    return runlane.from_rows([row for run in runs for row in run], quiet=True).trends(**options)


def found(runs, **options):
    """Each regression's metric, figures and day."""
    first = min(row["started_at"] for run in runs for row in run)
    regressions = trends(runs, **options).data()["regressions"]
    return [(each["metric"], each["before"], each["after"], (each["since"] - first) // 86400) for each in regressions]


@pytest.fixture
def costing(job):
    return lambda costs: [job(day, {"cost_usd": cost}) for day, cost in enumerate(costs)]


@pytest.mark.parametrize("case", [(15, 5, "lognormal", 0.1), (20, 10, "gamma", 0.15)])
def test_noise_is_seldom_flagged_and_a_rise_of_a_half_is_found(case):
    flagged, planted = RATES("test", 200, *case)

    assert flagged <= 0.05
    assert planted >= 0.95


def test_the_same_holds_from_the_rows_on(job):
    noise, runs = random.Random(7), []
    for task in range(80):
        for day in range(24):
            size = noise.lognormvariate(0, 0.15) * (1.5 if task < 40 and day >= 16 else 1)
            call = {"model": "m", "cost_usd": size, "input_tokens": round(1000 * size)}
            call["duration_ms"] = 5000 * noise.lognormvariate(0, 0.15)
            runs.append(job(day + task / 100, call, name=f"{task}-{day}", task=task))

    flagged = {each["key"]["task"] for each in trends(runs, by="task").data()["regressions"]}

    assert sum(task < 40 for task in flagged) >= 38
    assert sum(task >= 40 for task in flagged) <= 2


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ([1] * 5 + [2] * 3, [(1, 2, 5)]),
        ([1] * 200 + [6] * 3, [(1, 6, 200)]),
        ([4] * 10 + [5] * 5, [(4, 5, 10)]),
        ([0] * 10 + [2] * 5, [(0, 2, 10)]),
        ([1] * 4 + [50] + [1] * 10 + [2] * 5, [(1, 2, 15)]),
        ([10] * 20 + [2] * 20 + [3] * 6, [(2, 3, 40)]),
        ([1] * 15 + [4] * 15 + [6] * 6, [(4, 6, 30), (1, 4, 15)]),
        ([1] * 18 + [9] * 2, []),
        ([1] * 10 + [2] * 20 + [1] * 3, []),
        ([1] * 10 + [1.1] * 10, []),
        ([2] * 10 + [1] * 10, []),
    ],
)
def test_only_a_rise_that_lasts_is_a_regression(costing, costs, expected):
    assert found(costing(costs)) == [("cost_usd", *each) for each in expected]


def test_runs_of_unknown_cost_do_not_pass_for_cheap_ones(job):
    unpriced = {"model": "nobody-knows", "input_tokens": 10}
    runs = [job(day, {"cost_usd": 0.1}, unpriced if day < 10 else {"cost_usd": 5}) for day in range(20)]

    view = trends(runs)

    assert (view.data()["regressions"], view.data()["unknown"]["cost_usd"]) == ([], 10)
    assert "Cost: unknown in 10 runs" in view.render()


def test_runs_that_failed_early_do_not_pass_for_cheap_ones(job):
    assert (
        found(
            [job(day, {"cost_usd": 0.1}, error="down") if day < 10 else job(day, {"cost_usd": 5}) for day in range(20)]
        )
        == []
    )


def test_failures_are_grouped_without_their_ids_and_new_ones_are_marked(job):
    ids = random.Random(1)

    def failing(day, tool, error):
        return job(day, {"name": tool, "error": error}, error=error)

    runs = [job(day, {}) for day in range(2, 20)] + [failing(day, "sql", f"locked for {day}.5 s") for day in (0, 1)]
    for day in range(20, 28):
        said = f"order {day} of req_{ids.randbytes(12).hex()} ({ids.randbytes(4).hex()}) timed out"
        runs.append(failing(day, "pay" if day < 27 else "mail", said))

    data = trends(runs).data()

    assert [(each["signature"].split(":")[0], each["runs"], each["new"]) for each in data["failures"]] == [
        ("pay", 7, True),
        ("mail", 1, True),
        ("sql", 2, False),
    ]
    assert data["failures"][2]["signature"] == "sql: locked for <n> s"
    assert found(runs) == [("failure_rate", 0.1, 1, 20)]
    assert "7 runs failed with pay: order <n>" in data["regressions"][0]["why"]


def test_what_changed_with_a_regression_is_named(job):
    def run(day):
        is_late = day >= 12
        call = {"name": "ask", "model": "big" if is_late else "small", "cost_usd": 2 if is_late else 1}
        rows = job(day, call, worker=f"w{day % 2}", ticket=f"t{day}", commit=f"c{day}")
        return [row | {"tags": {"prompt": "v2" if is_late else "v1", "team": "a"}} for row in rows]

    [regression] = trends(map(run, range(18)), by="none").data()["regressions"]

    assert regression["why"] == "model small -> big; prompt v1 -> v2; commit c11 -> c12"


def test_a_slower_step_is_named(job):
    runs = [job(day, {"name": "fetch", "duration_ms": 9000 if day >= 10 else 1000}) for day in range(15)]

    assert trends(runs).data()["regressions"][0]["why"] == "time in fetch 1 s -> 9 s a run"


def test_too_few_runs_are_not_called_steady(costing, job):
    assert trends(costing([1] * 4 + [9] * 3)).render().startswith("TOO FEW RUNS")
    view = trends([job(day, {}, task="often" if day else "once") for day in range(10)], by="task")
    assert view.data()["too_few"]["failure_rate"] == [{"task": "once"}]
    assert "These have fewer: task=once" in view.render()


def test_runs_are_grouped_by_what_recurs_and_never_by_a_version(job, write_log, cli):
    runs = [job(day, {"cost_usd": 1 + (day >= 20)}, sha=f"s{day // 10}", task=f"t{day % 2}") for day in range(40)]

    assert trends(runs).data()["by"] == ["task"]
    assert trends(runs[::2]).data()["by"] == []
    assert "did you mean task?" in cli("trends", write_log("a.jsonl", runs[0]), "--by", "tsak").stderr


@pytest.mark.parametrize("width", [60, 80, 140])
def test_lines_fit_and_logged_text_stays_text(job, width):
    nasty = "\x1b]0;x\x07日本語" * 12
    runs = [
        job(day, {"name": nasty[:20], "cost_usd": 1 + (day > 70)}, task=nasty, sha=nasty * (day > 70))
        for day in range(99)
    ]

    lines = trends([*runs, job(100, {}, error=nasty * 9)], by="task").render(width).split("\n")

    assert all(line.isprintable() and cell_len(line) <= width for line in lines)
    assert any("▅│█" in line for line in lines) or width == 60


def test_a_lost_cache_and_a_loop_are_found_among_nightly_runs(job, write_log, cli):
    def run(night, task):
        is_late, steps = night >= 15, []
        for turn in range(8 if task == "loops" and is_late else 4):
            cached = 9000 * turn * (task != "misses" or not is_late or turn < 2)
            usage = {"input_tokens": 9000 * (turn + 1) - cached, "cache_read_tokens": cached, "output_tokens": 50}
            query = "same" if task == "loops" and is_late else f"page{turn}"
            steps += [{"name": "chat", "model": "gpt-4o", **usage}, {"args": {"query": query}, "output": query}]
        rows = job(night, *steps, name=f"{task}{night}", task=task, git_sha="bbb" if is_late else "aaa")
        return [row | {"started_at": row["started_at"] + at} for at, row in enumerate(rows[:-1])] + rows[-1:]

    for night in range(20):
        for task in ("steady", "misses", "loops"):
            write_log(f"runs/{night:02}/{task}.jsonl", run(night, task))

    regressions = cli("trends", "runs", "--run-key", "file", "--json").json["regressions"]

    whys = {each["key"]["task"]: each["why"] for each in regressions}
    assert (len(regressions), {Path(each["file"]).parent.name for each in regressions}) == (2, {"15"})
    assert "new warning: cache_miss" in whys["misses"] and "git_sha aaa -> bbb" in whys["misses"]
    assert "new warning: loop" in whys["loops"]
    assert "--run-key file" in cli("trends", "runs").stdout
    assert "--run-key file" in cli("trends", "runs", "--by", "task").stderr
