"""Which steps are running now."""

from functools import cache
from itertools import compress

from runlane.model.rules import RUNNING
from runlane.run.sessions import Session
from runlane.run.table import RunTable


def open_rows(table: RunTable) -> list[int]:
    """The rows that are running now. Some logs write a row as a step starts, and another as it ends."""
    running = [row for row in table.troubled if table.shapes[row].status == RUNNING]
    wanted = {table.text.id(row) for row in running} - {None}
    named = compress(range(len(table)), map(wanted.__contains__, table.text.ids())) if wanted else ()
    ended = {(table.session_of[row], table.text.id(row)) for row in named if table.shapes[row].status != RUNNING}

    @cache
    def last_of_tools(session: Session) -> dict[str | None, int]:
        return {table.shapes[row].tool: row for row in session.rows}

    def is_open(row: int) -> bool:
        session = table.session_of[row]
        if table.text.id(row) is not None and table.shapes[row].is_step:
            return (session, table.text.id(row)) not in ended
        if session.ending is not None and table.shapes[session.ending].status != RUNNING:
            return row > session.ending
        if table.text.id(row) is not None:
            return (session, table.text.id(row)) not in ended
        tool = table.shapes[row].tool
        return row == (last_of_tools(session)[tool] if tool else session.rows[-1])

    return list(filter(is_open, running))
