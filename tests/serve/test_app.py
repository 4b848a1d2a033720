"""What the app answers, as the logs change under it."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from core.growing_folder import Folder
from formats.test_hermes import SCHEMA
from report.pages import everything_in, named_packs
from serve.apps import START_NS, job, request, span

import runlane
from runlane.engine.follow.changes import Changes
from runlane.serve.library import Library
from runlane.serve.served_logs import NotFound, ServedLogs
from runlane.sources.find import find

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def ids(app):
    return {run["title"]: run["id"] for run in app.runs()}


def verdicts(app):
    return {run["title"]: run["verdict"] for run in app.runs()}


def append(path, *rows):
    with path.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


@contextmanager
def events(app):
    """Gives, for each event as it comes, the ids of the runs that it names."""
    with app.http.stream("GET", "/events", params={"token": app.token}) as answer:
        lines = answer.iter_lines()
        next(lines), next(lines)  # the seed
        yield (json.loads(line.removeprefix("data: "))["runs"] for line in lines if line)


def test_the_list_is_that_of_the_list_command(serve, cli, logs):
    listed = cli("list", logs, "--json").json["runs"]

    assert [(run["id"], run["title"], run["verdict"]) for run in serve(logs).runs()] == [
        (run["id"], run["title"], run["verdict"]) for run in listed
    ]


def test_a_saved_report_holds_the_packs_that_are_served(serve, logs):
    app = serve(logs)
    id = ids(app)["otters"]

    saved = app.get("/report", run=id)

    assert saved.headers["content-disposition"] == f'attachment; filename="runlane-{id}.html"'
    held = named_packs(saved.text)
    assert held[f"run/{id}"]["steps"] == app.data(f"run/{id}")["steps"]
    assert held[f"run/{id}/steps/0"]["contents"] == app.data(f"run/{id}/steps/0")["contents"]
    assert "dams" not in everything_in(saved.text)
    assert named_packs(app.get("/report").text)["runs"]["runs"] == app.runs()
    assert named_packs(app.get("/report").text)["trends"] == app.data("trends")


def test_runs_that_share_a_file_are_opened_compared_and_saved_apart(serve, write_log):
    rows = [row for at, name in enumerate(("otters", "beavers", "voles")) for row in job(name, at * 60, args=name * 2)]
    app = serve(write_log("agent.jsonl", rows))
    old, new = ids(app)["otters"], ids(app)["beavers"]

    compared = app.data(f"compare/{old}/{new}")

    assert (compared["old"], compared["new"], compared["same"]) == ("otters", "beavers", False)
    assert "voles" not in json.dumps([compared, app.data(f"run/{old}"), app.data(f"run/{old}/steps/0")])
    assert "voles" not in everything_in(app.get("/report", run=old).text)
    assert list(named_packs(app.get("/report", compare=f"{old},{new}").text).values()) == [compared]
    assert app.data(f"compare/{old}/{old}")["same"]


def test_what_does_not_exist_is_404_and_a_bad_question_gets_runlanes_words(serve, logs):
    app = serve(logs)
    id = ids(app)["otters"]

    names = ("", "run", "run/abc", f"run/{id}/steps/1", f"run/{id}/steps/x", f"run/{id}/x", f"compare/{id}/abc")
    assert {app.get(f"/data/{name}").status_code for name in names} == {404}
    refused = app.get("/data/trends", by=KEY)
    assert (refused.status_code, refused.text.split("\n")[0]) == (
        422,
        'no run has a tag, or a field of its root step, called "[masked]"',
    )


def test_a_run_of_more_steps_than_a_report_takes_is_served(serve, logs, monkeypatch):
    monkeypatch.setattr("runlane.views.html.limits.MOST_STEPS", 1)
    app = serve(logs)
    id = ids(app)["otters"]

    assert "OTTERS" in json.dumps(app.data(f"run/{id}/steps/0"))
    assert app.get("/report", run=id).status_code == 422


def test_a_chunk_fits_the_outline_that_was_last_given(serve, logs):
    app = serve(logs)
    name = f"run/{ids(app)['otters']}"
    outline, chunk = app.data(name), app.data(f"{name}/steps/0")

    append(logs / "a/agent.jsonl", job("otters", -0.5, span_id="earlier", args="new")[0])

    assert app.data(f"{name}/steps/0") == chunk
    assert app.data(name) != outline
    assert app.data(f"{name}/steps/0") != chunk


def test_search_finds_each_runs_first_step_with_every_word(serve, logs, write_log):
    write_log(
        "logs/c/agent.jsonl", ['{"ts": "2026-06-01T10:00:00Z", "level": "info", "msg": "\\u00c9t\\u00e9 \\u006ftters"}']
    )
    app = serve(logs)
    found = {id: title for title, id in ids(app).items()}

    def hits(words):
        return [(found[hit["id"]], hit["step"], hit["text"]) for hit in app.data("search", q=words)["runs"]]

    assert hits("sleep otters") == [("otters", "agent.jsonl:1", "Where do OTTERS sleep")]
    assert [text for _, _, text in hits("OTTERS éTÉ")] == ["Été otters"]
    assert hits("sleep dams") == hits("started_at") == hits(" ") == []
    assert len(hits("otters")) == 2


@pytest.mark.parametrize("is_large", [False, True])
def test_a_search_of_other_tools_logs_gives_the_newest_runs(serve, write_log, tmp_path, monkeypatch, is_large):
    monkeypatch.setattr("runlane.serve.search.MOST_RUNS", 2)
    said = ["Otters swim", "beavers", "otters eat", "swim", "OTTERS SWIM", "otters swim far"]
    for number, text in enumerate(said, 1):
        sent = json.dumps(request(span(number, 1, name=text, at=number, attributes={"x": "y" * 500_000 * is_large})))
        write_log(f"logs/{number}.jsonl", [sent.replace("OTTERS", "\\u004fTTERS")])
    app = serve(tmp_path / "logs")

    def found(words):
        answer = app.data("search", q=words)
        return [hit["text"] for hit in answer["runs"]], "note" in answer

    assert found("swim otters") == (["otters swim far", "OTTERS SWIM"], True)
    assert (found("beaver"), found("voles")) == ((["beavers"], False), ([], False))


def test_no_pack_and_no_search_gives_a_secret_away(serve, write_log):
    rows = job("log in with Tr0ub4dor-x9", args={"password": "Tr0ub4dor-x9", "token": KEY}, error=f"bad {KEY}")
    rows[0]["run_id"] = rows[1]["run_id"] = rows[1]["span_id"] = rows[0]["parent_span_id"] = rows[0]["span_id"][:3]
    rows += job("other", 60, output="a word: Tr0u")
    app = serve(write_log("agent.jsonl", rows))
    old, new = (run["id"] for run in app.runs())

    names = ("runs", "trends", f"run/{new}", f"run/{new}/steps/0", f"compare/{old}/{new}")
    shown = json.dumps([*map(app.data, names), app.data("search", q="bad")]) + everything_in(app.get("/report").text)

    assert (KEY in shown, "Tr0ub4dor" in shown, "[masked]" in shown) == (False, False, True)
    assert [hit["id"] for hit in app.data("search", q="tr0u")["runs"]] == [old]
    assert app.data("search", q=KEY[:9])["runs"] == []


@pytest.mark.parametrize("home", ["logs/c/agent.jsonl", "logs/a/agent.jsonl"], ids=["another file", "the same file"])
def test_a_secret_that_another_run_gives_away_later_is_masked_in_every_pack(serve, logs, home):
    append(logs / "a/agent.jsonl", job("otters", span_id="more", args="log in with Tr0ub4dor-x9")[0])
    app = serve(logs)
    id, other = ids(app)["otters"], ids(app)["beavers"]

    def is_shown():
        packs = [app.data(name) for name in (f"run/{id}", f"run/{id}/steps/0", f"compare/{other}/{id}")][1:]
        pages = [app.get("/report", run=id), app.get("/report", compare=f"{other},{id}"), app.get("/report")]
        texts = [*map(json.dumps, (*packs, app.data("search", q="log in"))), *(everything_in(p.text) for p in pages)]
        return {"Tr0ub4dor" in text for text in texts}

    assert is_shown() == {True}
    with events(app) as coming:
        next(runs for runs in coming if runs is None)
        (path := logs.parent / home).parent.mkdir(exist_ok=True)
        append(path, *job("voles", 600, args={"password": "Tr0ub4dor-x9"}))

        next(runs for runs in coming if runs is None)
        assert is_shown() == {False}
    assert "Tr0ub4dor" not in everything_in(runlane.load(logs).run(id).report().html())


def test_without_content_nothing_that_was_said_is_served(serve, logs):
    app = serve(logs, content=False)
    old, new = (run["id"] for run in app.runs())

    shown = json.dumps(
        [app.data(name) for name in ("runs", f"run/{new}", f"run/{new}/steps/0", f"compare/{old}/{new}")]
    )

    assert "sleep" not in shown + everything_in(app.get("/report").text)
    assert app.data("search", q="sleep")["runs"] == app.data(f"run/{new}/search", q="sleep")["steps"] == []


def test_an_empty_folder_waits_for_its_first_run(serve, tmp_path, write_log):
    (folder := tmp_path / "logs").mkdir()
    app = serve(folder)
    assert (app.runs(), app.data("search", q="x")["runs"], app.data("trends")["groups"]) == ([], [], [])
    (folder / "notes.txt").write_text("no log")
    assert (app.runs(), app.get("/data/run/abc").status_code) == ([], 404)

    with events(app) as coming:
        write_log("logs/new/agent.jsonl", job("otters"))
        next(coming)

    assert verdicts(app) == {"otters": "ok"}


@pytest.mark.parametrize(
    "content",
    [b'{"ts": 1779638601, "kind": "a", "x": ' + b"[" * 5000 + b"]" * 5000 + b"}\n", b"\x1f\x8b\x08torn", b'{"ts": 17'],
    ids=["too deep", "not gzip", "torn"],
)
def test_a_file_that_cannot_be_read_takes_no_other_run_down(serve, logs, write_log, content):
    (logs / "a/worker.jsonl").write_bytes(content)
    app = serve(logs)

    assert verdicts(app) == {"beavers": "ok", "otters": "unknown"}
    assert "worker.jsonl" in json.dumps(app.data(f"run/{ids(app)['otters']}"))
    assert len(app.data("search", q="dams")["runs"]) == 1
    assert any("worker.jsonl" in notice for notice in app.notices)

    write_log("logs/a/worker.jsonl", job("voles", 120))
    assert verdicts(app) == {"beavers": "ok", "otters": "ok", "voles": "ok"}


@pytest.mark.skipif(os.name != "posix", reason="goes by a file's mode")
def test_what_the_user_may_not_read_is_named_under_the_list(serve, logs, write_log, monkeypatch):
    file, folder = write_log("logs/c/agent.jsonl", job("voles")), write_log("logs/d/agent.jsonl", job("mice")).parent
    file.chmod(0), folder.chmod(0)
    if os.geteuid() == 0:  # whom no mode stops
        access, scandir = os.access, os.scandir

        def listing(path):
            if path == str(folder):
                raise PermissionError(13, "Permission denied")
            return scandir(path)

        monkeypatch.setattr(os, "access", lambda path, mode: path != str(file) and access(path, mode))
        monkeypatch.setattr(os, "scandir", listing)

    listed = serve(logs).data("runs")
    folder.chmod(0o700)

    assert [run["title"] for run in listed["runs"]] == ["beavers", "otters"]
    assert listed["notes"][:2] == [f"Left out {path}: cannot read: Permission denied." for path in (folder, file)]


def test_with_strict_damage_stops_the_page_with_its_place(serve, logs):
    (logs / "a/agent.jsonl").write_text((logs / "a/agent.jsonl").read_text() + "{torn\n")

    answer = serve(logs, strict=True).get("/data/runs")

    assert (answer.status_code, "agent.jsonl:3: " in answer.text) == (422, True)


def test_an_event_names_the_run_that_grew_and_then_one_that_a_new_file_joins(serve, logs, write_log):
    app = serve(logs)
    with events(app) as coming:
        known = ids(app)
        append(logs / "b/agent.jsonl", job("beavers", 60, span_id="more")[0])
        assert next(runs for runs in coming if runs) == [known["beavers"]]
        assert next(runs for runs in coming if runs != [known["beavers"]]) is None  # the first look at how runs group

        write_log("logs/a/worker.jsonl", job("worker", 0.5))

        assert next(runs for runs in coming if runs) == [known["otters"]]


@pytest.fixture
def library(logs, write_log):
    """The app's data with no thread that follows the files. Its one open run, `otters`, stands alone."""
    write_log("logs/a/otters.jsonl", job("otters"))
    (logs / "a/agent.jsonl").unlink()
    write_log("logs/c/agent.jsonl", job("mice", 120))
    library = Library(ServedLogs(runlane.load(logs), [str(logs)], print), content=True)
    library.id = library.pack("runs", {})["runs"][-1]["id"]
    library.pack(f"run/{library.id}", {})
    assert library.regrouped_runs() is None
    return library


