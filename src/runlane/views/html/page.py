"""Joins markup, styles, scripts and data into one file that can load nothing else."""

import os
import re
import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape

from runlane.model import jsontext

_MODULE_SYNTAX = re.compile(r"^import [^;]+;\n|^export ", re.MULTILINE)


def packed(value: object) -> str:
    """A value as the page holds it. Base64 has no character that could end the element around it."""
    return b64encode(zlib.compress(jsontext.encode(value), 1)).decode()


def page(name: str, title: str, styles: Sequence[str], scripts: Sequence[str], data: Iterable[str]) -> str:
    """The page whose body is `name`.html. Each script is listed after those that it imports."""
    style = "".join(_source("styles", f"{each}.css") for each in styles)
    # Modules cannot import each other inside one file, so they become one, and share their top-level names.
    script = "".join(_MODULE_SYNTAX.sub("", _source("scripts", f"{each}.js")) for each in scripts)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)} · runlane</title>\n<style>{style}</style>\n</head>\n<body>",
            "<noscript><p>This page needs JavaScript. Save it, and open it in a browser.</p></noscript>",
            _source(f"{name}.html"),
            *(f'<script type="application/octet-stream">{each}</script>' for each in data),
            f'<script type="module">{script}</script>\n</body>\n</html>\n',
        ]
    )


def framed(html: str, title: str) -> str:
    """A page for a notebook's cell, where it can reach nothing of the notebook."""
    return (
        f'<iframe sandbox="allow-scripts" title="{escape(title)}" srcdoc="{escape(html)}" '
        'style="width: 100%; height: 820px; border: 1px solid #8884; border-radius: 8px"></iframe>'
    )


def _source(*path: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), *path), encoding="utf-8") as file:
        return file.read()


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
