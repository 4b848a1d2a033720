"""Runs the demo and draws what it prints as docs/images/demo.svg: `uv run python tools/demo_picture.py`."""

import io
import os
import re
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

import runlane
from runlane.demo import run_demo

WIDTH = 90
PICTURE = Path(__file__).resolve().parent.parent / "docs" / "images" / "demo.svg"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        run_demo("runlane-demo")
        summary = runlane.load("runlane-demo").summary().render(WIDTH, colour=True)
        os.chdir(PICTURE.parent)
    console = Console(file=io.StringIO(), record=True, width=WIDTH)
    console.print(Text.from_ansi(summary), soft_wrap=True)
    svg = console.export_svg(title="runlane demo", unique_id="demo")
    # The picture must not fetch a font from anywhere.
    PICTURE.write_text(re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL), encoding="utf-8")


if __name__ == "__main__":
    main()
