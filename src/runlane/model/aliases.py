"""The keys under which logs spell each concept, best first. A dot steps into a nested object."""


def _also_under(parent: str, *keys: str) -> tuple[str, ...]:
    return (*keys, *(f"{parent}.{key}" for key in keys))


TIME = ("ts", "timestamp", "time", "started_at", "start_time", "@timestamp", "created_at", "asctime")
KIND = ("kind", "event", "type", "step", "name")
TOOL = ("tool", "tool_name", "function")
MODEL = ("model", "model_name")
SESSION = ("session_id", "run_id", "trace_id", "session")
ID = ("span_id", "id", "step_id")
PARENT = ("parent_span_id", "parent_id", "parent")
COST = ("usd", "cost_usd", "cost", "price_usd")
DURATION = _also_under("extra", "latency_ms", "duration_ms", "elapsed_ms")
ERROR = _also_under("extra", "error", "err")
ERROR_IF_FAILED = ("exception", "exc_info", *_also_under("extra", "message"))
LEVEL = ("level", "levelname", "severity")
GELF_TEXT = "short_message"
TEXT = ("msg", "message", GELF_TEXT)
OUTPUT = ("output", "result")
ARGS = ("args", "arguments", "input", "params", "args_hash")
URL = ("url", "endpoint")

# On a row that the recorder wrote, the other spellings are just fields that the user set.
RECORDED_TOOL = ("tool", "tool_name")
RECORDED_COST = ("cost_usd", "usd", "cost")
RECORDED_ERROR = ("error", "err")

INPUT_TOKENS = _also_under("usage", "input_tokens")
PROMPT_TOKENS = _also_under("usage", "prompt_tokens")
OUTPUT_TOKENS = _also_under("usage", "output_tokens", "completion_tokens")
# OpenAI's Responses API counts these inside `input_tokens`; Anthropic's cache figures lie outside it.
CACHED_WITHIN_INPUT = _also_under("usage", "input_tokens_details.cached_tokens")
CACHE_READ_TOKENS = (
    *_also_under("usage", "cache_read_tokens", "cache_read_input_tokens", "cached_tokens"),
    *_also_under("usage", "prompt_tokens_details.cached_tokens"),
    *CACHED_WITHIN_INPUT,
)
CACHE_WRITE_TOKENS = _also_under("usage", "cache_write_tokens", "cache_creation_input_tokens")

# These choose among a model's list prices, and stay the user's own fields.
PROVIDER = ("provider",)
SPEED = _also_under("usage", "speed")
SERVICE_TIER = _also_under("usage", "service_tier")
#: The calls that a provider made within a model call, whose tokens add to that call's price.
SIDE_CALLS = "side_calls"

TOKENS = (*INPUT_TOKENS, *PROMPT_TOKENS, *OUTPUT_TOKENS, *CACHE_READ_TOKENS, *CACHE_WRITE_TOKENS)
_CONCEPTS = (*TIME, *KIND, *TOOL, *MODEL, *SESSION, *ID, *PARENT, *COST, *DURATION, *ERROR, *LEVEL, *TEXT, *OUTPUT)
#: On a captured call's row, what a replay needs.
WIRE = "_wire"
#: Takes its place in what is shared, to say only that the row was captured.
CAPTURED = "_captured"
#: On a row with a cost: the span ids of the model calls that it is the cost of, and that get no estimate.
PAYS_FOR = "_pays_for"
#: On a model call: the span ids of the rows inside it that only stated its tokens, and so count for nothing.
COUNTS_FOR = "_counts_for"
#: On a step with tokens: the span ids of the captured calls whose tokens those are. Beside them, it counts none.
STANDS_FOR = "_stands_for"
#: Marks a session of which its tool keeps a fuller log elsewhere.
ABRIDGED = "_abridged"
#: On the prompt or the tool's result at which a transcript stops, if the model was to reply.
AWAITS_REPLY = "_awaits_reply"
#: On a session's last row, by model, a stated total that its next run may count on from.
RUNNING_TOTAL = "_running_total"
#: Marks a row that stands for model calls which the log neither lists nor prices.
UNPRICED = "_unpriced"
#: On a row that was read back from runlane's own export, the trace of its run.
TRACE = "_trace"
_RECORDERS = ("guarded", WIRE, CAPTURED, PAYS_FOR, COUNTS_FOR, STANDS_FOR)
_TRANSLATORS = (ABRIDGED, AWAITS_REPLY, RUNNING_TOTAL, UNPRICED, TRACE)
#: What the recorder and the translators note for runlane's own use. No view shows these.
INTERNAL = ("_log", "_resume", "source_line", "call_key", "priced_in_total", *_RECORDERS, *_TRANSLATORS)
_BOOKKEEPING = ("lane", "status", "raised_at", "reused", "resumed_from", "cache_write_1h_tokens", SIDE_CALLS, *INTERNAL)

#: Top-level keys that mean something to runlane. Every other key is the user's own field.
KNOWN = frozenset(key.partition(".")[0] for key in (*_CONCEPTS, *ARGS, *TOKENS, *_BOOKKEEPING))


def are_tags(key: str, value: object) -> bool:
    """Whether a field holds the tags of a whole run, which say nothing about the step that bears them."""
    return key == "tags" and type(value) is dict


#: On the step around a replay, the logs that it replays.
REPLAY_OF = "replay_of"