def outline(library, id):
    return library.pack(f"run/{id}", {}) | {"version": None}


def fresh_outline(logs, id):
    return outline(Library(ServedLogs(runlane.load(logs), [str(logs)], print), content=True), id)


def test_a_run_that_grows_is_read_from_its_own_files_alone(library, logs, monkeypatch):
    opened, reopened = set(), runlane.Trace.reopened

    def watched(trace, files, options):
        opened.update(os.path.basename(file.name) for file in files)
        return reopened(trace, files, options)

    monkeypatch.setattr(runlane.Trace, "reopened", watched)
    append(logs / "a/otters.jsonl", job("otters", span_id="more")[0] | {"name": "dive"})

    shown = outline(library, library.id)

    assert (opened, "dive" in json.dumps(shown)) == ({"otters.jsonl"}, True)
    assert shown == fresh_outline(logs, library.id)


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("a/worker.jsonl", job("worker", 0.5)),
        ("a/worker.jsonl", []),
        ("d/otters.jsonl", job("voles", 600)),
        ("a/otters.jsonl", job("otters", span_id="bad", error="bitten")[:1]),
    ],
    ids=["joins", "casts doubt", "renames its lane", "grows"],
)
def test_after_a_regrouping_a_run_is_as_a_new_server_would_show_it(library, logs, file, rows):
    before = outline(library, library.id)
    (logs / file).parent.mkdir(exist_ok=True)
    append(logs / file, *rows)
    library.pack("runs", {})
    outline(library, library.id)

    assert library.id in library.regrouped_runs()
    assert outline(library, library.id) == fresh_outline(logs, library.id) != before

    if file != "a/otters.jsonl":
        (logs / file).unlink()
        library.pack("runs", {})
        assert library.id in library.regrouped_runs()
        assert outline(library, library.id) == before


