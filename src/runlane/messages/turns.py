"""Where the model last spoke in a history, and which tool call a result answers."""

from collections.abc import Sequence

from runlane.messages.message import Message, ToolCall, ToolResult


def last_results(messages: Sequence[Message]) -> list[tuple[ToolCall | None, ToolResult]]:
    """The tool results that came after the model last spoke, each with the call that it answers."""
    start, end = last_reply(messages)
    calls = [call for message in messages[start:end] for call in message.tool_calls]
    return paired(calls, [result for message in messages[end:] for result in message.tool_results])


def last_reply(messages: Sequence[Message]) -> tuple[int, int]:
    """Where the last stretch of the model's own messages starts and ends. (0, 0) if there is none."""
    end = next((at + 1 for at in reversed(range(len(messages))) if messages[at].role == "assistant"), 0)
    start = next((at + 1 for at in reversed(range(end)) if messages[at].role != "assistant"), 0)
    return start, end


def paired(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> list[tuple[ToolCall | None, ToolResult]]:
    """Each result with the first unanswered call that has its id or, where ids are lacking, its name."""
    waiting, pairs = list(calls), []
    for result in results:
        at = next((at for at, call in enumerate(waiting) if _answers(result, call)), None)
        pairs.append((None if at is None else waiting.pop(at), result))
    return pairs


def _answers(result: ToolResult, call: ToolCall) -> bool:
    return call.id == result.call_id if call.id and result.call_id else result.name in (None, call.name)
