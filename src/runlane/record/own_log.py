"""Reads back the log that a recorder writes to, for resume and for guards."""

from collections.abc import Iterator

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.record.logfile import LogFile
from runlane.record.open_steps import Row, open_rows


def read_own_log(log: LogFile) -> Iterator[tuple[int | None, Row | bytes]]:
    """Each line's number, with its row or, if it is damaged, its bytes. Open steps follow, without a number."""
    if not log.regular:
        return
    size, still_open = open_rows(log.path)
    try:
        with open(log.path, "rb") as file:
            position = 0
            for number, line in enumerate(file, 1):
                if size is not None and position >= size:
                    break
                position += len(line)
                yield from ((number, row) for row in _rows_on(line))
    except FileNotFoundError:
        return  # it was rotated away, and the next row starts a new one
    except OSError as error:
        raise RunlaneError(f"cannot read the log: {error.strerror}", log.path, hint="check its permissions") from None
    yield from ((None, row) for row in still_open)


def _rows_on(line: bytes) -> list[Row | bytes]:
    if not line.strip():
        return []
    try:
        if type(row := jsontext.parse(line)) is dict:
            return [row]
    except (ValueError, RecursionError):
        pass
    try:
        whole, fault = jsontext.salvage(line)
    except RunlaneError:
        return [line]
    return [*[line] * bool(fault), *map(jsontext.parse, whole)]