@pytest.mark.parametrize("seed", range(3))
def test_however_a_folder_changes_a_run_settles_on_what_a_new_server_would_show(tmp_path, seed):
    def start():
        return Library(ServedLogs(runlane.load(logs, quiet=True), [str(logs)], lambda _: None), content=True)

    def shown(library, id):
        with suppress(NotFound):
            return outline(library, id), library.pack(f"run/{id}/steps/0", {})

    folder = Folder(logs := tmp_path / "logs", seed)
    library = start()
    held = folder.rng.sample([run["id"] for run in library.pack("runs", {})["runs"]], 4)
    seen = {id: shown(library, id) for id in held}
    library.regrouped_runs()

    for how in folder.rng.choices(["append"] * 4 + ["tear", "rewrite", "rename", "swap", "delete", "copy"], k=8):
        folder.change(how)
        listed = library.pack("runs", {})
        for tell in (lambda: library.changed_runs() or (), library.regrouped_runs):  # a page asks only when it is told
            told = tell()
            seen |= {id: shown(library, id) for id in held if told is None or id in told}

        fresh = start()
        assert listed == fresh.pack("runs", {}), how
        assert seen == {id: shown(fresh, id) for id in held}, how


def test_a_new_verdict_is_taken_from_all_the_files_at_once(library, logs):
    (logs / "a/otters.jsonl").write_text("".join(json.dumps(row) + "\n" for row in job("otters")[:1]) + "{torn\n")
    append(logs / "a/worker.jsonl", *job("worker", 0.5))

    assert outline(library, library.id) == fresh_outline(logs, library.id)


