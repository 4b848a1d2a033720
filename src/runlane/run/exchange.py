"""A model call's request and reply, as digests."""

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

    def links(self) -> tuple[int, ...]:
        """Every digest by which this call may be found to continue or repeat another, or another this one."""
        return *self.keys, *self.clues, *filter(None, (self.continues, self.reply_id, self.captured_id))
