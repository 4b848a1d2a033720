"""Codex's rollouts: Responses API items in envelopes, or bare in the oldest layout, with running token totals."""

import re
from collections import Counter
from collections.abc import Iterator
from zlib import crc32

from runlane.formats.codex_forks import Fork
from runlane.formats.lanes import lane_name, session_lane, spawn_id
from runlane.formats.outcomes import finished
from runlane.formats.rows import Records, Row, exit_error, known, usage_tokens
from runlane.formats.transcript import Time, Transcript, add_thought, attach, extend, fail
from runlane.formats.values import Record, error_message, first, instant, mapping, parsed, string, text_of
from runlane.messages.content import attachments_of, is_parts, read_tool_call
from runlane.messages.openai_responses import item_message
from runlane.messages.usage import special_rate
from runlane.model.loose import count, parsed_exactly

_ANSWERED_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_HOSTED_CALLS = ("web_search_call", "image_generation_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
# Events that repeat an item for the screen, and items that only keep books.
_REPEATS = re.compile(
    r"(user|agent)_message|agent_reasoning.*|item_(started|completed)|.*_(begin|end)|sub_agent_activity"
    r"|context_compacted|ghost_snapshot|(task|turn)_(started|complete)|thread_settings_applied|world_state"
    r"|inter_agent_communication_metadata"
)
_INJECTED = re.compile(r"\s*(<[a-z_ ]+>|# AGENTS\.md instructions)")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_FAILURE = re.compile(
    r"Script failed|apply_patch verification failed|(exec command|patch) rejected|execution error|unsupported call"
    r"|failed (to parse function arguments|in sandbox)|(exec_command|write_stdin|tool call) (failed|error)"
    r"|command timed out|collab \w+ failed|failed to spawn"
)


class _Rollout(Transcript):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        self.model: str | None = None
        self.window: int | None = None
        self.response: Row | None = None
        self.answered = False
        self.counts_tokens = self.has_ledger = False
        self.totals: set[str] = set()
        self.total: Row = {}
        self.occurrences: Counter[str] = Counter()
        self.fork = Fork({}, None)
        self.service: Row = {}
        self.error: str | None = None
        self.spawns: dict[str | None, Row] = {}
        self.call_ids: set[str | None] = set()
        self.runs_scripts = False
        self.mcp_errors: dict[str | None, str] = {}
        # A fork replays its parent's records with new times, but under the same turn ids and first session id.
        self.scope: str | None = None

    def start_session(self, meta: Record, time: Time) -> None:
        session = string(meta.get("id"))
        replayed = session in self.fork.ancestors
        if session == self.shared.get("run_id") and not replayed:
            return
        self.scope = string(meta.get("forked_from_id")) or session
        if replayed:
            return
        self.fork, self.is_inherited = Fork(meta, time), False
        provider = string(meta.get("model_provider"))
        self.service = known(provider=None if provider == "openai" else provider)
        self.totals, self.occurrences, self.response = set(), Counter(), None
        self.shared = known(run_id=session, lane=session_lane(self.path, session, string(meta.get("cwd"))))
        if session and (spawn := mapping(meta, "source", "subagent", "thread_spawn")):
            about = " ".join(
                filter(None, (string((meta | spawn).get(key)) for key in ("agent_nickname", "agent_role")))
            )
            self.shared |= {"lane": lane_name(about, session[-4:]), "parent_span_id": spawn_id(session)}

    def read(self, kind: str, item: Record, line: int, time: Time) -> bool:
        """Take in an item or an event. False if its type is unknown."""
        call_id = string(first(item, "call_id", "id"))
        if kind in ("task_complete", "turn_complete", "error"):
            self.owed_a_reply = None
        if kind == "message" or (kind == "agent_message" and "author" in item):  # the latter is from another agent
            self._read_message(item, line, time)
        elif kind == "reasoning":
            add_thought(self._respond(None, line, time), item_message(item).thinking)
        elif kind in _ANSWERED_CALLS or kind in _HOSTED_CALLS:
            self._respond(None, line, time)
            tool, args = _tool_name(kind, item), parsed_exactly(item.get("arguments", first(item, "input", "action")))
            call = self.call(call_id, tool, args, line, time, self._key(call_id or args))
            if kind == "function_call" and isinstance(args, str) and read_tool_call(item).is_malformed:
                call["malformed"] = True
            self.call_ids.add(call_id)
            self.runs_scripts |= tool == "exec"
            if kind in _HOSTED_CALLS:
                self.answer(call_id, None, line, None)
            elif tool == "spawn_agent":
                self.spawns[call_id] = call
        elif kind in _RESULTS:
            self._read_result(call_id, first(item, "output", "tools"), line, time)
        elif kind == "mcp_tool_call_end" or mapping(item, "item").get("type") == "McpToolCall":
            self._read_mcp_outcome(mapping(item, "item") or item)
        elif kind == "item_completed" and mapping(item, "item").get("type") == "CommandExecution":
            self._read_command(mapping(item, "item"), line, time)
        elif kind == "token_count":
            self._read_totals(mapping(item, "info"), line, time)
        elif kind == "token_usage_record":
            self._read_ledger(item, line, time)
        elif kind == "turn_aborted":
            self.cancel_waiting()
            self.response = None
            self.say("system", "Turn aborted", line, time, self._key(kind))["status"] = "cancelled"
        elif kind == "error":
            self._fail(item, line, time)
        elif kind in ("task_complete", "turn_complete") and item.get("error"):
            self._fail(item["error"], line, time)
        elif kind == "compacted":
            self.compact("Conversation compacted", line, time, self._key(kind))
        elif kind == "turn_context" or _REPEATS.fullmatch(kind):
            self._read_context(kind, item)
        else:
            return False
        return True

    def _fail(self, failure: object, line: int, time: Time) -> None:
        """Versions that store the `error` event repeat it as the turn ends."""
        error = string(failure) or string(mapping(failure).get("message")) or "error"
        if error != self.error:
            self.error, self.response = error, None
            self.say("system", None, line, time, self._key(error))["error"] = error

    def _key(self, what: object) -> str | None:
        """What a replay of this record has in common with it. A thing that recurs in a turn is numbered."""
        mark = f"{self.scope} {crc32(ascii(what).encode()):x}"
        self.occurrences[mark] += 1
        return self.scope and f"codex {mark} {self.occurrences[mark]}"

    def _read_context(self, kind: str, item: Record) -> None:
        if kind in ("turn_context", "task_started", "turn_started"):
            self.model = string(item.get("model")) or self.model
            self.window = count(item.get("model_context_window")) or self.window
            if (turn := string(item.get("turn_id"))) and turn != self.scope:
                self.scope, self.response = turn, None
            self.error = None
        if "service_tier" in (settings := mapping(item, "thread_settings") or item):
            self.service["service_tier"] = special_rate(settings["service_tier"])
        activity = mapping(item, "item") or item
        call = self.spawns.get(string(first(activity, "call_id", "event_id", "id")))
        if call and (agent := string(first(activity, "new_thread_id", "agent_thread_id"))):
            call["span_id"] = spawn_id(agent)

    def _read_command(self, command: Record, line: int, time: Time) -> None:
        """A script of the `exec` tool completes even if a command that it ran has failed."""
        own_id, error = (
            string(command.get("id")),
            exit_error(command.get("exit_code"), command.get("aggregated_output")),
        )
        if error and self.runs_scripts and own_id not in self.call_ids:
            self.say("command", text_of(command.get("command")), line, time, self._key(own_id))["error"] = error

    def _read_mcp_outcome(self, outcome: Record) -> None:
        """It comes before the call's result, which does not say whether it is a failure."""
        result = mapping(outcome, "result", "Ok") or mapping(outcome, "result")
        error = error_message(outcome.get("error") or result.get("Err"))
        if error or result.get("isError") or outcome.get("status") == "failed":
            call_id = string(first(outcome, "call_id", "id"))
            self.mcp_errors[call_id] = error or text_of(result.get("content")) or "the tool failed"

    def _read_message(self, item: Record, line: int, time: Time) -> None:
        role, text = string(item.get("role")) or "user", text_of(item.get("content"))
        if role == "assistant":
            # Its key here cannot match the original's, which rests on usage that is not copied.
            self._respond(None if self.is_inherited else text, line, time)
            self.owed_a_reply = None  # after a hosted call, the same response goes on
            return
        self.response = None
        speaker = "context" if role != "user" or _INJECTED.match(text or "") else "user"
        attach(self.say(speaker, text, line, time, self._key(text)), attachments_of(item.get("content")))

    def _respond(self, text: str | None, line: int, time: Time) -> Row:
        """The response that this item is part of. One lasts until it has both its tokens and its tools' results."""
        response = self.response
        if response is None or (self.answered and ("output_tokens" in response or not self.counts_tokens)):
            response = self.response = self.reply(self.model, line, time, self._key("response"))
            response |= known(context_window=self.window, **self.service)
            self.answered = False
        extend(response, text, None if self.answered else time)
        return response

    def _read_result(self, call_id: str | None, output: object, line: int, time: Time) -> None:
        self.answered = True
        text = text_of(mapping(output).get("content", output))
        wrapped = mapping(parsed(text))
        code = mapping(wrapped, "metadata").get("exit_code")
        if code is not None:
            text = string(wrapped.get("output"))
        elif text and (header := _EXIT_CODE.search(text[:400].partition("Output:\n")[0])):
            code, text = int(header[1]), text.partition("Output:\n")[2]
        call = self.answer(call_id, output if text is None else text, line, time)
        attach(call, attachments_of(output) if is_parts(output) else [])
        if call_id in self.mcp_errors:
            call["error"] = self.mcp_errors.pop(call_id)
        elif code is not None:
            call |= known(error=exit_error(code, text))
        elif text and _FAILURE.match(text):
            fail(call, text.partition("Script error:\n")[2] or text)
        elif text and re.match(r"(Wall time.*\n)?aborted\b|Script terminated", text):
            call["status"] = "cancelled"
        if call.get("tool") == "spawn_agent" and (agent := string(wrapped.get("agent_id"))):
            call["span_id"] = spawn_id(agent)

    def _read_totals(self, info: Record, line: int, time: Time) -> None:
        self.counts_tokens = True
        total, last = usage_tokens(mapping(info, "total_token_usage")), usage_tokens(mapping(info, "last_token_usage"))
        mark = " ".join(map(str, total.values()))
        if self.has_ledger or not total or mark in self.totals:
            return
        # A resumed or forked session begins by restating the total that it inherits.
        inherited = not self.totals and self.response is None and last not in ({}, total)
        spent = last or {kind: max(amount - self.total.get(kind, 0), 0) for kind, amount in total.items()}
        self.totals.add(mark)
        self.total = total
        if any(spent.values()) and not inherited:
            self._charge(spent, mark, line, time)

    def _read_ledger(self, item: Record, line: int, time: Time) -> None:
        """Newer versions also write each response's usage under its id, which is surer than the totals."""
        spent, response_id = usage_tokens(mapping(item, "usage")), string(item.get("response_id"))
        # Some gateways give every response the same id.
        mark = f"{response_id} {spent} {mapping(item, 'thread_token_usage').get('total_tokens')}"
        if not spent or response_id is None or mark in self.totals:
            return
        counted = not self.has_ledger and self.response is not None and spent.items() <= self.response.items()
        self.has_ledger = self.counts_tokens = True
        self.totals.add(mark)
        if not counted:
            self._charge(spent, mark, line, time)
        if self.response is not None:
            self.response["response_id"] = response_id

    def _charge(self, spent: Row, mark: str, line: int, time: Time) -> None:
        if self.response is not None and "output_tokens" in self.response:
            self.response = None
        response = self.response or self._respond(None, line, time)
        response |= {"output_tokens": 0} | spent | known(call_key=self.scope and f"codex {self.scope} {mark}")


def _tool_name(kind: str, call: Record) -> str:
    """Two MCP servers may offer tools of one name, so theirs have the server's in front, as in older rollouts."""
    name, namespace = string(call.get("name")) or kind.removesuffix("_call"), string(call.get("namespace")) or ""
    if namespace.startswith("mcp__") and not name.startswith("mcp__"):
        return f"{namespace.rstrip('_')}__{name.lstrip('_')}"
    return name


def translate(records: Records, path: str) -> Iterator[Row]:
    rollout = _Rollout(path)
    for line, record in records:
        time, item = instant(record.get("timestamp")), mapping(record, "payload") or record
        kind = string(item.get("type")) or string(record.get("type"))
        if rollout.fork.is_copy(record, kind, item, time) != rollout.is_inherited:
            rollout.is_inherited, rollout.response = not rollout.is_inherited, None
        if kind == "session_meta":
            rollout.start_session(item, time)
        elif kind is None and "id" in record and "instructions" in record:
            rollout.start_session(record, time)
            rollout.say("context", string(record["instructions"]), line, time)
        elif "record_type" not in record and not rollout.read(kind or "", item, line, time):
            rollout.keep(record, line, time)
        yield from rollout.settled()
    yield from finished(rollout)
