"""The one error and the one warning that runlane gives its users."""

from importlib import import_module
from types import ModuleType


class RunlaneError(Exception):
    """The job could not be done: where, why, and what to try next."""

    def __init__(self, cause: str, file: str | None = None, line: int | None = None, hint: str | None = None) -> None:
        super().__init__(cause, file, line, hint)
        self.cause, self.file, self.line, self.hint = cause, file, line, hint

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message}\n  hint: {self.hint}" if self.hint else message


class RunlaneWarning(UserWarning):
    """The job was done, but something about the input deserves a look."""


def install_hint(extra: str) -> str:
    return f'in your clone of runlane, run: pip install ".[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise RunlaneError(f"this needs {module}, which is not installed", hint=install_hint(extra)) from error
