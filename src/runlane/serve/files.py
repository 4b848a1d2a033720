"""The files that may be served: those within the given paths that can be read."""

import os
import re
from collections.abc import Sequence

from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.follow import find_now
from runlane.sources.urls import without_file_scheme


class ServedFiles:
    """Finds the files behind `paths` again and again. A link that leads out of them is not followed."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._roots = paths, list(map(_root, paths))
        self._has_searched = False
        self._is_within: dict[object, bool] = {}
        #: From the last search: the names of the links that lead out, and why some folders could not be listed.
        self.outside: list[str] = []
        self.unlisted: list[RunlaneError] = []

    def find(self) -> list[Source]:
        unlisted: list[RunlaneError] = []
        known, self._is_within = self._is_within, {}
        inside: dict[object, Source] = {}
        outside = []
        for source in find_now(self._paths, first_time=not self._has_searched, on_unlisted=unlisted.append):
            key = source.path, source.identity, source.stamp  # a new file may be given the number of a deleted one
            self._is_within[key] = known[key] if key in known else self._lies_within(source)
            if self._is_within[key]:
                inside.setdefault(source.identity, source).named |= source.named
            else:
                outside.append(source.name)
        self.outside, self.unlisted, self._has_searched = outside, unlisted, True
        return list(inside.values())

    def _lies_within(self, source: Source) -> bool:
        real = os.path.realpath(source.path)
        for root in self._roots:
            if os.path.join(real, "").startswith(os.path.join(os.path.realpath(root), "")):
                return True
            # A transcript's subagents lie beside it, and are part of it if no link is on the way to them.
            folder = os.path.dirname(root)
            if source.is_brought and real == _without_links(source.path, folder):
                return True
        return False


def _root(path: str) -> str:
    """The file or folder that a path names, or the folder in which a glob begins to match."""
    path = without_file_scheme(path)
    if not os.path.lexists(path):
        path = os.path.expanduser(path)
    if not os.path.lexists(path):
        path = os.path.dirname(re.split(r"[*?[]", path)[0])
    return os.path.abspath(path)


def _without_links(path: str, folder: str) -> str:
    """Where `path` would really be, if there were no link between `folder` and it."""
    return os.path.normpath(os.path.join(os.path.realpath(folder), os.path.relpath(path, folder)))
