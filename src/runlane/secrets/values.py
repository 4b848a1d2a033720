"""What the look of a value tells: whether it is a placeholder, code, words, or something made to be hard to guess."""

import re
from functools import cache

from runlane.secrets.names import STEMS, Secrecy, secrecy, word_set, words_of

MASK = "[masked]"
Span = tuple[int, int]
#: The name of a `key` that no word qualifies.
LONE_KEY = "a key"

#: `re.compile` on first use, as most programs never meet most patterns.
compiled = cache(re.compile)

# Defaults of services and tutorials. As passwords they guard nothing, and as words they are everywhere.
_COMMON = word_set(
    "password passwd pass secret token admin root user guest test testing demo example default changeme none null "
    "true false postgres postgresql mysql mariadb mongo mongodb redis rabbitmq elastic minio minioadmin oracle "
    "docker local localhost development production ollama dummy empty 0000 1234 12345 123456"
)
_NO_VALUE = word_set(
    "none null nil undefined true false yes no on off str string bytes int number bool boolean any object unknown "
    "required optional missing invalid incorrect wrong expired empty unset hidden inherit function new await async "
    "lambda self this void dummy example n/a not-a-key mandatory compulsory visible invisible enabled disabled"
)
_TO_FILL_IN = word_set("your here placeholder redacted masked insert replace todo mypassword yourpassword")
# What people give as the key of a server that needs none: a word of the first set, and none but these beside it.
_STAND_IN = word_set(
    "no not none dummy fake mock stub unused ignored anything whatever irrelevant empty local lm lmstudio studio "
    "ollama vllm llama llamacpp llamafile localai litellm koboldcpp oobabooga jan tgi sglang xinference"
)
_BESIDE_STAND_IN = word_set(
    "sk api key apikey token a an is it any string value needed required used set real cpp server model ai llm "
    "openai anthropic gemini test testing for 1 123 1234"
)
_TELLING = word_set("password passwd pass pwd pw passphrase secret api access key apikey token auth credentials")

_REFERENCE = r"""(?x)
    \$?\{.* | \#\{.* | \$\(.* | <.*> | \[[A-Za-z _=]*\] | \[masked\].*   # ${X}  {{ x }}  $(cat x)  <key>  [hidden]
  | \$(?:[A-Z][A-Z_\d]*|[a-z_]+|[a-z]+[A-Z][a-z]+|\d|env:\w+) | %\w+%         # $X  %X%
  | (?:\w+[ ])?(?:%(?:\(\w+\))?[srvq]\W{0,3})+                      # %s:%s
  | (?i:[a-z-]*not-(?:set|needed|required))
  | (?:[\w-]{0,12}[-_])?(?:[xX*•.…_-]{3,}|…)                        # ***  sk-...  xxxx
"""
_LOCATION = r"(?:[a-z+]+://|arn:|\.{0,2}/[a-z.]+(?:/|$)|/Users/|~/|[A-Z]:\\).*|[\w./-]+\.(?:pem|key|json|txt|py|[jt]s)"
# Digits that say nothing of a secret: sha256, toBase64, a colour, and a grammar's `1*`.
_TECHNICAL = r"""(?x) (?:(?<![A-Za-z\d])|(?=[A-Z][a-z])|(?=X509))
    (?i:sha|md|utf|base|u?int|float|oauth|aes|[hre]s|x|pkcs|latin|ipv|socks|ssh|http|v) -?\d{1,3} (?![a-z\d])
  | ^\#[\da-fA-F]{6}$ | ^\d\*"""
# A number, a date, a size, or the address of a coin or a mailbox.
_FIGURE = r"[\d.:TZ+-]+|\d+(?:-[a-z]+|[a-z]{1,2})|0x[\da-fA-F]{40}|[\w.+-]+@[a-z\d-]+(?:\.[a-z]+)+"
_IDENTIFIER = r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)#?[A-Za-z_$][\w$]*)*"


def is_secret(value: str, level: Secrecy, name: str = "") -> bool:
    """Whether `value` counts as a secret at `level`. `name` is what it stands under in a text, if anything."""
    if not level or is_placeholder(value) or compiled(_LOCATION).fullmatch(value):
        return False
    if name and (len(value) < 3 or _only_names_a_secret(value, name)):
        return False
    if name[-3:].lower() == "key" and is_stand_in_key(value):
        return False
    if level is Secrecy.ALWAYS:
        return True
    if len(value) < 6 or " " in value:
        return False
    if compiled(_FIGURE).fullmatch(value):
        return level is Secrecy.UNLESS_WORDS and value.isdigit() and len(value) >= 8
    value = compiled(_TECHNICAL).sub("", value)
    if level is Secrecy.IF_GENERATED:
        return is_generated(value) and not (name == LONE_KEY and value.islower())  # that is most often a hash
    if compiled("(?i)pass|pw").search(name) and compiled(r"[a-z]{4}-[a-z]{4,}-\d{3,}\Z").search(value):
        return True  # words and a number, as people make passwords
    return _is_irregular(value) or (level is Secrecy.UNLESS_WORDS and _is_more_than_words(value))


