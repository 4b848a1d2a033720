"""Stores a request as what it adds to an earlier one, and makes it whole again."""

import re
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

from runlane.messages.message import Message, Reply
from runlane.messages.read import HISTORY_KEYS, SYSTEM_KEYS, read_messages
from runlane.model import jsontext
from runlane.model.loose import Record, string

T = TypeVar("T")

_REMEMBERED = 512
_MOST_TRIED = 4
#: The keys of `args` that tie a row to an earlier one, and are no part of the request.
_LINKS = ("continues", "drops")
_LIKE_A_LINK = re.compile(f"(?:{'|'.join(_LINKS)})_*")
_ALWAYS_STORED = ("model", *HISTORY_KEYS)


class Body(msgspec.Struct):
    """A whole request, with its list of messages apart. The bodies of one thread share their items."""

    endpoint: str
    settings: Record
    history_key: str | None
    history: list[Any]
    #: See `Rest`.
    variant: dict[str, str] = {}

    @classmethod
    def of(cls, endpoint: str, fields: Record) -> "Body":
        key = next((key for key in HISTORY_KEYS if isinstance(fields.get(key), list)), None)
        return cls(endpoint, {name: fields[name] for name in fields if name != key}, key, fields[key] if key else [])


class Rest(msgspec.Struct, omit_defaults=True):
    """What it takes, beside a row's `args` and the request that those continue, to make a request whole."""

    endpoint: str
    #: What shapes the reply from outside the body, as `Envelope.variant` gives it.
    variant: dict[str, str] = {}
    #: The earlier reply, as the program spelled it when it sent it back. With none, the history starts afresh.
    echo: list[Any] = []
    #: Where the earlier items that are gone start and end. The positions below are of those that remain.
    dropped: tuple[int, int] = (0, 0)
    #: Earlier items that are spelled anew and say the same, as when a cache mark moves on. Each has its position.
    respelled: list[tuple[int, Any]] = []
    #: The first message in `args` takes the place of the earlier system prompt.
    new_system: bool = False
    #: The settings that the earlier request had, and this one lacks.
    without: list[str] = []


def whole(args: Record, rest: Rest, earlier: Body | None) -> Body:
    """The request that a row stands for. `earlier` is the one that its `args` continue."""
    own = Body.of(rest.endpoint, args)
    own.variant = rest.variant
    if earlier is None:
        return own
    settings = earlier.settings | own.settings
    own.settings = {name: value for name, value in settings.items() if name not in (*rest.without, *_LINKS)}
    if rest.echo:
        history = earlier.history[: rest.dropped[0]] + earlier.history[rest.dropped[1] :]
        for at, item in rest.respelled:
            history[at] = item
        history[: rest.new_system] = own.history[: rest.new_system]
        own.history = history + rest.echo + own.history[rest.new_system :]
    return own


class Split(msgspec.Struct, Generic[T]):
    """A request as it is to be stored."""

    args: Record
    rest: Rest
    #: The request itself, and the call that it continues.
    body: Body
    earlier: T | None
    #: The model's last turn in the request, and the messages that follow it.
    last_reply: Message | None
    news: list[Message]


class _Answered(msgspec.Struct, Generic[T]):
    call: T
    name: str
    body: Body


