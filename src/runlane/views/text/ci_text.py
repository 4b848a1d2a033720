"""Keeping logged text from acting as a command in a CI log, or as markup in a pull request."""

import re
from collections.abc import Sequence

# GitHub obeys a line that begins with `::`. It, Azure and TeamCity obey `##[`, `##vso[` and the like anywhere.
_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#\w*\[)")


def inert(line: str) -> str:
    if "::" not in line and "##" not in line:
        return line
    return _COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", line)


def fenced(lines: Sequence[str], language: str = "text") -> list[str]:
    """A Markdown code block that nothing in `lines` can close."""
    fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`{3,}", line))])
    return [fence + language, *lines, fence]
