"""Has a function called with a module once the program has imported that module."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


def after_import(patches: Mapping[str, Callable[[Any], None]]) -> None:
    """Call each of `patches` with the module of its name: now, or when that is imported."""
    sys.meta_path.insert(0, _Finder(patches))
    for name, patch in patches.items():
        if name in sys.modules:
            _apply(patch, sys.modules[name])


def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
    """Where Python would import a module from, or None."""
    finders = [each for each in sys.meta_path if hasattr(each, "find_spec") and not isinstance(each, _Finder)]
    return next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)


def _apply(patch: Callable[[Any], None], module: Any) -> None:
    try:  # noqa: SIM105 (importing contextlib would slow every start)
        patch(module)
    except AttributeError:
        pass  # a module of the program's own, with the same name


class _Finder:
    def __init__(self, patches: Mapping[str, Callable[[Any], None]]) -> None:
        self._patches = patches
        self._finding: set[str] = set()  # another tool's finder may ask all the finders again

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._patches or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = find_spec(name, path, target)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self._patches[name])
        return spec


class _Loader:
    def __init__(self, loader: Any, patch: Callable[[Any], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _apply(self._patch, module)
