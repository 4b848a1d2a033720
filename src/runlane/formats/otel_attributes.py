"""What an OpenTelemetry span's attributes mean, in the GenAI conventions and in the vendors' own."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from runlane.formats.langfuse_usage import detailed_tokens
from runlane.formats.otel_messages import exchange_fields
from runlane.formats.rows import Row, known, result_error, tokens, usage_tokens
from runlane.formats.values import Record, count, first, mapping, non_negative, parsed, string
from runlane.messages.message import ToolCall, Usage
from runlane.messages.read import read_messages, read_reply
from runlane.messages.usage import inclusive_usage, special_rate, usage_fields, with_total
from runlane.model import rules
from runlane.model.jsontext import says_the_same
from runlane.model.loose import parsed_exactly

#: A span's events, as (name, attributes).
Events = Iterable[tuple[str, Mapping[str, Any]]]

_OPERATION = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "llm.request.type",
    "ai.operationId",
    "span.type",
)
_ROLES = {
    **dict.fromkeys(("execute_tool", "tool", "ai.toolcall", "agentic.tool.invocation"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent", "agentic.invocation"), "agent"),
    **dict.fromkeys(("chat", "text_completion", "completion", "generate_content", "generation"), "model"),
    **dict.fromkeys(("llm", "call_llm", "embedding", "embeddings", "inference", "inference.framework"), "model"),
    "llm_request": "model",
    **dict.fromkeys(("chain", "workflow", "task", "invoke_workflow", "create_agent"), "step"),
    **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed"), "model"),
    **dict.fromkeys(("ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject"), "step"),
    **dict.fromkeys(("ai.embed", "ai.embedmany"), "step"),
}
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_AGENT = ("gen_ai.agent.name", "agent.name", "agent_name")
_ENTITY = ("traceloop.entity.name", "entity.1.name")
_MODEL = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "embedding.model_name",
    "ai.model.id",
    "langfuse.observation.model.name",
)
_PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider")
_SPEED = ("speed",)
_SERVICE_TIER = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "anthropic.response.service_tier",
)
_ARGS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "tool_arguments",
    "ai.toolCall.args",
    "ai.prompt.messages",
    "ai.prompt",
    "gcp.vertex.agent.tool_call_args",
    "gen_ai.input.messages",
    "input.value",
    "traceloop.entity.input",
    "data.input.input",
    "langfuse.observation.input",
)
_OUTPUT = (
    "gen_ai.tool.call.result",
    "tool_response",
    "ai.toolCall.result",
    "ai.response.text",
    "ai.response.object",
    "gcp.vertex.agent.tool_response",
    "gen_ai.output.messages",
    "gen_ai.output",
    "genai.output",
    "output.value",
    "final_result",
    "traceloop.entity.output",
    "data.output.response",
    "langfuse.observation.output",
)
_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "ai.usage.tokens",
    "metadata.prompt_tokens",
)
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "metadata.completion_tokens",
)
_CACHE_READ_TOKENS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE_TOKENS = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_HOUR_WRITE_TOKENS = ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",)
_TOTAL_TOKENS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens")
# Claude Code's own, whose input leaves out the cached tokens.
_BARE_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
_COST = ("gen_ai.usage.cost", "gen_ai.cost.total_cost", "llm.cost.total", "operation.cost")
_COST_PARTS = ("gen_ai.usage.input_cost", "gen_ai.usage.output_cost")
# Frameworks raise these to pause for a person, or to hand over to another agent. The OpenAI Agents SDK gives a
# cancelled tool an error.
_CONTROL_FLOW = re.compile(
    r"(?:[\w.]+\.)?(?:(GraphInterrupt|NodeInterrupt|GraphDrained|ApprovalRequired|CallDeferred|Function span cancelled)"
    r"|ParentCommand)\b"
)
# Google's ADK restates the results of parallel calls as one more call, of this tool.
_MERGED_TOOLS = "(merged tools)"
# Monocle keeps in events what others keep in attributes.
_DATA_EVENTS = ("metadata", "data.input", "data.output")


def span_fields(name: str, attributes: Mapping[str, Any], events: Events = ()) -> Row:
    """Our fields for one span, all but its ids, times and failure.

    `kind` is `tool_call`, `model_call` or `span`; a span that runs an agent has `agent`, its name. Tokens are as the
    span states them: where a span inside it has tokens too, they are repeats, and the caller must drop them.
    """
    rest = dict(attributes)
    rest |= {f"{event}.{key}": value for event, data in events if event in _DATA_EVENTS for key, value in data.items()}
    role = next(filter(None, (_ROLES.get(str(rest.get(key)).lower()) for key in _OPERATION)), None)
    model, tool = string(_take(rest, _MODEL)), string(_take(rest, _TOOL))
    spend, cost = _tokens(rest, model, role), _cost(rest)
    if tool == _MERGED_TOOLS:
        role = "step"
    elif role is None and spend and not (model or tool) and "agent_name" in rest:  # Pydantic AI's older run spans
        role = "agent"

    fields: Row = {"kind": "span", "name": name}
    if role == "tool" or (role is None and tool):
        tool = tool or string(_take(rest, (*_ENTITY, "tool_name"))) or name.removeprefix("execute_tool ")
        fields = {"kind": "tool_call", "name": tool, "tool": tool}
    elif role == "model" or (role is None and (spend or (model and "gen_ai.system" in rest))):
        model = model or string(rest.get("entity.2.name")) or "unknown"
        fields = {"kind": "model_call", "name": model, "model": model}
    elif role == "agent":
        fields["agent"] = string(_take(rest, (*_AGENT, *_ENTITY))) or name
        fields["name"] = name if fields["agent"] in name else fields["agent"]
    if spend and model:
        fields["model"] = model
        spend |= _service(rest)
    args = (parsed_exactly if fields["kind"] == "tool_call" else parsed)(_take(rest, _ARGS))
    printed = _take(rest, _OUTPUT)
    output = parsed(printed)
    exchange = known(args=args, output=output)
    if fields["kind"] == "model_call":
        exchange = exchange_fields(args, output, rest)
        if (replied := exchange.pop("model", None)) and model == "unknown":
            fields["name"] = fields["model"] = replied
        if spend:  # the span's own counts may cover more than its one reply
            exchange = {key: value for key, value in exchange.items() if key not in Usage.__struct_fields__}
    elif fields["kind"] == "tool_call":
        exchange |= _tool_error(output)
        if output is not printed and not says_the_same(printed.encode(errors="replace"), output):
            exchange["output"] = printed  # as a value, 3.10 would be 3.1
    return (
        fields | spend | known(cost_usd=cost or None) | exchange | known(lane=graph_lane(rest), attributes=rest or None)
    )


def _tokens(rest: Record, model: str | None, role: str | None) -> Row:
    """A span's token fields. The attributes that give them are taken out of `rest`."""
    usage = inclusive_usage(
        *(_take(rest, keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS, _CACHE_READ_TOKENS, _CACHE_WRITE_TOKENS))
    )
    usage.cache_write_1h_tokens = count(_take(rest, _HOUR_WRITE_TOKENS)) or None
    # Claude's thinking is always in its output, so there a larger total holds cached tokens.
    if spend := usage_fields(usage if "claude" in (model or "") else with_total(usage, first(rest, *_TOTAL_TOKENS))):
        return spend
    if details := mapping(parsed(rest.pop("langfuse.observation.usage_details", None))):
        return usage_tokens(details) if "prompt_tokens" in details else detailed_tokens(details)
    return tokens(*(rest.pop(key, None) for key in _BARE_TOKENS)) if role == "model" else {}


