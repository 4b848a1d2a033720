"""What every process of a captured run is told."""

import msgspec


class Replay(msgspec.Struct, omit_defaults=True):
    #: Send each request that has no successful recorded equal.
    live: bool = False
    #: Send every request from this one on, counted from 1.
    live_from: int | None = None
    #: Regular expressions for text that may differ between equal requests.
    ignore: list[str] = []
    #: The program need not make every recorded request.
    allow_fewer: bool = False

    @property
    def may_send(self) -> bool:
        return self.live or self.live_from is not None


class ProcessSettings(msgspec.Struct, omit_defaults=True):
    """`early.state` reads its JSON too, and takes a key that is there for one that is set."""

    #: Where the logs go, and the temporary folder that `Shared` keeps.
    folder: str
    shared: str
    run_id: str
    #: The step that stands for the whole command, and the step of TRACEPARENT that it was itself started under.
    root_id: str
    outer_id: str | None = None
    #: The process that has started the run.
    pid: int = 0
    tags: dict[str, str] = {}
    max_usd: float | None = None
    max_calls: int | None = None
    prices: dict[str, dict[str, float]] = {}
    replay: Replay | None = None

    @property
    def has_limit(self) -> bool:
        return self.max_usd is not None or self.max_calls is not None
