import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import runlane


def parsed_spans(body):
    """The spans of one request, as the official protobuf classes read them."""
    service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    from google.protobuf.json_format import ParseDict

    def as_protobuf_json(fields):
        # That parser is laxer than OTLP/JSON about names and enums, and takes ids for base64.
        assert not any("_" in key for key in fields)
        assert all(type(fields[key]) is int for key in ("kind", "code") if key in fields)
        ids = {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in fields if key.endswith("Id")}
        return fields | ids

    request = ParseDict(json.loads(body, object_hook=as_protobuf_json), service.ExportTraceServiceRequest())
    spans = [span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans]
    assert all((len(span.trace_id), len(span.span_id)) == (16, 8) for span in spans)
    return spans


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def test_the_protobuf_classes_find_the_same_steps_parents_and_totals(cli, run, parents):
    spans = parsed_spans(cli("export", run, "--to", "otlp").stdout)

    total, places = cli("stats", run, "--json").json["total"], [(e.lane, e.line) for e in runlane.load(run).merged()]
    place = {(span.trace_id, span.span_id): each for span, each in zip(spans, places, strict=True)}
    assert len(place) == total["events"]
    links = {place[s.trace_id, s.span_id]: place.get((s.trace_id, s.parent_span_id)) for s in spans if s.parent_span_id}
    assert links == parents | {("helper", 3): None}
    assert len({span.trace_id for span in spans}) == len(runlane.load(run).tree().roots)

    def summed(name):
        return sum(attributes(span).get(name, 0) for span in spans)

    assert (summed("gen_ai.usage.cost"), summed("runlane.attempted_usd")) == pytest.approx((5.74, 7))
    assert (summed("gen_ai.usage.input_tokens"), summed("gen_ai.usage.cache_read.input_tokens")) == (2214, 2000)
    assert summed("gen_ai.usage.output_tokens") == total["output_tokens"]
    assert sum("gen_ai.operation.name" in attributes(span) for span in spans) == total["calls"]
    assert sum(span.status.code == 2 for span in spans) == total["errors"]
    fetch = next(span for span in spans if span.name == "execute_tool fetch")
    assert fetch.end_time_unix_nano - fetch.start_time_unix_nano == 2 * 10**9
    assert json.loads(attributes(fetch)["gen_ai.tool.call.arguments"]) == {"page": 1}


def test_equal_rows_get_distinct_ids_that_are_the_same_next_time(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "kind": "k"}, {"ts": 1, "kind": "k", "id": "00000000000000aa"}] * 2)

    first, second = (cli("export", log, "--to", "otlp").stdout for _ in range(2))

    assert first == second and len({span.span_id for span in parsed_spans(first)}) == 4


def described(trace):
    concepts = ("lane", "session", "id", "parent", "kind", "tool", "model", "status", "start_ns", "end_ns", "error")
    concepts += ("cost_usd", "attempted_usd", "estimated_usd", "args", "output", "text", "fields")
    events = [[getattr(event, name) for name in concepts] for event in trace.merged()]
    return trace.tree(all=True, full=True, show_args=True).render(200), trace.stats().total, events


def read_back(trace, folder):
    trace.export("otlp", folder / "export.json", mask=False)
    return runlane.load(folder / "export.json")


