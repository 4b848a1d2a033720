"""A call is reused only if it is shown to be the same, runs if it is plainly another, and raises otherwise."""

import collections
import contextlib
import dataclasses
import datetime
import enum
import functools
import io
import json
import random
import sqlite3
import sys
import threading
import time
import types
import typing
import uuid
import zoneinfo
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from xml.etree.ElementTree import fromstring

import msgspec
import numpy
import pytest

from runlane import ResumeError, RunlaneWarning, StepLogger

pytestmark = pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")


@pytest.fixture
def outcome(attempt):
    """What becomes of one call in a new attempt: it `ran`, was `reused`, or `raised`."""

    def call(*args, act=None, **options):
        ran = []
        try:
            with attempt() as log:
                log.step("work", **options)(lambda *args: ran.append(1) or (act and act(*args)))(*args)
        except ResumeError:
            return "raised"
        return "ran" if ran else "reused"

    return call


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def method(self): ...


class Slotted:
    __slots__ = ("__name",)

    def __init__(self, name):
        self.__name = name


class Text(str):
    def __str__(self):
        return "text"


class Tagged(dict):
    def __init__(self, tag):
        self.tag = tag


class Shelf(Mapping):
    reads = 0

    def __getitem__(self, key):
        Shelf.reads += 1

    def __iter__(self):
        Shelf.reads += 1
        return iter("ab")

    def __len__(self):
        return 2


def sql_row(name):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select ? as name", [name]).fetchone()


READABLE = {
    "row": sql_row,
    "element": lambda name: fromstring(f"<a><b>{name}</b></a>"),
    "private": lambda name: Plain(_customer=Plain(name=name)),
    "deep": lambda name: functools.reduce(lambda inner, _: Plain(inner=inner), range(9), name),
    "slots": Slotted,
    "with a lock": lambda name: Plain(name=name, lock=threading.Lock()),
    "str subclass": Text,
    "dict subclass": Tagged,
    "order": lambda name: collections.OrderedDict.fromkeys(sorted("ab", reverse=name == "bob")),
    "objects in a set": lambda name: {Plain(name=name, _n=n) for n in range(5)},
    "lambda": {"alice": lambda: "alice", "bob": lambda: "bob"}.get,
    "closure": lambda name: (lambda names: lambda: names)([name]),
    "partial": lambda name: functools.partial(print, name),
    "method": lambda name: Plain(name=name).method,
    "built-in method": lambda name: {"name": name}.get,
    "exception": lambda name: OSError(2, "gone", name),
    "array": lambda name: numpy.array([0] * 2000 + [len(name)] + [0] * 2000),
    "generator of numbers": lambda name: random.Random(name),
}


@pytest.mark.parametrize("make", READABLE.values(), ids=READABLE)
def test_an_argument_that_can_be_read_tells_calls_apart(outcome, make):
    assert [outcome(make(name)) for name in ("alice", "bob", "alice", "bob")] == ["ran", "ran", "reused", "reused"]


UNREADABLE = {
    "object": object,
    "iterator": lambda: iter([1]),
    "file": io.StringIO,
    "subclass of a C type": type("Local", (threading.local,), {}),
    "inside an object": lambda: Plain(started=time.time(), _file=io.StringIO()),
    "lazy mapping": Shelf,
    "too many items": lambda: Plain(index=dict.fromkeys(range(100_001))),
    "too many bytes": lambda: numpy.zeros(2**23),
}


@pytest.mark.parametrize("make", UNREADABLE.values(), ids=UNREADABLE)
def test_what_cannot_be_read_is_never_taken_as_equal_but_the_other_arguments_still_count(outcome, make):
    assert [outcome(make(), 1), outcome(make(), 1), outcome(make(), 2)] == ["ran", "raised", "ran"]


def test_a_difference_in_private_attributes_or_in_a_class_s_module_is_a_doubt(outcome):
    assert [outcome(Plain(name="a", _at=at)) for at in (1, 2, 1)] == ["ran", "raised", "reused"]
    assert outcome(type("Plain", (Plain,), {"__module__": "other"})(name="a", _at=1)) == "raised"


