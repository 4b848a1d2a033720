"""All that one captured process records, and what it decides about each request."""

import os
import sys
import threading
import time
from contextlib import suppress
from traceback import walk_stack
from typing import TYPE_CHECKING

import msgspec

from runlane.capturing.answer import Answer, Received
from runlane.capturing.budget import Budget
from runlane.capturing.call import CapturedCall, as_stored
from runlane.capturing.early import state
from runlane.capturing.envelope import Envelope
from runlane.capturing.history import AnsweredCalls, Split
from runlane.capturing.process_log import ProcessLog, WireStep
from runlane.capturing.settings import ProcessSettings
from runlane.capturing.shared import Shared
from runlane.capturing.tools import Asker, Caller, OpenTools
from runlane.messages.read import read_messages
from runlane.model import rules
from runlane.model.loose import Record
from runlane.model.prices import Prices
from runlane.record import children, exceptions, lifetime, step_state
from runlane.record.open_steps import open_rows
from runlane.record.step_state import StepState
from runlane.secrets.masker import Masker

if TYPE_CHECKING:
    from runlane.capturing.player import Player

_LONGEST_WAIT_SECONDS = 120

_lock = threading.RLock()
#: By the settings that they were made for.
_captured: dict[str, "CapturedProcess"] = {}


class ReplayStopped(SystemExit):
    """Ends a program whose replay cannot go on. No SDK retries it, and no `except Exception` takes it for a reply."""

    def __str__(self) -> str:
        return "the recording cannot answer this request"


