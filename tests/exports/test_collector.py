import gzip
import os
import re
import socket
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from exports.spans import official, parsed_spans

PROTOBUF = {"Content-Type": "application/x-protobuf"}
#: The rows of `long_log`, and the root of its run.
SPANS = 250 + 1


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait between tries, which takes no time."""
    asked = []
    clock = SimpleNamespace(sleep=asked.append, time=time.time, monotonic=time.monotonic)
    monkeypatch.setattr("runlane.exports.collector.time", clock)
    return asked


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.collector.trace.v1.trace_service_pb2", None)


@pytest.fixture
def collector(monkeypatch):
    """A server that keeps each request, and gives the (status, headers, body) in `replies`, then plain successes.

    For a reply of None it hangs up.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            if (reply := server.replies.pop(0) if server.replies else (200, {}, "{}")) is None:
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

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
        assert (path, headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        assert (headers["Authorization"], headers["x-team"]) == ("Basic YWJj==", "blue")
        assert len(body) < 2**20
    assert len({span.span_id for _, _, body in collector.requests for span in parsed_spans(body)}) == SPANS


def test_nothing_is_sent_unless_asked(cli, run, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)

    assert cli("export", run, "--to", "otlp", "-o", "out.json").returncode == 0
    assert collector.requests == []


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ((401, {}, '{"message": "bad key opensesame"}'), "answered 401: bad key [masked]"),
        ((500, {}, "broken"), "again later"),
        ((400, PROTOBUF, b"\x08\x03\x12\x03bad"), "answered 400: bad"),
        ((403, {"Content-Type": "text/plain"}, "who is\nhunter2x"), "answered 403: who is [masked]"),
        ((415, {}, ""), "--protocol http/json"),
        ((404, {}, ""), "answered 404"),
        ((302, {"Location": "/elsewhere"}, ""), "it redirects"),
        ((200, {"Content-Type": "text/html"}, "<p>"), "web page"),
    ],
)
def test_a_refusal_says_why_and_how_far_it_got(cli, long_log, collector, monkeypatch, reply, told):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=opensesame")
    collector.replies += [(200, {}, "{}"), reply]

    done = cli("export", long_log, "--endpoint", f"{collector.url}/own/path?tenant=hunter2x")

    assert done.returncode == 2 and told in done.stderr
    assert f"{len(parsed_spans(collector.requests[0][2]))} of {SPANS} spans were sent" in done.stderr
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


def span_ids(requests):
    return [span.span_id for _, _, body in requests for span in parsed_spans(body)]


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_what_is_sent_is_what_a_file_holds(cli, run, collector, write_log, protocol):
    write_log(
        "run/odd.jsonl", ['{"ts": 1, "tool": "t", "output": "half \\ud83d", "input_tokens": 9223372036854775807}']
    )

    cli("export", run, "--endpoint", collector.url, "--protocol", protocol)

    [(_, headers, body)] = collector.requests
    assert headers["Content-Type"].endswith(protocol.removeprefix("http/")) and (body[:1] == b"{") == (
        "json" in protocol
    )
    assert parsed_spans(body) == parsed_spans(cli("export", run, "--to", "otlp").stdout)


def test_a_throttling_collector_gets_every_span_once(cli, long_log, collector, waits):
    taken, in_a_minute = (200, PROTOBUF, b""), formatdate(time.time() + 60, usegmt=True)
    replies = [(429, {"Retry-After": "20"}, ""), taken, (503, {"Retry-After": in_a_minute}, ""), taken]
    replies += [(502, {}, ""), (504, {"Retry-After": "soon"}, ""), None, taken]
    collector.replies += replies

    done = cli("export", long_log, "--endpoint", collector.url)

    ids = span_ids(request for request, reply in zip(collector.requests, replies, strict=True) if reply is taken)
    assert done.returncode == 0 and len(ids) == len(set(ids)) == SPANS
    assert waits[0] == 20 and 30 < waits[1] <= 60
    assert waits[2:] == pytest.approx([0.25, 0.5, 1], rel=0.21)
    assert "answered 429; waiting to try again" in done.stderr


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [({}, 40, 60), ({"Retry-After": "100"}, 200, 300), ({"Retry-After": "9" * 400}, 0, 0)],
)
def test_a_collector_that_stays_busy_is_given_up(cli, run, collector, waits, headers, least, most):
    collector.replies += [(503, headers, "busy")] * 100

    done = cli("export", run, "--endpoint", collector.url)

    assert done.returncode == 2 and "again later" in done.stderr and least <= sum(waits) <= most


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_batch_that_is_taken_in_part_is_not_sent_again_and_the_rest_still_go(cli, long_log, collector, protocol):
    from google.protobuf.json_format import MessageToJson

    for rejected, words in [(3, "too old"), (0, "slow down"), (2, "too old")]:
        reply = official().ExportTraceServiceResponse(
            partial_success={"rejected_spans": rejected, "error_message": words}
        )
        is_json = "json" in protocol
        collector.replies.append(
            (200, {}, MessageToJson(reply)) if is_json else (200, PROTOBUF, reply.SerializeToString())
        )

    done = cli("export", long_log, "--endpoint", collector.url, "--protocol", protocol)

    assert done.returncode == 2 and len(span_ids(collector.requests)) == SPANS
    assert f"rejected 5 of {SPANS} spans: too old" in done.stderr and "warns: slow down" in done.stderr


