"""Files behind URLs, through fsspec. Its drivers find credentials in the usual places, and no message repeats them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from runlane.model.errors import RunlaneError, import_extra, install_hint
from runlane.record.open_steps import hidden_rows, is_hidden_file_of
from runlane.secrets.masker import Masker
from runlane.sources.urls import PRIVATE_PARTS, public_name

_WILDCARD = re.compile(r"[*?[]")
#: These hold their own files, and so never begin a chain of URLs, as `zip://*::runs.zip` does.
_STORE = re.compile(r"(?:s3a?|gc?s|az|abfss?|https?|s?ftp)://")
_READ_AHEAD_BYTES = 1 << 20
_TAIL_BYTES = 4 << 20
_NEXT_STEP: dict[type, str] = {
    FileNotFoundError: "check the bucket and the path",
    PermissionError: "check the credentials in your environment or config files",
}


@contextmanager
def _reaching(url: str, doing: str = "read") -> Iterator[tuple[Any, str]]:
    """The file system and path behind `url`, with any failure there reported as ours."""
    fsspec = import_extra("fsspec", "remote")
    try:
        # fsspec takes any "::" for a chain of URLs, though a key may hold one.
        head = url.partition("::")[0] if _STORE.match(url) else url
        system, path = fsspec.url_to_fs(head)
        yield system, path if head == url else system._strip_protocol(url)
    except (RunlaneError, BrokenPipeError):
        raise
    except Exception as error:  # each driver has its own error types
        hint = _NEXT_STEP.get(type(error), "check the URL, the endpoint and the credentials")
        if isinstance(error, ImportError):
            hint = f"install its fsspec driver; for s3, {install_hint('remote')}"
        told = "not found" if isinstance(error, FileNotFoundError) else str(error) or type(error).__name__
        for private in re.findall(PRIVATE_PARTS, url):
            # A driver takes a password with a slash for a host and a path.
            for part in (private.strip("?@"), private.partition("/")[0]):
                told = told.replace(part, "")
        raise RunlaneError(
            f"cannot {doing}: {Masker().mask_text(re.sub(PRIVATE_PARTS, '', told))}", public_name(url), hint=hint
        ) from None


def url_identity(url: str) -> object:
    """A value that is equal for one file under each name of its driver, as `s3` and `s3a`."""
    with _reaching(url) as (system, _):
        return url if "http" in system.protocol else (type(system).__name__, url.partition("://")[2])


def list_url(url: str) -> list[tuple[str, str, int | None, bool, Sequence[str]]]:
    """For each file behind `url`: its public name, URL and size, whether it was named, and its hidden neighbours."""
    with _reaching(url) as (system, path):
        system.invalidate_cache()
        can_glob = "*" in public_name(url) if "http" in system.protocol else _WILDCARD.search(path)
        is_glob = can_glob and not system.exists(path)
        if not is_glob and _is_file(system, path, info := system.info(path), url.endswith("/")):
            return [(public_name(url), url, info["size"], True, _hidden_beside(system, path))]
        found = _globbed(system, path) if is_glob else system.find(path, detail=True)
        if is_glob:
            url, path = (_WILDCARD.split(each)[0].rpartition("/")[0] for each in (url, path))
        hidden: dict[str, list[str]] = defaultdict(list)
        files = []
        for name in sorted(found, key=lambda name: name.split("/")):
            folder, base = posixpath.split(name)
            inside = name[len(path.rstrip("/")) :]
            if is_glob and folder not in hidden:
                hidden[folder] = _hidden_beside(system, name)
            if base.startswith(".") and not is_glob:
                hidden[folder].append(base)
            elif "/." not in inside and base and found[name]["type"] == "file":
                whole = url.rstrip("/") + inside
                files.append((public_name(whole), whole, found[name]["size"], False, hidden[folder]))
        return list(files)


def _is_file(system: Any, path: str, info: dict[str, Any], has_slash: bool) -> bool:
    """A bucket may hold a key and a folder of one name. The folder is meant if the key is empty or a slash follows."""
    if info["type"] == "directory":
        return False
    if "http" in system.protocol or (info["size"] != 0 and not has_slash):
        return True
    return not _files_under(system, path)


def _files_under(system: Any, path: str) -> list[str]:
    """A console makes a folder as a key that ends in a slash, which is no file."""
    return [name for name in system.find(path) if not name.endswith("/") and name != path.rstrip("/")]


def _globbed(system: Any, pattern: str) -> dict[str, Any]:
    """What a pattern matches, with all that is in the folders that it matches."""
    found: dict[str, Any] = system.glob(pattern, detail=True)
    for name in [name for name, info in found.items() if info["type"] == "directory" and not pattern.endswith("**")]:
        found |= system.find(name, detail=True)
    return found


def _hidden_beside(system: Any, path: str) -> list[str]:
    if "http" in system.protocol:
        return []
    with suppress(OSError, NotImplementedError):  # a reader may be allowed one file but not its folder
        names = map(posixpath.basename, system.ls(posixpath.dirname(path), detail=False))
        return [name for name in names if name.startswith(".")]
    return []


def remote_open_rows(url: str, size: int, hidden: Sequence[str]) -> list[dict[str, Any]]:
    """The steps that a log's hidden files hold, less those that have ended since."""
    folder, _, log_name = url.rpartition("/")
    rows = []
    for name in hidden:
        if is_hidden_file_of(name, log_name):
            with _reaching(f"{folder}/{name}") as (system, path):
                rows += hidden_rows(system.cat_file(path))
    tail = read_url_range(url, max(0, size - _TAIL_BYTES), size) if rows else b""
    return [row for row in rows if b'"span_id":"%b"' % row["span_id"].encode() not in tail]


@contextmanager
def open_url(url: str) -> Iterator[BinaryIO]:
    with _reaching(url) as (system, path), system.open(path, "rb", block_size=_READ_AHEAD_BYTES) as file:
        yield file


def read_url_range(url: str, start: int, end: int) -> bytes:
    if start >= end:  # S3 answers an empty range with the whole object
        return b""
    with _reaching(url) as (system, path):
        data: bytes = system.cat_file(path, start=start, end=end)
    if len(data) != end - start:
        hint = "read it again; a web server has to support ranges"
        raise RunlaneError("the file changed while it was being read", public_name(url), hint=hint)
    return data


@contextmanager
def create_url(url: str) -> Iterator[BinaryIO]:
    """A file that is uploaded only once it is whole."""
    import tempfile

    with _reaching(url, "write") as (system, path), tempfile.TemporaryDirectory(prefix="runlane-") as folder:
        draft = os.path.join(folder, "draft")
        with open(draft, "wb") as file:
            yield file
        system.put_file(draft, path)


def remove_url(url: str) -> None:
    with _reaching(url, "delete") as (system, path), suppress(FileNotFoundError):
        system.rm_file(path)


def is_vacant_url(url: str) -> bool:
    with _reaching(url) as (system, path):
        system.invalidate_cache()
        return not _files_under(system, path)
