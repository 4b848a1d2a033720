"""What the tree and the timeline draw of each step. It is worked out a column at a time, as there can be a million."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count, repeat
from typing import Any, TypeVar

from runlane.model import figures, rules
from runlane.model.values import pick
from runlane.run import timing, tree
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.tree import Node
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames
from runlane.views.html.tracks import tracks

V = TypeVar("V", bound=Hashable)


def steps_data(listing: Listing, names: PageNames) -> dict[str, Any]:
    """The page's `steps`, `lanes` and `words`. A column of text holds indices into `words`."""
    words: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    columns, lanes = _layout(listing, names)
    steps = {"parent": listing.parents, "line": listing.lines, **columns, **_texts(listing, names, words)}
    return {"steps": steps, "lanes": lanes, "words": list(words)}


def _layout(listing: Listing, names: PageNames) -> tuple[dict[str, Any], list[str]]:
    """Where each step's bar lies, and the lanes."""
    sessions, bars = list(pick(listing.table.session_of, listing.rows)), listing.bars.copy()
    children = Counter(listing.parents)
    for step, node in listing.nodes.items():
        sessions[step] = node.session
        # The bar of a session that one step fills would only repeat that step's.
        if children[step] == 1 and children[step + 1]:
            bars[step] = None
    lanes: dict[str, int] = defaultdict(count().__next__)
    lane_of = _each_once(sessions, lambda session: lanes[session.lane])
    track_of = tracks(listing.parents, lane_of, bars)
    columns = {
        "lane": lane_of,
        "track": track_of,
        "start": [bar and bar[0] for bar in bars],
        "end": [bar and bar[1] for bar in bars],
    }
    return columns, [names.lane(lane) for lane in lanes]


def _texts(listing: Listing, names: PageNames, words: dict[str, int]) -> dict[str, list[int]]:
    table, rows = listing.table, listing.rows
    shapes = pick(table.shapes, rows)

    def spelled(values: Sequence[V], spell: Callable[[V], str]) -> list[int]:
        return _each_once(values, lambda value: words[spell(value)])

    def figure(name: str) -> Iterable[float]:
        return pick(table.figures[name], rows) if name in table.figures else repeat(0.0)

    # Shapes that mean the same for money are one, so that an amount is spelled once for all of them.
    meanings = _each_once(shapes, _money_meaning)
    durations = [ms if shape.has_duration else None for shape, ms in zip(shapes, figure("duration_ms"))]
    columns = {
        **{name: spelled(shapes, label) for name, label in labellers(names).items()},
        "role": spelled(shapes, _role),
        "took": spelled(durations, _duration),
        "cost": spelled(list(zip(meanings, figure("amount_usd"), figure("estimated_usd"))), lambda each: _cost(*each)),
        "file": spelled(listing.step_files, names.name),
        "own": [0] * len(rows),
        "total": [0] * len(rows),
    }
    for step, node in listing.nodes.items():
        said = node_texts(node, names)
        for name, column in columns.items():
            column[step] = words[said.get(name, "")]
    # A selection can leave out all of a step's children, and they still count in its figures.
    holders = sorted([*listing.nodes, *(step for row, step in listing.step_of.items() if row in table.children)])
    spent = tree.spent_below(table, pick(listing.places, holders))
    for step in holders:
        place = listing.places[step]
        columns["total"][step] = words[" + ".join(figures.spending(spent[place]))]
        columns["own"][step] = words[_duration(timing.self_ms(table, place))] if isinstance(place, int) else 0
    return columns


def labellers(names: PageNames) -> dict[str, Callable[[Shape], str]]:
    """How each column that search reads is spelled."""
    return {
        "name": names.step,
        "kind": lambda shape: names.name(names.kind(shape.kind) or ""),
        "model": lambda shape: names.name(shape.model or ""),
        "status": lambda shape: shape.status,
    }


def _each_once(values: Sequence[V], work: Callable[[V], Any]) -> list[Any]:
    """`work` of each value, done once for those that are equal."""
    return list(map({value: work(value) for value in dict.fromkeys(values)}.__getitem__, values))


def node_texts(node: Node, names: PageNames) -> dict[str, str]:
    plain = {"role": "other", "status": rules.OK}
    if node.missing_id is not None:
        return plain | {"name": f"(missing parent {names.name(node.missing_id)})"}
    took = _duration(timing.session_ms(node.table, node.session))
    return plain | {"name": names.session(node.session), "kind": "session", "took": took}


def _role(shape: Shape) -> str:
    if shape.kind == "span":  # it may name the model whose calls it totals
        return "other"
    return "model" if shape.model else "tool" if shape.tool else "other"


def _duration(ms: float | None) -> str:
    return "" if ms is None else figures.duration(ms)


def cost_text(table: RunTable, row: int) -> str:
    meaning = _money_meaning(table.shapes[row])
    return _cost(meaning, table.figure("amount_usd", row), table.figure("estimated_usd", row))


def _money_meaning(shape: Shape) -> tuple[str, bool | None, bool | None]:
    return rules.spend(shape.kind, shape.status), shape.is_reused, shape.unpriced


def _cost(meaning: tuple[str, bool | None, bool | None], logged: float, estimate: float) -> str:
    spend, is_reused, is_unpriced = meaning
    return "".join(figures.row_money(logged, spend, estimate, is_reused)) or ("unpriced" if is_unpriced else "")
