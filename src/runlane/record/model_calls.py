"""Tells from a step's result what it was: a model call, a step around one, or a call that failed."""

import threading
from collections import deque
from collections.abc import Collection
from typing import Any
from weakref import WeakValueDictionary

from runlane.messages.read import read_request
from runlane.messages.results import flagged_error
from runlane.messages.rows import is_unique_id, without_call
from runlane.model import aliases, rules
from runlane.model.loose import first
from runlane.record.open_steps import Row
from runlane.record.replies import replies_in, with_replies
from runlane.record.spend import Spend, is_price_of, stated_usage, states_cost, token_count, with_side_calls
from runlane.record.values import is_from_sdk

_REMEMBERED, _MOST_AT_ONCE, _RECENT = 1024, 256, 32
#: A cost below this share of the list price is the fee for something else. Batches cost half.
_DEEPEST_DISCOUNT = 1 / 3

_by_path: "WeakValueDictionary[str, ModelCalls]" = WeakValueDictionary()


class ModelCalls:
    """What one log has recorded lately of model calls, so that a later row is not counted as the same call again."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        #: For each open step, the model calls that have ended inside it, by their span ids.
        self._inside: dict[str, dict[str, Spend]] = {}
        #: The same for calls that were captured on the wire, whose rows are in another log.
        self._captured: dict[str, list[Spend]] = {}
        #: For each open step, the rows inside it that state tokens but may have made no call themselves.
        self._usage_inside: dict[str, deque[Spend]] = {}
        self._by_id: dict[str, Spend] = {}
        #: The latest calls that were read from their replies, of which the program may yet log the usage or the cost.
        self.recent: deque[Spend] = deque(maxlen=_RECENT)
        #: The latest calls that were captured in this process, and that no row of this log has stated yet.
        self.on_the_wire: deque[Spend] = deque(maxlen=_MOST_AT_ONCE)
        self._tools_asked_for: dict[str, None] = {}
        self._models_by_step: dict[str, str] = {}

    @staticmethod
    def of(path: str) -> "ModelCalls":
        return _by_path.setdefault(path, ModelCalls())

    def after_fork(self) -> None:
        self._lock = threading.RLock()

    def waits_for(self, span_id: str) -> bool:
        return span_id in self._inside or span_id in self._captured or span_id in self._usage_inside

    def has_response(self, response_id: str | None) -> bool:
        return response_id in self._by_id

    def note_tool(self, name: str) -> None:
        """Take in that a model has asked for the tool `name`."""
        with self._lock:
            _remember(self._tools_asked_for, name, None)

    def note_on_the_wire(self, call: Spend, parent_id: str | None) -> None:
        """Take in a captured call. `parent_id` is that of this log's open step around it, if there is one."""
        with self._lock:
            self.on_the_wire.append(call)
            if parent_id:
                self._note_captured(parent_id, [call])

    def _note_captured(self, parent_id: str, calls: list[Spend]) -> None:
        """Take in calls that were captured inside one of this log's open steps."""
        _remember(self._captured, parent_id, self._captured.get(parent_id, []))
        self._captured[parent_id] += calls

    def describe(
        self, row: Row, result: Any, error: BaseException | None, usd_inside: float | None
    ) -> tuple[Row, str | None]:
        """An ending step's row with all that its `result` or `error` shows, and any advice for the programmer.

        `usd_inside` is the latest cost that was logged directly under the step.
        """
        kind, row = _stated_kind(row), with_side_calls(row)
        replies, advice = ([], None) if kind in ("span", "tool_call") else replies_in(row, result)
        if replies:
            row = with_replies(row, [each for each in replies if each.id not in self._by_id] or replies[-1:])
        elif kind in (None, "tool_call") and not _states_outcome(row) and (said := flagged_error(row.get("output"))):
            row["error"] = said
        with self._lock:
            for call in (call for reply in replies for call in reply.message.tool_calls):
                self.note_tool(call.name)
            inside = self._inside.pop(row["span_id"], {})
            is_call = bool(replies or kind == "model_call" or (stated_usage(row) and first(row, *aliases.MODEL)))
            is_call = is_call or (not inside and kind is None and self._is_refused(row, error))
            this, usage = Spend(row), list(self._usage_inside.pop(row["span_id"], ()))
            own = self._own_usage(this, usage, has_reply=bool(replies)) if is_call else []
            for each in own:
                inside.pop(each.span_id, None)
                usage.remove(each)
            calls = list(inside.values())
            # Once the step's own usage is found, an equal note beside it is of another call.
            others = {each for each in usage if own and each.is_brief_beside(this)}
            repeated = self._repeated(this, [call for call in calls if call not in others])
            if not (repeated or replies or inside or own or self._is_tool(row)):
                repeated = self._booked(this)
            if repeated:
                row, advice = self.as_holder(_as_repeat(row, repeated), has_reply=True), None
                inside |= {call.span_id: call for call in repeated}
            elif inside and not this.has_tokens and not _is_other_models_cost(this, calls):
                if self._pays_for(row, this, unpaid := [call for call in calls if not call.is_paid]):
                    row = _paying(row, unpaid)
                row, advice = self.as_holder(row, has_reply=is_call), None
            elif is_call:
                row = _with_kind(row, kind or "model_call")
                if any(each.is_paid for each in own) or (not this.is_paid and is_price_of(usd_inside, [this])):
                    row = _cost_as_total(row)
                    row["priced_in_total"] = this.is_paid = True
                self._note(row["name"], this, awaits_usage=bool(replies) and not own)
                inside[this.span_id] = this
            if this.has_tokens and not (repeated or replies):
                usage.append(this)
            self._pass_up(row, inside, usage)
            # If calls of this log lie inside the step, they stand for the captured ones.
            if (captured := self._captured.pop(row["span_id"], None)) and not calls:
                row = self._around_captured(row, this, captured)
            elif self.on_the_wire and not (repeated or calls or self._is_tool(row) or row.get("reused")):
                row = self._beside_captured(row, this)
        return _counting(row, own), advice

    def _around_captured(self, row: Row, this: Spend, calls: list[Spend]) -> Row:
        """The row keeps its tokens and cost, which its guard counts. Readers drop the tokens that it repeats."""
        if this.has_tokens:
            if repeated := next(filter(this.has_tokens_of, (calls[-1:], calls)), None):
                return self._standing_for(row, this, repeated)
            return row if self._is_tool(row) else self._beside_captured(row, this)
        if self._pays_for(row, this, calls):
            return self.as_holder(_paying(row, calls), has_reply=True)
        if parent := row.get("parent_span_id"):
            self._note_captured(parent, calls)
        return row

    def _beside_captured(self, row: Row, this: Spend) -> Row:
        """A callback's step holds a captured call only in time, and a note of what a call spent comes after it."""
        if not (this.has_tokens or this.usd):
            return row
        inside = []
        for call in reversed(self.on_the_wire):
            is_after = this.is_brief_beside(call)
            is_alike = this.response_id in (None, call.response_id) and this.has_tokens_of([call])
            is_inside = this.started_at is not None and this.started_at <= (call.started_at or 0)
            if is_alike and is_inside:
                inside.append(call)
            elif is_alike and is_after and not inside:
                return self._standing_for(row, this, [call])
            if (is_inside or is_after) and not (this.has_tokens or call.is_paid) and is_price_of(this.usd, [call]):
                return _paying(row, [call])
        # Of equal calls side by side, the later ones are left for the steps that began later.
        return self._standing_for(row, this, sorted(inside, key=lambda call: call.started_at or 0)[:1])

    def _standing_for(self, row: Row, this: Spend, calls: list[Spend]) -> Row:
        """A row that repeats the tokens of these captured calls, if there are any."""
        for call in set(calls).intersection(self.on_the_wire):  # an equal row after this one is of another call
            self.on_the_wire.remove(call)
        if len(calls) > bool(this.response_id):  # readers know a single call by its response's id
            row = row | {aliases.STANDS_FOR: [call.span_id for call in calls]}
        return _paying(row, calls) if this.is_paid and calls else row

    def describe_event(self, row: Row) -> Row:
        """The row of an event that states tokens or a cost, which may be those of a step before it or around it."""
        if rules.spend(row["kind"], rules.DENIED if row["kind"] in rules.DENIALS else rules.OK) != "spent":
            return row
        row = with_side_calls(row)
        with self._lock:
            this = Spend(row)
            if repeated := self._booked(this):
                return _as_repeat(row, repeated)
            if this.has_tokens:
                self._pass_up(row, {this.span_id: this} if this.model else {}, [this])
            return row if self._is_tool(row) else self._beside_captured(row, this)

    def as_holder(self, row: Row, has_reply: bool = False) -> Row:
        """A step around model calls is an agent or a chain. It is a tool only if it says so, or a model called it."""
        kind, is_guarded_tool = _stated_kind(row), _is_guards_guess(row) and not has_reply
        if kind == "model_call" or (kind is None and not (is_guarded_tool or self._is_tool(row))):
            return _with_kind(row, "span")
        return row

    def _is_tool(self, row: Row) -> bool:
        names_tool = first(row, *aliases.RECORDED_TOOL) is not None and not _is_guards_guess(row)
        return names_tool or _stated_kind(row) == "tool_call" or row.get("name") in self._tools_asked_for

    def _own_usage(self, this: Spend, usage: list[Spend], has_reply: bool) -> list[Spend]:
        """Of the rows inside a model call that state tokens, those that only state the call's own."""
        if this.response_id in self._by_id:
            return []
        # A row that names a model is a call, unless the step has the reply and the row was over too soon to ask for it.
        rows = [each for each in usage if not each.model or (has_reply and each.is_brief_beside(this))]
        rows = [each for each in rows if each.response_id in (None, this.response_id)]
        recent = range(-1, -1 - min(len(rows), _RECENT), -1)
        groups = [*([rows[at]] for at in recent), *(rows[at:] for at in recent), rows]
        return max(filter(this.is_stated_by, groups), key=token_count, default=[])

    def _repeated(self, this: Spend, inside: list[Spend]) -> list[Spend]:
        """The call that a step only repeats, or the calls inside it that it adds up."""
        if (known := self._by_id.get(this.response_id or "")) and this.has_tokens_of([known]):
            return [known]
        if not inside or len({this.response_id, inside[-1].response_id} - {None}) > 1:
            return []
        return next((calls for calls in (inside[-1:], inside) if this.has_tokens_of(calls)), [])

    def _booked(self, this: Spend) -> list[Spend]:
        """The recent calls whose tokens or price a row states, if it was over too soon to have made a call itself."""
        if not (self.recent and (this.has_tokens or this.usd)):
            return []
        for calls in (*([call] for call in reversed(self.recent)), list(self.recent)):
            if not this.is_brief_beside(calls[-1]):
                continue
            if this.has_tokens_of(calls):
                for call in calls:  # an equal row after this one is of another call
                    self.recent.remove(call)
                return calls
            if not (this.has_tokens or any(call.is_paid for call in calls)) and is_price_of(this.usd, calls):
                return calls
        return []

    def _pays_for(self, row: Row, this: Spend, calls: list[Spend]) -> bool:
        """Whether a step's cost is that of the calls inside it. A tool may have a fee of its own."""
        if not calls or this.usd is None:
            return False
        if this.names_model_of(calls) or is_price_of(this.usd, calls):
            return True
        # A budget must not take a small reservation for the price of dearer calls.
        least_share = 1 if row.get("guarded") else _DEEPEST_DISCOUNT
        return not self._is_tool(row) and this.usd >= least_share * sum(call.prices[0] for call in calls)

    def _note(self, name: str, this: Spend, awaits_usage: bool) -> None:
        if this.response_id and is_unique_id(this.response_id):
            _remember(self._by_id, this.response_id, this)
        if this.model:
            _remember(self._models_by_step, name, this.model)
        if awaits_usage:
            self.recent.append(this)

    def _pass_up(self, row: Row, calls: dict[str, Spend], usage: list[Spend]) -> None:
        if not (parent := row.get("parent_span_id")):
            return
        if calls:
            _remember(self._inside, parent, self._inside.get(parent, {}))
            self._inside[parent] |= calls
        if usage:
            _remember(self._usage_inside, parent, self._usage_inside.get(parent, deque(maxlen=_REMEMBERED)))
            self._usage_inside[parent] += usage

    def _is_refused(self, row: Row, error: BaseException | None) -> bool:
        """Whether the step was a model call that raised in its SDK. If so, its row gets the model."""
        if error is None or not is_from_sdk(error):
            return False
        request, usual = read_request(row), self._models_by_step.get(row["name"])
        if request is None and usual is None:
            return False
        row.setdefault("model", (request and request.model) or usual or "unknown")
        # A request that the provider turned down costs nothing, while one that timed out may have been billed.
        if any(type(getattr(error, name, None)) is int for name in ("status_code", "code")) and not stated_usage(row):
            row |= {"input_tokens": 0, "output_tokens": 0}
        return True


