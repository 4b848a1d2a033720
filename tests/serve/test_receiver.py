"""`POST /v1/traces`, by the OTLP/HTTP specification."""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import httpx
import pytest
from serve.apps import as_protobuf, pairs, request, span

import runlane

HERE = Path(__file__).parent
JSON, PROTOBUF = "application/json", "application/x-protobuf"
LIMIT = 64 << 20
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spans"


@pytest.fixture
def app(serve, folder):
    return serve(otlp=folder)


def post(app, body, kind, path="/v1/traces", **headers):
    return app.http.post(path, content=body, headers={"Content-Type": kind, **headers})


def encoded(export, kind):
    return as_protobuf(export) if kind == PROTOBUF else json.dumps(export).encode()


def stored(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.glob("*.jsonl"))).decode()


def rows(path):
    found = (event.row | {"source_line": 0, "lane": None} for event in runlane.load(path, strict=True))
    return sorted(found, key=lambda row: (row.get("span_id", ""), row["run_id"]))


def refusal(answer, kind):
    """The message of the google.rpc.Status that every refusal has to be."""
    assert answer.headers["content-type"] == kind
    if kind == JSON:
        return answer.json()["message"]
    return pytest.importorskip("google.rpc.status_pb2").Status.FromString(answer.content).message


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
@pytest.mark.parametrize("is_gzipped", [False, True])
def test_what_is_stored_reads_as_the_request_itself_does(app, folder, write_log, kind, is_gzipped):
    values = {"text": "é\n🦦", "big": 2**60, "half": 0.5, "no": False, "list": [1, "a"], "map": {"in": {"x": 1}}}
    failure = {"name": "exception", "timeUnixNano": "5", "attributes": pairs({"exception.message": "no card"})}
    export = request(
        span(7, 2, 1, "pay", attributes=values, status={"code": 2}, events=[failure], links=[{"traceId": "ab" * 16}]),
        span(7, 3, 1, "chat", attributes={"gen_ai.request.model": "m1", "llm.token_count.prompt": 123456}),
        span(7, 1, attributes={"session.id": "3f2b8c1e-9d4a-4b6f-8e2a-7c5d1f0a9b3e"}),
    )
    body = encoded(export, kind)

    answer = (
        post(app, gzip.compress(body), kind, **{"Content-Encoding": "gzip"}) if is_gzipped else post(app, body, kind)
    )

    assert (answer.status_code, answer.headers["content-type"]) == (200, kind)
    assert answer.content == (b"{}" if kind == JSON else b"")
    assert rows(folder) == rows(write_log("sent.jsonl", [export]))
    assert len(rows(folder)) == 3


def test_json_may_have_unknown_fields_nulls_capitals_and_half_characters(app, folder):
    sent = span(0xAB, 1, name="cut \ud83e", new={"x": 1}, status=None) | {"traceId": f"{0xAB:032X}"}

    assert post(app, json.dumps(request(sent) | {"future": 1}), "Application/JSON; charset=utf-8").status_code == 200

    assert [(row["name"], row["run_id"]) for row in rows(folder)] == [("cut \ufffd", f"{0xAB:032x}")]


@pytest.mark.parametrize(("body", "kind"), [(b"", PROTOBUF), (b"{}", JSON), (json.dumps(request()), JSON)])
def test_an_empty_request_succeeds_and_makes_no_log(app, folder, body, kind):
    assert (post(app, body, kind).status_code, list(folder.glob("*.jsonl"))) == (200, [])


