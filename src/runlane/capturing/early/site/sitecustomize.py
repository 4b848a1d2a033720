"""Python imports this as it starts, because PYTHONPATH or `runlane_capture.pth` has put this folder on its path."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
# The two may name the folders of different installs, and only one must start.
_ending = os.path.join("capturing", "early", "site")
sys.path[:] = [entry for entry in sys.path if not os.path.normpath(entry).endswith(_ending)]


def _load_tap() -> object:
    from runlane.capturing.tap import load_tap

    return load_tap()


def _record_crash() -> None:
    from runlane.capturing.process import record_crash

    record_crash()


try:
    # This Python may not have runlane, so the one package that is needed is named by its folder. `from PACKAGE import
    # MODULE` would import runlane itself, unless that module is loaded already.
    _package = sys.modules["runlane.capturing.early"] = type(sys)("runlane.capturing.early")
    _package.__path__ = [os.path.dirname(_here)]
    from runlane.capturing.early.state import VARIABLE  # noqa: I001
    from runlane.capturing.early.start import start

    start(os.environ.get(VARIABLE), _load_tap, _record_crash)
finally:
    # Make way for the program's own. If it has none, Python ignores the ImportError, as it would have anyway.
    del sys.modules["sitecustomize"]
    import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
