"""A model call's request and reply, as digests."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from runlane.engine.cache.packing import Ints


class Exchange(msgspec.Struct, array_like=True, gc=False):
    """Enough of a model call to place it in a thread, and to tell what is odd about it. 0 stands for none."""

    #: The digest of each message of the request, or None if the log does not hold the request.
    given: Ints | None = None
    has_system: bool = False
    #: The names of the tools that were offered, if the log shows them, and the digest of their definitions.
    offered: tuple[str, ...] | None = None
    tools: int = 0
    #: The digests of `Request.continues`, of the reply's id and of its message.
    continues: int = 0
    reply_id: int = 0
    #: The digest of a captured call's own id. Later calls name it by that, since a provider's ids may repeat.
    captured_id: int = 0
    reply: int = 0
    drops: tuple[int, int] | None = None
    finish: str | None = None
    #: The name and the `call_digest` of each tool call in the reply.
    asked: tuple[tuple[str, int], ...] = ()
    #: The name of the first of them whose arguments are not JSON.
    malformed: str | None = None
    #: For each result that the request ends with: its `wording.likeness`, and whether it reads as an error.
    answered: tuple[tuple[int, bool], ...] = ()
    #: A call continues one whose `keys` hold one of its `clues`. The surest clue is first.
    keys: tuple[int, ...] = ()
    clues: tuple[int, ...] = ()


def sought_in_own_session(rows: Iterable[int], exchanges: Mapping[int, Exchange]) -> Iterator[int]:
    """Those of one session's `rows`, in input order, whose surest clue is a key of an earlier one.

    Such a call continues none of another session, however alike the two conversations are.
    """
    keys: set[int] = set()
    for row in filter(exchanges.__contains__, rows):
        if not keys.isdisjoint(exchanges[row].clues[:1]):
            yield row
        keys.update(exchanges[row].keys)
