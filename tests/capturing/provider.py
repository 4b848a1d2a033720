"""A model server on 127.0.0.1, whose next responses a test can give byte for byte."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

#: Among a response's chunks: drop the connection here.
DROP = object()
USAGE = {"prompt_tokens": 10_000, "completion_tokens": 200}
#: What that costs with gpt-4o.
USD = 0.027


class Response(NamedTuple):
    #: Each is bytes, DROP, or an Event to wait for.
    chunks: list
    status: int = 200
    headers: tuple = (("content-type", "application/json"),)


def completion(text=None, calls=(), id=None):
    """A reply with some text, or that calls tools, each a name and its arguments."""
    message = {"role": "assistant", "content": text}
    if calls:
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
        message["tool_calls"] = [
            {"id": f"call_{id or uuid.uuid4().hex}_{at}", "type": "function", "function": function}
            for at, function in enumerate(functions)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    body = {"id": id or f"chatcmpl-{uuid.uuid4().hex}", "model": "gpt-4o", "choices": [choice], "usage": USAGE}
    return Response([json.dumps(body, indent=2, ensure_ascii=False).encode()])


def events(*words, usage=USAGE):
    """The chunks of a streamed reply: one for each word, then its end."""
    choices = [{"delta": {"content": word}} for word in words] + [{"delta": {}, "finish_reason": "stop"}]
    chunks = [{"choices": [choice]} for choice in choices] + [{"choices": [], "usage": usage}] * bool(usage)
    lines = [json.dumps({"model": "gpt-4o", **chunk}, ensure_ascii=False) for chunk in chunks]
    return [f"data: {line}\n\n".encode() for line in (*lines, "[DONE]")]


def stream(chunks, *headers):
    return Response(chunks, headers=(("content-type", "text/event-stream"), *headers))


def refusal(status=429, message="Slow down."):
    body = json.dumps({"error": {"message": message}}).encode()
    return Response([body], status, (("content-type", "application/json"), ("retry-after-ms", "20")))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        response = self.server.answer(body)
        self.close_connection = True
        if isinstance(response, threading.Event):
            response.wait(30)
            return
        if response is DROP:
            return
        self.send_response(response.status)
        for header in (*response.headers, ("transfer-encoding", "chunked"), ("connection", "close")):
            self.send_header(*header)
        self.end_headers()
        for chunk in [*response.chunks, b""]:
            if chunk is DROP:
                return
            if isinstance(chunk, threading.Event):
                chunk.wait(30)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))


class Provider(ThreadingHTTPServer):
    """With nothing in `next`, it asks for the tool `refund` if the last message says "refund", and else answers.

    In place of a response, DROP hangs up, and an Event says nothing until it is set.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/chat/completions"
        self.next, self.requests, self._lock = [], [], threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, body):
        with self._lock:
            self.requests.append(body)
            if self.next:
                return self.next.pop(0)
            if "refund" in json.dumps(body.get("messages", [])[-1:]):
                return completion(calls=[("refund", {"order": 977})])
            return completion(f"Answer {len(self.requests)}.")

    def handle_error(self, *args):
        pass  # a client that hangs up

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()