def _is_other_models_cost(this: Spend, inside: Collection[Spend]) -> bool:
    return bool(this.model) and this.is_paid and not this.names_model_of(inside)


def _as_repeat(row: Row, calls: list[Spend]) -> Row:
    """A row that repeats calls. Its tokens count for nothing, and its cost only if the calls state none."""
    row = without_call(row)
    if not states_cost(row):
        return row
    if unpaid := [call for call in calls if not call.is_paid]:
        return _paying(row, unpaid)
    return _cost_as_total(row)


def _cost_as_total(row: Row) -> Row:
    return {f"total_{key}" if key in aliases.RECORDED_COST else key: value for key, value in row.items()}


def _paying(row: Row, calls: list[Spend]) -> Row:
    """The calls' rows are written already, so this one tells readers not to estimate their cost."""
    for call in calls:
        call.is_paid = True
    return row | {aliases.PAYS_FOR: [call.span_id for call in calls]}


def _counting(row: Row, usage: list[Spend]) -> Row:
    """The rows of `usage` are written already, so this one tells readers not to count their tokens."""
    return row | {aliases.COUNTS_FOR: [each.span_id for each in usage]} if usage else row


def _states_outcome(row: Row) -> bool:
    """`step.error = False` is the program's word that a result which looks flagged is sound."""
    return "status" in row or first(row, *aliases.RECORDED_ERROR) is not None


def _stated_kind(row: Row) -> object:
    return None if _is_guards_guess(row) else row.get("kind")


def _is_guards_guess(row: Row) -> bool:
    """A guard's step is a tool call until it shows itself to be something else."""
    return row.get("guarded") is True and row.get("kind") == "tool_call"


def _with_kind(row: Row, kind: object) -> Row:
    if _is_guards_guess(row):
        del row["tool"]
    return row | {"kind": kind}


def _remember(memory: dict[str, Any], key: str, value: object) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]
