"""What an exception says about the work that it ended: a failure, a stop or neither, and where it came from."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from traceback import walk_tb
from types import CoroutineType, FrameType
from typing import Any

_CANCELLED = frozenset(("CancelledError", "Cancelled"))  # asyncio's, concurrent.futures' and trio's
_RECORDER = tuple(
    os.path.join(os.path.dirname(os.path.dirname(__file__)), name, "") for name in ("record", "capturing")
)
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def exit_status(error: SystemExit) -> int:
    """The status that Python exits with when `error` is not caught."""
    code = error.code
    return 0 if code is None else int(code) if isinstance(code, int) else 1


def leaves(error: Any) -> list[BaseException]:
    """The exceptions inside a group, at any depth, or else the exception itself."""
    # By name, since Python 3.10 has groups only from a package.
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


def failures(error: BaseException, control_flow: tuple[type[BaseException], ...]) -> list[BaseException]:
    """The exceptions in `error` that are failures. There are none if it only cancels work."""
    if isinstance(error, control_flow):
        return []
    return [
        leaf
        for leaf in leaves(error)
        if not (is_stop(leaf) or isinstance(leaf, (GeneratorExit, *control_flow)) or _is_clean_exit(leaf))
    ]


def _is_clean_exit(error: BaseException) -> bool:
    """Whether `error` asks for exit status 0. click and typer ask with an `Exit` of their own."""
    if isinstance(error, SystemExit):
        return exit_status(error) == 0
    return type(error).__name__ == "Exit" and getattr(error, "exit_code", None) == 0


def is_stop(error: BaseException | None) -> bool:
    """Whether `error` tells work to stop from outside: Ctrl-C, or the cancellation of a task."""
    return any(isinstance(leaf, KeyboardInterrupt) or type(leaf).__name__ in _CANCELLED for leaf in leaves(error))


def with_causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, the exception that was being handled when it was raised, and so on."""
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or link.__context__


def came_from_signal_handler(error: BaseException) -> bool:
    return has_signal_handler(walk_tb(error.__traceback__ and error.__traceback__.tb_next))


def has_signal_handler(frames: Iterable[tuple[FrameType, int]]) -> bool:
    """A handler is known by its code or, if it has unregistered itself, by being given the frame that it broke into."""
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    for frame, _ in frames:
        if any(frame.f_code is handler for handler in handlers):
            return True
        for value in list(frame.f_locals.values()):
            given = value[-1] if type(value) is tuple and value else value  # as in `lambda *_:`
            if given is not None and given is frame.f_back:
                return True
    return False


def loop_is_closing_a_generator() -> bool:
    """Whether this task is one that asyncio made to close an abandoned generator, and not the program's own."""
    try:
        task = sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        return False
    return task is not None and not isinstance(task.get_coro(), CoroutineType)


def raised_at(error: BaseException, leaf: BaseException) -> str | None:
    """The innermost line of the user's own code on the way to `leaf`, which is `error` or lies inside it."""
    places = list(walk_tb(error.__traceback__))
    if leaf is not error:
        places += walk_tb(leaf.__traceback__)
    # The code that opened the step is the user's, even if it is installed as a package.
    opener = places[0][0] if places else None
    while opener is not None and (_file(opener).startswith(_RECORDER) or _is_standard(opener)):
        opener = opener.f_back
    if opener is not None and opener is not places[0][0]:
        places.insert(0, (opener, opener.f_lineno))
    places = [place for place in places if not _file(place[0]).startswith(_RECORDER)]
    own = [
        (frame, line)
        for frame, line in places
        if not (_is_installed(frame) or _is_standard(frame)) or (opener and _package(frame) == _package(opener))
    ]
    if not places:
        return None
    frame, line = (own or places)[-1]
    return f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"


def _file(frame: FrameType) -> str:
    """The module's file, which generated and frozen code also has."""
    return str(frame.f_globals.get("__file__") or frame.f_code.co_filename)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_installed(frame: FrameType) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(_file(frame).split(os.sep))


def _is_standard(frame: FrameType) -> bool:
    return _file(frame).startswith((_STANDARD_LIBRARY, "<frozen ")) and not _is_installed(frame)
