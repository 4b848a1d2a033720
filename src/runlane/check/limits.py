"""What a run must keep to, from keywords, flags or pyproject.toml."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from runlane.diagnose.warnings import WARNINGS
from runlane.engine.open.notices import nearest
from runlane.model.errors import RunlaneError
from runlane.model.times import seconds_of

_Amount = Annotated[float, msgspec.Meta(ge=0)]
_LISTS = ("forbid", "forbid_where", "forbid_tool", "require_tool", "ignore")


class Limits(msgspec.Struct, kw_only=True):
    #: In USD.
    max_cost: _Amount | None = None
    #: In seconds.
    max_duration: _Amount | None = None
    max_calls: Annotated[int, msgspec.Meta(ge=0)] | None = None
    #: Whether `max_cost` and `max_calls` are for each run, and not for the sum.
    per_run: bool = False
    #: Kinds of warning, and expressions that no row may meet.
    forbid: list[str] = []
    forbid_where: list[str] = []
    forbid_tool: list[str] = []
    require_tool: list[str] = []
    no_denials: bool = False
    no_errors: bool = False
    baseline: str | None = None
    #: These two are the terms of the comparison with the baseline.
    ignore: list[str] = []
    outputs: bool = False

    def __post_init__(self) -> None:
        for kind in self.forbid:
            if kind not in WARNINGS:
                raise RunlaneError(f'"{kind}" is not a kind of warning', hint=f"the kinds are {', '.join(WARNINGS)}")

    @classmethod
    def of(cls, given: Mapping[str, Any], file: str | None = None) -> "Limits":
        """Checked, so that a misspelt limit cannot let a run through."""
        values = {name.replace("-", "_"): value for name, value in given.items()}
        for name, value in values.items():
            if name not in cls.__struct_fields__:
                close = nearest(name, cls.__struct_fields__)
                hint = f"did you mean {close}?" if close else f"the limits are {', '.join(cls.__struct_fields__)}"
                raise RunlaneError(f'"{name}" is not a limit', file, hint=hint)
            if name in _LISTS and isinstance(value, str):
                values[name] = [value]
            elif isinstance(value, os.PathLike):
                values[name] = os.fspath(value)
            elif name == "max_duration" and isinstance(value, str):
                values[name] = seconds_of(value, file)
        try:
            return msgspec.convert(values, cls)
        except msgspec.ValidationError as error:
            raise RunlaneError(f"a limit has the wrong value: {error}", file) from None
