"""Whether a call's result can be rebuilt from the log, and rebuilding it. Nothing is ever unpickled."""

import sys
from collections.abc import Callable
from functools import cached_property
from inspect import unwrap
from typing import Any, get_args, get_type_hints

import msgspec

from runlane.record.resume.fingerprint import Incomparable, fingerprint


class NotRestorable(Exception):
    """Its message says why the log cannot give the result back exactly."""


class ResultType:
    """A function's return annotation. A generator's result is the list of what it yields."""

    def __init__(self, function: Callable[..., Any], yields: bool) -> None:
        self._function, self._yields = function, yields

    @cached_property
    def _annotation(self) -> Any:
        declared = getattr(self._function, "__annotations__", {}).get("return")
        if declared is None:
            raise NotRestorable("JSON cannot hold its result as it is, and the function has no return annotation")

        def only_return() -> None: ...  # so that a parameter's unresolvable annotation does not matter

        only_return.__annotations__ = {"return": declared}

        annotation = get_type_hints(only_return, getattr(unwrap(self._function), "__globals__", {}))["return"]
        return list[get_args(annotation)[0]] if self._yields else annotation  # type: ignore[misc]

    def vouch_for(self, result: Any, logged: Any) -> str:
        """The fingerprint of `result`, once it is shown to come back from `logged`."""
        try:
            expected = fingerprint(result)
        except Incomparable as error:
            raise NotRestorable(f"its result cannot be recorded: {error}") from None
        self.restore(logged, expected)
        return expected

    def restore(self, logged: Any, expected: str) -> Any:
        try:
            result = _decode(msgspec.json.encode(logged), self._annotation)
            if fingerprint(result) == expected:
                return result
        except NotRestorable:
            raise
        except Exception as error:
            raise NotRestorable(f"its return annotation cannot rebuild its result ({type(error).__name__})") from None
        raise NotRestorable("its return annotation rebuilds something other than its result")


def _decode(data: bytes, annotation: Any) -> Any:
    return msgspec.json.decode(data, type=annotation, dec_hook=_decode_other)


def _decode_other(kind: Any, value: Any) -> Any:
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(value))
    if kind.__module__ == "numpy":
        return sys.modules["numpy"].array(value) if isinstance(value, list) else kind(value)
    if kind.__module__.partition(".")[0] == "pathlib":
        return kind(value)
    raise NotImplementedError
