"""Rows of conversations, written as a recorder or a translator would."""

import itertools
import json

_ids = itertools.count(1)


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


class Agent:
    """Keeps a history in OpenAI's form, and adds a row to `rows` for each model call and tool call."""

    def __init__(self, *messages, rows=None, tools=None, **shared):
        self.messages, self.tools, self.shared = list(messages), tools, shared
        self.rows = [] if rows is None else rows

    def row(self, name, **fields):
        """Each row takes a second, and begins when the one before it ended."""
        row = {"name": name, "started_at": 1000 + len(self.rows), "duration_ms": 1000, "span_id": f"s{next(_ids):05}"}
        self.rows.append(row | self.shared | fields)
        return self.rows[-1]

    def ask(self, text=None, calls=(), finish=None, **fields):
        """A model call that answers with `text`, and with `calls`: pairs of a tool and its arguments."""
        made = [
            {"id": f"call_{next(_ids)}", "type": "function", "function": {"name": name, "arguments": spelled(args)}}
            for name, args in calls
        ]
        message = {"role": "assistant", "content": text, "tool_calls": made or None}
        choice = {"message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}
        args = {"messages": list(self.messages)}
        if self.tools:
            args["tools"] = [{"type": "function", "function": {"name": name}} for name in self.tools]
        output = {"id": f"reply_{next(_ids)}", "object": "chat.completion", "choices": [choice]}
        usual = {"kind": "model_call", "model": "gpt-4o", "cost_usd": 0.1, "args": args, "output": output}
        self.messages.append(message)
        return self.row("chat", **usual | fields)

    def use(self, tool, args, result, has_row=True, **fields):
        """A model call that asks for a tool, and that tool's row."""
        self.ask(calls=[(tool, args)], **fields)
        self.messages.append(
            {"role": "tool", "tool_call_id": self.messages[-1]["tool_calls"][0]["id"], "content": spelled(result)}
        )
        return self.row(tool, args=args, output=result) if has_row else None


def spelled(value):
    return value if isinstance(value, str) else json.dumps(value)


def transcript(*entries):
    """Rows as a translator gives them. An entry is a speaker and a text, or else a row's fields."""
    rows = [
        {"kind": "message", "name": each[0], "msg": each[1]} if isinstance(each, tuple) else each for each in entries
    ]
    return [{"started_at": 1000 + at, "run_id": "r", "source_line": at + 1} | row for at, row in enumerate(rows)]


def reply(text="", **fields):
    return {"kind": "model_call", "name": "claude-sonnet-4-5", "model": "claude-sonnet-4-5", "msg": text} | fields


def tool(name, args, output, **fields):
    return {"kind": "tool_call", "name": name, "tool": name, "args": args, "output": output} | fields