@pytest.mark.parametrize("batch_bytes", [1, 10**6])
def test_an_export_reads_back_as_the_same_tree(run, tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr("runlane.exports.otlp._BATCH_BYTES", batch_bytes)
    trace = runlane.load(run)

    with pytest.warns(runlane.RunlaneWarning, match="1 row with no usable time"):
        assert described(read_back(trace, tmp_path)) == described(trace)


def test_the_reading_flags_need_not_be_given_again(write_log, tmp_path):
    rows = [{"kind": "k", "at": f"2026-05-24T10:00:0{n}", "id": n, "up": n - 1 or None, "job": "j"} for n in (1, 2)]
    log = write_log("a.jsonl", [row | {"parent": "a decoy", "run_id": "a decoy"} for row in rows])
    trace = runlane.load(log, ts_key="at", parent_key="up", session_key="job", tz="Asia/Tokyo", lane_names=["named"])

    assert described(read_back(trace, tmp_path)) == described(trace)


@pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")
def test_other_tools_logs_read_back_as_the_same_tree(shared, tmp_path):
    corpus = shared / "logs/corpus"
    traces = [runlane.load(path) for path in sorted(corpus.glob("*/**/*.json*"))]
    timed = [trace for trace in traces if any(event.time_ns for event in trace)]

    assert len(timed) > 20
    assert [trace for trace in timed if described(read_back(trace, tmp_path)) != described(trace)] == []


def test_a_batch_that_was_sent_twice_counts_once(cli, write_log):
    batch = cli("export", write_log("a.jsonl", [{"ts": 1, "tool": "t", "usd": 2}] * 2), "--to", "otlp").stdout.strip()

    assert runlane.load(write_log("twice.jsonl", [batch, batch])).stats().total.cost_usd == 4


@pytest.fixture
def collector(monkeypatch):
    """A server that keeps each request, and gives the (status, headers, body) in `replies`, then plain successes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            status, headers, body = server.replies.pop(0) if server.replies else (200, {}, "{}")
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    for name in [name for name in os.environ if re.search("^OTEL_|_proxy$", name, re.IGNORECASE)]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def long_log(write_log):
    return write_log("long.jsonl", [{"ts": 1 + n, "tool": "t", "output": "word " * 2000} for n in range(250)])


def test_a_collector_gets_every_span_in_small_batches_with_the_standard_headers(cli, long_log, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YWJj==, x-team = blue")

    done = cli("export", long_log, "--endpoint", collector.url)

    assert (done.returncode, done.stdout, len(collector.requests)) == (0, "", 3)
    for path, headers, body in collector.requests:
        assert (path, headers["Content-Type"]) == ("/v1/traces", "application/json")
        assert (headers["Authorization"], headers["x-team"]) == ("Basic YWJj==", "blue")
        assert len(body) < 2**20
    assert len({span.span_id for _, _, body in collector.requests for span in parsed_spans(body)}) == 250


def test_nothing_is_sent_unless_asked(cli, run, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)

    assert cli("export", run, "--to", "otlp", "-o", "out.json").returncode == 0
    assert collector.requests == []


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ((401, {}, '{"message": "bad key opensesame"}'), "answered 401: bad key [masked]"),
        ((503, {}, "busy"), "again later"),
        ((302, {"Location": "/elsewhere"}, ""), "it redirects"),
        ((200, {"Content-Type": "text/html"}, "<p>"), "web page"),
        ((200, {}, '{"partialSuccess": {"rejectedSpans": "3", "errorMessage": "old"}}'), "rejected 3 spans: old"),
    ],
)
def test_a_refusal_says_why_and_how_far_it_got(cli, long_log, collector, monkeypatch, reply, told):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=opensesame")
    collector.replies += [(200, {}, "{}"), reply]

    done = cli("export", long_log, "--endpoint", f"{collector.url}/own/path?tenant=hunter2x")

    assert done.returncode == 2 and told in done.stderr
    assert f"{len(parsed_spans(collector.requests[0][2]))} of 250 spans were sent" in done.stderr
    assert "opensesame" not in done.stderr and "hunter2x" not in done.stderr
    assert [path for path, _, _ in collector.requests] == ["/own/path?tenant=hunter2x"] * 2


@pytest.mark.parametrize("listening", [False, True])
def test_a_collector_that_is_down_or_silent_is_reported(cli, run, collector, monkeypatch, listening):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()

        done = cli("export", run, "--endpoint", f"http://127.0.0.1:{port.getsockname()[1]}")

    assert done.returncode == 2 and "cannot send to the collector" in done.stderr


@pytest.mark.parametrize(
    ("prefix", "headers"),
    [("", ""), ("http://me:hunter2x@", ""), ("http://", "hunter2x"), ("http://", "a=b%0Ahunter2x")],
)
def test_a_bad_address_or_header_is_refused_without_being_shown(cli, run, collector, monkeypatch, prefix, headers):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", headers)

    done = cli("export", run, "--endpoint", collector.url.replace("http://", prefix))

    assert done.returncode == 2 and "hint:" in done.stderr and "hunter2x" not in done.stderr
    assert collector.requests == []


def test_a_selected_span_has_the_ids_and_the_parent_that_it_has_in_the_whole(cli, run, write_log):
    def links(*flags):
        spans = parsed_spans(cli("export", run, "--to", "otlp", *flags).stdout)
        return {(span.name, span.trace_id, span.span_id, span.parent_span_id) for span in spans}

    nested_by_time = [("in", 1, 1000), ("out", 0, 3000)]
    write_log("run/plain.jsonl", [{"name": n, "started_at": 9 + at, "duration_ms": ms} for n, at, ms in nested_by_time])

    selected = links("--tool", "parse", "--tool", "write", "--tool", "in", "--tool", "job")

    assert len(selected) == 4 and selected < links()


@pytest.mark.parametrize(
    ("last", "verdict"), [("pass", "ok"), ("sys.exit(3)", "failed"), ("os._exit(0)", "unknown"), ("1 / 0", "failed")]
)
def test_an_export_reads_back_with_the_verdict_that_its_writers_end_gave(tmp_path, last, verdict):
    program = f"import os, sys, runlane\nlog = runlane.StepLogger('w/a.jsonl')\nwith log.step('one'): pass\n{last}"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    trace = runlane.load(shutil.copy(tmp_path / "w/a.jsonl", tmp_path))

    assert [each.summary().diagnosis.verdict for each in (trace, read_back(trace, tmp_path))] == [verdict] * 2
