"""The meaning of a block's rows: one rule per concept, each worked out for the whole block when first asked for."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import msgspec

from runlane.model import aliases, endings, loose, rules, values
from runlane.model.fields import Fields, lookup, splits
from runlane.model.prices import Prices, Service
from runlane.model.times import MS, Clock, LocalZone, days
from runlane.model.values import Column, Usable, overlay

TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")

_OWN_ID = re.compile("[0-9a-f]{16}")
_resolved = lru_cache(LocalZone.resolved)


class Reading(msgspec.Struct, frozen=True):
    """The user's say in what rows mean."""

    ts_key: str | None = None
    parent_key: str | None = None
    session_key: str | None = None
    zone: tzinfo | None = None
    prices: Prices = msgspec.field(default_factory=Prices)
    #: What "local" means to the user. A cluster's workers may keep another zone.
    local: LocalZone = msgspec.field(default_factory=LocalZone.here)


class Columns:
    """Each concept is a list with one value per row, and None where the row has none. Never change one."""

    def __init__(self, fields: Fields, count: int, reading: Reading, file_lane: str, renamed: bool = False) -> None:
        self.fields, self.count, self.reading = fields, count, reading
        self.file_lane, self.renamed = file_lane, renamed
        #: The column of anything that no row has. Comparing with it by identity saves a pass.
        self.nothing: Column = [None] * count
        self.clock = Clock(reading.zone or _resolved(reading.local))
        #: Per concept, the rows that spell it in a way we cannot use: index -> (key, value).
        self.unusable: dict[str, dict[int, tuple[str, Any]]] = {}
        self._columns: dict[str, Column] = {}
        self._checked: dict[tuple[str, Usable], Column] = {}
        self._nested: dict[str, Fields | None] = {"": fields}
        #: The keys whose every value was usable.
        self._sound: set[str] = set()

    def __len__(self) -> int:
        return self.count

    def field(self, path: str) -> Column:
        """The values at a dotted path that a user typed."""
        found = self.nothing
        for key, rest in splits(path):
            if (column := self.fields.column(key)) is not None:
                found = self._filled(found, [lookup(value, rest) for value in column] if rest else column)
        return found

    # Names

    @cached_property
    def own_lane(self) -> Column:
        return self._first(("lane",), values.identifiers)

    @cached_property
    def lane(self) -> Column:
        if self.renamed or self.own_lane is self.nothing:
            return [self.file_lane] * self.count
        return [lane or self.file_lane for lane in self.own_lane]

    @cached_property
    def kind(self) -> Column:
        """What sort of row this is. A recorded row is called after its name, unless that would give it a meaning."""
        said, stated = self._said_kind, self._stated_kind
        misleads = rules.is_starting if said is stated else rules.has_meaning
        if not any(map(misleads, self._said_kinds)) or self.recorded is self.nothing:
            return said
        kinds = list(said)
        for index in compress(range(self.count), self.recorded):
            if self.is_step[index]:
                if stated[index] is None and rules.has_meaning(said[index]):
                    kinds[index] = rules.PLAIN_STEP
            elif rules.is_starting(said[index]) and self.amount_usd[index]:
                kinds[index] = rules.PLAIN_EVENT
        return kinds

    @cached_property
    def _stated_kind(self) -> Column:
        return self._first(("kind",), values.names)

    @cached_property
    def _said_kind(self) -> Column:
        stated = self._stated_kind
        if all(stated):
            return stated
        return self._filled(stated, self._on_steps("name", values.names, lambda: self._first(aliases.KIND[1:])))

    @cached_property
    def _said_kinds(self) -> set[str | None]:
        return set(self._said_kind)

    @cached_property
    def name(self) -> Column:
        names = self._first(("name",))
        if all(names) or self.kind is self._said_kind:
            return names
        return overlay(names, [None if kind == said else said for kind, said in zip(self.kind, self._said_kind)])

    @cached_property
    def tool(self) -> Column:
        stated = self._by_writer(aliases.TOOL, aliases.RECORDED_TOOL, values.names)
        if all(stated) or self.name is self.nothing:
            return stated
        named = zip(self.name, self.duration_ms, self.kind)
        return self._filled(
            stated, [None if ms is None or kind in rules.NOT_TOOLS else name for name, ms, kind in named]
        )

    @cached_property
    def model(self) -> Column:
        return self._first(aliases.MODEL)

    @cached_property
    def session(self) -> Column:
        if self.reading.session_key == "lane":
            return self.lane
        return self._pinned(self.reading.session_key, aliases.SESSION)

    @cached_property
    def id(self) -> Column:
        return self._first(aliases.ID, values.identifiers)

    @cached_property
    def parent(self) -> Column:
        return self._pinned(self.reading.parent_key, aliases.PARENT)

    # Time

    @cached_property
    def time_ns(self) -> Column:
        """The time that the row states."""
        pinned = self.clock.read(self.field(self.reading.ts_key)) if self.reading.ts_key else self.nothing
        if all(pinned):
            return pinned
        usual = self._on_steps("started_at", self.clock.read, lambda: self._first(aliases.TIME, self.clock.read))
        found = self._filled(pinned, usual)
        return self._noting_gaps("time", aliases.TIME, found)

    @cached_property
    def duration_ms(self) -> Column:
        found = self._on_steps("duration_ms", values.durations, lambda: self._first(aliases.DURATION, values.durations))
        return self._noting_gaps("duration", aliases.DURATION, found)

    @cached_property
    def start_ns(self) -> Column:
        """When the work began. A closing row is stamped at its end, so its duration reaches back."""
        if rules.CLOSING not in self.kind:
            return self.time_ns
        stamped = zip(self.time_ns, self.duration_ms, self.kind)
        return [t - round(ms * MS) if kind == rules.CLOSING and ms and t is not None else t for t, ms, kind in stamped]

    @cached_property
    def end_ns(self) -> Column:
        if self.duration_ms is self.nothing:
            return self.time_ns
        return [t + round(ms * MS) if ms and t is not None else t for t, ms in zip(self.start_ns, self.duration_ms)]

    @cached_property
    def day(self) -> Column:
        return days(self.time_ns, self.clock.zone)

    # Outcome

    @cached_property
    def status(self) -> Column:
        status = self._status_by_kind()
        alarms = [self._key(key) if key in aliases.RECORDED_ERROR else self._foreign(key) for key in aliases.ERROR]
        if self.level is not self.nothing:
            alarms.append(list(map(rules.is_error_level, self.level)))
        for column in alarms:
            for index in () if column is self.nothing else compress(range(self.count), column):
                if status[index] == rules.OK:
                    status[index] = rules.ERROR
        if (stated := self._key("status")) is self.nothing:
            return status
        for index, value in enumerate(stated):
            if value is None or value == "":
                continue
            placed = rules.stated_status(value)
            if placed == rules.RUNNING and self.level[index] is not None and not self._is_work(index):
                continue  # a line about a service or a container, which no later line need take back
            if placed:
                status[index] = rules.INTERRUPTED if placed == rules.CANCELLED and self._ends_run(index) else placed
            elif status[index] == rules.OK and self._is_work(index):
                status[index] = rules.call_status(value)
                if status[index] == rules.UNKNOWN:
                    self.unusable.setdefault("status", {})[index] = "status", value
        return status

    @cached_property
    def level(self) -> Column:
        """A logger's level. A recorded row has none, whatever its fields are called."""
        levels = self._by_writer(aliases.LEVEL, (), values.anything)
        if levels is self.nothing or (gelf := self._key(aliases.GELF_TEXT)) is self.nothing:
            return levels
        # Small numbers are syslog's only in GELF: in Go's slog 0 is info, and in .NET 2 is.
        return [level if text is None else rules.syslog_level(level) for level, text in zip(levels, gelf)]

    def _status_by_kind(self) -> Column:
        """A guess from a kind's ending. Of recorded rows, it fits only a guard's and a step that was given a `kind`."""
        by_kind = {kind: rules.kind_status(kind) for kind in self._said_kinds}
        status = list(map(by_kind.__getitem__, self._said_kind))
        if set(by_kind.values()) != {rules.OK} and self.recorded is not self.nothing:
            for index in compress(range(self.count), self.recorded):
                if not (self._stated_kind[index] if self.is_step[index] else self.kind[index] in rules.DENIALS):
                    status[index] = rules.OK
        return status

    def _is_work(self, index: int) -> bool:
        """Whether a row is a step, a call or a run's end, so that its `status` says how that went."""
        is_call = rules.is_call(self.kind[index], self.tool[index], self.model[index], rules.OK)
        return is_call or bool(self.is_step[index]) or self._ends_run(index)

    def _ends_run(self, index: int) -> bool:
        """Whether another tool's row states how a run ended. A line with a level speaks through that."""
        return rules.ends_run(self.kind[index]) and not (self.recorded[index] or self.level[index])

    @cached_property
    def failed(self) -> Column:
        return list(map(rules.FAILED.__contains__, self.status))

    @cached_property
    def error(self) -> Column:
        """The error as text."""
        errors = self._by_writer(aliases.ERROR, aliases.RECORDED_ERROR, values.truthy)
        if not all(compress(errors, self.failed)):
            told = self._first(aliases.ERROR_IF_FAILED, values.truthy)
            errors = overlay(errors, [text if failed else None for text, failed in zip(told, self.failed)])
        return [None if error is None else values.error_text(error) for error in errors]

    @cached_property
    def is_call(self) -> Column:
        return list(map(rules.is_call, self.kind, self.tool, self.model, self.status))

    # Money

    @cached_property
    def amount_usd(self) -> Column:
        """The amount as logged, whether it was spent, attempted or is a session's total."""
        found = self._by_writer(aliases.COST, aliases.RECORDED_COST, values.amounts)
        return self._noting_gaps("cost", aliases.COST, found)

    @cached_property
    def spend(self) -> Column:
        return list(map(rules.spend, self.kind, self.status))

    @cached_property
    def cost_usd(self) -> Column:
        return self._only("spent", self.amount_usd)

    @cached_property
    def attempted_usd(self) -> Column:
        return self._only("attempted", self.amount_usd)

    @cached_property
    def estimated_usd(self) -> Column:
        """The price of a model call's tokens, where it logs no cost."""
        tokens = [getattr(self, name) for name in TOKEN_COUNTS]
        if all(column is self.nothing for column in tokens) or self._costless is self.nothing:
            return self.nothing
        estimate = self.reading.prices.estimate
        own = [
            estimate(model, time, fresh or 0, out or 0, read or 0, write or 0, long_write or 0, service=service)
            if costless and not (fresh is None and out is None)
            else None
            for costless, model, time, fresh, out, read, write, long_write, service in zip(
                self._costless,
                self.model,
                self.time_ns,
                *tokens,
                self._counts(["cache_write_1h_tokens"]),
                self._services(),
            )
        ]
        if (side_calls := self._key(aliases.SIDE_CALLS)) is self.nothing:
            return own
        return list(
            map(self._with_side_calls, own, side_calls, self.model, self.time_ns, self._first(aliases.PROVIDER))
        )

    def _with_side_calls(
        self, usd: float | None, calls: object, model: str, time_ns: int | None, provider: str | None
    ) -> float | None:
        """`usd` and the price of the calls within that call. None if any of them has no price."""
        for call in loose.objects(calls):
            tokens = [loose.count(call.get(name)) or 0 for name in (*TOKEN_COUNTS, "cache_write_1h_tokens")]
            asked = loose.string(call.get("model")) or model
            if (
                usd is None
                or (more := self.reading.prices.estimate(asked, time_ns, *tokens, service=Service(provider))) is None
            ):
                return None
            usd += more
        return usd

    def _services(self) -> Column:
        columns = [self._first(keys) for keys in (aliases.PROVIDER, aliases.SPEED, aliases.SERVICE_TIER)]
        if all(column is self.nothing for column in columns):
            return self.nothing
        return [Service(*terms) if any(terms) else None for terms in zip(*columns)]

    @cached_property
    def unpriced(self) -> Column:
        """True for a call to a model, or a row that stands for some, that has neither a logged cost nor an estimate."""
        calls, totals = self._costless, self._first((aliases.UNPRICED,), values.truthy)
        if self.estimated_usd is not self.nothing:
            calls = [costless and usd is None for costless, usd in zip(calls, self.estimated_usd)]
        return calls if totals is self.nothing else list(map(any, zip(calls, totals)))

    @cached_property
    def _costless(self) -> Column:
        """True for a call to a model whose cost the log gives nowhere."""
        if self.model is self.nothing or None not in compress(self.amount_usd, self.model):
            return self.nothing
        # A step that a resumed job took from its log ran no model, and some tools log one cost for many calls.
        covered = self._first(("reused", "priced_in_total"), values.truthy)
        calls = zip(self.model, self.is_call, self.amount_usd, covered)
        return [model is not None and call and usd is None and not paid for model, call, usd, paid in calls]

    @cached_property
    def paid_for(self) -> list[str]:
        """Not a column: the ids of the model calls, in any block, whose cost one of these rows states."""
        return self._listed_ids(aliases.PAYS_FOR)

    @cached_property
    def counted_for(self) -> list[str]:
        """Not a column: the ids of the rows, in any block, whose tokens are those of one of these model calls."""
        return self._listed_ids(aliases.COUNTS_FOR)

    def _listed_ids(self, key: str) -> list[str]:
        lists = (ids for ids in self._key(key) if type(ids) is list)
        return [each for ids in lists for each in ids if type(each) is str]

    @cached_property
    def reused(self) -> Column:
        return self._first(("reused",), values.truthy)

    @cached_property
    def input_tokens(self) -> Column:
        """Input tokens that came from no cache."""
        plain = self._less(self._counts(aliases.INPUT_TOKENS), self._counts(aliases.CACHED_WITHIN_INPUT))
        prompt = self._less(self._counts(aliases.PROMPT_TOKENS), self.cache_read_tokens)
        return self._filled(plain, self._less(prompt, self.cache_write_tokens))

    @cached_property
    def output_tokens(self) -> Column:
        return self._counts(aliases.OUTPUT_TOKENS)

    @cached_property
    def cache_read_tokens(self) -> Column:
        return self._counts(aliases.CACHE_READ_TOKENS)

    @cached_property
    def cache_write_tokens(self) -> Column:
        return self._counts(aliases.CACHE_WRITE_TOKENS)

    # Content

    @cached_property
    def text(self) -> Column:
        return self._first(aliases.TEXT, values.anything)

    @cached_property
    def output(self) -> Column:
        return self._first(aliases.OUTPUT, values.anything)

    @cached_property
    def args(self) -> Column:
        return self._first(aliases.ARGS, values.anything)

    @cached_property
    def args_hash(self) -> Column:
        return self._key("args_hash")

    @cached_property
    def url(self) -> Column:
        return self._first(aliases.URL)

    @cached_property
    def is_step(self) -> Column:
        """True for the rows that a step logger writes."""
        starts = self._key("started_at")
        if starts is self.nothing:
            return self.nothing
        parts = zip(self._key("name"), starts, self._key("duration_ms"))
        return [name is not None and start is not None and ms is not None for name, start, ms in parts]

    @cached_property
    def recorded(self) -> Column:
        """True for a step or event that runlane's recorder wrote, in any format. Nothing about it is guessed."""
        span_ids = self._key("span_id")
        if span_ids is self.nothing or all(translated := self._key("source_line")):
            return self.nothing
        rows = zip(span_ids, self._key("run_id"), translated, self.is_step, self._key("started_at"))
        found = [
            type(span_id) is str
            and run_id is not None
            and line is None
            and (type(start) in (float, int) if is_step else self._is_shaped_like_an_event(index))
            for index, (span_id, run_id, line, is_step, start) in enumerate(rows)
        ]
        return found if any(found) else self.nothing

    def _is_shaped_like_an_event(self, index: int) -> bool:
        kind, time, name, span_id = (self._key(key)[index] for key in ("kind", "ts", "name", "span_id"))
        return kind is not None and time is not None and name is None and _OWN_ID.fullmatch(span_id) is not None

    @cached_property
    def mark(self) -> Column:
        """What the row says of its writer, as an `endings.Mark`."""
        found = self._key(endings.KEY)
        if found is self.nothing or not any(found):
            return self.nothing
        return [None if value is None else endings.parse_mark(value) for value in found]

    def _key(self, alias: str) -> Column:
        if alias not in self._columns:
            parent, _, key = alias.rpartition(".")
            fields = self._within(parent)
            self._columns[alias] = (fields and fields.column(key)) or self.nothing
        return self._columns[alias]

    def _within(self, path: str) -> Fields | None:
        if path not in self._nested:
            parent, _, key = path.rpartition(".")
            fields = self._within(parent)
            self._nested[path] = fields and fields.within(key)
        return self._nested[path]

    def _first(self, keys: Sequence[str], usable: Usable = values.names) -> Column:
        """Each row's first usable value. A key is not even decoded once every row has one."""
        found = self.nothing
        for key in keys:
            if (column := self._key(key)) is not self.nothing:
                if (key, usable) not in self._checked:
                    self._checked[key, usable] = usable(column)
                if (checked := self._checked[key, usable]) is column:
                    self._sound.add(key)
                found = self._filled(found, checked)
                if all(found):
                    break
        return found

    def _by_writer(self, keys: Sequence[str], recorded_keys: Sequence[str], usable: Usable) -> Column:
        """`_first` of `keys`, but of `recorded_keys` on the rows that the recorder wrote."""
        found = self._first(keys, usable)
        if found is self.nothing:
            return found
        own = self._first(recorded_keys, usable)
        if own is found or own == found or self.recorded is self.nothing:
            return found
        return [a if recorded else b for recorded, a, b in zip(self.recorded, own, found)]

    def _foreign(self, key: str) -> Column:
        """A key's values, except on the rows that the recorder wrote."""
        return self._by_writer([key], (), values.anything)

    def _filled(self, first: Column, second: Column) -> Column:
        return second if first is self.nothing else first if second is self.nothing else overlay(first, second)

    def _on_steps(self, key: str, usable: Usable, otherwise: Callable[[], Column]) -> Column:
        """On a step row `key` outranks its aliases, which are just fields that the user set."""
        if self.is_step is self.nothing:
            return otherwise()
        own = self._first([key], usable)
        if not all(self.is_step):
            own = [value if step else None for value, step in zip(own, self.is_step)]
        return own if all(own) or None not in own else overlay(own, otherwise())

    def _pinned(self, key: str | None, usual: Sequence[str]) -> Column:
        return values.identifiers(self.field(key)) if key else self._first(usual, values.identifiers)

    def _counts(self, keys: Sequence[str]) -> Column:
        return self._only("spent", self._noting_gaps("token count", keys, self._first(keys, values.counts)))

    def _less(self, totals: Column, parts: Column) -> Column:
        if totals is self.nothing or parts is self.nothing:
            return totals
        return [max(0, total - part) if total and part else total for total, part in zip(totals, parts)]

    def _only(self, wanted: rules.Spend, amounts: Column) -> Column:
        if amounts is self.nothing:
            return amounts
        return [amount if spend == wanted else None for amount, spend in zip(amounts, self.spend)]

    def _noting_gaps(self, concept: str, keys: Sequence[str], found: Column) -> Column:
        """Note the rows that have one of `keys` and yet no value, so that no figure goes missing in silence."""
        if found is self.nothing or all(found):
            return found
        for key in keys:
            column = self._key(key)
            if column is not self.nothing and key not in self._sound:
                lost = {i: (key, raw) for i, raw in enumerate(column) if found[i] is None and raw not in (None, "")}
                if lost:
                    self.unusable[concept] = lost | self.unusable.get(concept, {})
        return found
