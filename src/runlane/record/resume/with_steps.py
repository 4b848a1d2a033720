"""Finds the finished step that `log.done` asks for, and notes what that takes as `with` steps are recorded."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

from runlane.record.context import Nested, find_parent
from runlane.record.fields import RESUME_KEY, Frozen
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder
from runlane.record.resume import format1
from runlane.record.resume.attempts import MISSING, EarlierStep
from runlane.record.resume.fingerprint import Fingerprint
from runlane.record.resume.finished_step import FinishedStep, altered_fields
from runlane.record.resume.history import History
from runlane.record.resume.notes import VERSION, Notes
from runlane.record.values import plain
from runlane.secrets.masker import MASK

if TYPE_CHECKING:
    from runlane.record.step_state import StepState


class WithSteps:
    def __init__(self, recorder: Recorder, history: History) -> None:
        self._recorder, self._history = recorder, history
        self._attempts, self._key = history.attempts, history.attempts.key
        recorder.watchers.append(self._before_writing)

    def done(self, name: str, fields: Row, root_id: str | None) -> FinishedStep | None:
        cleaner, parent = self._recorder.cleaner, find_parent()[1]
        copies = {key: Frozen(value) for key, value in fields.items()}
        name, logged = cleaner.value(name), cleaner.value({key: one.copy for key, one in copies.items()})
        with self._recorder.lock:
            for found in self._alike(name, fields, logged, parent):
                if all(self._is_same_field(found.original, key, copies[key]) for key in fields):
                    self._history.hand_out(found.original, parent, root_id, {})
                    return FinishedStep(found.original, self._history.path)
            self._history.check_that_it_is_new(name, None)
        return None

    def _alike(self, name: str, fields: Row, logged: Row, parent: Nested | None) -> Iterator[EarlierStep]:
        """The unclaimed steps whose fields look like these, and then those whose masked fields may be these."""
        keys = tuple(fields)
        alike = self._history.index(name, keys, lambda one: _as_logged([one.field(key) for key in keys]))
        yield from self._history.candidates(alike.get(_as_logged(list(logged.values()))), parent)
        # What is masked in a field depends on the rest of its row, so the same value can look different.
        masked = self._history.index(name, ("masked", keys), lambda one: _masked_keys(one, keys) or None)
        for hidden, queue in masked.items():
            shown = [key for key in keys if key not in hidden]
            wanted = _as_logged([logged.get(key) for key in shown])
            for step in self._history.candidates(queue, parent):
                if _as_logged([step.original.field(key) for key in shown]) == wanted:
                    yield step

    def _is_same_field(self, earlier: EarlierStep, key: str, value: Frozen) -> bool:
        """Whether a field that `_alike` let through is the same."""
        if value.exact and key not in altered_fields(earlier):
            return bool(earlier.field(key) == value.copy)
        reading = Fingerprint().add(key, value.value)
        has_detail = bool(reading.texts[key][1])
        given = earlier.notes.given.get(key)
        if reading.unread:
            cause = f"its {key} holds a {reading.unread[key]}, so it cannot be compared"
        elif given is None and MASK in str(earlier.field(key)):
            cause = f"its {key} is masked, so it cannot be compared"
        elif given is None or (has_detail and earlier.notes.version < VERSION):
            if not has_detail or " at 0x" not in str(earlier.field(key)):
                return True
            cause = f"the log does not show what its {key} held"
        elif self._key.is_foreign(given):
            raise self._history.key_is_gone(earlier)
        else:
            now = self._attempts.comparable(Notes(given={key: reading.digests(key)})).given[key]
            if now == given or now.split()[0] != given.partition(" ")[0]:
                return now == given
            cause = f"the private attributes of its {key} differ"
        hint = f"pass {key} to log.step() as a keyword, in plain data; or leave it out of log.done()"
        raise self._history.error(earlier, cause, hint)

    def given(self, step: "StepState") -> dict[str, str]:
        """The digests of a `with` step's keywords."""
        cleaner, frozen = self._recorder.cleaner, step.frozen or {}
        copies = {plain(key): frozen[key].copy if key in frozen else plain(one) for key, one in step.fields.items()}
        masked, given = cleaner.value(copies), {}
        for key, value in zip(copies, step.fields.values()):
            reading = Fingerprint().add(key, value)
            is_secret = masked.get(key) != copies[key] or reading.hides_secret(key, cleaner.hides)
            given[key] = self._keyed(reading.digests(key)) if is_secret else reading.digests(key)
        return given

    def _keyed(self, digests: str) -> str:
        return " ".join(map(self._key.keyed, digests.split()))

    def _before_writing(self, row: Row) -> None:
        """Deal with the fields of a `with` step that its row does not hold exactly."""
        notes = row.get(RESUME_KEY, {})
        for key in notes.get("altered", ()):
            if key in notes.get("given", ()) and MASK in str(row.get(key)):  # a later field showed it to be a secret
                notes["given"][key] = self._keyed(notes["given"][key])
            if key == "output":
                cause = f"the log cannot hold the output of step {row['name']!r} exactly"
                self._history.warn_once((row["name"], "altered"), f"{cause}, so log.done() will not return it")


def _masked_keys(step: EarlierStep, keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in keys if key in step.notes.altered and MASK in str(step.field(key)))


def _as_logged(values: list[Any]) -> Hashable:
    return None if MISSING in values else format1.as_logged(values)
