"""Limits on what an agent may spend, call and fetch."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from importlib import import_module
from typing import Any, NoReturn

from runlane.model.errors import RunlaneError, import_extra
from runlane.model.prices import Prices
from runlane.record.hosts import Allowlist, url_origin
from runlane.record.ledger import Ledger, cost_fields, costs, total
from runlane.record.logger import StepLogger
from runlane.record.open_steps import Row
from runlane.record.step import OpenStep, handle_of, watch_costs
from runlane.record.step_state import StepState
from runlane.record.values import plain

Amount = float | Decimal | str


class Denied(RunlaneError):
    """A guard refused. `kind` is `budget_denied`, `tool_denied` or `egress_denied`, as in the row it wrote."""

    kind = ""


class Guard:
    """Refuses calls past `max_usd` or `max_calls`, and URLs outside `allowed_hosts`. None means no limit.

    `prices` are USD per million tokens by model and kind, and outrank the list prices.
    """

    #: For a subclass whose users set prices in another way.
    _pricing_advice: str | None = None

    def __init__(
        self,
        log: StepLogger,
        max_usd: Amount | None = None,
        max_calls: int | None = None,
        allowed_hosts: Iterable[str] | None = None,
        prices: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        self._log = log
        self._max_usd, self._max_calls = _amount(max_usd), max_calls
        if max_usd is not None and self._max_usd is None:
            raise RunlaneError(f"max_usd must be a finite amount of 0 or more, not {max_usd!r}")
        if max_calls is not None and (type(max_calls) is not int or max_calls < 0):
            raise RunlaneError(f"max_calls must be a whole number of 0 or more, not {max_calls!r}")
        self._allowlist = None if allowed_hosts is None else Allowlist(allowed_hosts)
        self._logger = state = log._state
        price_list = Prices(prices)
        watch_costs()
        with state.recorder.lock:
            self._ledger = state.ledger = state.ledger or Ledger(state.recorder, state.resumer is not None, price_list)
        if prices is not None and price_list != self._ledger.prices:
            raise RunlaneError("the guards of one logger share their prices", hint="give prices= to the first guard")
        #: The calls admitted so far, failed ones too.
        self.calls = self._ledger.earlier_calls

    @property
    def spent_usd(self) -> Decimal:
        """The cost of every step of the logger, open ones included. Tokens count at their estimated price."""
        with self._logger.recorder.lock:
            return self._ledger.spent()

    def call(
        self,
        tool: str,
        args: Any = None,
        usd: Amount | None = None,
        schema: Mapping[str, Any] | bool | None = None,
        **fields: Any,
    ) -> OpenStep:
        """A step for `with`, which raises Denied on entry if it is over a limit or `args` fail the JSON Schema.

        `usd` is charged at once. Set `step.cost_usd` when the true cost is known.
        """
        return handle_of(_GuardedState(self, str(tool), args, usd, schema, fields), _GuardedStep)

    def begin(
        self,
        tool: str,
        args: Any = None,
        usd: Amount | None = None,
        schema: Mapping[str, Any] | bool | None = None,
        *,
        span_id: str | None = None,
        parent_span_id: str | None = None,
        run_id: str | None = None,
        started_at: float | None = None,
        **fields: Any,
    ) -> OpenStep:
        """`call` for callbacks, in the manner of `StepLogger.begin`."""
        step = self.call(tool, args, usd, schema, **fields)
        step._state.begin_alone(span_id, parent_span_id, run_id, started_at)
        return step

    def check_url(self, url: object, **fields: Any) -> None:
        """Raise Denied unless `url` is allowed. This only answers the question: it intercepts no traffic."""
        origin = url_origin(str(url))
        if origin is None:
            self._deny("egress_denied", "the URL is malformed, or holds a login that could disguise its host", fields)
        if self._allowlist is not None and not self._allowlist.admits(origin):
            # Only the origin is logged, since a path or a query can hold anything.
            self._deny("egress_denied", f"{origin} is not in allowed_hosts", {**fields, "url": str(origin)})

    def _over_limit(self, usd: Decimal | None) -> str | None:
        if self._max_calls is not None and self.calls >= self._max_calls:
            return f"the limit of {self._max_calls} calls is reached"
        if self._max_usd is not None and self._ledger.unpriced:
            cause, advice = self._ledger.unpriced
            return f"the budget of {self._max_usd:f} USD cannot be kept, as {cause}; {self._pricing_advice or advice}"
        if self._max_usd is not None and total([spent := self._ledger.spent(), usd]) > self._max_usd:
            asked = f"{usd:f} USD more would pass" if usd else "that is past"
            return f"{spent:f} USD is spent, and {asked} the budget of {self._max_usd:f} USD"
        return None

    def _deny(self, kind: str, cause: str, fields: Row) -> NoReturn:
        self._log.event(kind, **{**fields, "error": cause})
        denied = Denied(f"{fields['tool']}: {cause}" if "tool" in fields else cause)
        denied.kind = kind
        raise denied


class _GuardedStep(OpenStep):
    __slots__ = ()

    def __call__(self, function: Any) -> NoReturn:
        raise RunlaneError("guard.call is not a decorator", hint="put `with guard.call(...):` inside the function")


class _GuardedState(StepState):
    __slots__ = ("_guard", "_objection", "_usd")

    def __init__(self, guard: Guard, tool: str, args: Any, usd: Any, schema: Any, fields: Row) -> None:
        self._guard, self._usd = guard, _amount(usd)
        self._objection: tuple[str, str] | None = None
        if usd is not None and self._usd is None:
            self._objection = "budget_denied", f"usd must be a finite amount of 0 or more, not {plain(usd)!r}"
        elif schema is not None and (fault := _schema_fault(args, schema)):
            self._objection = "tool_denied", fault
        own = {"tool": tool, "args": args, "cost_usd": None if self._usd is None else float(self._usd)}
        if fields.get("kind") == "model_call":
            del own["tool"]
        given = {key: value for key, value in own.items() if value is not None}
        super().__init__(guard._logger, tool, {"kind": "tool_call", **fields, **given})
        self.marks = {"guarded": True}

    def begin(self, span_id: str, parent_id: str | None, started_at: float) -> None:
        guard = self._guard
        # One lock covers the check and the reservation, which is the open step's own cost.
        with self.recorder.lock:
            objection = self._objection
            if objection is None and (cause := guard._over_limit(self._usd)):
                objection = "budget_denied", cause
            if objection is None:
                guard.calls += 1
                super().begin(span_id, parent_id, started_at)
                return
        fields = {key: value for key, value in self.fields.items() if key != "kind"}
        guard._deny(*objection, {**fields, "parent_span_id": parent_id, "run_id": (self.marks or {}).get("run_id")})

    def end(self, outcome: Row | None = None, ended_at: object = None) -> None:
        if self._usd is not None and costs([cost_fields(self.fields)]) == [None]:
            self.fields["cost_usd"] = float(self._usd)  # a cost set to NaN, None or below 0 refunds nothing
        super().end(outcome, ended_at)


def _amount(value: object) -> Decimal | None:
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        return None
    return amount if amount.is_finite() and amount >= 0 and math.isfinite(amount) else None


def _schema_fault(args: Any, schema: Any) -> str | None:
    """What is wrong with `args`, on one line and without their values."""
    jsonschema = import_extra("jsonschema", "schema")
    validator = jsonschema.validators.validator_for(schema)
    try:
        validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise RunlaneError(f"the schema is not valid JSON Schema: {error.message}") from None
    # With a registry of its own, jsonschema fetches no remote $ref.
    checker = validator(schema, registry=import_module("referencing").Registry())
    fault = jsonschema.exceptions.best_match(checker.iter_errors(plain(args)))
    if fault is None:
        return None
    rule = fault.message if fault.validator == "required" else f"{fault.validator} must be {fault.validator_value!r}"
    return f"args{fault.json_path[1:]} fails the schema: {rule}"
