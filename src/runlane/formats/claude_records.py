"""The parts of Claude Code's records that are read. Decoding only these keeps large transcripts quick."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from runlane.formats.values import mapping, string

NULL = Raw(b"null")


class EntryBlock(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    source: Raw = NULL
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    # Arguments and results are most of a transcript, and pass through undecoded.
    input: Raw = NULL
    content: Raw = NULL


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class EntryUsage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None
    speed: str | None = None
    service_tier: str | None = None
    iterations: Raw = NULL

    @property
    def whole_input(self) -> int:
        return (self.input_tokens or 0) + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)


class EntryMessage(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[EntryBlock] = ""
    stop_reason: str | None = None
    usage: EntryUsage | None = None


class ToolUseResult(Struct, gc=False, rename="camel"):
    agent_id: Any = None
    run_id: Any = None
    background_task_id: Any = None
    status: Any = None


class EntryAttachment(Struct, gc=False, rename="camel"):
    type: Any = None
    prompt: Any = None
    command_mode: Any = None
    origin: Any = None


class ClaudeEntry(Struct, gc=False, rename="camel"):
    # Any other type fails to decode, and so arrives whole, as a dict. Those after `attachment` only keep books.
    type: Literal[
        "assistant",
        "user",
        "system",
        "attachment",
        "agent-name",
        "ai-title",
        "custom-title",
        "file-history-snapshot",
        "fork-context-ref",
        "last-prompt",
        "mode",
        "permission-mode",
        "progress",
        "queue-operation",
        "summary",
    ]
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    request_id: Any = None
    forked_from: Any = None
    origin: Any = None
    timestamp: str | None = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: EntryMessage | None = None
    tool_use_result: ToolUseResult | str | float | bool | list[Raw] | None = None
    attachment: EntryAttachment | None = None
    subtype: str | None = None
    content: Raw = NULL
    error: Any = None
    cost: float | None = msgspec.field(default=None, name="costUSD")

    @property
    def key(self) -> str | None:
        """What this record has in common with its copies. A fork gives each a new `uuid`."""
        return (self.forked_from and string(mapping(self.forked_from).get("messageUuid"))) or self.uuid