@pytest.mark.parametrize(
    ("status", "kind", "encoding", "make"),
    [
        (400, PROTOBUF, "", lambda: b"\xff\xff"),
        (400, PROTOBUF, "", lambda: as_protobuf(request(span(2, 1)))[:-3]),
        (400, JSON, "", lambda: b'{"resourceSpans": ['),
        (400, JSON, "", lambda: b"[]"),
        (400, JSON, "", lambda: json.dumps(request(span(2, 1))).replace("resourceSpans", "resource_spans")),
        (400, JSON, "", lambda: json.dumps(request(span(2, 1))).replace("scopeSpans", "scope_spans")),
        (400, JSON, "", lambda: json.dumps(request(span(2, 1, name=[])))),
        (400, JSON, "", lambda: b'{"x":' * 5000 + b"1" + b"}" * 5000),
        (400, JSON, "gzip", lambda: b"{}"),
        (400, JSON, "gzip", lambda: gzip.compress(b"{}")[:-4]),
        (413, PROTOBUF, "", lambda: bytes(LIMIT + 1)),
        (413, JSON, "", lambda: iter([b" " * LIMIT, b"{}"])),
        (413, JSON, "gzip", lambda: gzip.compress(b" " * LIMIT + b"{}", 1)),
        (415, JSON, "br", lambda: b"{}"),
    ],
)
def test_a_bad_request_gets_the_specifications_error_and_loses_nothing_else(app, folder, status, kind, encoding, make):
    app.export(span(1, 2, 1))

    answer = post(app, make(), kind, **{"Content-Encoding": encoding})
    app.export(span(1, 1))

    assert answer.status_code == status
    assert ("64 MiB" in refusal(answer, kind)) == (status == 413)
    assert [refusal(answer, kind) in notice for notice in app.notices] == [True]
    assert len(rows(folder)) == 2


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_spans_without_sound_ids_are_a_partial_success(app, folder, kind):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    export = request(span(0, 1), span(1, 0), span(1, 2) | {"traceId": "abcd"}, span(1, 1, name="sound"))

    answer = post(app, encoded(export, kind), kind)

    assert answer.status_code == 200
    if kind == JSON:
        assert answer.json()["partialSuccess"]["rejectedSpans"] == "3"
    else:
        assert ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 3
    assert [row["name"] for row in rows(folder)] == ["sound"]


def test_logs_and_metrics_are_dropped_with_a_count_and_one_notice(app, folder):
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "ab" * 16}, {}]}]}]}
    metrics = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"gauge": {"dataPoints": [{}] * 3}}, {}]}]}]}

    for _ in range(2):
        assert app.http.post("/v1/logs", json=logs).json()["partialSuccess"]["rejectedLogRecords"] == "2"
        assert app.http.post("/v1/metrics", json=metrics).json()["partialSuccess"]["rejectedDataPoints"] == "3"

    assert (len(app.notices), stored(folder)) == (2, "")


def test_without_a_folder_no_span_is_taken(serve, logs):
    answer = serve(logs).export(span(1, 1))

    assert (answer.status_code, "--otlp" in answer.text) == (404, True)


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_secrets_are_masked_before_they_reach_the_disk(app, folder, kind):
    attributes = {
        "db.password": "hunter2",
        "http.request.header.authorization": ["Bearer zq81Lm0Pw7Xc"],
        "input.value": json.dumps({"env": [{"name": "API_KEY", "value": "kx7Rt2Vb9Qs4"}], "city": "Oslo"}),
        "process.command_args": ["mysql", "--password", "Tr0ub4dor"],
        "nested": {"client_secret": "p0Lk8Mn3Bv6C"},
        "output.value": '{ "tokens":  3 }',
    }
    export = request(
        span(1, 2, 1, "earlier", attributes={"said": "it was kx7Rt2Vb9Qs4"}),
        span(1, 3, 1, f"GET {KEY}", attributes=attributes, status={"code": 2, "message": f"bad {KEY}"}),
        span(1, 4, 1, events=[{"name": KEY, "attributes": pairs({"x": KEY})}], links=[{"attributes": pairs({KEY: 1})}]),
        service=KEY,
    )

    post(app, encoded(export, kind), kind)
    app.export(span(1, 1, attributes={"later": "again p0Lk8Mn3Bv6C"}))

    on_disk = stored(folder) + " ".join(os.listdir(folder))
    secrets = ("hunter2", "zq81Lm0Pw7Xc", "kx7Rt2Vb9Qs4", "Tr0ub4dor", "p0Lk8Mn3Bv6C", KEY)
    assert [secret for secret in secrets if secret in on_disk] == []
    assert rows(folder)[2]["args"] == {"env": [{"name": "API_KEY", "value": "[masked]"}], "city": "Oslo"}
    assert json.dumps(attributes["output.value"]) in on_disk
    assert os.name != "posix" or {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


def test_of_two_values_with_one_key_none_is_stored_unseen(app, folder):
    twice = [*pairs({"password": "hunter2"}), *pairs({"password": ""})]

    app.export(span(1, 1) | {"attributes": [*twice, {"key": "inner", "value": {"kvlistValue": {"values": twice}}}]})

    assert ("password" in stored(folder), "hunter2" in stored(folder)) == (True, False)


def test_of_a_key_that_json_text_has_twice_no_value_is_stored_unseen(app, folder):
    app.export(span(1, 1, attributes={"input.value": '{"password": "hunter2", "password": ""}'}))

    assert ("password" in stored(folder), "hunter2" in stored(folder)) == (True, False)


def test_a_secret_behind_markdown_escapes_or_across_a_streams_chunks_is_not_stored(app, folder):
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in (KEY[:20], KEY[20:])]

    app.export(span(1, 1, attributes={"said": KEY.replace("_", "\\_")}))
    app.export(span(2, 1, attributes={"output.value": json.dumps(chunks).replace("R8", "R9")}))

    assert (KEY[4:20] in stored(folder), KEY[20:-2] in stored(folder)) == (False, False)