class CapturedProcess:
    def __init__(self, settings: ProcessSettings) -> None:
        self._shared = Shared(settings.shared)
        self._budget = Budget(settings, self._shared) if settings.has_limit else None
        self._player: Player | None = None
        if settings.replay:
            from runlane.capturing import player

            self._player = player.Player(settings.replay, self._shared)
        self.log = ProcessLog(settings)
        self._history: AnsweredCalls[CapturedCall] = AnsweredCalls()
        self._tools = OpenTools(self.log, self._shared)
        self._root_id = self.log.given_parent or self._tool_that_started_it() or settings.root_id
        self._in_flight: list[CapturedCall] = []
        #: The calls that failed and may be sent again. Their steps stay open while the SDK waits.
        self._waiting: list[CapturedCall] = []
        self._has_called = False
        self._recorded = 0
        self.log.recorder.before_end, self.log.recorder.process_parent = self._before_end, self._root_id
        with suppress(OSError):
            self._shared.put(f"log-{os.getpid()}", os.fsencode(self.log.recorder.log.path))

    def begin(self, endpoint: str, fields: Record, model: str, content: bytes, envelope: Envelope) -> CapturedCall:
        """Open the step of a request. `content` is its body as it is sent."""
        with _lock:
            if not self._has_called:
                self._has_called = True
                state.note("call", "")
            self.log.learn_from_own_loggers()
            for credential in envelope.credentials():
                self.log.masker.add_credential(credential, public=f"{envelope.host} {model}")
            variant = envelope.variant(self.log.masker)
            caller, key = Caller.here(), hash((endpoint, content, *variant.items()))
            self._end_unclosed_streams(caller)
            if tried := self._earlier_try(key, caller):
                request, asker = tried.request, msgspec.structs.replace(tried.asker, caller=caller)
            else:
                request = self._history.split(endpoint, variant, fields)
                if self._player and self._player.has_masks:  # before a tool's row takes its result from the request
                    self._player.learn_secrets(as_stored(self.log, request, model)[1], request.body, self.log.masker)
                asker = self._asker(request, caller)
            call = CapturedCall(self.log, request, model, asker, self._recorded + 1)
            call.key, call.size = key, len(content)
            try:
                self._decide(call)
            except BaseException:
                self.log.recorder.discard(call.step)
                raise
            if not call.refusal:
                self._in_flight.append(call)
                self._recorded += 1
            return call

    def finish(self, call: CapturedCall, received: Received, error: BaseException | None) -> None:
        """Take in a call's response, as far as it came."""
        with _lock:
            if call not in self._in_flight:
                if self in _captured.values():
                    call.amend(received)
                return
            self._in_flight.remove(call)
            reply, call.peek = received.reply, None
            self.log.learn_from_own_loggers()
            if self._budget and not (call.recorded or call.is_free):
                with suppress(OSError):  # the next request meets the same fault, and is refused
                    self._budget.charge(call, received)
            call.describe(received, error)
            if call.may_be_retried(received.status) and not self.log.recorder.is_worker:
                self._waiting.append(call)
                call.wait_for_retry()
                return
            call.end()
            self._tell_of_loss()
            if received.is_success and not call.is_free:
                call.tell_own_loggers()
            if reply and call.is_ok and not call.is_free:
                self._history.add(call, call.step.span_id, call.request.body, reply)
                self._tools.ask(call.asker, reply.message.tool_calls)
            call.request.earlier = None  # or the latest call would keep all before it alive

    def lose(self, call: CapturedCall, fault: Exception) -> None:
        """Give up on a call whose response could not be recorded."""
        state.note("sent", f"runlane met a fault ({type(fault).__name__})")
        self.log.recorder.discard(call.step)
        if self._budget and not (call.recorded or call.is_free):
            with _lock:
                self._budget.charge(call, None)

    def read_past_recording(self, call: CapturedCall) -> BaseException:
        """Stop a replay whose program reads more of a stream than the recorded one did."""
        assert self._player
        self._player.stop("the program reads more of this stream than it did when it was recorded", call.masked)
        return _stop()

    def close(self) -> None:
        self._before_end(None)
        lifetime.close(self.log.recorder)
        self.log.recorder.answers_for_process = False
        if self._budget:
            self._budget.close()

    def _decide(self, call: CapturedCall) -> None:
        found = self._player.answer(call.masked, call.request.body) if self._player else None
        if isinstance(found, str):
            call.refuse(f"the replay stopped: {found}", "replay_denied")
            if not children.is_daemon():  # a pool would wait for ever for a worker that has exited
                raise ReplayStopped(1)
        elif found is not None:
            call.recorded = found
        elif self._budget and not call.is_free and (reason := self._budget.admit(call)):
            call.refuse(reason, "budget_denied")

    def _asker(self, request: Split[CapturedCall], caller: Caller) -> Asker:
        body = request.body
        system = [each for each in read_messages(body.history[:1]) or () if each.role == "system"]
        agent = body.settings, system
        before = self._tools.answer(request, request.earlier.asker if request.earlier else None)
        place = before.place if before else self._tools.place_for(agent, caller, request.news)
        own, under = self.log.own_step(), place.under
        if under and isinstance(own, StepState) and own.started_at < under.started_at:
            own = None  # it is around the tool call too
        return Asker(place, caller, own, under.span_id if under else self._root_id, agent)

    def _earlier_try(self, key: int, caller: Caller) -> CapturedCall | None:
        """End the failed calls that wait no longer, and give the one that this request repeats."""
        now, found = time.time(), None
        for call in sorted(self._waiting, key=lambda call: call.asker.caller != caller):
            is_recent = now - call.answered_at < _LONGEST_WAIT_SECONDS
            is_repeated = found is None and call.key == key and caller.follows(call.asker.caller)
            if is_repeated or not is_recent or caller.follows(call.asker.caller):
                self._waiting.remove(call)
                call.end(now if is_repeated and is_recent else None)
                found = call if is_repeated else found
        return found

    def _end_unclosed_streams(self, caller: Caller) -> None:
        """A program may take the last event of a stream, and go on without closing it."""
        for call in self._in_flight.copy():
            if call.asker.caller == caller and call.peek and (received := call.peek()).is_complete:
                self.finish(call, received, None)

    def _tool_that_started_it(self) -> str | None:
        """The latest tool call that the parent process has open."""
        with suppress(OSError):
            if state.parent_pid and (path := self._shared.get(f"log-{state.parent_pid}")):
                rows = [row for row in open_rows(os.fsdecode(path))[1] if row.get("status") == rules.RUNNING]
                for row in (row for row in reversed(rows) if row.get("kind") == "tool_call"):
                    self._shared.put(f"holds-{row['span_id']}")
                    return str(row["span_id"])
        return None

    def _before_end(self, error: BaseException | None) -> None:
        """`error` ends a thread or the process. With None, the process exits."""
        with _lock, suppress(Exception):
            for call in self._in_flight.copy() if error is None else ():
                self.finish(call, call.peek() if call.peek else Received(Answer(), [], False), None)
            while self._waiting:
                self._waiting.pop(0).end()
            if error is None:
                self._tools.end_all()
            elif not isinstance(error, ReplayStopped):
                self._tools.fail(error)
            self._tell_of_loss()

    def _tell_of_loss(self) -> None:
        """A full disk may keep a log from saying that it lost rows, and still take an empty file."""
        if self.log.recorder.lost_rows:
            with suppress(OSError):
                self._shared.put(f"lost-{self.log.recorder.writer_id}")