class AnsweredCalls(Generic[T]):
    """The latest answered calls of a process."""

    def __init__(self) -> None:
        self._answered: dict[object, list[_Answered[T]]] = {}

    def add(self, call: T, name: str, body: Body, reply: Reply) -> None:
        """Remember a call, which a later row will give as `name` if it continues it."""
        gist = _gist(reply.message)
        is_whole = not body.settings.get("previous_response_id")
        for key in (reply.id, *([(len(body.history), gist), gist] if is_whole else ())):
            self._answered[key] = [*self._answered.pop(key, ())[-_REMEMBERED:], _Answered(call, name, body)]
        while len(self._answered) > 3 * _REMEMBERED:
            del self._answered[next(iter(self._answered))]

    def split(self, endpoint: str, variant: dict[str, str], fields: Record) -> Split[T]:
        """A field of the request's own that is named like a link is stored with one more `_` at its end."""
        fields = {name + "_" * bool(_LIKE_A_LINK.fullmatch(name)): value for name, value in fields.items()}
        request = self._split(endpoint, fields)
        request.body.variant = request.rest.variant = variant
        return request

    def _split(self, endpoint: str, fields: Record) -> Split[T]:
        body = Body.of(endpoint, fields)
        start, end = _last_turn(body.history)
        turn = read_messages(body.history[start:end]) or []
        last_reply, news = turn[-1] if turn else None, _messages(body.history[end:])
        if kept_by_provider := string(fields.get("previous_response_id")):
            for earlier in self._answered.get(kept_by_provider, [])[-1:]:
                args, without = _changes(earlier, body, body.history)
                return Split(args, Rest(endpoint, without=without), body, earlier.call, last_reply, news)
        elif len(turn) == 1 and news:
            rivals = self._answered.get((start, gist := _gist(turn[0])), [])
            longer = [each for each in self._answered.get(gist, [])[-_MOST_TRIED:] if len(each.body.history) > start]
            for at, earlier in enumerate(rivals + longer[::-1]):
                if found := _rest(earlier.body, body, start, end):
                    if at < len(rivals):
                        rivals.append(rivals.pop(at))  # of equal calls, each is continued in its turn
                    rest, drops = found
                    args, rest.without = _changes(earlier, body, body.history[: rest.new_system] + body.history[end:])
                    args |= {"drops": drops} if drops else {}
                    return Split(args, rest, whole(args, rest, earlier.body), earlier.call, last_reply, news)
        return Split(fields, Rest(endpoint), body, None, last_reply, news)


def _rest(old: Body, new: Body, start: int, end: int) -> tuple[Rest, list[int]] | None:
    """How `new` follows from `old`, whose reply is its items from `start` to `end`, and the `drops` of its `args`.

    None unless it begins with the messages of `old`, less at most one stretch of them.
    """
    if old.history_key != new.history_key or _lost_system(old, new):
        return None
    rest, drops, kept = Rest(new.endpoint, echo=new.history[start:end]), [], old.history
    if lost := len(kept) - start:
        has_system = [message.role for message in _messages(kept[:1])] == ["system"]
        first = next((at for at in range(has_system, start) if kept[at] != new.history[at]), start)
        parts = kept[:first], kept[first : first + lost], kept[first + lost :]
        before, gone, after = (len(_messages(part)) for part in parts)
        rest.dropped, kept = (first, first + lost), parts[0] + parts[2]
        # Several items can be one message, and readers count messages.
        counts = len(_messages(old.history)), len(_messages(kept))
        if not (gone and after) or counts != (before + gone + after, before + after):
            return None
        before += any(map(old.settings.get, SYSTEM_KEYS))
        drops = [before, before + gone]
    for at, (was, item) in enumerate(zip(kept, new.history) if kept != new.history[:start] else ()):
        if was == item:
            continue
        said, says = _messages([was]), _messages([item])
        if said and said == says:
            rest.respelled.append((at, item))
        elif at == 0 and [message.role for message in said + says] == ["system", "system"]:
            rest.new_system = True
        else:
            return None
    return rest, drops


def _lost_system(old: Body, new: Body) -> bool:
    """A reader would carry a system prompt over into a request that only adds to one."""
    return any(old.settings.get(key) and not new.settings.get(key) for key in SYSTEM_KEYS)


def _changes(earlier: _Answered[T], body: Body, added: list[Any]) -> tuple[Record, list[str]]:
    """The `args` of a request that continues another, and the settings that it has dropped."""
    old, new = earlier.body.settings, body.settings
    args = {name: new[name] for name in new if name in _ALWAYS_STORED or name not in old or old[name] != new[name]}
    without = [name for name in old if name not in new]
    if "tools" in without:
        args["tools"] = []
    return args | ({body.history_key: added} if body.history_key else {}) | {"continues": earlier.name}, without


def _last_turn(items: Sequence[Any]) -> tuple[int, int]:
    """Where the last stretch of the model's own items starts and ends. (0, 0) if there is none."""

    def is_models(at: int) -> bool:
        return any(message.role == "assistant" for message in _messages([items[at]]))

    end = next((at + 1 for at in reversed(range(len(items))) if is_models(at)), 0)
    return next((at + 1 for at in reversed(range(end)) if not is_models(at)), 0), end


def _messages(items: list[Any]) -> list[Message]:
    return read_messages(items) or []


def _gist(reply: Message) -> bytes:
    """What a reply is known by when it is sent back. Programs drop its thinking at will."""
    return jsontext.encode((reply.text, reply.tool_calls, reply.attachments))