def test_a_traces_own_secrets_are_masked_in_its_later_batches_however_weak_or_old(app, folder):
    app.export(span(1, 2, 1, attributes={"password": "swordfish", "api_key": "kx7Rt2Vb9Qs4"}))
    app.export(*(span(2, id, attributes={"api_key": f"p0Lk8Mn3Bv6C{id}"}) for id in range(1, 100)))

    app.export(span(1, 1, status={"code": 2, "message": "neither swordfish nor kx7Rt2Vb9Qs4 was taken"}))
    app.export(span(3, 1, attributes={"dinner": "swordfish"}))

    assert (stored(folder).count("swordfish"), "neither [masked] nor [masked] was" in stored(folder)) == (1, True)


@pytest.mark.parametrize("levels", [499, 500, 900])
@pytest.mark.parametrize(
    "attributes",
    [{"input.value": "DEEP"}, {"runlane.row": "DEEP"}, {"runlane.row": '{"args": {"$json": "in"}}', "in": "DEEP"}],
)
def test_a_span_whose_text_nests_deeply_takes_no_other_out_of_its_log(app, attributes, levels):
    deep = '{"a":' * levels + "1" + "}" * levels
    attributes = {key: text.replace("DEEP", deep) for key, text in attributes.items()}

    app.export(span(1, 1, name="sound"), span(2, 1, at=5, attributes=attributes))

    assert (len(app.runs()), {run["title"]: run["verdict"] for run in app.runs()}["sound"]) == (2, "ok")


def test_a_request_whose_line_could_not_be_read_back_is_refused(app, folder, monkeypatch):
    monkeypatch.setattr("runlane.model.jsontext.ROW_LIMIT", 6000)

    answer = post(app, as_protobuf(request(span(1, 1, attributes={"x": "\1" * 1000}))), PROTOBUF)

    assert (answer.status_code, stored(folder)) == (413, "")


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_every_other_refusal_is_a_status_too_and_is_told(app, kind, monkeypatch):
    monkeypatch.setattr("runlane.serve.otlp.masking.SpanMasker.mask", None)
    body = encoded(request(span(1, 1)), kind)

    answers = [
        post(app, body, kind, Origin=app.endpoint),
        app.http.put("/v1/traces", content=body, headers={"Content-Type": kind}),
        post(app, body, kind),
    ]

    assert ([answer.status_code for answer in answers], answers[1].headers["allow"]) == ([403, 405, 500], "POST")
    assert app.notices == [f"refused a request to /v1/traces: {refusal(answer, kind)}" for answer in answers]


def test_a_trace_from_two_services_is_one_run_and_a_span_that_is_sent_anew_replaces_itself(app, folder):
    app.export(span(1, 2, 1, "pay", attributes={"tries": 1}, flags=0x301), service="bank")
    app.export(span(1, 1))
    app.export(span(1, 2, 1, "pay", attributes={"tries": 2}, flags=0x301), service="bank")

    assert [run["verdict"] for run in app.runs()] == ["ok"]
    found = {(event.lane, event.row.get("attributes", {}).get("tries")) for event in runlane.load(folder)}
    assert (found, len(rows(folder))) == ({("shop", None), ("bank", 2)}, 2)


