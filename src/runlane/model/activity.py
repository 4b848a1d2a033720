"""When a lane was busy."""

import msgspec


class Activity(msgspec.Struct):
    lane: str
    events: int = 0
    start_ns: int | None = None
    end_ns: int | None = None
    #: For each status other than ok, when its rows ended. A row with no time gives None.
    marks: dict[str, list[int | None]] = {}

    def add(self, other: "Activity") -> None:
        self.events += other.events
        if other.start_ns is not None and other.end_ns is not None:
            self.start_ns = other.start_ns if self.start_ns is None else min(self.start_ns, other.start_ns)
            self.end_ns = other.end_ns if self.end_ns is None else max(self.end_ns, other.end_ns)
        for status, times in other.marks.items():
            self.marks.setdefault(status, []).extend(times)
