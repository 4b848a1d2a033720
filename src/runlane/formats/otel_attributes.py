"""What an OpenTelemetry span's attributes mean, in the GenAI conventions and in the vendors' own."""

from collections.abc import Iterable, Mapping
from typing import Any

from runlane.formats.otel_messages import exchange_fields
from runlane.formats.rows import Row, inclusive_tokens, known, result_error
from runlane.formats.values import Record, mapping, non_negative, parsed, string
from runlane.messages.message import ToolCall, Usage
from runlane.messages.read import read_messages, read_reply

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
    **dict.fromkeys(("chain", "workflow", "task", "invoke_workflow", "create_agent"), "step"),
    **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed"), "model"),
    **dict.fromkeys(("ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject"), "step"),
    **dict.fromkeys(("ai.embed", "ai.embedmany"), "step"),
}
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_AGENT = ("gen_ai.agent.name", "agent.name", "agent_name")
_ENTITY = ("traceloop.entity.name", "entity.1.name")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name", "ai.model.id")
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
_COST = ("gen_ai.usage.cost", "gen_ai.cost.total_cost", "llm.cost.total")
_COST_PARTS = ("gen_ai.usage.input_cost", "gen_ai.usage.output_cost")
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
    spend = inclusive_tokens(
        *(_take(rest, keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS, _CACHE_READ_TOKENS, _CACHE_WRITE_TOKENS))
    )
    cost = non_negative(_take(rest, _COST)) or sum(non_negative(rest.pop(key, None)) or 0 for key in _COST_PARTS)
    model, tool = string(_take(rest, _MODEL)), string(_take(rest, _TOOL))
    if tool == _MERGED_TOOLS:
        role = "step"
    elif role is None and spend and not (model or tool) and "agent_name" in rest:  # Pydantic AI's older run spans
        role = "agent"

    fields: Row = {"kind": "span", "name": name}
    if role == "tool" or (role is None and tool):
        tool = tool or string(_take(rest, _ENTITY)) or name.removeprefix("execute_tool ")
        fields = {"kind": "tool_call", "name": tool, "tool": tool}
    elif role == "model" or (role is None and (spend or (model and "gen_ai.system" in rest))):
        model = model or string(rest.get("entity.2.name")) or "unknown"
        fields = {"kind": "model_call", "name": model, "model": model}
    elif role == "agent":
        fields["agent"] = string(_take(rest, (*_AGENT, *_ENTITY))) or name
        fields["name"] = name if fields["agent"] in name else fields["agent"]
    if spend and model:
        fields["model"] = model
    args, output = parsed(_take(rest, _ARGS)), parsed(_take(rest, _OUTPUT))
    exchange = known(args=args, output=output)
    if fields["kind"] == "model_call":
        exchange = exchange_fields(args, output, rest)
        if (replied := exchange.pop("model", None)) and model == "unknown":
            fields["name"] = fields["model"] = replied
        if spend:  # the span's own counts may cover more than its one reply
            exchange = {key: value for key, value in exchange.items() if key not in Usage.__struct_fields__}
    elif fields["kind"] == "tool_call":
        exchange |= _tool_error(output)
    return (
        fields
        | spend
        | known(cost_usd=cost or None)
        | exchange
        | known(lane=_graph_lane(rest), attributes=rest or None)
    )


def _graph_lane(attributes: Record) -> str | None:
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