def test_a_trace_finds_its_log_again_however_many_came_since(serve, folder):
    app = serve(otlp=folder)
    app.export(span(1, 2, 1, "early"))
    app.close()
    [first] = folder.glob("*.jsonl")
    others = [{"traceId": f"{number:032x}"} for number in range(2, 60_000)]
    first.with_name("shop-20260101-000000-abcdef.otlp.jsonl").write_text(json.dumps(request(*others)) + "\n")
    os.utime(first, (1, 1))

    serve(otlp=folder).export(span(1, 1, name="late"))

    assert [row["name"] for row in rows(first)] == ["late", "early"]


def test_the_folder_may_be_deleted_at_any_time(app, folder):
    for trace in (1, 2):
        if os.name == "posix":
            shutil.rmtree(folder)
        assert app.export(span(trace, 1)).status_code == 200

    assert rows(folder)[-1]["run_id"] == f"{2:032x}"


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("ending", [b"", b'\n{"resourceSp'], ids=["no line end", "torn"])
def test_no_whole_line_is_lost_to_a_log_that_ends_badly(serve, app, folder, ending, is_restarted):
    app.export(span(1, 2, 1))
    [log] = folder.glob("*.jsonl")
    log.write_bytes(log.read_bytes().rstrip() + ending)
    if is_restarted:
        app.close()
        app = serve(otlp=folder)

    app.export(span(1, 1))

    assert len(rows(log)) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of another process's files")
def test_a_full_disk_refuses_a_batch_whole_and_takes_it_once_there_is_room(command, folder):
    import resource

    app, large = command("--otlp", folder, "--port", 0, "--no-open"), span(1, 3, 1, attributes={"x": "y " * 9000})
    app.export(span(1, 2, 1))
    room = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE)

    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (5000, room[1]))
    before = stored(folder)
    assert (app.export(large, span(1, 1)).status_code, stored(folder)) == (503, before)

    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, room)
    assert (app.export(large, span(1, 1)).status_code, len(rows(folder))) == (200, 3)


def test_a_trace_is_not_called_ok_until_its_root_has_come(app):
    app.export(span(1, 2, 1), span(2, 2, 1, at=10, flags=0x301), span(3, 2, 1, at=20, kind=2))
    assert [run["verdict"] for run in app.runs()] == ["ok", "ok", "unknown"]  # two were called from elsewhere
    waiting = app.runs()[-1]["id"]
    assert "root span has not come" in json.dumps(app.data(f"run/{waiting}"))

    app.export(span(1, 1, name="root", at=-1))

    assert [(run["id"], run["verdict"], run["title"]) for run in app.runs()][-1] == (waiting, "ok", "root")


def test_two_runs_of_one_program_are_in_its_lane_whichever_log_holds_them(serve, folder):
    for trace in (1, 2):
        app = serve(otlp=folder)
        app.export(span(trace, 2, 1, "search", trace * 10), span(trace, 1, at=trace * 10))
        app.close()

    assert {event.lane for event in runlane.load(folder)} == {"shop"}
    assert runlane.diff(*folder.glob("*.jsonl")).same


def test_a_search_tells_which_span_of_a_line_it_found(app):
    app.export(span(1, 2, 1, "second", 2), span(1, 3, 1, "third", 3), span(1, 1, name="first"))

    found = [app.data("search", q=word)["runs"][0]["n"] for word in ("first", "second", "third")]

    assert found == [None, 2, 3]


def test_spans_in_any_order_twice_over_and_across_restarts_add_up_as_one_file_of_them(serve, folder, write_log):
    def trace(number):
        usage = {"gen_ai.request.model": "m1", "gen_ai.usage.input_tokens": number, "filler": "x " * 10_000}
        # The agent restates its call's tokens.
        agent = span(number, 1, at=number, attributes=usage | {"gen_ai.operation.name": "invoke_agent"})
        return [agent, span(number, 2, 1, "chat", number, usage)]

    spans = [each for number in range(1, 41) for each in trace(number)]
    shuffled = random.Random(0).sample(spans * 2, 160)

    for at in range(0, 160, 40):
        app = serve(otlp=folder)
        for start in range(at, at + 40, 8):
            assert app.export(*shuffled[start : start + 8]).status_code == 200
        app.close()

    assert len(list(folder.glob("*.jsonl"))) > 4
    assert rows(folder) == rows(write_log("one.jsonl", [request(*spans)]))
    assert sum(event.input_tokens or 0 for event in runlane.load(folder)) == sum(range(1, 41))


