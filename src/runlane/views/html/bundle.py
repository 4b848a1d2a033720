"""Joins ES modules into one script, since modules in one file cannot import each other."""

import posixpath
import re
from collections.abc import Callable, Collection
from graphlib import TopologicalSorter

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(\.[^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:const|class|function\*?|async function\*?) ([\w$]+))", re.MULTILINE)
_OTHER_FORM = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
#: Indents, and comments on lines of their own, are a third of the scripts. No string may span lines.
_FOR_READERS = re.compile(r"^ *(?://.*|/\*(?:[^*]|\*(?!/))*\*/)?\n|^ +", re.MULTILINE)


def bundle(entry: str, read: Callable[[str], str], left_out: Collection[str] = ()) -> str:
    """The module at the path `entry`, after all that it needs. Each module keeps a scope of its own.

    A module may use `import { a, b as c } from "./x.js"`, and `export` before a const, class or function.
    Any other form, and a cycle of imports, is a ValueError. A module in a folder of `left_out` is empty, so what is
    imported from there is undefined.
    """
    sources: dict[str, str] = {}
    needs: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path] = "" if posixpath.dirname(path) in left_out else read(path)
            needs[path] = [_beside(path, target) for _, target in _IMPORT.findall(sources[path])]
            waiting += needs[path]
    ordered = TopologicalSorter(needs).static_order()
    return "const $modules = {};\n" + "".join(_scoped(path, sources[path]) for path in ordered)


def _scoped(path: str, source: str) -> str:
    def taken(found: re.Match[str]) -> str:
        return f'const {found[1].replace(" as ", ": ")} = $modules["{_beside(path, found[2])}"];\n'

    exported = ", ".join(name for _, name in _EXPORT.findall(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(taken, source))
    if other := _OTHER_FORM.search(body):
        raise ValueError(f"{path}: this form of import or export cannot be joined: {other[0]}")
    return f'$modules["{path}"] = (() => {{\n{_FOR_READERS.sub("", body)}return {{ {exported} }};\n}})();\n'


def _beside(path: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
