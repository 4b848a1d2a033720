"""Where a row or its facts can hold a conversation. Runs that hold none need not load the readers of messages."""

from itertools import repeat

from stringzilla import contains

#: The facts that can hold a request: a call's arguments, or a step's own fields.
HOLDERS = ("args", "fields")
LEFT_OUT = "an earlier call"

_SIGNS = (
    b'"role"',
    b'"parts"',
    b'"content"',
    b'"choices"',
    b'"attributes"',
    b'"call_',
    b'"toolu_',
    b'"tool_call',
    b'"tool_use',
)
_SIGNS_OF_A_REPLY = (b'"response_id"', b'"previous_response_id"', b'"finish_reason"', b'"thinking"')


def mentions_conversation(lines: bytes) -> bool:
    """A quick test that is true wherever `conversations.by_meaning` has something to do."""
    return any(map(contains, repeat(lines), _SIGNS + _SIGNS_OF_A_REPLY))
