"""The parts of a summary about what went wrong, and what is still open."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain

from runlane.diagnose.diagnosis import Run, took
from runlane.diagnose.doubts import Doubt
from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED, Finding
from runlane.diagnose.other_lanes import Doing, meanwhile
from runlane.diagnose.warnings import WARNINGS, WarningFinding
from runlane.model import figures
from runlane.model.rules import CANCELLED, DENIED, INTERRUPTED
from runlane.model.values import error_gist
from runlane.run.step import Step
from runlane.views.style import Style, printable
from runlane.views.summary import parts as text
from runlane.views.summary.parts import COLOURS, cited, labelled, route

_KINDS = (INTERRUPTED, FAILED, *WARNINGS, RECOVERED, HANDLED, DENIED, CANCELLED)
_MOST_GROUPS = 5
_MOST_LANES = 3
_MOST_OPEN = 8
_MOST_DOUBTS = 3


def open_lines(run: Run, style: Style) -> Iterator[str]:
    """The innermost steps that are open now, the longest open first."""
    parents = {run.table.parent(step.row) for step in run.running if _is_own_child(step)}
    innermost = [step for step in run.running if step.row not in parents]
    for step in innermost[:_MOST_OPEN]:
        if step.shape.is_ending:
            said = f"{step.lane}: between steps"
        else:
            said = route(step, style, text.room_beside_label(style))
            said += f"  {text.arguments(args)}" if (args := step.args) else ""
        yield from labelled(figures.duration(step.duration_ms) if step.duration_ms else "", said, style, look="cyan")
    if len(innermost) > _MOST_OPEN:
        yield from labelled("", f"and {len(innermost) - _MOST_OPEN:,} more", style)


def cause_lines(run: Run, style: Style) -> Iterator[str]:
    if (cause := run.cause) is None:
        return
    room, event = text.room_beside_label(style), cause.event
    yield from cited("cause", route(cause, style, room), cause, style, f"bold {COLOURS[cause.kind]}", "bold")
    yield from labelled("", _how(run, cause), style, most=2)
    if cause.shape.is_ending and (last := _last_step(cause)):
        yield from labelled("last step", route(last, style, room, with_lane=False), style)
    if args := cause.args:
        yield from labelled("hash" if args == event.args_hash else "arguments", text.arguments(args), style, most=2)
    if cause.error:
        yield from labelled("error", error_gist(cause.error), style, most=3)
    if isinstance(raised_at := event.get("raised_at"), str):
        yield from labelled("raised at", raised_at if len(raised_at) <= room else f"...{raised_at[3 - room :]}", style)
    if (top := Step(run.table, cause.top)).lane != cause.lane or (top.error and top.error != cause.error):
        yield from labelled("led to", f"{route(top, style, room // 2)}: {error_gist(top.error or top.status)}", style)
    yield from _group_lines(run, run.never_redone, style, 2, "not redone")
    yield from _meanwhile_lines(run, cause, style)
    yield from _group_lines(run, [each for each in run.findings[1:] if each.fatal], style, 2, "also")


def doubt_lines(doubts: Sequence[Doubt], style: Style) -> Iterator[str]:
    """Why the outcome is not known, where, and what to do."""
    for number, doubt in enumerate(doubts[:_MOST_DOUBTS], 1):
        yield from labelled("reason", doubt.reason, style, most=3, look="yellow")
        yield text.beside("", style.paint(printable(figures.place(doubt.file, doubt.line)), "dim"), style)
        if all(doubt.hint != later.hint for later in doubts[number:_MOST_DOUBTS]):
            yield from labelled("to do", doubt.hint, style, most=3)
    if len(doubts) > _MOST_DOUBTS:
        yield from labelled("", f"and {len(doubts) - _MOST_DOUBTS:,} more; --json lists them all", style)


def warning_lines(run: Run, style: Style) -> Iterator[str]:
    return _group_lines(run, run.warnings, style, len(WARNINGS))


def apart_lines(run: Run, style: Style) -> Iterator[str]:
    told = {*run.warnings, *run.never_redone}
    room = _MOST_GROUPS - 2 * bool(run.cause)
    yield from _group_lines(run, [each for each in run.findings if not (each.fatal or each in told)], style, room)
    if unclosed := run.unclosed:
        others = f" (and {len(unclosed) - 1:,} more)" if len(unclosed) > 1 else ""
        said = style.cut(f"{unclosed[-1].lane}: its session never closed{others}", text.room_beside_label(style))
        yield from cited("note", said, unclosed[-1], style, "dim")


def _how(run: Run, cause: Finding) -> str:
    at = "" if cause.end_ns is None else f" {text.lasted(cause.end_ns - (run.start_ns or 0))} into the run"
    if cause.kind == FAILED:
        after = f", after {figures.duration(cause.duration_ms)}" if cause.duration_ms else ""
        status = cause.ending and cause.ending.exit_status
        return (f"failed{at}{after}" if at else "") + (f"; its process exited with status {status}" if status else "")
    if cause.status == CANCELLED:
        return f"its process was stopped inside this step{at and ','}{at}"
    how = "its process was stopped" if cause.shape.is_ending else "its process died inside this step"
    return f"{how}; last seen{at}" if at else how


def _meanwhile_lines(run: Run, cause: Finding, style: Style) -> Iterator[str]:
    room = text.room_beside_label(style)
    lanes = list(meanwhile(run.table, run.sessions, cause))
    busy = [doing for doing in lanes if doing.step]
    lines = [_doing(doing, style, room) for doing in busy[:_MOST_LANES]]
    rest = [f"{figures.count(len(busy) - _MOST_LANES, 'more lane')} at work"] if len(busy) > _MOST_LANES else []
    for state in ("ended", "not started"):
        if names := [doing.lane for doing in lanes if doing.state == state]:
            rest.append(f"{text.as_many_as_fit(names, room // 3, style)} had {state}")
    for at, line in enumerate([*lines, "; ".join(rest)]):
        yield from labelled("" if at else "meanwhile", line, style)


def _doing(doing: Doing, style: Style, room: int) -> str:
    assert doing.step
    lead = f"{style.cut_name(doing.lane, room // 3)} {'was in' if doing.state == 'in' else 'had last logged'} "
    return lead + route(doing.step, style, room - len(lead), with_lane=False)


def _group_lines(
    run: Run, findings: Sequence[Finding], style: Style, most: int, label: str | None = None
) -> Iterator[str]:
    """Like findings share a line. The more there are, the less alike they need be, down to a line for each kind."""
    if not findings:
        return
    errors = run.table.troubled
    keys: list[Callable[[Finding], Hashable]] = [
        lambda each: (each.kind, each.lane, each.name, errors.get(each.row)),
        lambda each: (each.kind, each.lane, each.name),
        lambda each: each.kind,
    ]
    # Findings of one kind, shape and error are alike by any key. There can be very many, so each is looked at once.
    stacks: dict[Hashable, list[Finding]] = defaultdict(list)
    shapes = run.table.shapes
    for each in findings:
        stacks[each.kind, shapes[each.row], errors.get(each.row)].append(each)
    for key in keys:
        merged: dict[Hashable, list[list[Finding]]] = defaultdict(list)
        for stack in stacks.values():
            merged[key(stack[0])].append(stack)
        if len(merged) <= most:
            break
    for group in sorted(merged.values(), key=lambda group: _KINDS.index(group[0][0].kind)):
        yield from _group(run, group, style, label, brief=len(merged) > most)


def _group(run: Run, stacks: Sequence[list[Finding]], style: Style, label: str | None, brief: bool) -> Iterator[str]:
    group = list(chain.from_iterable(stacks))
    first, room = group[0], text.room_beside_label(style, label or group[0].kind)
    is_warning = isinstance(first, WarningFinding)
    table = first.table
    names: Counter[tuple[str, str]] = Counter()
    for stack in stacks:
        calls = sum(len(each.repeats) or 1 for each in stack) if is_warning else len(stack)
        names[stack[0].lane, stack[0].name] += calls
    times = names.total()
    ns, totals = took(table, group)
    cost = ", ".join([*([text.lasted(ns)] if ns else []), *text.money(totals)])
    tail = text.times(times) + (f" ({cost})" if cost else "")
    if len(names) == 1:
        said = route(first, style, max(room // 2, room - len(tail)), with_lane=len(run.lanes) > 1) + tail
        detail = _detail(first)
        errors = {table.troubled.get(stack[0].row) for stack in stacks}
        if detail and len(group) > 1 and (is_warning or len(errors) > 1):
            detail = f"first: {detail}"
    else:
        said = figures.count(times, "time") + (f" ({cost})" if cost else "")
        said = f"{said}, first {route(first, style, room // 2)}" if brief or is_warning else said
        detail = f"first: {_detail(first)}" if is_warning else _commonest(names, style, room)
    yield from cited(label or first.kind, style.cut(said, room), first, style, COLOURS[first.kind])
    if not brief:
        yield from labelled("", detail, style, most=3 if is_warning else 1)


def _detail(finding: Finding) -> str:
    if isinstance(finding, WarningFinding):
        return error_gist(finding.detail)
    if finding.error:
        return error_gist(finding.error)
    return "its process died" if finding.status == INTERRUPTED else ""


def _commonest(names: Counter[tuple[str, str]], style: Style, room: int) -> str:
    by_name: Counter[str] = Counter()
    for (_, name), times in names.items():
        by_name[name] += times
    if len(by_name) == 1:
        by_name = Counter({f"{lane}: {name}": times for (lane, name), times in names.items()})
    return text.as_many_as_fit([name + text.times(times) for name, times in by_name.most_common()], room, style)


def _last_step(ending: Step) -> Step | None:
    table = ending.table
    rows = [row for row in table.session_of[ending.row].rows if table.calls[row]]
    return Step(table, max(reversed(rows), key=table.starts.__getitem__)) if rows else None


def _is_own_child(step: Step) -> bool:
    parent = step.table.parent(step.row)
    return parent is not None and step.table.shapes[parent].lane == step.lane
