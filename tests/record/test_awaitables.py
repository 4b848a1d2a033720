import asyncio
import contextlib
import functools

import pytest


async def work(log, fails):
    await asyncio.sleep(0)
    log.event("inside")
    if fails:
        raise ValueError("late")
    return (1, 2)


class Client:
    async def __call__(self, log, fails):
        return await work(log, fails)


class Request:
    """Can be awaited or entered, as an HTTP library's request can."""

    def __init__(self, log, fails):
        self._work = functools.partial(work, log, fails)

    def __await__(self):
        return self._work().__await__()

    async def __aenter__(self):
        return await self._work()

    async def __aexit__(self, *error): ...


CALLABLES = {
    "partial of an object": functools.partial(Client()),
    "lambda": lambda log, fails: work(log, fails),
    "task": lambda log, fails: asyncio.create_task(work(log, fails)),
    "other awaitable": lambda log, fails: Request(log, fails),
}


@pytest.mark.parametrize("function", CALLABLES.values(), ids=CALLABLES)
def test_the_outcome_of_an_awaitable_is_recorded_and_reused(attempt, rows, function):
    async def job():
        with attempt() as log:
            step = log.step("work")(function)
            assert await step(log, False) == (1, 2)
            with pytest.raises(ValueError, match="late"):
                await step(log, True)

    for _ in range(2):
        asyncio.run(job())
    steps = [row for row in rows() if row.get("name") == "work"]
    assert [(row.get("output"), row.get("error")) for row in steps] == [([1, 2], None), (None, "ValueError: late")] * 2
    inside = [row["parent_span_id"] for row in rows() if row.get("kind") == "inside"]
    assert inside == [row["span_id"] for row in steps if not row.get("reused")]
    assert len(inside) == 3


def test_an_awaitable_can_still_be_entered(log, rows):
    async def job():
        request = log.step("get")(lambda: Request(log, False))()
        assert isinstance(request, Request)
        async with request as reply:
            return reply

    assert asyncio.run(job()) == (1, 2)
    assert [row["output"] for row in rows() if row.get("name") == "get"] == [[1, 2]]


def test_a_coroutine_that_is_cancelled_before_it_starts_leaves_no_step_open(log, rows):
    async def job():
        task = asyncio.create_task(log.step("work")(lambda: work(log, False))())
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(job())
    assert [row["status"] for row in rows() if row.get("name") == "work"] == ["cancelled"]