@pytest.mark.parametrize(
    ("variables", "path"),
    [
        ({"ENDPOINT": ""}, "/v1/traces"),
        ({"ENDPOINT": "/base/"}, "/base/v1/traces"),
        ({"ENDPOINT": "/base", "TRACES_ENDPOINT": "/whole"}, "/whole"),
        ({"TRACES_ENDPOINT": ""}, "/"),
    ],
)
def test_send_takes_the_address_from_the_variables(cli, run, collector, monkeypatch, variables, path):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", collector.url + value)

    assert cli("export", run, "--send", "--json").json["sent"]
    assert [path for path, _, _ in collector.requests] == [path]


def test_an_endpoint_that_is_a_base_gets_the_path_for_traces(cli, long_log, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{collector.url}/outranked")
    collector.replies.append((404, {"Content-Type": "text/html"}, "<p>"))

    assert cli("export", long_log, "--endpoint", f"{collector.url}/api/otel").returncode == 0
    assert [path for path, _, _ in collector.requests] == ["/api/otel"] + ["/api/otel/v1/traces"] * 3


def test_the_variables_choose_the_protocol_and_the_compression(cli, run, collector, monkeypatch):
    for name, value in {"PROTOCOL": "http/protobuf", "TRACES_PROTOCOL": "http/json", "COMPRESSION": "GZIP"}.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)

    cli("export", run, "--endpoint", collector.url)

    [(_, headers, body)] = collector.requests
    assert (headers["Content-Type"], headers["Content-Encoding"]) == ("application/json", "gzip")
    assert gzip.decompress(body).decode() == cli("export", run, "--to", "otlp").stdout


@pytest.mark.parametrize(("name", "value"), [("PROTOCOL", "grpc"), ("COMPRESSION", "zstd"), ("TIMEOUT", "5s")])
def test_a_value_that_cannot_be_followed_is_ignored_with_a_notice(cli, run, collector, monkeypatch, name, value):
    monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)

    done = cli("export", run, "--endpoint", collector.url)

    assert (
        done.returncode == 0 and f"ignoring OTEL_EXPORTER_OTLP_{name}" in done.stderr and span_ids(collector.requests)
    )


def test_send_refuses_to_guess_an_address(cli, run, collector, monkeypatch):
    assert "no address to send to" in cli("export", run, "--send").stderr
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    assert "not an http or https URL" in cli("export", run, "--endpoint", "").stderr
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    assert "gRPC" in cli("export", run, "--send").stderr
    assert collector.requests == []


@pytest.mark.parametrize("stated", ["", "http/protobuf"])
def test_without_the_extra_json_is_sent(cli, run, collector, without_extra, monkeypatch, stated):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", stated)

    done = cli("export", run, "--endpoint", collector.url)

    assert done.returncode == 0 and ("[otel]" in done.stderr) == bool(stated)
    assert [headers["Content-Type"] for _, headers, _ in collector.requests] == ["application/json"]


@pytest.mark.parametrize("flags", [[], ["--protocol", "http/protobuf"]])
def test_where_protobuf_is_needed_the_hint_names_the_extra(cli, run, collector, without_extra, flags):
    collector.replies.append((415, {}, ""))

    done = cli("export", run, "--endpoint", collector.url, *flags)

    assert done.returncode == 2 and 'pip install ".[otel]"' in done.stderr
