import asyncio
import contextlib
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from runlane import carry


def leaf(log, name):
    with log.step(name):
        pass


def test_the_decorator_records_arguments_and_results(log, rows):
    class Agent:
        @log.step("method", model="m")
        def ask(self, q, n=2):
            return q * n

    @log.step
    async def coroutine(x):
        return x

    @log.step("generator")
    def generator(n):
        got = yield 1
        yield got
        return "end"

    @log.step("stream")
    async def stream():
        yield "a"
        yield "b"

    async def main():
        return await coroutine(1), [item async for item in stream()]

    assert Agent().ask("a") == "aa"
    assert asyncio.run(main()) == (1, ["a", "b"])
    items = generator(5)
    assert (next(items), items.send(7)) == (1, 7)
    with pytest.raises(StopIteration, match="end"):
        next(items)
    assert [(row["name"], row["args"], row["output"]) for row in rows()] == [
        ("method", {"q": "a", "n": 2}, "aa"),
        ("coroutine", {"x": 1}, 1),
        ("stream", {}, ["a", "b"]),
        ("generator", {"n": 5}, [1, 7]),
    ]


def test_asyncio_tasks_keep_their_parents(log, parents):
    async def job(name, delay):
        async with log.step(name):
            await asyncio.sleep(delay)
            log.event(f"in_{name}")

    async def main():
        async with log.step("fan"):
            await asyncio.gather(job("a", 0.01), job("b", 0))
            late = asyncio.create_task(job("late", 0))
        await late

    asyncio.run(main())
    assert dict(parents()) == {
        "fan": "",
        "a": "fan",
        "b": "fan",
        "late": "fan",
        "in_a": "a",
        "in_b": "b",
        "in_late": "late",
    }


def test_carry_gives_pool_threads_the_parent_and_leaves_none_behind(log, parents):
    with ThreadPoolExecutor(2) as pool:
        for fan in ("fan", "fan2"):
            with log.step(fan):
                list(pool.map(carry(leaf), [log] * 4, ["job"] * 4))
        pool.submit(leaf, log, "alone").result()
    assert parents() == [("alone", ""), ("fan", ""), ("fan2", ""), *[("job", "fan")] * 4, *[("job", "fan2")] * 4]


@pytest.mark.parametrize("decorated", [False, True])
def test_a_paused_generator_adopts_nobody(log, parents, decorated):
    def pages():
        with contextlib.nullcontext() if decorated else log.step("pages"):
            for _ in range(3):
                leaf(log, "fetch")
                yield

    with log.step("outer"):
        items = log.step("pages")(pages)() if decorated else pages()
        next(items)
        leaf(log, "between")
        with log.step("consume"):
            next(items)
            leaf(log, "after")
        list(items)
        leaf(log, "last")
    assert sorted(set(parents())) == [
        *[("after", "consume"), ("between", "outer"), ("consume", "outer"), ("fetch", "pages")],
        *[("last", "outer"), ("outer", ""), ("pages", "outer")],
    ]


def test_a_step_in_a_context_manager_is_the_parent_of_its_body(log, parents):
    @contextlib.contextmanager
    def phase():
        with log.step("phase"):
            yield

    def pages():
        with phase():
            leaf(log, "inside")
            yield

    with phase():
        leaf(log, "body")
    for _ in pages():
        leaf(log, "consumer")
    assert dict(parents()) == {"phase": "", "body": "phase", "inside": "phase", "consumer": ""}


@pytest.mark.parametrize("decorated", [False, True])
def test_an_async_generator_nests_its_own_tasks_and_can_be_closed_from_another(log, parents, rows, decorated):
    async def job(name):
        leaf(log, name)

    async def stream():
        with contextlib.nullcontext() if decorated else log.step("stream"):
            task, thread = (job, leaf) if decorated else (carry(job), carry(leaf))
            while True:
                await asyncio.gather(task("gathered"), asyncio.to_thread(thread, log, "threaded"))
                yield

    async def main():
        items = log.step("stream")(stream)() if decorated else stream()
        await anext(items)
        leaf(log, "paused")
        await asyncio.gather(job("awaited"))
        background = asyncio.create_task(job("background"))
        await anext(items)
        await background
        await asyncio.ensure_future(items.aclose())
        leaf(log, "next")

    asyncio.run(main())
    assert {pair for pair in parents() if pair[1]} == {("gathered", "stream"), ("threaded", "stream")}
    assert [row["status"] for row in rows() if row["name"] == "stream"] == ["cancelled"]


def test_breaking_out_of_an_async_generator_ends_its_step_quietly(run, parents):
    done = run("""
        import asyncio
        log = runlane.StepLogger(path)
        async def stream():
            async with log.step("stream"):
                yield
        @log.step("decorated")
        async def decorated():
            try:
                yield
            finally:
                await asyncio.sleep(0)
        kept = decorated()
        async def main():
            for items in (stream(), decorated(), kept):
                async for _ in items:
                    break
            with log.step("after"):
                pass
        asyncio.run(main())
    """)
    assert done.stderr == ""
    assert parents() == [("after", ""), ("decorated", ""), ("decorated", ""), ("stream", "")]


def test_cancellation_ends_the_step_and_propagates(log, rows):
    @log.step("slow")
    async def slow():
        await asyncio.sleep(10)

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(slow(), 0.01))
    [row] = rows()
    assert row["status"] == "cancelled"
    assert "error" not in row


def test_a_child_process_nests_through_traceparent(log, path, parents):
    child = f"import runlane\nwith runlane.StepLogger({str(path)!r}).step('child'): pass"
    with log.step("spawn") as step:
        subprocess.run([sys.executable, "-c", child], env=step.env(), check=True)
    assert parents() == [("child", "spawn"), ("spawn", "")]


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_carry_works_in_a_process_pool(path, parents, method):
    script = path.with_name("job.py")
    script.write_text(f"""
import multiprocessing, runlane
from concurrent.futures import ProcessPoolExecutor
log = runlane.StepLogger({str(path)!r})
@log.step("job")
def job(n): return n * 2
if __name__ == "__main__":
    with ProcessPoolExecutor(2, multiprocessing.get_context({method!r})) as pool:
        for name in ("first", "second"):
            with log.step(name):
                assert list(pool.map(runlane.carry(job), [1, 2])) == [2, 4]
""")
    subprocess.run([sys.executable, script], check=True)
    assert parents() == [("first", ""), *[("job", "first")] * 2, *[("job", "second")] * 2, ("second", "")]
