"""The one model of a conversation. Two messages that say the same are equal, whichever provider's form they came in."""

from typing import Any, Literal

import msgspec

from runlane.model.loose import parsed_exactly

#: A provider's "developer" is `system`, and its "model" is `assistant`. A message of only tool results is `tool`.
Role = Literal["system", "user", "assistant", "tool"]
#: Why a reply ended. `length` is the token limit, and `filter` a content filter or a refusal.
Finish = Literal["stop", "tool_calls", "length", "filter", "error"]
#: Stands for thinking whose words the provider encrypts or leaves out.
HIDDEN_THINKING = "[hidden by the provider]"


class ToolCall(msgspec.Struct, omit_defaults=True, dict=True):
    name: str
    #: As a value or, if the model wrote something that is not JSON, as that text.
    arguments: Any = None
    id: str | None = None
    is_malformed: bool = False
    #: The JSON text that `arguments` were parsed from. It is no field, as calls that differ only in spelling are equal.
    written = ""

    def written_as(self, logged: object) -> "ToolCall":
        """This call, which keeps `logged` as `written` if that is text."""
        if isinstance(logged, str):
            self.written = logged
        return self

    @property
    def for_a_row(self) -> Any:
        """The arguments as a row keeps them: as they were written, if parsing has respelled a number."""
        is_parsed = self.written and isinstance(self.arguments, (dict, list))
        return parsed_exactly(self.written) if is_parsed else self.arguments


class ToolResult(msgspec.Struct, omit_defaults=True):
    text: str
    call_id: str | None = None
    name: str | None = None
    is_error: bool = False


class Attachment(msgspec.Struct, omit_defaults=True):
    """The mark for a part that is not text: an `image`, `file` or `audio`, or else the provider's word for it."""

    kind: str
    #: A file name, a URL or a media type. Never the content.
    label: str | None = None
    #: Tells one content from another, where the message holds the content.
    digest: str | None = None


class Message(msgspec.Struct, omit_defaults=True):
    role: Role
    text: str = ""
    thinking: str = ""
    tool_calls: list[ToolCall] = []
    tool_results: list[ToolResult] = []
    attachments: list[Attachment] = []


class ToolDefinition(msgspec.Struct, omit_defaults=True):
    name: str
    description: str = ""
    schema: Any = None


class Request(msgspec.Struct, omit_defaults=True):
    """All that a model was given at one call. A system prompt is its first message."""

    messages: list[Message]
    model: str | None = None
    #: None if the log does not show which tools were offered.
    tools: list[ToolDefinition] | None = None
    #: The id of the reply whose conversation the provider keeps, and that `messages` only add to.
    continues: str | None = None
    #: With `continues`, where the earlier request's messages that this one has lost start and end.
    drops: tuple[int, int] | None = None


class Usage(msgspec.Struct, omit_defaults=True):
    """Named as a row's fields are. `input_tokens` leaves out cached tokens, and `output_tokens` includes thinking."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    #: These are set only where they are not the standard ones, as the price depends on them.
    speed: str | None = None
    service_tier: str | None = None
    #: The `purpose`, `model` and tokens of each call that the provider made within this one, and counts apart from it.
    side_calls: list[dict[str, Any]] | None = None


class Reply(msgspec.Struct, omit_defaults=True):
    message: Message
    id: str | None = None
    model: str | None = None
    #: None if the reply does not say, as when its stream broke off.
    finish: Finish | None = None
    usage: Usage | None = None
