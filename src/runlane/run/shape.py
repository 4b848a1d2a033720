"""What many rows have in common, kept once for all of them."""

from functools import cached_property

import msgspec

from runlane.model import rules
from runlane.model.names import step_name

#: The kinds of row that tell how a session ended, or that it has not. The recorder writes those about a process.
ENDINGS = frozenset({rules.CLOSING, "process_failed", "process_interrupted", "process_running"})


class Shape(msgspec.Struct, eq=False, dict=True):
    """A row's names and outcome, and which values it states. A table has one object for each distinct shape."""

    lane: str
    kind: str | None
    #: The row's `name` field. `name` is what the step is called.
    logged_name: str | None
    tool: str | None
    model: str | None
    status: str
    is_step: bool | None
    unpriced: bool | None
    has_time: bool | None
    has_duration: bool | None
    has_cost: bool | None
    has_unusable_cost: bool | None
    has_tokens: bool | None
    has_id: bool | None
    has_parent_id: bool | None
    #: A resumed job took its result from the log, and did not run it.
    is_reused: bool | None
    #: runlane's own recorder wrote it.
    is_recorded: bool | None

    @cached_property
    def name(self) -> str:
        return step_name(self.kind, self.logged_name, self.tool, self.model, self.is_step)

    @cached_property
    def outcome(self) -> tuple[str | None, str | None, str | None, str]:
        """All that decides whether a row is a call, and what its money stands for."""
        return self.kind, self.tool, self.model, self.status

    @cached_property
    def is_call(self) -> bool:
        return rules.is_call(*self.outcome)

    @cached_property
    def has_money(self) -> bool:
        return bool(self.has_cost or self.has_tokens or self.unpriced)

    @property
    def is_model_call(self) -> bool:
        return self.is_call and (self.kind == "model_call" or bool(self.model and self.has_tokens))

    @property
    def is_turn(self) -> bool:
        """Whether it is a model call of a conversation. A side call, such as one that makes a title, is none."""
        return self.is_model_call and self.logged_name != rules.SIDE_CALL

    @property
    def is_whole_run(self) -> bool:
        """Whether it is the step that `runlane run` or `runlane.capture` puts around all that it records."""
        return bool(self.is_recorded) and (self.kind, self.name) == ("span", "run")

    @property
    def is_ending(self) -> bool:
        return self.kind in ENDINGS

    @property
    def has_exact_start(self) -> bool:
        """A row that is no step and has no id may be stamped at its end, whatever its duration says."""
        return bool(self.is_step or self.has_id)