def test_a_selection_by_age_moves_on_though_no_file_changes(serve, write_log, monkeypatch):
    monkeypatch.setattr("runlane.serve.served_logs._SELECTED_SECONDS", 0)
    now = time.time_ns()
    app = serve(write_log("agent.jsonl", job("otters", (now - START_NS) / 1e9 - 60)), since="1h")
    assert len(app.runs()) == 1

    monkeypatch.setattr(time, "time_ns", lambda: now + 2 * 3600 * 10**9)

    assert app.runs() == []


def test_an_event_comes_when_a_step_opens_though_no_row_is_written(serve, tmp_path):
    with runlane.StepLogger(tmp_path / "logs/agent.jsonl") as log, log.step("job"):
        app = serve(tmp_path / "logs")
        [run] = app.runs()
        with events(app) as coming, log.step("thinking"):
            next(runs for runs in coming if runs)
            assert (run["verdict"], "thinking" in json.dumps(app.data(f"run/{run['id']}"))) == ("running", True)


def test_an_event_comes_when_a_writer_is_killed(serve, tmp_path):
    program = "import runlane, sys\nwith runlane.StepLogger(sys.argv[1]).step('job'): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "logs/agent.jsonl"], **pipes) as agent:
        agent.stdout.readline()
        app = serve(tmp_path / "logs")
        with events(app) as coming:
            assert verdicts(app) == {"job": "running"}
            agent.kill()
            agent.wait()

            next(runs for runs in coming if runs)

    assert verdicts(app) == {"job": "interrupted"}


