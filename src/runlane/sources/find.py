"""From what the user typed to a list of files."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence

import msgspec

from runlane.model.errors import RunlaneError
from runlane.sources.storage import STDIN, os_errors
from runlane.sources.subagents import Subagents, is_notes
from runlane.sources.urls import is_url, without_file_scheme

_GLOB = re.compile(r"[*?[]")


class Source(msgspec.Struct):
    """A file that was found, and that may or may not be a log."""

    #: What to call it in messages and citations.
    name: str
    #: An absolute path, a URL or `-`.
    path: str
    #: None for a pipe, which can be read only once.
    size: int | None
    #: The user named this very file, so it has to be a log. Others were found in a folder or by a glob.
    named: bool
    identity: object = None
    #: The hidden files in its folder, if that has been listed.
    hidden: Sequence[str] | None = None
    #: Rows for its steps that have not ended.
    open_rows: bytes = b""
    #: When a local file was last written, and last changed in any way, in nanoseconds.
    stamp: tuple[int, int] | None = None
    #: No path leads to it. It came with the transcript whose subagent it holds.
    is_brought: bool = False


#: Is given the error of each folder that cannot be listed, in place of its being raised.
OnUnlisted = Callable[[RunlaneError], None] | None


def find(paths: Sequence[str], on_unlisted: OnUnlisted = None) -> list[Source]:
    """The files behind `paths`, in the order given, and a folder's by name. Their subagents' files follow."""
    if not paths:
        raise RunlaneError("no logs were given", hint="name a file, a folder or a glob, or - for standard input")
    found = [source for path in paths for source in _expand(without_file_scheme(path), on_unlisted)]
    found += _subagents_of(found)
    return [source for source in found if source.named or not is_notes(source.path)]


def _subagents_of(sources: list[Source]) -> list[Source]:
    """The files of the subagents of those of `sources` that were not found in a folder, less any that is among them."""
    subagents, given = Subagents(), {source.identity for source in sources}
    found: list[Source] = []
    for source in sources:
        for path in subagents.of(source.name) if source.stamp and source.hidden is None else ():
            found += _walk(path) if os.path.isdir(path) else [_source(path, named=False)]
    new = {each.identity: each for each in found if each.identity not in given}
    return [msgspec.structs.replace(each, is_brought=True) for each in new.values()]


def identity(path: str) -> object:
    """What stays the same under every name of a file."""
    if is_url(path := without_file_scheme(path)):
        from runlane.sources.remote import url_identity

        return url_identity(path)
    if not os.path.exists(path):
        return path
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _expand(path: str, on_unlisted: OnUnlisted) -> Iterator[Source]:
    if path == STDIN:
        yield Source("stdin", STDIN, None, named=True, identity=STDIN)
    elif is_url(path):
        from runlane.sources.remote import list_url

        for name, url, size, named, hidden in list_url(path):
            yield Source(name, url, size, named, identity(url), hidden)
    elif os.path.isdir(path):
        yield from _walk(path, on_unlisted=on_unlisted)
    elif os.path.lexists(path):
        yield _source(path, named=True)
    elif path.startswith("~") and os.path.expanduser(path) != path:
        yield from _expand(os.path.expanduser(path), on_unlisted)
    elif _GLOB.search(path):
        # `**/*` meets a file and its folder
        yield from {source.path: source for source in _glob(path, on_unlisted)}.values()
    else:
        raise RunlaneError("no such file or folder", path, hint=_nearest_file(path))


def _source(path: str, named: bool, hidden: Sequence[str] | None = None) -> Source:
    with os_errors(path):
        status = os.stat(path)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    stamp = None if size is None else (status.st_mtime_ns, status.st_ctime_ns)
    return Source(path, os.path.abspath(path), size, named, (status.st_dev, status.st_ino), hidden, stamp=stamp)


def _walk(folder: str, roots: list[str] | None = None, on_unlisted: OnUnlisted = None) -> Iterator[Source]:
    roots = roots or [folder]
    try:
        with os_errors(folder):
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except RunlaneError as error:
        if on_unlisted is None or isinstance(error.__cause__, FileNotFoundError):
            raise
        on_unlisted(error)
        return
    hidden = [entry.name for entry in entries if entry.name.startswith(".")]
    for entry in entries:
        path = entry.name if folder == "." else entry.path
        if entry.name.startswith("."):
            continue
        try:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(path, roots, on_unlisted)
            elif entry.is_dir() and _leads_elsewhere(path, roots):
                roots.append(path)
                yield from _walk(path, roots, on_unlisted)
            elif entry.is_file():
                yield _source(path, named=False, hidden=hidden)
        except RunlaneError:
            if os.path.exists(path):  # a running job's temporary files come and go
                raise


def _leads_elsewhere(link: str, roots: Sequence[str]) -> bool:
    """Whether a link's folder is neither within nor around those being searched, as `latest -> run7` and `..` are."""
    target, *searched = (os.path.join(os.path.realpath(path), "") for path in (link, *roots))
    return not any(target.startswith(root) or root.startswith(target) for root in searched)


def _glob(pattern: str, on_unlisted: OnUnlisted) -> Iterator[Source]:
    from glob import glob

    matches = sorted(glob(pattern, recursive=True))
    if not matches:
        raise RunlaneError("no file matches this pattern", pattern, hint="check the folder and the file names")
    for path in matches:
        if os.path.isfile(path):
            yield _source(path, named=False)
        elif os.path.isdir(path) and not pattern.endswith("**"):
            yield from _walk(path, on_unlisted=on_unlisted)


def _nearest_file(path: str) -> str:
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    nearby = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK) and os.path.isdir(folder or ".") else []
    close = get_close_matches(name, nearby, n=1, cutoff=0.75)
    return f"did you mean {os.path.join(folder, close[0])}?" if close else "check the path"
