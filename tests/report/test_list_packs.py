"""What the list of a report holds, and what it must not."""

import re

import pytest
from report.nights import month, night, write_runs
from report.pages import START, everything_in, named_packs

import runlane

KEY = "sk-Zq7" + "Xw4Vb9Lm2" * 4


def asked(day, prompt):
    return [{"ts": START + day * 86400, "session_id": f"c{day}", "kind": "message", "name": "user", "msg": prompt}]


def report_of(folder, **options):
    content = options.pop("content", True)
    return runlane.load(folder, quiet=True, **options).report(content=content).html()


def test_the_list_and_its_trends_agree_with_the_commands(cli, write_log):
    folder = write_runs(write_log, month())

    held = named_packs(report_of(folder))

    listed, trends = cli("list", folder, "--json").json["runs"], cli("trends", folder, "--json").json
    assert [
        (each["id"], each["title"], each["verdict"], each["figures"]["cost_usd"][0]) for each in held["runs"]["runs"]
    ] == [(each["id"], each["title"], each["verdict"], each["cost_usd"]) for each in listed]
    assert all(held[f"run/{each['id']}"]["verdict"] == each["verdict"] for each in listed)
    assert dict(held["runs"]["headline"])["Cost"] == "5.60 USD"
    shown = {
        group["name"]: "; ".join(each["why"]) for group in held["trends"]["groups"] for each in group["regressions"]
    }
    assert len(shown) == 2
    assert shown == {f"task={each['key']['task']}": each["why"].replace("->", "→") for each in trends["regressions"]}


def test_a_total_that_lacks_a_run_says_so(write_log):
    folder = write_runs(write_log, [night(0), night(1, cost=None)])

    runs = named_packs(report_of(folder))["runs"]

    assert dict(runs["headline"])["Cost"] == "at least 0.10 USD"
    assert runs["runs"][0]["figures"]["cost_usd"][:2] == [None, "?"]


def test_no_secret_gets_out_through_a_title_a_tag_a_cause_or_a_signature(write_log):
    runs = month(error="refused Zq7-horse-42-battery on db-{day}")
    runs += [night(40, KEY, args={"password": "Zq7-horse-42-battery"}, tags={"api_key": "Zq7abc", KEY: 1})]
    folder = write_runs(write_log, runs)
    for day, length in enumerate(range(170, 200, 4), 50):
        write_log(f"nightly/c{day}.jsonl", asked(day, f"{'x' * length} {KEY}"))

    page = everything_in(report_of(folder))

    assert "Zq" not in re.sub(r"(?s)<html.*</html>", "", page) and "horse" not in page
    assert "failed with search: refused [masked] on db-<n>" in page


def test_without_content_the_list_keeps_its_trends_and_loses_every_word(write_log):
    folder = write_runs(write_log, month(error="Zq7 failed"))
    for file in folder.iterdir():
        file.write_text(file.read_text().replace("digest", "Zq7 a").replace("migrate", "Zq7 b").replace("sha", "Zq7"))
    write_log("nightly/c.jsonl", asked(40, "Zq7 prompt"))

    html = report_of(folder, content=False)

    held = named_packs(html)
    assert "Zq7" not in str(held)
    assert [each["title"] for each in held["runs"]["runs"][:2]] == ["c.jsonl", "n31.jsonl"]
    assert held["trends"]["outcome"] == "2 regressions"


def test_a_selection_is_named_and_gives_away_nothing_that_it_leaves_out(write_log):
    for day in range(2):
        call = {"ts": START + day * 86400 + 1, "session_id": f"c{day}", "kind": "tool_call", "tool": "draft"}
        failed = call | {"ts": call["ts"] + 1, "tool": "send", "error": "Zq7 error"}
        folder = write_log(f"logs/c{day}.jsonl", [*asked(day, "Zq7 prompt"), call, failed]).parent

    held = named_packs(report_of(folder, tool="draft"))

    assert "Zq7" not in str(held) and "Zq7" not in str(named_packs(report_of(folder / "c0.jsonl", tool="draft")))
    assert held["runs"]["selection"] == "This page holds only the 2 of 6 steps selected by --tool draft."


def test_runs_that_a_selection_holds_whole_keep_their_titles(write_log):
    folder = write_runs(write_log, month())

    runs = named_packs(report_of(folder, since=START + 29.5 * 86400))["runs"]["runs"]

    assert [each["title"] for each in runs] == ["nightly migrate", "nightly digest"]


def test_a_file_that_holds_no_run_is_noted_and_changes_no_verdict(write_log):
    for day in (1, 2):
        record = {"type": "assistant", "uuid": f"u{day}", "sessionId": f"s{day}", "timestamp": f"2026-05-0{day}T10:00Z"}
        said = {"role": "assistant", "id": f"m{day}", "content": "Done.", "stop_reason": "end_turn"}
        folder = write_log(f"claude/s{day}.jsonl", [record | {"parentUuid": None, "message": said}]).parent
    (folder / "empty.jsonl").touch()

    held = named_packs(report_of(folder))

    assert any(note.startswith("In no run: empty.jsonl") for note in held["runs"]["notes"])
    assert [held[f"run/{each['id']}"]["verdict"] for each in held["runs"]["runs"]] == ["ok", "ok"]


def test_a_folder_named_for_a_day_is_no_title_and_a_conversation_is_named_for_its_prompt(write_log):
    logs = [write_log(f"05/23/c{day}.jsonl", asked(day, f"Fix bug {day}")) for day in range(2)]

    assert "<title>Runs · " in report_of(logs[0].parent)
    assert "<title>Fix bug 1 · " in report_of(logs[1])


def test_the_limit_on_steps_is_for_all_runs_together(write_log, monkeypatch):
    monkeypatch.setattr("runlane.views.html.limits.MOST_STEPS", 5)

    with pytest.raises(runlane.RunlaneError, match="more steps than"):
        report_of(write_runs(write_log, [night(day) for day in range(3)]))


def test_real_codex_sessions_are_listed_by_prompt_and_date(shared):
    runs = named_packs(report_of(shared / "logs/corpus/codex"))["runs"]["runs"]

    assert len(runs) == 7 and all(each["when"] and not each["title"].startswith("session-") for each in runs)


@pytest.mark.parametrize("task", ["sk-Zq7" + "Xw4Vb9Lm2" * 4 + "{}", "word " * 38 + "and then {}"])
def test_groups_that_differ_only_in_what_is_masked_or_cut_stay_apart(write_log, task):
    runs = [night(day, tags={"job": task.format("ab"[day % 2])}) for day in range(20)]

    held = named_packs(runlane.load(write_runs(write_log, runs)).report().html())

    assert [len(group["runs"]) for group in held["trends?by=job"]["groups"]] == [10, 10]
    assert "Zq7" not in str(held)
