"""Joins markup, styles, scripts and data into one page that can load nothing from elsewhere."""

import re
import zlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from html import escape
from pathlib import Path

from runlane.model import jsontext
from runlane.views.html.bundle import bundle

_HERE = Path(__file__).parent
#: The folders of each view's scripts and styles, and a pack that it draws. A page with no such pack lacks the view.
_VIEWS = {"list": "runs", "run": "run/[^/]+", "chat": "run/[^/]+/chat", "diff": "compare/.*"}


def packed(value: object) -> str:
    """A pack as an offline page holds it. Base64 has no character that could end the element around it."""
    return b64encode(zlib.compress(jsontext.encode(value), 1)).decode()


def offline_page(title: str, packs: Mapping[str, str], home: str = "") -> str:
    """A page that holds its data: each pack's `packed` value, by its name.

    `home` is the address that the page opens on, such as `run=ID`. With none, that is the list of runs.
    """
    data = (
        f'<script type="application/octet-stream" data-name="{escape(name)}">{text}</script>'
        for name, text in packs.items()
    )
    left_out = tuple(view for view, name in _VIEWS.items() if not any(map(re.compile(name).fullmatch, packs)))
    return _page(f"{title} · runlane", f'data-home="{escape(home)}"', "'none'", data, left_out)


def served_page() -> str:
    """The page that asks the server it came from for its data."""
    return _page("runlane", "data-served", "'self'", ())


def framed(html: str, title: str) -> str:
    """A page for a notebook's cell, where it can reach nothing of the notebook."""
    return (
        f'<iframe sandbox="allow-scripts" title="{escape(title)}" srcdoc="{escape(html)}" '
        'style="width: 100%; height: 820px; border: 1px solid #8884; border-radius: 8px"></iframe>'
    )


def _page(title: str, attribute: str, may_connect: str, data: Iterable[str], left_out: tuple[str, ...] = ()) -> str:
    style, markup, script = _front_end(left_out)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; connect-src {may_connect}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            # A browser may look up the host of a link before it is clicked, and logged text chooses that host.
            '<meta http-equiv="x-dns-prefetch-control" content="off">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{style}</style>\n</head>\n<body {attribute}>",
            "<noscript><p>This page needs JavaScript. Save it, and open it in a browser.</p></noscript>",
            markup,
            *data,
            f'<script type="module">{script}</script>\n</body>\n</html>\n',
        ]
    )


@cache
def _front_end(left_out: tuple[str, ...]) -> tuple[str, str, str]:
    """The styles, the markup and the script of the views not `left_out`. A view's styles come after the common ones."""
    sheets = sorted(_HERE.glob("styles/*/*.css"), key=lambda path: (path.parent.name != "common", path))
    templates = (
        f'<template id="{path.stem}-markup">{_read(path)}</template>' for path in sorted(_HERE.glob("markup/*.html"))
    )
    script = bundle("shell/main.js", lambda path: _read(_HERE / "scripts" / path), left_out)
    return "".join(_read(each) for each in sheets if each.parent.name not in left_out), "\n".join(templates), script


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
