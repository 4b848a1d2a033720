"""The `--where` language: comparisons, joined by `and`, `or`, `not` and brackets."""

import re
import warnings
from typing import NamedTuple, NoReturn

from runlane.engine.select.conditions import All, Compare, CompareTime, Condition, Either, Not, OnName, Search, joined
from runlane.model.errors import RunlaneError
from runlane.model.rules import STATUSES
from runlane.model.times import Clock
from runlane.model.values import number

_TOKEN = re.compile(
    r"""\s*(?: (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
             | (?P<sign><=|>=|!=|==|!~|[=<>~()])
             | (?P<word>[^\s=!<>~()"'&|]+)
             | (?P<end>\Z)
             | (?P<stray>.) )""",
    re.VERBOSE | re.DOTALL,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OPERATORS = ("=", "==", "!=", "<", "<=", ">", ">=", "~", "!~")
_KEYWORDS = ("and", "or", "not")
_CONSTANTS = {"true": True, "false": False, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_DEEPEST = 50
_HINT = """write it like: tool = search and (duration_ms > 500 or error ~ "timed? ?out")"""


class _Token(NamedTuple):
    sort: str
    text: str
    at: int


def parse_where(expression: str) -> Condition:
    """The condition that a `--where` expression states. A mistake is an error that points at its place."""
    return _Parser(expression).whole()


class _Parser:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        found = _TOKEN.finditer(expression)
        self._tokens = [_Token(sort, m[sort], m.start(sort)) for m in found if (sort := m.lastgroup)][::-1]
        self._depth = 0

    def whole(self) -> Condition:
        condition = self._either()
        if self._next.sort != "end":
            self._fail('"and", "or" or the end')
        return condition

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _take(self, text: str) -> bool:
        found = self._next.sort != "text" and self._next.text.lower() == text
        if found:
            self._tokens.pop()
        return found

    def _either(self) -> Condition:
        terms = [self._all()]
        while self._take("or"):
            terms.append(self._all())
        return joined(Either, terms)

    def _all(self) -> Condition:
        terms = [self._term()]
        while self._take("and"):
            terms.append(self._term())
        return joined(All, terms)

    def _term(self) -> Condition:
        self._depth += 1
        if self._depth > _DEEPEST:
            self._refuse(f"this nests deeper than {_DEEPEST} levels", self._next)
        if self._take("not"):
            term: Condition = Not(self._term())
        elif self._take("("):
            term = self._either()
            if not self._take(")"):
                self._fail('")"')
        else:
            term = self._comparison()
        self._depth -= 1
        return term

    def _comparison(self) -> Condition:
        name = _unquoted(self._operand("a field name"))
        if self._next.sort != "sign" or self._next.text not in _OPERATORS:
            return OnName(name)
        sign = self._tokens.pop().text
        token = self._operand("a value")
        if sign.endswith("~"):
            test: Condition = Search(name, self._pattern(token))
        else:
            test = self._compare(name, "=" if sign in ("==", "!=") else sign, token)
        return Not(test) if sign.startswith("!") else test

    def _compare(self, name: str, sign: str, token: _Token) -> Condition:
        typos = _unquoted(token)
        if sign != "=" and name != "day" and _DATE.match(typos) and Clock().read([typos]) != [None]:
            return CompareTime(name, sign, typos)
        value: str | float | bool | None = typos
        if token.sort == "word" and typos in _CONSTANTS:
            value = _CONSTANTS[typos]
            if sign != "=":
                self._refuse(f"{typos} can be compared only with = or !=", token)
        elif token.sort == "word" and (numeric := number(typos)) is not None:
            value = numeric
        elif token.sort == "word" and sign != "=" and re.fullmatch(r"\$[\d.]+|[\d.]+[a-zA-Z%]+|[\d.]+,[\d,.]+", typos):
            self._refuse("write a plain number, with no unit or comma; durations are in ms", token)
        # No status of ours is 404 or "pending", so the row's own field is meant.
        return Compare(".status" if name == "status" and value not in STATUSES else name, sign, value, typos)

    def _pattern(self, token: _Token) -> re.Pattern[str]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return re.compile(token.text[1:-1] if token.sort == "text" else token.text)
        except (re.error, OverflowError, RecursionError) as error:
            self._refuse(f"this is not a regular expression: {error}", token)

    def _operand(self, expected: str) -> _Token:
        if self._next.sort not in ("word", "text") or self._next.text.lower() in _KEYWORDS:
            self._fail(expected)
        return self._tokens.pop()

    def _fail(self, expected: str) -> NoReturn:
        token = self._next
        if token.sort == "stray" and token.text in "\"'":
            self._refuse("this quote is never closed", token)
        self._refuse(f"expected {expected}, found " + (f'"{token.text}"' if token.text else "the end"), token)

    def _refuse(self, cause: str, token: _Token) -> NoReturn:
        shown = re.sub(r"\s", " ", self._expression)
        raise RunlaneError(f"--where, column {token.at + 1}: {cause}\n    {shown}\n    {' ' * token.at}^", hint=_HINT)


def _unquoted(token: _Token) -> str:
    if token.sort != "text":
        return token.text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), token.text[1:-1])
