"""Loguru with `serialize=True`, which nests every field under `record`."""

from collections.abc import Iterator

from runlane.formats.rows import Records, Row, known, other
from runlane.formats.values import mapping, non_negative, string
from runlane.model import aliases

_ERROR_LEVEL = 40


def translate(records: Records, path: str) -> Iterator[Row]:
    for line, outer in records:
        record = mapping(outer, "record")
        if "time" not in record:
            yield other(outer, line)
            continue
        level, raised, text = mapping(record, "level"), mapping(record, "exception"), string(record.get("message"))
        exception = ": ".join(filter(None, (string(raised.get("type")), string(raised.get("value")))))
        failed = (non_negative(level.get("no")) or 0) >= _ERROR_LEVEL
        # What the caller bound is the row's own, as it would be with any other logger.
        bound = {
            f"extra_{key}" if key in aliases.TIME else key: value for key, value in mapping(record, "extra").items()
        }
        yield bound | known(
            ts=non_negative(mapping(record, "time").get("timestamp")),
            level=string(level.get("name")),
            msg=text,
            error=(exception or bound.get("error") or text or "error") if failed else None,
            exception=exception or None,
            logger=string(record.get("name")),
            source_line=line,
        )
