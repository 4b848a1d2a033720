"""What a row notes for resume, under `_resume`."""

from collections.abc import Callable
from typing import Any

import msgspec

VERSION = 2
#: Names in `given`, besides those of arguments. `KEYWORD` comes before the name of one of the decorator's keywords.
RECEIVER, PARTIAL, KEYWORD = "self", "<partial>", "@"

#: Stands in `variables` for the function itself, since two functions can share a step's name.
CODE = "<code>"
#: Stands in `variables` for what the call's SDK clients log in with, which may be renewed between attempts.
CREDENTIALS = "<credentials>"
#: Starts the digest of a variable that could not be read in full. Such a digest holds only within one process.
UNREAD = "?"


def bare_name(variable: str) -> str:
    """`history` for `helper.history`, which is the variable `history` of a function that the step calls."""
    return variable.rpartition(".")[2]


class Notes(msgspec.Struct, omit_defaults=True):
    """Digests are as `DigestKey` describes. A row of log format 1 has no version."""

    version: int = 1
    #: The logger would have resumed, but the log was empty. So this row does not mean that the job started afresh.
    first_attempt: bool = False
    #: Why the result cannot be reused.
    blocked: str = ""
    #: In a reused row, the span id of the step that did the work.
    source: str = msgspec.field(default="", name="from")

    #: What the step was given, by name, as `Fingerprint.digests` gives it. For a `with` step that is its keywords.
    given: dict[str, str] = {}

    # A decorated call

    #: One digest of all that the call was given. None if the row is not of a decorated call.
    call: str | None = None
    #: The variables that the function takes from around it, when it was called.
    variables: dict[str, str] = {}
    #: Those of them that earlier steps had changed, as the program had set them.
    as_set: dict[str, str] = {}
    #: Those of them that changed during the call, as it left them. A client or the like has no digest here.
    changed: dict[str, str] = {}
    #: The names in `changed` that are more than a record of calls.
    changed_state: list[str] = []
    #: The order of the keys in the dicts that it was given.
    order: str = ""
    #: The names in `given` whose values changed during the call.
    changed_inputs: list[str] = []
    yields: bool = False
    rerun: bool = False
    #: The result, if `output` is not all of it. For a generator, a list with each item.
    packed: Any = None
    #: If the result is a part of one of `variables`: which, and its place among that one's parts.
    part_of: tuple[str, int] | None = None
    #: The checksum of `output` and `packed`.
    check: int | None = None
    #: The function returned a `future` or another `awaitable`, whose outcome is the result.
    returned: str = ""

    # A `with` step

    #: The fields that the row does not hold exactly.
    altered: list[str] = []

    # Only in log format 1

    receiver: str = ""
    #: The digest of a result that the return annotation rebuilds.
    result: str = ""

    def variable_as_set(self, name: str) -> str:
        return self.as_set.get(name) or self.variables[name]

    def rewritten(self, rewrite: Callable[[str], str]) -> "Notes":
        """A copy in which the function `rewrite` has replaced each digest."""
        return msgspec.structs.replace(
            self,
            call=self.call and rewrite(self.call),
            variables={name: rewrite(found) for name, found in self.variables.items()},
            as_set={name: rewrite(found) for name, found in self.as_set.items()},
            changed={name: rewrite(found) for name, found in self.changed.items()},
            order=rewrite(self.order),
            given={name: " ".join(map(rewrite, found.split(" "))) for name, found in self.given.items()},
        )

    def digests(self) -> list[str]:
        return [self.call or "", *self.given.values(), *self.variables.values(), *self.changed.values()]
