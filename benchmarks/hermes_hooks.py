"""What the Hermes plugin adds to each hook: python benchmarks/hermes_hooks.py"""

import json
import statistics
import tempfile
import time
from collections import defaultdict
from types import SimpleNamespace

from runlane.integrations.hermes.hooks import Hooks
from runlane.integrations.hermes.settings import Settings

TURNS = 300
CODE = "def total(rows):\n    return sum(row['usd'] for row in rows)  # in dollars\n"
HISTORY = [{"role": "user", "content": CODE * 20}] * 200
USAGE = {"input_tokens": 700, "output_tokens": 20, "cache_read_tokens": 300, "cache_write_tokens": 0}


def result(size):
    return json.dumps({"output": CODE * (size // len(CODE)), "exit_code": 0, "error": None})


def turn(number):
    """(hook, note, what Hermes tells it) for one message from the user."""
    call = {"tool_name": "terminal", "tool_call_id": "1", "args": {"command": "cat totals.py"}}
    child = {"child_session_id": f"child{number}", "child_goal": "check the totals", "parent_turn_id": f"t{number}"}
    return [
        ("pre_llm_call", "opens the log", {"user_message": "fix the failing test"}),
        ("pre_api_request", "", {"conversation_history": HISTORY}),
        ("post_api_request", "", {"usage": USAGE, "assistant_message": SimpleNamespace(content=CODE * 3)}),
        ("pre_tool_call", "", call),
        ("post_tool_call", "1 kB result", call | {"result": result(1000)}),
        ("pre_tool_call", "", call),
        ("post_tool_call", "50 kB result", call | {"result": result(50_000)}),
        ("subagent_start", "", child),
        ("subagent_stop", "", child | {"child_status": "completed"}),
        ("on_session_end", "closes the log", {"completed": True}),
    ]


def main():
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        hooks = Hooks(Settings(max_calls=100), lambda: home)
        for number in range(TURNS):
            for name, note, told in turn(number):
                hook, began = hooks.callback(name), time.perf_counter()
                hook(session_id="session", turn_id=f"t{number}", model="hermes-3", **told)
                times[name, note].append(time.perf_counter() - began)
    for (name, note), seconds in times.items():
        print(f"{name:18} {statistics.median(seconds) * 1e6:7.0f} µs (median)  {note}")


if __name__ == "__main__":
    main()
