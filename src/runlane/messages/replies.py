"""Why a reply ended, in one set of words, and the last step of reading any provider's reply."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple, replace

from runlane.messages.message import Finish, Message, Reply, Usage
from runlane.model.loose import string
from runlane.model.rules import CUT_FINISHES

_WORDS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence pause_turn completed eos",
    "tool_calls": "tool_calls tool_call tool_use tooluse function_call",
    "length": "length max_tokens max_output_tokens model_context_window_exceeded model_length",
    "filter": "filter content_filter content_filtered refusal safety recitation blocklist prohibited_content spii "
    "image_safety image_prohibited_content image_recitation model_armor guardrail_intervened",
    "error": "error failed malformed_function_call unexpected_tool_call too_many_tool_calls malformed_response "
    "missing_thought_signature schema_enforcement_failed",
}
_FINISHES = {word: finish for finish, words in _WORDS.items() for word in words.split()}


def read_finish(word: object) -> Finish | None:
    """What a provider's finish reason, stop reason or status means. None for a word that says nothing definite."""
    if not isinstance(word, str):
        return None
    return _FINISHES.get(word) or _FINISHES.get(word.lower().replace("-", "_").removeprefix("finishreason."))


def as_one(replies: Sequence[Reply]) -> Reply:
    """The last reply, with the tokens of them all. No one price fits several models, speeds or service tiers."""
    if len(replies) == 1:
        return replies[0]
    usages = [astuple(reply.usage) for reply in replies if reply.usage]
    models = {reply.model for reply in replies} - {None}
    cut = next((reply.finish for reply in replies if reply.finish in CUT_FINISHES), None)
    finish = cut or next((reply.finish for reply in reversed(replies) if reply.finish), None)
    usage = Usage(*map(_summed, zip(*usages))) if usages else None
    services = {(reply.usage.speed, reply.usage.service_tier) for reply in replies if reply.usage}
    model = "several" if len(models) > 1 or len(services) > 1 else next(iter(models), None)
    return replace(replies[-1], usage=usage, finish=finish, model=model)


def _summed(values: Sequence[Any]) -> Any:
    if lists := [value for value in values if isinstance(value, list)]:
        return [each for part in lists for each in part]
    counts = [value for value in values if isinstance(value, int)]
    return sum(counts) if counts else values[-1]


def reply_of(message: Message, id: object, model: object, finish_word: object, usage: Usage | None) -> Reply:
    finish = read_finish(finish_word)
    if finish == "stop" and message.tool_calls:  # only some providers have a word for this
        finish = "tool_calls"
    return Reply(message, string(id), string(model), finish, usage)
