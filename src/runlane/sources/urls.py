"""Telling a URL from a path, and showing one without its secrets."""

import re
import sys

PRIVATE_PARTS = r"(?<=://)(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]*)@|\?\S*=\S*|\?[\w%-]{8,}(?!\S)"

_URL = re.compile(r"[A-Za-z][\w+.:-]+://")


def is_url(store: object) -> bool:
    return isinstance(store, str) and _URL.match(store) is not None


def without_file_scheme(path: str) -> str:
    """A `file://` URL is a local path, and must be known for the same file as that path."""
    before_drive = "(?:/(?=[A-Za-z]:))?" if sys.platform == "win32" else ""
    return re.sub(f"^(?:file|local)://{before_drive}", "", path)


def public_name(text: str) -> str:
    """`text` without the user, password and query of any URL in it."""
    return re.sub(PRIVATE_PARTS, "", text) if "://" in text else text
