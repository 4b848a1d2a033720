"""The conversation's outline and chunks, from the same model as `runlane chat`."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from weakref import WeakValueDictionary

import msgspec

from runlane.conversation.threads import COMPACTION, Threads
from runlane.conversation.transcript import Dialogue, Edited, Said, ToolUse, Turn, shared_dialogues
from runlane.diagnose.warnings import WarningFinding
from runlane.model import figures, rules
from runlane.model.memory import slow_property
from runlane.model.prices import context_window
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.views.html.chat.exchange import exchange_data
from runlane.views.html.chat.items import Item, Items
from runlane.views.html.chat.parts import Data, MessageParts, present, sizes, visible
from runlane.views.html.limits import STEP_ROOM
from runlane.views.html.shown_run import ShownRun
from runlane.views.text.chat import call_notes, edit_note, thread_facts

ITEMS_PER_CHUNK = 100
#: How many calls are read to see whether a log that counts tokens holds any words.
_SAMPLED_CALLS = 20
_MARKDOWN_SPEAKERS = ("user", "assistant", "system", COMPACTION)
#: The runs of one table share its threads, for as long as any of them is in use.
_THREADS: "WeakValueDictionary[RunTable, Threads]" = WeakValueDictionary()


class ChatPacks:
    """Nothing is read until it is asked for. `room` is how many characters one text may take."""

    def __init__(self, shown: ShownRun) -> None:
        self._shown, self._name = shown, f"run/{shown.id}/chat"
        #: The rows whose text has been cut for size so far.
        self.cut: set[int] = set()

    @slow_property
    def exists(self) -> bool:
        """Whether the run has a conversation to show. This reads next to no text."""
        if not self._shown.content:
            return False
        table, threads = self._shown.table, self._threads.within(self._shown.sessions)
        calls = [row for thread in threads for row in thread.calls]
        if any(thread.session for thread in threads) or any(row in table.conversations.exchanges for row in calls):
            return True
        sample = table.text.events(islice(calls, _SAMPLED_CALLS))
        return any(
            event.output is not None or event.text is not None or isinstance(event.args, str) for event in sample
        )

    def names(self) -> list[str]:
        return [self._name, *self._chunks] if self.exists else []

    def sizes(self) -> list[int]:
        """The length of each text that `pack` gives room to."""
        return [size for item in self._items.all for size in _sizes(item)] if self.exists else []

    def pack(self, name: str, room: int) -> Data:
        """The JSON value with one of `names`. Any other name is a `KeyError`."""
        if not self.exists:
            raise KeyError(name)
        if name == self._name:
            return self._outline(room)
        parts = MessageParts(self._shown.sharing, room)
        return {"items": [self._item(item, parts) for item in self._items.all[self._chunks[name]]]}

    def exchanges(self, rooms: Mapping[int, int]) -> dict[int, Data]:
        """For each selected row among `rooms` that holds a request or a reply, its messages in that much room."""
        table, found = self._shown.table, {}
        rows = [row for row in rooms if table.selected[row] and self._holds_messages(row)] if self.exists else []
        for members, block in table.text.blocks(rows):
            for row, event in zip(members, block.events()):
                found[row], is_cut = exchange_data(self._threads, row, event, self._shown.sharing, rooms[row])
                self.cut.update([row] * is_cut)
        return found

    def _holds_messages(self, row: int) -> bool:
        thread = self._threads.thread_of.get(row)
        return row in self._shown.table.conversations.exchanges or bool(thread and thread.session)

    @slow_property
    def _threads(self) -> Threads:
        table = self._shown.table
        return _THREADS.get(table) or _THREADS.setdefault(table, Threads(table))

    @slow_property
    def _items(self) -> Items:
        return Items(self._shown, shared_dialogues(self._threads, self._shown.sessions))

    @slow_property
    def _chunks(self) -> dict[str, slice]:
        starts = enumerate(range(0, len(self._items.all), ITEMS_PER_CHUNK))
        return {f"{self._name}/{number}": slice(at, at + ITEMS_PER_CHUNK) for number, at in starts}

    @slow_property
    def _warnings(self) -> dict[int, list[WarningFinding]]:
        found = defaultdict(list)
        for warning in (each for run in self._shown.diagnosis.runs for each in run.warnings):
            found[warning.row].append(warning)
        return dict(found)

    def _outline(self, room: int) -> Data:
        items, parts = self._items, MessageParts(self._shown.sharing, STEP_ROOM)
        notes = ["Only what the selected steps said is here."] if self._shown.table.has_selection else []
        notes += [] if items.all else ["Nothing that was said is in these steps."]
        if any(size > room for size in self.sizes()):
            notes.append(f"Texts are cut after {room:,} characters to fit the page; runlane chat --full has the rest.")
        return {
            "keys": [item.key for item in items.all],
            "per_chunk": ITEMS_PER_CHUNK,
            "pages": [page._asdict() for page in items.pages],
            "holders": items.holders,
            "contents": [
                {"at": at, **line} for at, item in enumerate(items.all) if (line := self._listed(item, parts))
            ],
            "troubled": [at for at, item in enumerate(items.all) if self._is_troubled(item)],
            "notes": notes,
        }

    def _listed(self, item: Item, parts: MessageParts) -> Data | None:
        """An item's line in the table of contents, if it has one."""
        entry = item.entry
        if isinstance(entry, Dialogue):
            return {"kind": "thread", "text": self._shown.names.lane(entry.step.lane)}
        if not isinstance(entry, Said) or entry.speaker not in ("user", COMPACTION):
            return None
        text = parts.line(entry.message.text) if entry.speaker == "user" else "History compacted"
        return {"kind": entry.speaker, "text": text or "(no words)"}

    def _is_troubled(self, item: Item) -> bool:
        entry = item.entry
        if isinstance(entry, Said) and item.dialogue.thread.session:
            return self._has_trouble(entry.step)
        if not isinstance(entry, Turn):
            return False
        has_failed = any(use.result and use.result.is_error for use in entry.uses)
        return has_failed or any(map(self._has_trouble, (entry.step, *(use.step for use in entry.uses))))

    def _has_trouble(self, step: Step | None) -> bool:
        return step is not None and (step.status not in (rules.OK, rules.RUNNING) or step.row in self._warnings)

    def _item(self, item: Item, parts: MessageParts) -> Data:
        entry, cuts = item.entry, parts.fitter.cuts
        if isinstance(entry, Dialogue):
            return self._heading(entry)
        if isinstance(entry, Edited):
            data: Data = {"speaker": "history", "notes": [edit_note(entry)]}
        elif isinstance(entry, Said):
            speaker = self._shown.names.name(entry.speaker)
            data = {"speaker": speaker} | parts.message(entry.message, entry.speaker in _MARKDOWN_SPEAKERS)
            data |= self._outcome(entry.step, parts) if item.dialogue.thread.session else {}
        else:
            data = {"speaker": "assistant"} | parts.message(msgspec.structs.replace(entry.reply.message, tool_calls=[]))
            data |= self._model_call(entry.step, entry.number, item.dialogue, parts) if entry.step else {}
        if entry.step and parts.fitter.cuts > cuts:
            self.cut.add(entry.step.row)
        calls = [self._use(use, parts) for use in entry.uses] if isinstance(entry, Turn) else None
        return {"key": item.key} | data | present(place=self._items.place(entry.step), calls=calls)

    def _heading(self, dialogue: Dialogue) -> Data:
        return {
            "key": self._items.headings[id(dialogue)],
            "thread": self._shown.names.lane(dialogue.step.lane),
            "notes": thread_facts(dialogue),
        }

    def _model_call(self, step: Step, number: int | None, dialogue: Dialogue, parts: MessageParts) -> Data:
        names, before = self._shown.names, self._threads.before.get(step.row)
        # The agent and its model are named only where they change.
        lane, model = dialogue.step.lane, None
        if before is not None and step.row != dialogue.thread.calls[0] and step.table.selected[before]:
            lane, model = step.table.shapes[before].lane, step.table.shapes[before].model
        named = [names.lane(step.lane)] if step.lane != lane else []
        named += [names.name(step.shape.model)] if step.shape.model and step.shape.model != model else []
        notes = [*named, *call_notes(step)]
        return present(number=number, notes=notes, context=self._context(step)) | self._outcome(step, parts)

    def _context(self, step: Step) -> Data | None:
        """How much of its model's window a call filled, and how much more than the call before."""
        threads, model = self._threads, step.shape.model
        if not (tokens := threads.prompt_tokens(step.row)):
            return None
        before = threads.before.get(step.row) if threads.thread_of[step.row].is_certain else None
        earlier = 0 if before is None else threads.prompt_tokens(before)
        window = (model and context_window(model)) or 0
        # A call that read more than the listed window had a larger one.
        share = tokens / window if tokens <= window else None
        return present(
            share=share and round(share, 3),
            label=share and (f"{share:.0%}" if share >= 0.01 else "<1%") + f" of {window:,}",
            growth=earlier and tokens != earlier and f"{tokens - earlier:+,}",
        )

    def _use(self, use: ToolUse, parts: MessageParts) -> Data:
        step, cuts = use.step, parts.fitter.cuts
        data = parts.call(use.call) | present(
            result=use.result and parts.result(use.result, is_markdown=bool(use.subagents)),
            subagents=[self._heading(each) for each in use.subagents],
        )
        if step is None:
            return data
        if parts.fitter.cuts > cuts:
            self.cut.add(step.row)
        return data | present(
            place=self._items.place(step),
            took=step.duration_ms and figures.duration(step.duration_ms),
            is_outline=not step.table.selected[step.row],
            status=step.status != rules.OK and step.status,
            warnings=self._warned(step),
        )

    def _outcome(self, step: Step, parts: MessageParts) -> Data:
        if step.status == rules.OK:
            return present(warnings=self._warned(step))
        return present(status=step.status, error=parts.text(step.error or ""), warnings=self._warned(step))

    def _warned(self, step: Step) -> list[Data]:
        mask = self._shown.sharing.value
        return [{"kind": each.kind, "reason": visible(mask(each.reason))} for each in self._warnings.get(step.row, ())]


def _sizes(item: Item) -> list[int]:
    entry = item.entry
    if not isinstance(entry, Turn):
        return list(sizes(entry.message)) if isinstance(entry, Said) else []
    # A subagent's answer is parsed too.
    results = [use.result for use in entry.uses if use.result for _ in range(1 + bool(use.subagents))]
    calls = [use.call for use in entry.uses]
    return list(sizes(msgspec.structs.replace(entry.reply.message, tool_calls=calls, tool_results=results)))