def test_the_hint_can_be_followed_on_the_same_log(attempt):
    def pay(database, order):
        return random.random()

    first = attempt().step("pay")(pay)(io.StringIO(), 1)
    with pytest.raises(ResumeError, match='ignore_args="database"'):
        attempt().step("pay")(pay)(io.StringIO(), 1)
    assert attempt().step("pay", ignore_args="database")(pay)(io.StringIO(), 1) == first


def test_the_decorator_s_keywords_count(outcome):
    assert [outcome(model=model) for model in ("small", "large", "small")] == ["ran", "ran", "reused"]


def test_what_a_callable_is_bound_to_counts(attempt):
    for name in ("alice", "bob"):
        assert attempt().step("partial")(functools.partial(str.upper, name))() == name.upper()
    assert attempt().step("method")("alice".upper)() == "ALICE"
    with pytest.raises(ResumeError, match="`self`"):
        attempt().step("method")("bob".upper)()


def test_a_sentinel_default_is_no_obstacle(attempt):
    missing = object()
    assert len({attempt().step("draw")(lambda limit=missing: random.random())() for _ in range(2)}) == 1


CHANGES = {
    "list": (list, lambda items: items.append(1)),
    "nested": (lambda: ({"a": set()},), lambda value: value[0]["a"].add(1)),
    "private attribute": (lambda: Plain(a=1), lambda value: setattr(value, "_b", 1)),
    "array": (lambda: numpy.zeros(3), lambda array: array.fill(1)),
    "bytes": (bytearray, lambda data: data.append(1)),
    "element": (lambda: fromstring("<a/>"), lambda node: node.set("k", "v")),
    "random": (lambda: random.Random(1), lambda chance: chance.random()),
    "callback": (lambda: [].append, lambda add: add(1)),
}


@pytest.mark.parametrize(("make", "change"), CHANGES.values(), ids=CHANGES)
def test_a_step_that_changed_its_argument_is_not_reused(attempt, make, change):
    with pytest.warns(RunlaneWarning, match="it changes `value`"):
        attempt().step("work")(lambda value: change(value))(make())
    with pytest.raises(ResumeError, match="`value` changed while it ran"):
        attempt().step("work")(lambda value: change(value))(make())


def test_recording_loads_nothing_lazy_and_asks_for_a_repr_once(log, rows):
    calls = []

    class Lazy:
        def __array__(self):
            calls.append("array")

    class Proxy:
        __class__ = property(lambda self: calls.append("class"))
        content = property(lambda self: calls.append("property"))

        def __repr__(self):
            calls.append("repr")
            return "proxy"

    proxy, Shelf.reads = Proxy(), 0
    log.step("work")(lambda *args: None)(Lazy(), Shelf(), proxy, {proxy}, Plain(inner=[Lazy(), Shelf(), proxy]))
    assert (calls, Shelf.reads) == (["repr"], 0)
    assert rows()[0]["args"]["args"][:4] == ["<Lazy>", "<Shelf>", "proxy", ["proxy"]]


def test_a_dask_array_is_not_computed(outcome):
    computed = []
    array = pytest.importorskip("dask.array").ones(4).map_blocks(computed.append, meta=numpy.ones(0))
    assert ([outcome(array), outcome(array)], computed) == (["ran", "raised"], [])


# Outer variables


def mail(log, users, fails=(), holder=lambda user: user):
    got, ran = {}, []
    for user in users:
        held = holder(user)

        @log.step("inbox")
        def inbox():
            ran.append(user := str(held))  # noqa: B023
            if any(name in user for name in fails):
                raise TimeoutError
            return user

        with contextlib.suppress(TimeoutError):
            got[user] = inbox()
    return got, ran


@pytest.mark.parametrize("holder", [str, lambda user: {"user": [user]}], ids=["text", "dict"])
def test_a_variable_that_varied_tells_calls_apart_along_a_chain(attempt, holder):
    mail(attempt(), ["ann", "bob"], ["ann"], holder)
    for users, new in [(["cy", "ann", "bob"], ["cy", "ann"]), (["bob", "ann", "cy"], [])]:
        got, ran = mail(attempt(), users, holder=holder)
        assert (got, ran) == ({user: str(holder(user)) for user in users}, [str(holder(user)) for user in new])


