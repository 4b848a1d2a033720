"""What opening each file found, kept so that a file which has not changed is not opened again."""

import os
import re
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from runlane.engine.cache.index import Index
from runlane.engine.cache.packing import Ints, has_secret, has_sentence, pack, unpack
from runlane.engine.open.prepare import Calls, Damage, Prepared, Preparer
from runlane.engine.scan.blocks import Content, digest, rewritten
from runlane.formats.beside import files_beside
from runlane.sources.find import Source
from runlane.sources.storage import Deferred, Store

#: Some programs use their data as keys, and then the keys of a first row are logged text.
_FIELD_NAME = re.compile(r"[\w@$][\w.:$-]{0,63}")


class _Content(msgspec.Struct, array_like=True, gc=False):
    """A `Content` without its bytes."""

    is_the_file: bool
    size: int
    format: str | None
    source_lines: Ints | None
    keys: tuple[str, ...]
    has_foreign_fields: bool
    digests: list[bytes] | None


class _Entry(msgspec.Struct, array_like=True, gc=False):
    content: _Content | None
    unfit: str
    calls: Calls | None
    damage: Damage | None
    is_result: bool
    looks_like_a_run: bool


class KeptFiles:
    """The index's entry for each of some files, as they stand now."""

    def __init__(self, index: Index, preparer: Preparer, sources: Sequence[Source]) -> None:
        self._store, self._preparer = index.store, preparer
        # Taken before any file is read, so that a later change is never taken for one that was seen.
        self._states = {source.path: _state(index, source) for source in sources}
        self._are_names: dict[tuple[str, ...], bool] = {}

    def get(self, source: Source) -> Prepared | None:
        """What preparing the file gave before. A file that had to be spooled is read only when its rows are."""
        state = self._states[source.path]
        if state is None or (data := self._store.get(self._key(source), state)) is None:
            return None
        entry: _Entry = unpack(data, _Entry)
        prepared = Prepared(None, entry.unfit, entry.calls, entry.damage, entry.is_result, entry.looks_like_a_run)
        if (kept := entry.content) is not None:
            again = partial(_spooled_again, self._preparer, source, kept.digests)
            prepared.content = Content(
                source.path if kept.is_the_file else Deferred(again),
                kept.size,
                kept.format,
                kept.source_lines,
                kept.keys,
                has_foreign_fields=kept.has_foreign_fields,
                digests=kept.digests,
                state=state,
            )
        return prepared

    def keep(self, source: Source, found: Prepared) -> None:
        state, content, kept = self._states[source.path], found.content, None
        if state is None or not _is_as_measured(source):
            return
        if content is not None:
            content.state = state
            if content.unread or not self._are_field_names(content.keys) or (found.calls and found.calls.has_text):
                return
            facts = content.format, content.source_lines, content.keys, content.has_foreign_fields, content.digests
            kept = _Content(content.store == source.path, content.size, *facts)
        if data := pack(_Entry(kept, found.unfit, found.calls, found.damage, found.is_result, found.looks_like_a_run)):
            self._store.put(self._key(source), state, data)

    def _are_field_names(self, keys: tuple[str, ...]) -> bool:
        if keys not in self._are_names:
            self._are_names[keys] = all(map(_FIELD_NAME.fullmatch, keys)) and not (
                has_secret(keys) or has_sentence(keys)
            )
        return self._are_names[keys]

    def _key(self, source: Source) -> object:
        return "file", source.path, source.name, source.named, self._preparer.on_disk


def _state(index: Index, source: Source) -> bytes | None:
    """Changes whenever a file does, or one beside it that its translator reads. None if there is no telling."""
    # A database's newest rows may be in a file beside it, which is written with no change of its times.
    target = os.path.realpath(source.path) if os.path.islink(source.path) else source.path
    if not index.is_settled(source.stamp) or os.access(f"{target}-wal", os.F_OK):
        return None
    states: list[object] = [source.name, source.identity, source.size, source.stamp]
    for path in files_beside(source.name):
        if os.access(path, os.F_OK):
            if not index.is_settled(stamp := _size_and_stamp(path)[1]):
                return None
            states.append((path, stamp))
    return digest(ascii(states).encode())


def _is_as_measured(source: Source) -> bool:
    return _size_and_stamp(source.path) == (source.size, source.stamp)


def _size_and_stamp(path: str) -> tuple[int | None, tuple[int, int] | None]:
    try:
        status = os.stat(path)
    except OSError:
        return None, None
    return status.st_size, (status.st_mtime_ns, status.st_ctime_ns)


def _spooled_again(preparer: Preparer, source: Source, digests: list[bytes] | None) -> Store:
    """The rows of a file as they were when it was found, though more may have been written since."""
    content = replace(preparer, stops_at_size=True).prepare(source).content
    if content is None or content.digests != digests:
        raise rewritten(source.name)
    return content.store