def is_placeholder(value: str) -> bool:
    """Whether `value` stands in for a secret, or says that there is none."""
    if not any(map(str.isalnum, value)) or value.lower() in _NO_VALUE or compiled(_REFERENCE).fullmatch(value):
        return True
    return not _is_irregular(value) and not _TO_FILL_IN.isdisjoint(words_of(value))


def is_stand_in_key(value: str, public: str = "") -> bool:
    """Whether an API key only fills the place of one: it says so, or is plain words that a `public` text holds too."""
    words = set(compiled("[-_ .]").split(value.lower()))
    if not _STAND_IN.isdisjoint(words) and words <= _STAND_IN | _BESIDE_STAND_IN:
        return True
    return value in public and "".join(words).isalpha() and not _is_irregular(value)


def is_code(value: str) -> bool:
    """Whether an unquoted `value` is an expression: a call, an index, an attribute, or a variable such as `db_pw2`."""
    start = compiled(rf"[!~*&@(\[{{+-]*({_IDENTIFIER})?").match(value)
    assert start
    identifier, rest = start[1] or "", value[start.end() :].rstrip("=")
    if compiled(r"(?:[Tt]est[A-Z_]\w*|.*(?:\.|[a-z\d])(?:Key|Token|Auth|Credentials?))").fullmatch(identifier):
        return True  # a test or a class, whatever digits it holds
    if any(map(is_generated, identifier.split("."))):
        return False
    if rest:
        is_readable = not _is_irregular(identifier) or compiled(r"[._]|[a-z]{4}.*[A-Z][a-z]{3}").search(identifier)
        is_operation = compiled(r"[(\[{<)\]},;?|=]|&&|!=|\.\.").match(rest) or value[0] in "([{"
        return bool(is_operation and (is_readable or rest.rstrip("bf").endswith("(")))
    is_telling = not (_TELLING.isdisjoint(words_of(identifier)) or identifier.istitle())
    # People make passwords such as `maple_otter7`, and seldom name a variable so.
    is_chosen = compiled(r"[a-z]{4,}_[a-z]{4,}\d+").fullmatch(identifier) and not secrecy(identifier)
    is_variable = is_telling or bool(compiled("[_.>]|::").search(identifier) and not is_chosen)
    return is_variable and not compiled(r"\d[\da-z]").search(compiled(_TECHNICAL).sub("", identifier))


def is_generated(value: str) -> bool:
    """Whether a long stretch of `value` is unlike any name: digits amid letters, restless case, or few vowels."""
    for part in compiled(r"[A-Za-z\d+/_-]{16,}").findall(value[:200]):
        letters = "".join(filter(str.isalpha, part))
        if compiled(r"\d[A-Za-z].*\d[A-Za-z]|[A-Za-z]\d{6}").search(part):
            return True
        if not (letters.islower() or letters.isupper()) and len(letters) < 2.8 * len(words_of(part)):
            return True
        if (
            len(letters) >= 14
            and "_" not in part
            and len(compiled("(?i)[aeiou]").findall(letters)) < len(letters) / 4.5
        ):
            return True
    return False


def is_words(value: str) -> bool:
    """Whether `value` is several words joined by `-` or `_`."""
    return bool(compiled(r"(?:[a-z]{1,12}[-_]){2,}[a-z]{1,12}|(?:[A-Z]{1,12}[-_]){2,}[A-Z]{1,12}").fullmatch(value))


def is_common(value: str) -> bool:
    """Whether `value` is so usual or so short a word that its other appearances say nothing about a secret."""
    return value.lower() in _COMMON or (len(value) < 6 and value.isalpha())


def is_strong(value: str) -> bool:
    """Whether no id, name or longer word could hold `value` by chance."""
    return len(value) >= 12 and _is_irregular(value)


def _only_names_a_secret(value: str, name: str) -> bool:
    """`password="password"`, `KEY_ENV = "ACME_API_KEY"`, or a message about a password."""
    if compiled(r"[A-Z]+(?:_[A-Z]+\d?)+|[A-Z][a-z]*(?: \S+){2,}").fullmatch(value):
        return True
    if compiled(r"[A-Z]+\d?").fullmatch(value) and any(stem in value.lower() for stem in STEMS):
        return True
    words = words_of(value)
    if _is_irregular(value) or _TELLING.isdisjoint(words):
        return False
    # `password="secret"` is a password, however poor.
    return " " in value or (_TELLING - {"secret"}).union(words_of(name), "x").issuperset(words)


def _is_more_than_words(value: str) -> bool:
    return bool(compiled(r"(?=.*\d)[\w.:@!#+/=~-]+|[a-z-]*secret[a-z-]*").fullmatch(value))


def _is_irregular(value: str) -> bool:
    for part in compiled(r"[A-Za-z\d!@#$%^&*+]{6,}").findall(value):
        if compiled("[A-Za-z]").search(part) and (compiled(r"\d|[A-Za-z][@$%^&*!]+[A-Za-z]").search(part)):
            return True
        if len(part) >= 12 and not part.isupper() and len(part) < 2.8 * len(words_of(part)):
            return True
    return bool(compiled(r"[A-Z][a-z]{2}.{0,30}[a-z][-_.]\d\d").search(value)) or is_generated(value)