def test_every_acknowledged_span_survives_a_kill(command, folder):
    app, acknowledged, enough = command("--otlp", folder, "--port", 0, "--no-open"), [], threading.Event()

    def send(numbers):
        try:
            for number in numbers:
                app.export(*(span(number, id, attributes={"x": "y " * 2000}) for id in range(1, 9))).raise_for_status()
                acknowledged.append(number)
                if len(acknowledged) >= 30:
                    enough.set()
        except httpx.HTTPError:
            enough.set()

    senders = [threading.Thread(target=send, args=(count(first, 3),)) for first in (1, 2, 3)]
    for sender in senders:
        sender.start()
    enough.wait(60)
    app.kill()
    for sender in senders:
        sender.join()

    found = {(event.row["run_id"], event.row["span_id"]) for event in runlane.load(folder, quiet=True)}
    assert len(acknowledged) >= 30
    assert found >= {(f"{number:032x}", f"{id:016x}") for number in acknowledged for id in range(1, 9)}


def test_a_line_that_a_kill_tore_costs_nothing_later(serve, folder):
    first = serve(otlp=folder)
    first.export(span(1, 2, 1))
    first.export(span(2, 1), service="other")
    first.close()
    [torn], [only_torn] = folder.glob("shop-*"), folder.glob("other-*")
    torn.write_bytes(torn.read_bytes() + torn.read_bytes()[:90])
    only_torn.write_bytes(only_torn.read_bytes()[:90])
    (users_own := folder / "notes.txt").write_text("no line end")

    app = serve(otlp=folder)
    app.export(span(1, 1))

    assert ([run["verdict"] for run in app.runs()], len(rows(torn))) == (["ok"], 2)
    assert users_own.read_text() == "no line end"


def test_a_span_that_cannot_be_written_is_asked_for_again(app, folder):
    app.export(span(1, 2, 1))
    [log] = folder.glob("*.jsonl")
    log.unlink()
    log.mkdir()

    answer = app.export(span(1, 1))

    assert (answer.status_code, "cannot write" in refusal(answer, JSON)) == (503, True)
    log.rmdir()
    assert (app.export(span(1, 1)).status_code, len(rows(folder))) == (200, 1)


def test_a_folder_has_one_receiver(serve, app, folder):
    with pytest.raises(runlane.RunlaneError, match="is receiving into this folder"):
        serve(otlp=folder)


def test_runlanes_own_export_comes_back_as_the_same_runs(cli, app, logs):
    assert cli("export", logs, "--to", "otlp", "--endpoint", app.endpoint).returncode == 0

    assert [(run["title"], run["verdict"]) for run in app.runs()] == [("beavers", "ok"), ("otters", "ok")]


@pytest.mark.parametrize("sdk", ["python", "node proto", "node http"])
@pytest.mark.parametrize("compression", [{}, {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}], ids=["plain", "gzip"])
def test_the_real_sdks_need_only_the_endpoint(app, folder, sdk, compression):
    if sdk == "python":
        pytest.importorskip("opentelemetry.exporter.otlp.proto.http")
        program = [sys.executable, HERE / "export_spans.py"]
    elif shutil.which("node") and (HERE.parents[1] / "node_modules/@opentelemetry").is_dir():
        program = ["node", HERE / "export_spans.mjs", sdk.split()[1]]
    else:
        pytest.skip("needs node, and `npm ci`")
    environment = {name: value for name, value in os.environ.items() if "PROXY" not in name.upper()}
    environment = {name: value for name, value in environment.items() if not name.startswith("OTEL_")}

    done = subprocess.run(
        program, env=environment | compression | {"OTEL_EXPORTER_OTLP_ENDPOINT": app.endpoint}, capture_output=True
    )

    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    [run] = runlane.load(folder).runs().data()["runs"]
    assert (run["title"], run["cost_usd"], run["tokens"]) == ("refund", 0.25, 1230)
    assert [event.error for event in runlane.load(folder, errors=True)] == ["ValueError: no such card"]
    assert "hunter2" not in stored(folder)
    assert [each["id"] for each in app.runs()] == [run["id"]]
