"""Why a reply ended, in one set of words, and the last step of reading any provider's reply."""

from runlane.messages.message import Finish, Message, Reply, Usage
from runlane.model.loose import string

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


def reply_of(message: Message, id: object, model: object, finish_word: object, usage: Usage | None) -> Reply:
    finish = read_finish(finish_word)
    if finish == "stop" and message.tool_calls:  # only some providers have a word for this
        finish = "tool_calls"
    return Reply(message, string(id), string(model), finish, usage)
