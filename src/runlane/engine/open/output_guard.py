"""Keeping a result from taking the place of a log."""

import os

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import names_document
from runlane.engine.scan.blocks import Log
from runlane.model.errors import RunlaneError
from runlane.record.open_steps import hidden_files
from runlane.sources.find import Source, find, identity
from runlane.sources.output import is_stamped, names_folder
from runlane.sources.urls import is_url, without_file_scheme

_HINT = "write to another file, or delete this one first"


def check_output(inputs: Inputs, path: str) -> None:
    """Refuse to write to a file whose rows the inputs count, or to any log that runlane did not write as a result."""
    target = identity(path)
    if any(source.identity == target for source in inputs.sources):
        for log in inputs.logs:
            if log.source.identity == target and (log.size or log.source.named):
                raise overwrites(log.name)
    if path != inputs.options.output:  # that one was checked as the inputs were opened
        protect_log(inputs, path)


def overwrites(path: str) -> RunlaneError:
    return RunlaneError("the output is also an input", path, hint=_HINT)


def protect_log(inputs: Inputs, path: str, was_input: bool = False) -> None:
    """Refuse `path` if there is a log at it, unless runlane wrote that as a result."""
    for source in _existing(path):
        if not is_stamped(source) and _is_original(inputs, source):
            cause = "the output is a log, and not a result that runlane wrote"
            raise overwrites(source.name) if was_input else RunlaneError(cause, source.name, hint=_HINT)


def _is_original(inputs: Inputs, source: Source) -> bool:
    from runlane.engine.open.copied_rows import holds_all

    preparer = msgspec.structs.replace(inputs.options.preparer(inputs.scratch), format=None)
    try:
        # Any JSON lines are worth keeping. A `.json` file is only if it would count as a log in a folder.
        found = preparer.prepare(msgspec.structs.replace(source, named=not names_document(source.name)))
    except RunlaneError:
        return True
    if found.content is None or found.is_result:
        return found.looks_like_a_run or bool(not is_url(source.path) and hidden_files(source.path))
    # A result has no stamp in a bucket, or once it has been copied. It is then known by its rows.
    may_be_result = is_url(source.path) or found.content.keys[:1] == ("lane",)
    return not (may_be_result and holds_all(inputs, Log(source, found.content)))


def _existing(path: str) -> list[Source]:
    if not is_url(path := without_file_scheme(path)):
        return find([path]) if os.path.isfile(path) else []
    try:
        return [] if names_folder(path) else [source for source in find([path]) if source.named]
    except RunlaneError:  # there is no such file, or writing will say what is wrong
        return []
