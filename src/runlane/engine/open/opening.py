"""From the paths that a user gave to the logs behind them."""

import os
from collections.abc import Sequence
from functools import partial

from runlane.engine.cache.index import Index
from runlane.engine.cache.store import Cache
from runlane.engine.open.duplicates import drop_repeats
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.kept_files import KeptFiles
from runlane.engine.open.notices import Notices, listed
from runlane.engine.open.options import Options
from runlane.engine.open.output_guard import overwrites, protect_log
from runlane.engine.open.prepare import Calls, Prepared, Preparer
from runlane.engine.open.understanding import NotUnderstood
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Content, Log
from runlane.engine.scan.pool import batches, run_tasks
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.record.open_steps import open_rows
from runlane.sources.find import Source, find, identity
from runlane.sources.lanes import lane_names
from runlane.sources.pieces import compressed_lines
from runlane.sources.storage import os_errors
from runlane.sources.urls import is_url, public_name

WHAT_A_LOG_IS = "a log has one JSON object on each line; `runlane demo` writes some to try"

#: A look at a plain log is all that it needs, so this many are not worth starting workers for.
_FEW_FILES = 64
#: Opening a file takes as long as reading this much of it.
_OPENING_BYTES = 1 << 14


def open_inputs(paths: Sequence[str], options: Options, found: list[Source] | None = None) -> Inputs:
    """The logs behind `paths`, or those `found` there. They are measured now, and read when a question needs them."""
    inputs, found = Inputs(options), find(paths) if found is None else found
    if not found:
        raise RunlaneError(f"no logs in {listed(list(map(public_name, paths)))}", hint=WHAT_A_LOG_IS)
    target = identity(options.output) if options.output else None
    outputs = [source for source in found if source.identity == target]
    if any(source.named for source in outputs):
        raise overwrites(outputs[0].name)
    sources = _measured([source for source in found if source.identity != target], inputs.notices)
    inputs.is_slow = sum((source.size or 0) + _OPENING_BYTES for source in sources) >= blocks.LARGE_BYTES / 4
    if inputs.is_slow and options.cache:
        context = inputs.reading, options.format, options.strict, options.run_key, blocks.BLOCK_BYTES
        inputs.index = Index(Cache(*context))
    inputs.defer(sources, partial(_prepare_logs, sources, inputs.only([])))
    if options.output:
        protect_log(inputs, options.output, was_input=bool(outputs))
    for source in outputs:
        inputs.notices.say(f"skipped {source.name}, which is the output")
    return inputs


def _prepare_logs(sources: list[Source], reader: Inputs) -> list[Log]:
    logs, calls = _open_logs(sources, reader)
    size = sum(log.size for log in logs)
    logs = drop_repeats(reader.only(logs), calls)
    left = [log for log in logs if log.size]
    if reader.options.lane_names is None and sum(log.size for log in left) < size:
        # A copy of which nothing is left has no say in its original's name.
        for log, lane in zip(left, lane_names([log.name for log in left])):
            log.lane = lane
    return logs


def _measured(found: list[Source], notices: Notices) -> list[Source]:
    """Each file once, with its size and its open steps as of now. None is read yet."""
    kept: dict[object, Source] = {}
    for source in found:
        if kept.setdefault(source.identity, source) is source:
            _measure(source, notices)
        else:
            kept[source.identity].named |= source.named
            notices.say(f"{source.name} was given twice, and is read once")
    return list(kept.values())


def _open_logs(sources: list[Source], reader: Inputs) -> tuple[list[Log], dict[str, Calls]]:
    """The sources that are logs, with their lanes, and by path the calls that another file may repeat."""
    logs, skipped, calls = [], [], {}
    options, notices, prepared = reader.options, reader.notices, _prepared(sources, reader)
    has_originals = any(each.content and not each.is_result for each in prepared)
    for source, each in zip(sources, prepared):
        if each.is_result and has_originals and not source.named:
            skipped.append(f"{source.name} (made from other logs)")
            continue
        if each.content is None and not source.open_rows:
            if source.named:
                raise RunlaneError(each.unfit, source.name, hint=WHAT_A_LOG_IS)
            if each.looks_like_a_run:
                reason = "it looks like an agent's log, but has no rows that runlane can read"
                hint = "runlane cannot read its format yet; if it is no log, move it or name the logs beside it"
                notices.skipped_runs.append(NotUnderstood(source.name, None, reason, hint))
            skipped.append(f"{source.name} ({each.unfit.partition(':')[0]})")
            continue
        if each.damage:
            notices.damage(source.name, *each.damage)
        if each.calls:
            calls[source.path] = each.calls
        logs.append(Log(source, each.content or Content(source.path, source.size or 0)))
    if not logs:
        raise RunlaneError(f"no logs: skipped {listed(skipped) or 'the output'}", hint=WHAT_A_LOG_IS)
    if skipped:
        notices.say(f"skipped {listed(skipped)}")
    files = [log.name for log in logs]
    for log, lane in zip(logs, lane_names(files)):
        log.lane = lane
    asked_for = [log for log in logs if not log.source.is_brought]
    for log, lane in zip(asked_for, options.lanes_for([log.name for log in asked_for]) or ()):
        log.lane, log.renamed = lane, True
    return logs, calls


def _measure(source: Source, notices: Notices) -> None:
    if source.size is None:
        return
    if is_url(source.path):
        from runlane.sources.remote import remote_open_rows

        if rows := remote_open_rows(source.path, source.size, source.hidden or ()):
            notices.say(f"{source.name}: whether its writer is alive is unknown, so open steps show as interrupted")
    else:
        # Open steps come first: one that ends meanwhile is then within the size.
        size, rows = open_rows(source.path, source.hidden, compressed_lines)
        with os_errors(source.name):
            status = os.stat(source.path)
        source.size, source.stamp = status.st_size if size is None else size, (status.st_mtime_ns, status.st_ctime_ns)
    source.open_rows = jsontext.encode_lines(rows)


def _prepared(sources: list[Source], reader: Inputs) -> list[Prepared]:
    """What each file turns out to be. Only those that the index does not know are opened."""
    preparer = reader.options.preparer(reader.scratch)
    is_much = sum(source.size or 0 for source in sources) >= blocks.LARGE_BYTES // 2
    preparer.on_disk = is_much and len(sources) > 1 and all(source.size is not None for source in sources)
    if reader.index is None:
        return _prepare(sources, reader.options, preparer)
    preparer.block_bytes = blocks.BLOCK_BYTES
    kept = KeptFiles(reader.index, preparer, sources)
    with reader.index.store.at_once():
        prepared = {source.path: found for source in sources if (found := kept.get(source))}
    new = [source for source in sources if source.path not in prepared]
    prepared |= {source.path: found for source, found in zip(new, _prepare(new, reader.options, preparer))}
    with reader.index.store.at_once():
        for source in new:
            kept.keep(source, prepared[source.path])
    return [prepared[source.path] for source in sources]


def _prepare(sources: list[Source], options: Options, preparer: Preparer) -> list[Prepared]:
    if not preparer.on_disk:
        return [preparer.prepare(source, options.tick) for source in sources]
    sizes, prepared = [source.size or 0 for source in sources], []
    for source in sources if len(sources) <= _FEW_FILES else ():
        if (looked := preparer.look(source)) is None:
            break
        prepared.append(looked)
    if tasks := batches(sources[len(prepared) :], sizes[len(prepared) :]):
        preparer.scratch.folder()
        for results in run_tasks(preparer, tasks, parallel=len(tasks) > 1, executor=None):
            prepared += results
            options.tick(sum(sizes[: len(prepared)]), sum(sizes))
    return prepared
