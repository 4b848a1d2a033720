"""Only the user's own page gets anything, and only from the given paths."""

import json
import os
import sys
from pathlib import Path

import pytest
from serve.apps import job, request, span

PATHS = ("/", "/data/runs", "/data/search", "/report", "/events", "/nowhere")
has_links = pytest.mark.skipif(sys.platform == "win32", reason="making a link takes a privilege")


def titles(app):
    return sorted(run["title"] for run in app.runs())


def test_no_read_is_answered_without_the_token(serve, logs):
    app = serve(logs)

    for path in PATHS:
        for query in ({}, {"token": ""}, {"token": app.token[:-1]}, {"token": "é" * 32}):
            answer = app.http.get(path, params=query)
            assert (answer.status_code, "printed" in answer.text) == (403, True)
        methods = ("HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
        assert {app.http.request(method, path).status_code for method in methods} == {403}
    assert app.get("/").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "localhost:80@rebound.example"},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_gets_nothing_even_with_the_token(serve, logs, tmp_path, headers):
    app = serve(logs, otlp=tmp_path / "spans")

    answers = [app.http.get(path, params={"token": app.token}, headers=headers) for path in PATHS]
    answers.append(app.http.post("/v1/traces", json=request(span(1, 1)), headers=headers))

    assert {answer.status_code for answer in answers} == {403}
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)
    assert titles(app) == ["beavers", "otters"]


def test_a_tunnel_may_change_the_name_and_the_port(serve, logs):
    app = serve(logs)
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}

    assert app.http.get("/data/runs", params={"token": app.token}, headers=headers).status_code == 200


def test_no_page_can_send_spans_not_even_the_app_itself(serve, tmp_path):
    app = serve(otlp=tmp_path / "spans")

    for headers in ({"Origin": app.endpoint}, {"Sec-Fetch-Site": "cross-site"}):
        assert app.http.post("/v1/traces", json=request(span(1, 1)), headers=headers).status_code == 403
    assert app.http.post("/v1/traces", content=json.dumps(request(span(1, 1)))).status_code == 415
    assert app.runs() == []


def test_the_token_is_in_no_cookie_no_referer_and_no_saved_page(serve, logs):
    app = serve(logs)

    for answer in (app.get("/"), app.get("/data/runs"), app.get("/report"), app.get("/data/runs/")):
        assert (answer.headers["referrer-policy"], answer.headers["cache-control"]) == ("no-referrer", "no-store")
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
        assert app.token not in answer.text + str(answer.headers)


def seed_of(app):
    with app.http.stream("GET", "/events", params={"token": app.token}) as answer:
        return next(line.removeprefix("data: ") for line in answer.iter_lines() if line.startswith("data: "))


def test_a_token_ends_with_its_server_and_a_seed_lasts_only_for_the_same_paths_on_the_same_port(serve, logs):
    first, beside = serve(logs), serve(logs)
    seed, seeds = seed_of(first), [seed_of(beside)]
    first.close()

    for path, cache in ((logs, True), (logs / "a", True), (logs, False)):
        again = serve(path, port=first.port, cache=cache)
        refused = [again.http.get("/", params={"token": token}) for token in (first.token, beside.token, seed)]
        assert {answer.status_code for answer in refused} == {403}
        seeds.append(seed_of(again))
        again.close()

    assert [each == seed for each in seeds] == [False, True, False, False]


@pytest.mark.skipif(os.name != "posix", reason="goes by a file's mode")
def test_a_key_that_others_could_read_is_not_used(serve, logs, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path / "cache"))
    first, key = serve(logs), Path(tmp_path / "cache/serve.key")
    seed = seed_of(first)
    first.close()
    assert key.stat().st_mode & 0o777 == 0o600

    key.chmod(0o644)

    assert seed_of(serve(logs, port=first.port)) != seed


@has_links
@pytest.mark.parametrize("given", ["logs", "logs/*", "logs/**/*.jsonl"])
@pytest.mark.usefixtures("links")
def test_a_link_out_of_the_paths_is_not_followed(serve, logs, write_log, given):
    private = write_log("logs-private/agent.jsonl", job("salaries", at=120))
    (logs / "file.jsonl").symlink_to(private)
    (logs / "folder").symlink_to(private.parent)
    (logs / "latest").symlink_to(logs / "b")

    app = serve(logs.parent / given)

    assert titles(app) == ["beavers", "otters"]
    assert app.data("search", q="salaries") == {"runs": []}
    assert any("outside the served paths" in notice for notice in app.notices)


@has_links
@pytest.mark.usefixtures("links")
def test_a_log_that_is_replaced_by_a_link_out_is_no_longer_served(serve, logs, write_log):
    app = serve(logs)
    [id] = [run["id"] for run in app.runs() if run["title"] == "otters"]
    app.data(f"run/{id}")

    (logs / "a/agent.jsonl").unlink()
    (logs / "a/agent.jsonl").symlink_to(write_log("private.jsonl", job("otters", args="salaries")))

    assert "salaries" not in app.get(f"/data/run/{id}/steps/0").text
    assert app.get(f"/data/run/{id}").status_code == 404
    assert titles(app) == ["beavers"]


@has_links
@pytest.mark.usefixtures("links")
def test_a_link_that_the_user_names_is_served(serve, logs, tmp_path):
    (tmp_path / "latest").symlink_to(logs / "b")
    (tmp_path / "first.jsonl").symlink_to(logs / "a/agent.jsonl")

    assert titles(serve(tmp_path / "latest", tmp_path / "first.jsonl")) == ["beavers", "otters"]


@has_links
@pytest.mark.usefixtures("links")
def test_a_transcripts_subagents_are_served_with_it_unless_by_a_link(serve, write_log, tmp_path):
    transcript = write_log("project/s1.jsonl", job("lead"))
    helper = write_log("project/s1/subagents/helper.jsonl", job("helper", at=60))
    (helper.parent / "other.jsonl").symlink_to(write_log("project/private.jsonl", job("salaries", at=120)))

    assert titles(serve(transcript)) == ["helper", "lead"]


def test_no_address_names_a_file(serve, logs, write_log):
    private = write_log("private.jsonl", job("salaries"))
    app = serve(logs)

    answers = [
        app.get("/data/..%2Fprivate.jsonl"),
        app.get("/data/run/..%2Fprivate.jsonl"),
        app.get(f"/data/{private.as_posix()}"),
        app.get("/data/compare/private.jsonl/private.jsonl"),
        app.get("/report", run=str(private)),
        app.get("/report", compare=f"{private},{private}"),
    ]

    assert {answer.status_code for answer in answers} == {404}
