"""A model call for the detail pane: what it was newly given, and what it answered."""

from typing import Any

import msgspec

from runlane.conversation.changes import news
from runlane.conversation.threads import Threads
from runlane.conversation.transcript import own_messages
from runlane.messages.message import Message, Request
from runlane.messages.read import split_request
from runlane.messages.turns import last_reply
from runlane.model import aliases, figures
from runlane.model.calls import arguments
from runlane.model.event import Event
from runlane.run.said import answer_of, request_of
from runlane.run.sharing import Sharing
from runlane.views.html.chat.parts import Data, MessageParts, present, sizes
from runlane.views.html.fitting import fair_share
from runlane.views.text.messages import gist

_MOST_MESSAGES = 50


def exchange_data(threads: Threads, row: int, event: Event, sharing: Sharing, room: int) -> tuple[Data, bool]:
    """What `drawExchange` takes, in about `room` characters, and whether any of it was cut."""
    request, reply = request_of(event), answer_of(event).message
    given = _new_messages(threads, row, request)[-_MOST_MESSAGES:] if request else []
    tools = [msgspec.to_builtins(tool) for tool in (request and request.tools) or ()]
    if _repeats_tools(threads, row):
        tools = [tool["name"] for tool in tools]
    settings = _settings(event, request, threads.table.has_selection)

    lengths = [size for message in (*given, reply) for size in sizes(message)]
    parts = MessageParts(sharing, fair_share([*lengths, len(str(tools)), len(str(settings))], room))
    earlier = _history_length(threads, row, request) - len(given) if request else 0
    data = present(
        gist=parts.line(_gist(reply, parts, sharing)),
        earlier=earlier > 0 and figures.count(earlier, "other message"),
        given=[{"speaker": message.role} | parts.message(message) for message in given],
        reply=(said := parts.message(reply)) and {"speaker": reply.role} | said,
        tools=tools
        and {"title": f"{figures.count(len(tools), 'tool')} offered", "value": parts.value(sharing.value(tools))},
        settings=settings and [parts.value(sharing.value(settings))],
    )
    return data, parts.fitter.cuts > 0


def _gist(reply: Message, parts: MessageParts, sharing: Sharing) -> str:
    """A reply on one line, for the list of steps. Its parts are masked whole, before they are shortened."""
    calls = [msgspec.structs.replace(call, arguments=parts.arguments(call)) for call in reply.tool_calls]
    return gist(msgspec.structs.replace(reply, text=sharing.value(reply.text), tool_calls=calls))


def _new_messages(threads: Threads, row: int, request: Request) -> list[Message]:
    if row in threads.thread_of and threads.holds_request(row):
        messages = [request.messages[each.new.at] for each in news(threads, row) if each.new]
    else:  # a step around a call, which repeats its request
        messages = request.messages[last_reply(request.messages)[0] :]
    return own_messages(messages) if threads.table.has_selection else messages


def _history_length(threads: Threads, row: int, request: Request) -> int:
    return len(threads.given(row) if request.continues and row in threads.thread_of else request.messages)


def _repeats_tools(threads: Threads, row: int) -> bool:
    """Whether the call before, which the page holds too, was offered the same definitions."""
    exchanges, before = threads.table.conversations.exchanges, threads.before.get(row, -1)
    is_held = row in exchanges and before in exchanges and bool(threads.table.selected[before])
    return is_held and exchanges[before].tools == exchanges[row].tools


def _settings(event: Event, request: Request | None, has_selection: bool) -> Any:
    """The arguments that are no part of the request, such as `temperature`."""
    given = arguments(event.args)
    if request is None or not (found := split_request(given)):
        return given
    # A second list among them may well be another form of the history.
    return {
        key: value
        for key, value in found[1].items()
        if key not in ("drops", *aliases.INTERNAL) and not (has_selection and isinstance(value, (list, dict)))
    }
