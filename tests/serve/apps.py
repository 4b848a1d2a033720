"""The app as a test starts it, and spans to send to it."""

import json
import subprocess
import sys
from itertools import count
from urllib.parse import parse_qs, urlsplit

import httpx

START_NS = 1_779_638_601 * 10**9


class App:
    """Asks the server at `url` as its page does."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.url, self.port, self.endpoint = url, parts.port, f"http://{parts.netloc}"
        [self.token] = parse_qs(parts.query)["token"]
        self.http = httpx.Client(base_url=self.endpoint, trust_env=False, timeout=60, verify=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def get(self, path, **query):
        return self.http.get(path, params={"token": self.token, **query})

    def data(self, name, **query):
        answer = self.get(f"/data/{name}", **query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def chunks(self, runs):
        """The packs with the steps' details of some runs, given as `run/ID`."""
        found = {}
        for run in runs:
            for name in (f"{run}/steps/{number}" for number in count()):
                if (answer := self.get(f"/data/{name}")).status_code == 404:
                    break
                found[name] = answer.json()
        return found

    def runs(self):
        return self.data("runs")["runs"]

    def export(self, *spans, service="shop"):
        return self.http.post("/v1/traces", json=request(*spans, service=service))


class Command(App):
    """`runlane serve` in a process of its own."""

    def __init__(self, *args, **popen):
        command = [sys.executable, "-m", "runlane", "serve", *map(str, args)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen)
        url = self.process.stdout.readline().strip()
        assert url, self.process.communicate()[1]
        super().__init__(url)

    def kill(self):
        self.process.kill()
        return self.process.communicate()


def span(trace, id, parent=None, name="work", at=0, attributes=(), **fields):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(START_NS + int(at * 1e9)),
        "endTimeUnixNano": str(START_NS + int((at + 1) * 1e9)),
        "attributes": pairs(dict(attributes)),
        **fields,
    }


def pairs(attributes):
    return [{"key": key, "value": _wrapped(value)} for key, value in attributes.items()]


def _wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_wrapped, value))}}
    return {{str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}[type(value)]: value}


def request(*spans, service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "test"}, "spans": spans}]}]}


def as_protobuf(export):
    """Through protobuf's own reader of JSON, which takes ids in base64."""
    from base64 import b64encode

    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def respelled(fields):
        ids = {"traceId", "spanId", "parentSpanId"} & fields.keys()
        return fields | {key: b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    message = ParseDict(json.loads(json.dumps(export), object_hook=respelled), ExportTraceServiceRequest())
    return message.SerializeToString()


def job(name, at=0, **fields):
    """The rows of a small run, which begins `at` seconds after the others."""
    shared = {"run_id": name, "started_at": START_NS / 1e9 + at, "duration_ms": 1000}
    return [
        {"name": "search", **shared, "span_id": f"{name}-1", "parent_span_id": name, "cost_usd": 0.25, **fields},
        {"name": name, **shared, "span_id": name},
    ]