def test_a_variable_that_varied_and_cannot_be_read_raises(attempt):
    mail(attempt(), ["ann", "bob"], holder=io.StringIO)
    with pytest.raises(ResumeError, match="`held` varies"):
        mail(attempt(), ["bob"], holder=io.StringIO)


def test_a_variable_that_differs_only_between_attempts_gets_a_notice(attempt):
    mail(attempt(), ["ann"])
    with pytest.warns(RunlaneWarning) as notices:
        assert mail(attempt(), ["bob"]) == ({"bob": "ann"}, [])
    assert sorted(str(notice.message).partition("though ")[2] for notice in notices) == [
        "`held` has changed since it ran",
        "it changed `ran` when it ran, and that change is not made again",
    ]


def test_a_global_loop_variable_tells_calls_apart(run):
    job = """
        log = runlane.StepLogger(path, resume=True)
        inbox = log.step("inbox")(lambda: user + sys.argv[1])
        for user in sys.argv[2:]:
            print(inbox())
    """
    run(job, 1, "ann", "bob")
    assert run(job, 2, "bob", "cy", "ann").stdout.split() == ["bob1", "cy2", "ann1"]


def test_two_functions_under_one_name_are_told_apart(attempt):
    tools = [lambda x: x + 1, lambda x: x * 10]
    for order in (tools, tools[::-1]):
        log = attempt()
        assert [log.step("tool")(tool)(2) for tool in order] == [tool(2) for tool in order]


def test_a_list_that_parallel_and_nested_steps_append_to_is_no_obstacle(attempt):
    def job(count):
        log, ran = attempt(), []
        inner = log.step("inner")(lambda n: ran.append(n) or time.sleep(0.001))
        outer = log.step("outer")(lambda n: ran.append(-n) or inner(n))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(outer, range(1, count)))
        return sorted(ran)

    job(20)
    assert job(22) == [-21, -20, 20, 21]


@pytest.mark.parametrize(
    "collector",
    [
        lambda found: lambda n: found.append(hex(n) or None),
        lambda found: lambda n: found.append(n and hex(n)),
        lambda found: lambda n: found.append("odd" if divmod(n, 2)[1] else "even"),
        lambda found: lambda n: found.append("long" if hex(n) else "short") or n,
    ],
)
def test_work_that_is_appended_under_a_condition_is_not_left_out(attempt, collector):
    attempt().step("search")(collector([]))(3)

    with pytest.raises(ResumeError, match="`found` changed"):
        attempt().step("search")(collector([]))(3)


def test_state_that_both_the_program_and_the_step_change_is_never_mixed_up(attempt):
    def job(users):
        log, state = attempt(), {"calls": 0}
        inbox = log.step("inbox")(lambda: state.update(calls=state["calls"] + 1) or state["user"])
        return [state.update(user=user) or inbox() for user in users]

    job(["ann", "bob"])
    with pytest.raises(ResumeError, match="`state` differs"):
        job(["bob"])


def test_a_client_counts_by_its_address_and_its_key_may_be_renewed(outcome, path):
    client = pytest.importorskip("openai").OpenAI
    clients = [("first-key", "a"), ("second-key", "a"), ("first-key", "b")]
    got = [outcome(client(api_key=key, base_url=f"http://127.0.0.1/{place}")) for key, place in clients]
    assert got == ["ran", "reused", "raised"]
    assert "first-key" not in path.read_text()


# Results


class Color(enum.Flag):
    RED, BLUE = 1, 2


class Point(typing.NamedTuple):
    x: int


class Row(msgspec.Struct, frozen=True):
    cells: tuple


@dataclasses.dataclass(frozen=True, slots=True)
class Base:
    value: object


@dataclasses.dataclass(frozen=True)
class Derived(Base):
    more: float = float("nan")


RESULTS = [
    *(Color.RED | Color.BLUE, Point(1), Row((Point(2),)), [Base(b"\xff"), Derived({(1, 2): frozenset("a")})]),
    *(collections.Counter("aab"), collections.defaultdict(list, a=[1]), collections.deque([1], 3), range(3), -0.0),
    *(
        uuid.UUID(int=5),
        Fraction(1, 3),
        1j,
        10**30,
        1e22,
        types.SimpleNamespace(a=(1,)),
        {"same": (0,), "text": "x" * 30},
    ),
    datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
    datetime.time(1, tzinfo=datetime.timezone.utc),
    *(numpy.arange(6, dtype="float32").reshape(2, 3) / 7, numpy.int8(3), numpy.zeros((0, 2))),
]


