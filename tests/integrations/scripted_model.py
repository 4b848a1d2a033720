"""An OpenAI-style chat server on 127.0.0.1 that answers from a script."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 1000, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 300}}


class ScriptedModel(ThreadingHTTPServer):
    """`scripts` maps a conversation's first message to its replies, in order.

    A reply is text, a list of (tool, arguments), an HTTP error status, or a function that returns one of those.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts, self.tool_results, self.call_numbers = {}, [], itertools.count()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply_to(self, messages):
        opening = next(message["content"] for message in messages if message["role"] == "user")
        self.tool_results += [message["content"] for message in messages[-1:] if message["role"] == "tool"]
        reply = self.scripts[opening][sum(message["role"] == "assistant" for message in messages)]
        return reply() if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        reply = self.server.reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
        if isinstance(reply, int):
            return self._send(reply, "application/json", json.dumps({"error": {"message": "scripted refusal"}}))
        if isinstance(reply, str):
            delta, finish = {"content": reply}, "stop"
        else:
            delta, finish = {"tool_calls": [self._call(index, *call) for index, call in enumerate(reply)]}, "tool_calls"
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {"choices": [], "usage": USAGE},
        ]
        events = [*(json.dumps({"object": "chat.completion.chunk", **chunk}) for chunk in chunks), "[DONE]"]
        return self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def _call(self, index, tool, arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        return {
            "index": index,
            "id": f"call-{next(self.server.call_numbers)}",
            "type": "function",
            "function": function,
        }

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
