"""Which tool call a result answers."""

from collections.abc import Sequence

from runlane.messages.message import ToolCall, ToolResult


def paired(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> list[tuple[ToolCall | None, ToolResult]]:
    """Each result with the first unanswered call that has its id or, where ids are lacking, its name."""
    waiting, pairs = list(calls), []
    for result in results:
        at = next((at for at, call in enumerate(waiting) if _answers(result, call)), None)
        pairs.append((None if at is None else waiting.pop(at), result))
    return pairs


def _answers(result: ToolResult, call: ToolCall) -> bool:
    return call.id == result.call_id if call.id and result.call_id else result.name in (None, call.name)
