"""Inspect's `.eval` files: ZIP archives with a JSON document for the header and for each sample."""

import sys
from collections.abc import Iterator
from typing import BinaryIO

from runlane.formats.values import Record, mapping
from runlane.model import jsontext
from runlane.model.errors import RunlaneError

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # newer archives are compressed with Zstandard

#: An eval that has not ended has only the second.
_HEADERS = ("header.json", "_journal/start.json")


def documents(stream: BinaryIO, name: str) -> Iterator[tuple[int, Record]]:
    """The header and then each sample, numbered from 1."""
    try:
        with zipfile.ZipFile(stream) as archive:
            members = dict.fromkeys(archive.namelist())  # a member that was written again is listed twice
            header = next((member for member in _HEADERS if member in members), None)
            if header is None:
                hint = "unpack it; the only archives that runlane reads are Inspect's .eval files"
                raise RunlaneError("this ZIP archive is not an Inspect log", name, hint=hint)
            samples = [member for member in members if member.startswith("samples/") and member.endswith(".json")]
            for number, member in enumerate([header, *samples], 1):
                yield number, mapping(jsontext.parse(archive.read(member)))
    except RunlaneError:
        raise
    except Exception as error:  # each codec has its own error type
        hint = "if Inspect is still writing it, try again; otherwise fetch a whole copy"
        raise RunlaneError(f"cannot read this archive: {error}", name, hint=hint) from error