def _cost(rest: Record) -> float:
    """The cost that a span states, or 0. The attributes that give it are taken out of `rest`."""
    details = mapping(parsed(rest.pop("langfuse.observation.cost_details", None)))
    if whole := non_negative(_take(rest, _COST)) or non_negative(details.get("total")):
        return whole
    return sum(non_negative(part) or 0 for part in [*details.values()] or [rest.pop(key, None) for key in _COST_PARTS])


def _service(attributes: Record) -> Row:
    """What the price of a span's tokens depends on, beside its model."""
    speed, tier = (special_rate(first(attributes, *keys)) for keys in (_SPEED, _SERVICE_TIER))
    return known(provider=string(first(attributes, *_PROVIDER)), speed=speed, service_tier=tier)


def ending_fields(error: str | None) -> Row:
    """The fields of a span that ended with `error`, which may only be a framework's way of steering."""
    if error and (steering := _CONTROL_FLOW.match(error)):
        return known(status=rules.CANCELLED if steering[1] else None, msg=error)
    return known(error=error)


def graph_lane(attributes: Record) -> str | None:
    """The LangGraph agent that a span is part of: its name, or else the node that runs its graph inside another."""
    about = mapping(parsed(attributes.get("metadata")))
    *outer, _ = (string(about.get("langgraph_checkpoint_ns")) or "").split("|")
    node = outer[-1].partition(":")[0] if outer else None
    return string(about.get("lc_agent_name")) or (None if node == "tools" else string(node))


def _tool_error(output: Any) -> Row:
    """LangChain hands over a tool's result inside a message."""
    for message in read_messages(output) or () if isinstance(output, dict) else ():
        for result in message.tool_results:
            if result.is_error:
                return result_error(result.text) or {"error": result.text or "the tool failed"}
    return result_error(output)


def span_error(description: str | None, attributes: Mapping[str, Any], events: Events) -> str:
    """The error of a span whose status is ERROR."""
    for event, data in events:
        parts = string(data.get("exception.type")), string(data.get("exception.message"))
        if event == "exception" and any(parts):
            return ": ".join(filter(None, parts))
    return description or string(attributes.get("error.type")) or "error"


def requested_calls(fields: Row) -> list[ToolCall]:
    """The calls that a model call's response asked for, given its `span_fields`."""
    reply = read_reply(fields.get("output"))
    said = [reply.message] if reply else read_messages(fields.get("output")) or []
    return [call for message in said for call in message.tool_calls]


def _take(attributes: Record, keys: tuple[str, ...]) -> Any:
    """Remove and return the first of these attributes that has a value."""
    for key in keys:
        if attributes.get(key) is not None:
            return attributes.pop(key)
    return None
