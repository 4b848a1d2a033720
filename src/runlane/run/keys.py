"""What the user's run key says that each session belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import nearest
from runlane.engine.open.typos import sample_keys
from runlane.engine.select.names import values_of
from runlane.model.errors import RunlaneError
from runlane.model.event import Rows
from runlane.model.values import as_text, overlay
from runlane.run.parents import NO_ROW
from runlane.run.sessions import Session
from runlane.run.text import RowText

Key = str | None


def row_keys(inputs: Inputs, text: RowText, name: str) -> list[Key]:
    """Each row's value for a run key: its file, its session, or a field or tag of that name."""
    if name == "file":
        return [file for file, rows in text.files().items() for _ in rows]
    keys = list(chain.from_iterable(text.scan(partial(_block_keys, name))))
    # A watch may look before the row that has the field is written.
    if keys and not any(keys) and name != "session" and inputs.memory is None:
        close = nearest(name, sample_keys(inputs.logs))
        hint = f"did you mean {close}?" if close else "give file, session, or a field or tag that names each run"
        raise RunlaneError(f'no row has the run key "{name}"', hint=hint)
    return keys


def split_by_key(session: Session, keys: Sequence[Key], parents: Sequence[int]) -> dict[Key, Session]:
    """A session as one part for each of its keys.

    A tree of steps stays whole, under the key of its root or else the first in it. One with no key goes with the
    tree before it.
    """
    distinct = list(dict.fromkeys(filter(None, map(keys.__getitem__, session.rows))))
    if len(distinct) < 2:
        return {distinct[0] if distinct else None: session}
    rows: dict[Key, list[int]] = defaultdict(list)
    key = distinct[0]
    for root, members in _trees(session, parents).items():
        key = next(filter(None, map(keys.__getitem__, (root, *members))), key)
        rows[key] += members
    parts = {key: Session(session.lane, session.id, session.resumed_from, session.ordinal) for key in rows}
    for each, part in parts.items():
        part.rows.extend(sorted(rows[each]))
    return parts


def _trees(session: Session, parents: Sequence[int]) -> dict[int, list[int]]:
    """A session's rows, under the outermost ancestor that each has in it."""
    own = set(session.rows)
    roots: dict[int, int] = {}
    trees = defaultdict(list)
    for row in session.rows:
        path = [row]
        while path[-1] not in roots and parents[path[-1]] != NO_ROW and parents[path[-1]] in own:
            path.append(parents[path[-1]])
        roots.update(dict.fromkeys(path, roots.get(path[-1], path[-1])))
        trees[roots[row]].append(row)
    return trees


def _block_keys(name: str, rows: Rows) -> list[Key]:
    values = overlay(values_of(rows, name), rows.field(f"tags.{name}"))
    return [None if value is None else as_text(value) for value in values]
