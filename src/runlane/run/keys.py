"""What the user's run key says that each session belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from xxhash import xxh3_64_intdigest

from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import nearest
from runlane.engine.open.typos import sample_keys
from runlane.engine.select.names import values_of
from runlane.model.errors import RunlaneError
from runlane.model.event import Rows
from runlane.model.values import as_text, overlay
from runlane.run.parents import NO_ROW
from runlane.run.sessions import Session, SessionKey
from runlane.run.text import RowText

Key = str | None


def row_keys(inputs: Inputs, text: RowText, name: str) -> list[Key]:
    """Each row's value for a run key: its file, its session, or a field or tag of that name."""
    if name == "file":
        return [file for file, rows in text.files().items() for _ in rows]
    keys = list(chain.from_iterable(text.scan(partial(_block_keys, name))))
    # A watch may look before the row that has the field is written.
    is_missing = keys and not any(keys) and name != "session" and inputs.memory is None
    if is_missing and not any(key_digests(inputs, name)):  # the table may hold only some sessions
        close = nearest(name, sample_keys(inputs.logs))
        hint = f"did you mean {close}?" if close else "give file, session, or a field or tag that names each run"
        raise RunlaneError(f'no row has the run key "{name}"', hint=hint)
    return keys


def key_digests(inputs: Inputs, name: str) -> Iterator[tuple[SessionKey, int]]:
    """The digest of each value that a session has for a field or tag. The values are text, which the index refuses."""
    part = Part(("run keys", name), partial(_block_digests, name), list[tuple[SessionKey, int]])
    return chain.from_iterable(found for _, _, found in inputs.kept(part, inputs.blocks()))


def split_by_key(session: Session, keys: Sequence[Key], parents: Sequence[int]) -> dict[Key, Sequence[int]]:
    """A session's rows, for each of its keys.

    A tree of steps stays whole, under the key of its root or else the first in it. One with no key goes with the
    tree before it.
    """
    distinct = list(dict.fromkeys(filter(None, map(keys.__getitem__, session.rows))))
    if len(distinct) < 2:
        return {distinct[0] if distinct else None: session.rows}
    rows: dict[Key, list[int]] = defaultdict(list)
    key = distinct[0]
    for root, members in _trees(session, parents).items():
        key = next(filter(None, map(keys.__getitem__, (root, *members))), key)
        rows[key] += members
    return {key: sorted(members) for key, members in rows.items()}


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


def _block_digests(name: str, rows: Rows) -> list[tuple[SessionKey, int]]:
    distinct = dict.fromkeys(zip(rows.lane, rows.session, _block_keys(name, rows)))
    return [((lane, id), xxh3_64_intdigest(key.encode(errors="replace"))) for lane, id, key in distinct if key]