@pytest.mark.parametrize("value", RESULTS, ids=lambda value: type(value).__name__)
def test_a_result_comes_back_exactly_with_no_annotation(attempt, value):
    attempt().step("work")(lambda: value)()
    assert repr(attempt().step("work")(lambda: None)()) == repr(value)


def test_a_part_of_an_argument_or_a_shared_part_comes_back_as_that_object(attempt):
    for _ in range(2):
        users = {"b": [{"name": "bob"}], "a": [{"name": "ann"}]}
        picked, twice = attempt().step("pick")(lambda users: [users["b"][0], [[]] * 2])(users)
        assert picked is users["b"][0]
        assert twice[0] is twice[1]


def test_a_local_generic_model_comes_back_with_its_fields_set_and_its_private_attributes(attempt):
    pydantic = pytest.importorskip("pydantic")

    def job():
        class Reply(pydantic.BaseModel, typing.Generic[typing.AnyStr], extra="allow"):
            text: typing.AnyStr
            note: str | None = None
            _draw: float = pydantic.PrivateAttr(default_factory=random.random)

        reply = attempt().step("ask")(lambda: Reply[str](text="a", more=(1,)))()
        assert type(reply) is Reply[str]
        return Reply, reply.__getstate__()

    first, second = job(), job()
    assert first[1] == second[1]


def test_a_secret_in_a_private_attribute_of_a_result_is_not_written(attempt, path):
    def login():
        session = Derived(1)
        vars(session)["_password"] = "zq81fake"
        return session

    attempt().step("login")(login)()
    assert "zq81fake" not in path.read_text()
    with pytest.raises(ResumeError, match="secret"):
        attempt().step("login")(login)()


def test_no_class_is_imported_and_a_changed_class_is_refused(attempt, tmp_path, monkeypatch):
    (tmp_path / "receipts.py").write_text("import dataclasses\nReceipt = None")
    monkeypatch.syspath_prepend(tmp_path)

    def receipt_class(*fields):
        kind = dataclasses.make_dataclass("Receipt", fields)
        kind.__module__ = "receipts"
        return kind

    first = receipt_class("amount")
    attempt().step("pay")(lambda: first(1))()
    first.__qualname__ = "Gone"
    with pytest.raises(ResumeError, match="needs the class Receipt of receipts"):
        attempt().step("pay")(lambda: 1)()
    assert "receipts" not in sys.modules
    second = receipt_class("amount", "currency")
    with pytest.raises(ResumeError, match="other fields"):
        attempt().step("pay")(lambda: second)()


# Attempts, workers and damage


def prices(log, day, items=range(3)):
    with log:
        return list(map(log.step("price", ignore_args="day")(lambda item: f"{day}{item}"), items))


def test_only_the_last_attempt_s_own_chain_counts(attempt):
    prices(attempt(), "mon")
    prices(attempt(resume=False), "tue", [0])
    with pytest.warns(RunlaneWarning, match="started afresh"):
        assert prices(attempt(), "wed", [0, 1]) == ["tue0", "wed1"]
    with attempt(resume=False) as log:
        log.event("note")
    assert prices(attempt(), "thu") == ["tue0", "wed1", "thu2"]


def test_a_result_that_was_made_anew_replaces_the_older_one(attempt):
    drawn = [attempt().step("draw", rerun=rerun)(lambda: random.random())() for rerun in (False, True, False)]
    assert drawn[0] != drawn[1] == drawn[2]


@pytest.mark.parametrize("resume", [True, False])
def test_the_workers_of_an_attempt_are_all_resumed(attempt, resume):
    one, other = attempt(resume), attempt(resume)
    shift = None if resume else one.begin("shift")
    prices(one, "a", [0])
    prices(other, "b", [1])
    if shift:
        shift.end()
    assert prices(attempt(), "c") == ["a0", "b1", "c2"]