@pytest.mark.parametrize("given", ["agent", "agent/state.db"])
def test_a_database_is_followed_though_its_agent_writes_only_beside_it(serve, tmp_path, given):
    (tmp_path / "agent").mkdir()
    with closing(sqlite3.connect(tmp_path / "agent/state.db", isolation_level=None)) as hermes:

        def begin(session):
            hermes.execute("INSERT INTO sessions VALUES (?, 'cli', 'm1', 1779638601, NULL, 130, 0.75)", [session])

        hermes.executescript(f"PRAGMA journal_mode=WAL; {SCHEMA}")
        begin("first")
        app = serve(tmp_path / given)
        [first] = app.runs()
        with events(app) as coming:
            begin("second")

            assert next(coming) == [first["id"]]
        assert len(app.runs()) == 2


def test_an_old_file_among_many_is_noticed_without_a_whole_look(write_log, tmp_path, monkeypatch):
    monkeypatch.setattr("runlane.engine.follow.changes._REST", 10**9)
    paths = [write_log(f"logs/{number:03}.jsonl", job("otters")) for number in range(400)]
    changes = Changes(lambda: find([str(tmp_path / "logs")]))
    changes.look()
    assert not any(changes.is_worth_a_look() for _ in range(5))

    append(paths[200], {})

    assert changes.is_worth_a_look(favoured=[str(paths[200])])
    assert any(changes.is_worth_a_look() for _ in range(3))
    assert (changes.look(), changes.look()) == ({str(paths[200])}, set())


def test_a_slow_run_holds_up_no_other_request(serve, logs, tmp_path, monkeypatch):
    app = serve(logs, otlp=tmp_path / "spans")
    known, is_reading, may_go_on = ids(app), threading.Event(), threading.Event()
    build = runlane.run.table.RunTable.__init__

    def slow_once(*args, **keywords):
        if not is_reading.is_set():
            is_reading.set()
            assert may_go_on.wait(120)
        build(*args, **keywords)

    monkeypatch.setattr(runlane.run.table.RunTable, "__init__", slow_once)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(app.data, f"run/{known['otters']}")
        assert is_reading.wait(60)
        try:
            assert app.export(span(1, 1)).status_code == 200
            assert (len(app.runs()), app.data(f"run/{known['beavers']}")["title"]) == (3, "beavers")
        finally:
            may_go_on.set()
        assert slow.result()["title"] == "otters"
