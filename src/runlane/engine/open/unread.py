"""The logs in a folder that could not be read at all."""

from collections.abc import Iterator

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import EMPTY, JSON_NAME, names_document


def unread_logs(inputs: Inputs) -> Iterator[tuple[str, str]]:
    """Each skipped file that is named as a log and holds no row, with the reason. Data and settings are not such."""
    read = {log.source.path for log in inputs.logs}
    for source in inputs.sources:
        if source.path not in read and JSON_NAME.search(source.name):
            found = inputs.options.preparer(inputs.scratch).prepare(msgspec.structs.replace(source, named=True))
            if found.unfit == EMPTY or (found.unfit and not names_document(source.name)):
                yield source.name, found.unfit