def test_a_call_that_two_workers_made_with_different_results_raises(attempt):
    one, other = attempt(), attempt()
    shift = one.begin("shift")
    prices(one, "a", [0])
    prices(other, "b", [0])
    shift.end()
    with pytest.raises(ResumeError, match="two workers"):
        prices(attempt(), "c", [0])


DAMAGE = {
    "cut": lambda line: line[:60],
    "overwritten": lambda line: "\0" * len(line),
    "broken inside": lambda line: line.replace('"output":', '"output"'),
    "other output": lambda line: line.replace('"a1"', '"a7"'),
    "other notes": lambda line: line.replace('"version":2', '"version":[]'),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_row_is_neither_trusted_nor_run_again_unasked(attempt, path, damage):
    prices(attempt(), "a")
    lines = path.read_text().splitlines()
    [at] = [number for number, line in enumerate(lines) if '"a1"' in line]
    lines[at] = damage(lines[at])
    path.write_text("\n".join(lines) + "\n")
    assert prices(attempt(), "b", [0, 2]) == ["a0", "a2"]
    with pytest.raises(ResumeError, match=f"run.jsonl:{at + 1}: .*damaged"):
        prices(attempt(), "b")


@pytest.mark.parametrize("fields", [{}, {"severity": "critical"}, {"level": 80}, {"err": "none"}, {"status": "failed"}])
@pytest.mark.parametrize("name", ["refund_failed", "appeal_denied", "explain_error"])
def test_a_name_or_an_ordinary_field_never_makes_a_step_run_again(attempt, name, fields):
    assert len({attempt().step(name, **fields)(lambda: random.random())() for _ in range(2)}) == 1


def test_done_never_takes_what_it_cannot_read_as_equal(attempt):
    with attempt().step("task", task=Plain(name="ann")):
        pass
    with attempt().step("read", rows=iter([1])):
        pass
    assert [attempt().done("task", task=Plain(name=name)) is None for name in ("bob", "ann")] == [True, False]
    with pytest.raises(ResumeError, match="cannot be compared"):
        attempt().done("read", rows=iter([2]))


def test_done_finds_a_step_whose_keyword_a_later_field_showed_to_be_a_secret(attempt, rows, tmp_path):
    for log in (attempt(), StepLogger(tmp_path / "guess.jsonl", resume=True)):
        with log.step("login", word="zq81fake-77") as step:
            step.password = "zq81fake-77"
    [ours], [guess] = rows(), rows(tmp_path / "guess.jsonl")
    assert ours["word"] == "[masked]"
    assert ours["_resume"]["given"] != guess["_resume"]["given"]
    assert [attempt().done("login", word=word) is None for word in ("other", "zq81fake-77")] == [True, False]


def test_a_secret_that_the_result_repeats_from_an_argument_is_not_kept_in_the_notes(attempt, path):
    attempt().step("login")(lambda password: (f"as {password}",))("zq81fake-77")
    assert "zq81fake" not in path.read_text()
    with pytest.raises(ResumeError, match="secret"):
        attempt().step("login")(lambda password: 1)("zq81fake-77")


def test_lost_rows_are_reported(attempt, path):
    prices(attempt(), "a")
    path.write_text(path.read_text().replace('"alone":true', '"alone":true,"lost_rows":2'))
    with pytest.warns(RunlaneWarning, match="lost 2 of its rows"):
        attempt()


# As the released runlane wrote them, for `work(["q"])`, which may have changed its list, and for an XML element.
@pytest.mark.parametrize("make", [lambda: ["q"], lambda: fromstring("<a>bob</a>")])
def test_a_row_of_format_1_is_not_reused_where_it_noted_too_little(path, make):
    logged = make() if isinstance(make(), list) else "<Element 'a' at 0x7f00>"
    digest = "3d58d0a5ca07a9084f098f3c" if isinstance(make(), list) else "1518449b6753136d1311f1e8"
    row = {"name": "work", "started_at": 1, "duration_ms": 1, "run_id": "e7d708", "args": {"value": logged}}
    path.write_text(json.dumps({**row, "output": 1, "_resume": {"call": digest}, "span_id": "b7"}) + "\n")
    work = StepLogger(path, resume=True).step("work")(lambda value: 2)
    with pytest.raises(ResumeError, match="an older runlane"):
        work(make())
    assert work("other") == 2
