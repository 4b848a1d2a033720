"""What the tree and the timeline draw of each step."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import count
from typing import Any

from runlane.model import figures, rules
from runlane.run import timing, tree
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.tree import Node
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames
from runlane.views.html.tracks import tracks

_TEXT_COLUMNS = ("name", "kind", "model", "role", "status", "took", "own", "cost", "file")


def steps_data(listing: Listing, names: PageNames) -> dict[str, Any]:
    """The page's `steps`, `lanes` and `words`. A column of text holds indices into `words`."""
    table, places, parents = listing.table, listing.places, listing.parents
    lanes: dict[str, int] = defaultdict(count().__next__)
    lane_of = [lanes[(table.session_of[each] if isinstance(each, int) else each.session).lane] for each in places]
    # The bar of a session that one step fills would only repeat that step's.
    children = Counter(parents)
    bars = [
        None if parent < 0 and children[step] == 1 and children[step + 1] else bar
        for step, (parent, bar) in enumerate(zip(parents, listing.bars))
    ]
    track_of = tracks(parents, lane_of, bars)
    heights = [0] * len(lanes)
    for lane, track, bar in zip(lane_of, track_of, bars):
        if bar and track >= heights[lane]:
            heights[lane] = track + 1
    shown_lanes = [{"name": names.lane(lane), "tracks": height} for lane, height in zip(lanes, heights)]

    spent = {each: " + ".join(figures.spending(total)) for each, total in tree.spent_below(table, places).items()}
    texts = dict(zip(_TEXT_COLUMNS, zip(*_texts(listing, names))), total=[spent.get(each, "") for each in places])
    words: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    steps = {
        "parent": parents,
        "lane": lane_of,
        "track": track_of,
        "start": [bar and bar[0] for bar in bars],
        "end": [bar and bar[1] for bar in bars],
        "line": [table.text.line(each) if isinstance(each, int) else 0 for each in places],
        **{name: list(map(words.__getitem__, column)) for name, column in texts.items()},
    }
    return {"steps": steps, "lanes": shown_lanes, "words": list(words)}


def _texts(listing: Listing, names: PageNames) -> Iterator[tuple[str, ...]]:
    """Each step's values for `_TEXT_COLUMNS`. What many steps share is spelled once."""
    table, duration = listing.table, cache(_duration)
    files = {file: names.name(relative) for file, relative in listing.files.relative.items()}

    @cache
    def labels(shape: Shape) -> tuple[str, ...]:
        kind, model = names.name(names.kind(shape.kind) or ""), names.name(shape.model or "")
        return names.step(shape), kind, model, _role(shape), shape.status

    for place in listing.places:
        if not isinstance(place, Node):
            took = duration(timing.duration_ms(table, place))
            own = duration(timing.self_ms(table, place)) if place in table.children else ""
            yield *labels(table.shapes[place]), took, own, cost_text(table, place), files[table.text.file(place)]
        elif place.missing_id is None:
            took = duration(timing.session_ms(table, place.session))
            yield names.session(place.session), "session", "", "other", rules.OK, took, "", "", ""
        else:
            yield f"(missing parent {names.name(place.missing_id)})", "", "", "other", rules.OK, "", "", "", ""


def _role(shape: Shape) -> str:
    if shape.kind == "span":  # it may name the model whose calls it totals
        return "other"
    return "model" if shape.model else "tool" if shape.tool else "other"


def _duration(ms: float | None) -> str:
    return "" if ms is None else figures.duration(ms)


def cost_text(table: RunTable, row: int) -> str:
    return _cost(table.shapes[row], table.figure("amount_usd", row), table.figure("estimated_usd", row))


@lru_cache(4096)
def _cost(shape: Shape, logged: float, estimate: float) -> str:
    phrases = figures.row_money(logged, rules.spend(shape.kind, shape.status), estimate, shape.is_reused)
    return "".join(phrases) or ("unpriced" if shape.unpriced else "")
