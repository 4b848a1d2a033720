"""Squares a log's responses with the totals that it states, so that each token and each cent counts once."""

from collections.abc import Iterable, Iterator

from runlane.formats.rows import Row, row
from runlane.formats.transcript import Time
from runlane.model import aliases
from runlane.model.columns import TOKEN_COUNTS

FIGURES = (*TOKEN_COUNTS, "cost_usd")

#: Token fields and perhaps `cost_usd`, by model.
Spending = dict[str, Row]


class StatedTotals:
    """The totals of one session. Each covers the responses up to its line, and may include the total before it."""

    def __init__(self) -> None:
        self._stated: list[tuple[int, Time, Spending, bool]] = []

    def state(self, line: int, time: Time, spending: Spending, is_new: bool = False) -> None:
        """Note a total. `is_new` says that it surely includes no earlier one."""
        # A process that crashes reports zeros.
        if spent := {model: figures for model, figures in spending.items() if any(figures.values())}:
            self._stated.append((line, time, spent, is_new))

    @property
    def running(self) -> Spending:
        """The last total, if a later one could include it."""
        return next(({} if is_new else spending for _, _, spending, is_new in reversed(self._stated)), {})

    def square(self, rows: list[Row]) -> tuple[list[Row], Row]:
        """A `span` for what each total holds beyond the responses in `rows`, and the stated tokens if too few."""
        spans: list[Row] = []
        calls = [each for each in rows if each["kind"] == "model_call"]
        covered: list[Row] = []
        own_totals: list[Row] = []
        before: Spending = {}
        for line, time, spending, is_new in self._stated:
            since = [call for call in calls if call["source_line"] <= line]
            calls = [call for call in calls if call["source_line"] > line]
            own, before = spending if is_new else _since(before, spending, since), spending
            _mark_prices(since, own)
            room = _beyond(added(own.values()), since)
            for model, figures in own.items():
                responses = [call for call in since if _stated_model(call["model"], own) == model]
                rest = _beyond(figures, responses)
                for name in rest.keys() & TOKEN_COUNTS:  # a response put under the wrong model still counts once
                    rest[name] = min(rest[name], room[name])
                    room[name] -= rest[name]
                if any(rest.values()):
                    spans.append(span := _total_row(model, rest, line, time))
                    # A sum gets no estimate, as a price depends on the size of each call.
                    if "cost_usd" not in figures and all("input_tokens" in call for call in responses):
                        span[aliases.UNPRICED] = True
                    if since and "call_key" in since[-1]:
                        span["call_key"] = f"{since[-1]['call_key']} total {model}"
            covered += since
            own_totals += own.values()
        spans += _left_unpriced(calls)
        stated, counted = added(own_totals), added(covered)
        is_disputed = any(counted.get(name, 0) > stated.get(name, 0) for name in TOKEN_COUNTS)
        return spans, {name: stated[name] for name in TOKEN_COUNTS if name in stated and is_disputed}


def added(rows: Iterable[Row]) -> Row:
    """The sum of each token count and of the cost, where any of `rows` has it."""
    total: Row = {}
    for each in rows:
        total |= {name: total.get(name, 0) + each[name] for name in FIGURES if name in each}
    return total


def _since(before: Spending, now: Spending, calls: list[Row]) -> Spending:
    """What is new in a total. Some writers run on after a resume and others start again; only the sizes tell."""
    new = {
        model: {name: amount - before.get(model, {}).get(name, 0) for name, amount in figures.items()}
        for model, figures in now.items()
    }
    grown, seen = added(new.values()), added(calls)
    runs_on = before.keys() <= now.keys() and all(grown[name] >= seen.get(name, 0) for name in grown)
    return new if runs_on else now


def _stated_model(model: str, spending: Spending) -> str:
    """The name under which a total lists a response's model. It may add a region or a context size, or be an alias."""
    if within := [name for name in spending if name in model]:
        return max(within, key=len)
    if around := [name for name in spending if model in name]:
        return min(around, key=len)
    return max(spending, key=lambda name: spending[name].get("output_tokens", 0))


def _mark_prices(calls: list[Row], own: Spending) -> None:
    for call in calls:
        if own[_stated_model(call["model"], own)].get("cost_usd"):
            call["priced_in_total"] = True
        elif "input_tokens" not in call:
            call.pop("output_tokens", None)  # an estimate from the output alone would be far too low


def _beyond(figures: Row, calls: list[Row]) -> Row:
    counted = added(calls)
    rest = {name: max(0, round(amount - counted.get(name, 0), 9)) for name, amount in figures.items()}
    return {name: amount for name, amount in rest.items() if amount or name in TOKEN_COUNTS}


def _left_unpriced(calls: list[Row]) -> Iterator[Row]:
    """Move to a `span` the output of responses that no total covers, and whose input is not known."""
    partial: dict[str, list[Row]] = {}
    for call in calls:
        if "output_tokens" in call and "input_tokens" not in call:
            partial.setdefault(call["model"], []).append(call)
    for model, alike in partial.items():
        output = {"output_tokens": sum(call.pop("output_tokens") for call in alike)}
        yield _total_row(model, output, alike[-1]["source_line"], alike[-1].get("started_at"))


def _total_row(model: str, figures: Row, line: int, time: Time) -> Row:
    about = "what the log's total holds beyond its responses"
    return row(
        "span", "total", line, model=None if model == "unknown" else model, msg=about, started_at=time, **figures
    )