def _stop() -> BaseException:
    return RuntimeError("runlane stopped the replay") if children.is_daemon() else ReplayStopped(1)


def warm_up() -> None:
    """Compile the patterns of the masker, and load what a first log and a first price need."""
    masker = Masker()
    masker.add_credential("sk-Zq8vN3xT7mK2pL9w")
    masker.examine({"max_tokens": 1, "text": "Use the key for https://example.com, with token: a1."})
    if sys.version_info < (3, 12):
        import ctypes  # noqa: F401 (for the recorder's exit hook)
    if state.settings and msgspec.json.decode(state.settings, type=ProcessSettings).max_usd is not None:
        Prices().estimate("gpt-4o", None, 0, 0, 0, 0)


def current() -> CapturedProcess:
    """This process's part in the run that it is captured for. Its log is made on first use."""
    assert state.settings is not None
    with _lock:
        if state.settings not in _captured:
            _captured[state.settings] = CapturedProcess(msgspec.json.decode(state.settings, type=ProcessSettings))
            step_state.on_begin, state.on_leaving = _own_step_begins, _leaves
        return _captured[state.settings]


def leave(settings: str, error: BaseException | None) -> None:
    """End this process's part in a run. `error` is what ended the `with` statement."""
    with _lock:
        process = _captured.pop(settings, None)
    if process:
        if error is not None:
            process.log.recorder.note_end(error)
        process.close()


def record_crash() -> None:
    """At the exit of a process that has no log yet, write the exception that ends it."""
    if state.settings not in _captured and (error := lifetime.uncaught()):
        recorder = current().log.recorder
        recorder.note_end(error, is_uncaught=True)
        recorder.exit()


def _own_step_begins(step: StepState) -> None:
    process = _captured.get(state.settings or "")
    if process and not isinstance(step, WireStep):
        with _lock, suppress(Exception):
            process._tools.yield_to(step)


def _leaves(is_leaving: bool) -> None:
    """Tell the run which writers end here. No lock is taken, as `os._exit` is what a stuck program calls."""
    with suppress(Exception):
        shared = _captured[state.settings or ""]._shared
        how = "stopped" if exceptions.has_signal_handler(walk_stack(sys._getframe())) else "left"
        for recorder in (each for each in lifetime.live() if each.at_work):
            if not is_leaving:
                shared.remove(f"{how}-{recorder.writer_id}")
                continue
            if recorder.lost_rows:
                shared.put(f"lost-{recorder.writer_id}")
            shared.put(f"{how}-{recorder.writer_id}")
            state.note("left", recorder.log.path)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for process in _captured.values():
        process._in_flight.clear()
        if process._budget:
            process._budget.close()  # or the parent would seem alive for as long as this child is
        process.log.recorder.before_end = None
        process.log.recorder.answers_for_process = False
    _captured.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
