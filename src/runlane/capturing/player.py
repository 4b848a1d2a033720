"""Finds the recorded answer to a request."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runlane.capturing import tape
from runlane.capturing.answer import Answer
from runlane.capturing.history import Body
from runlane.capturing.settings import Replay
from runlane.capturing.shared import Shared
from runlane.capturing.under_masks import under_masks
from runlane.compare.words import FieldChange, differences
from runlane.secrets.masker import MASK, Masker
from runlane.secrets.repeats import Repeats, spellings

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_UNKEPT = {
    "secret": "the recorded reply held a secret, which was masked, so it cannot be given as it was",
    "binary": "the recorded reply was not text, and was not kept",
    "exception": "the recorded request ended in an exception that cannot be raised again",
}
_DIFFERS_UNDER_A_MASK = (
    "the request has no recorded equal, and differs from the nearest only where one of them has a masked secret; "
    "if it is the same secret, set the variable that held it"
)


class Stop(msgspec.Struct):
    """Why a replay stopped, and how the request differs from the nearest recorded one."""

    reason: str
    #: Which request of the replay it was, from 1, and the file and line of that recorded call.
    number: int
    place: str | None = None
    changes: list[FieldChange] = []


class Player:
    """One process's part in a replay. Each recorded answer is given once in the whole run."""

    def __init__(self, replay: Replay, shared: Shared) -> None:
        self._replay, self._shared = replay, shared
        self._ignored = list(map(re.compile, replay.ignore))
        #: By a value's id: the value, so that no other gets that id, and its JSON without what is ignored.
        self._forms: dict[int, tuple[Any, bytes]] = {}
        self._number = 0
        with open(shared.path(tape.FILE), "rb") as file:
            self._calls = msgspec.json.decode(file.read(), type=list[tape.Recorded])
        self._bodies = [body for body in tape.bodies(self._calls) if body]
        self._by_key: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for at, body in enumerate(self._bodies):
            self._by_key[self._key(body)].append(at)
        self._masked_forms = {form for _, form in self._forms.values() if MASK.encode() in form}
        self._masked = [
            at
            for at, body in enumerate(self._bodies)
            if not self._masked_forms.isdisjoint(map(self._form, _parts(body)))
        ]
        #: The texts that are masked only because they stood where the recording has a mask.
        self._suspects = Repeats()

    @property
    def has_masks(self) -> bool:
        return bool(self._masked)

    def learn_secrets(self, body: Body, unmasked: Body, masker: Masker) -> None:
        """Have `masker` hide what a request says in place of the recording's masks, though nothing else tells here."""
        if self._masked_forms.issubset(map(self._form, _parts(body))) or self._equals(body, unmasked):
            return
        taken = self._shared.marked("taken")
        if not (unasked := [at for at in self._masked if str(at) not in taken]):
            return
        alike = [at for at in unasked if len(self._bodies[at].history) == len(body.history)]
        alike = [at for at in alike if self._differs_only_under_masks(self._bodies[at], body)]
        for old in (self._bodies[at] for at in alike or [self._nearest(body) or 0]):
            for text, level in under_masks(self._own_parts(old, body), self._own_parts(body, old)):
                known = len(masker.variables.secrets)
                masker.add_credential(text, level)
                if len(masker.variables.secrets) > known:
                    self._suspects.add(spellings(text))

    def answer(self, body: Body, unmasked: Body) -> Answer | str | None:
        """The recorded answer to a request. None if it is to be sent, and the reason if the replay stops."""
        with self._shared.tally() as tally:
            tally.met = self._number = tally.met + 1
        if self._shared.get(tape.STOP_FILE) is not None:
            return "an earlier request could not be answered"
        replay = self._replay
        if replay.live_from is not None and self._number >= replay.live_from:
            return None
        equals = self._equals(body, unmasked)
        for at in equals:
            call, obstacle = self._calls[at], _obstacle(self._calls[at].wire.answer)
            if (replay.live and (obstacle or not call.is_ok)) or not self._shared.put(f"taken-{at}"):
                continue
            return self.stop(obstacle, body, at) if obstacle else call.wire.answer
        if replay.live:
            return None
        if equals:
            return self.stop("the request was made more often than in the recorded run", body, equals[-1])
        nearest = self._nearest(body)
        if nearest is not None and self._differs_only_under_masks(self._bodies[nearest], body):
            return self.stop(_DIFFERS_UNDER_A_MASK, body, nearest)  # the text is not shown, as it may be the secret
        return self.stop("the request has no recorded equal", body, nearest)

    def stop(self, reason: str, body: Body, nearest: int | None = None) -> str:
        """Stop the replay in every process. Gives `reason`."""
        found = Stop(reason, self._number)
        if nearest is not None:
            found.place, found.changes = self._calls[nearest].place, list(self._changes(self._bodies[nearest], body))
        self._shared.put(tape.STOP_FILE, msgspec.json.encode(found))
        return reason

    def _equals(self, body: Body, unmasked: Body) -> list[int]:
        # A suspect may as well be a changed id, so its mask is equal to no other.
        is_suspect = self._suspects.secrets and self._suspects.are_in(_encode_sorted(_parts(unmasked)).decode())
        found = None if is_suspect else self._by_key.get(self._key(body))
        # What is known for a secret here may have been written in clear when it was recorded.
        return found or self._by_key.get(self._key(unmasked), [])

    def _own_parts(self, body: Body, other: Body) -> Iterable[Any]:
        shared = set(map(self._form, _parts(other)))
        return (part for part in _parts(body) if self._form(part) not in shared)

    def _differs_only_under_masks(self, old: Body, new: Body) -> bool:
        return (self._has_mask(old) or self._has_mask(new)) and next(self._changes(old, new), None) is None

    def _has_mask(self, body: Body) -> bool:
        return any(MASK.encode() in self._form(value) for value in _parts(body))

    def _nearest(self, body: Body) -> int | None:
        """The recorded request that shares most with this one. Of those, one that is unanswered, and the first."""
        from rapidfuzz.fuzz import ratio

        parts, opening = set(self._key(body)), b"".join(map(self._form, body.history[-2:]))[:2000]

        def nearness(at: int) -> tuple[object, ...]:
            other = self._bodies[at]
            is_free = self._shared.get(f"taken-{at}") is None
            likeness = ratio(opening, b"".join(map(self._form, other.history[-2:]))[:2000])
            return -len(parts.symmetric_difference(self._key(other))), is_free, likeness

        return max(range(len(self._bodies)), key=nearness, default=None)

    def _changes(self, old: Body, new: Body) -> Iterator[FieldChange]:
        def fields(body: Body, other: Body) -> dict[str, Any]:
            forms = dict(enumerate(map(self._form, other.history)))
            own = {at: form for at, form in enumerate(map(self._form, body.history)) if forms.get(at) != form}
            history = {f"{body.history_key}.{at}": msgspec.json.decode(form) for at, form in own.items()}
            outside = {f"({name})": text for name, text in self._without_ignored(body.variant).items()}
            return {"(endpoint)": body.endpoint, **outside, **self._without_ignored(body.settings), **history}

        return differences("", fields(old, new), fields(new, old))

    def _key(self, body: Body) -> tuple[object, ...]:
        settings = sorted((name, self._form(value)) for name, value in body.settings.items())
        variant = sorted(self._without_ignored(body.variant).items())
        return body.endpoint, body.history_key, tuple(variant), *settings, *map(self._form, body.history)

    def _form(self, value: Any) -> bytes:
        if id(value) not in self._forms:
            self._forms[id(value)] = value, _encode_sorted(self._without_ignored(value))
        return self._forms[id(value)][1]

    def _without_ignored(self, value: Any) -> Any:
        if not self._ignored:
            return value
        if isinstance(value, dict):
            return {key: self._without_ignored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._without_ignored, value))
        text = str(value)
        for pattern in self._ignored:
            text = pattern.sub(lambda match: match[0] and "[ignored]", text)
        return value if text == str(value) else text


def _parts(body: Body) -> list[Any]:
    return [*(body.settings[name] for name in sorted(body.settings)), *body.history]


def _obstacle(answer: Answer | None) -> str | None:
    """Why a recorded answer cannot be given exactly."""
    if answer and answer.unkept:
        return _UNKEPT[answer.unkept]
    if answer and answer.text.count(MASK) != answer.masks:
        return _UNKEPT["secret"]
    if answer is None or (answer.status is None and not answer.raised):
        return "the recorded run did not wait for its reply"
    return None
