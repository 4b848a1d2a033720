"""Each example in the table of rules, and each vendor's shape."""

import json
import random
import re

import pytest

import runlane
from runlane.secrets.cues import has_cue, lines_with_cues
from runlane.secrets.masker import MASK, Masker
from runlane.secrets.names import STEMS
from runlane.secrets.rules import PHRASE, RULES, WORD, X
from runlane.secrets.search import find_by
from runlane.secrets.shapes import SHAPES

PADDING = "Some words. " * 30 + "\n"
SECRET = f"(?:{X})+|{WORD}|{PHRASE}"
MASKS = [pytest.param(rule, text, id=text) for rule in RULES for text in rule.masks]


@pytest.mark.parametrize(("rule", "text"), MASKS)
def test_a_rule_finds_its_example_by_itself(rule, text):
    assert [text[start:end] for start, end in find_by([rule], text)] == re.findall(SECRET, text)


@pytest.mark.parametrize(("rule", "text"), MASKS)
def test_only_the_value_goes_in_short_and_long_text_and_inside_json_strings(rule, text):
    for _ in range(3):
        expected = re.sub(SECRET, MASK, text)
        assert Masker().mask_text(text) == expected
        assert Masker().mask_text(PADDING + text) == PADDING + expected
        assert Masker().mask_text(expected) == expected
        assert list(lines_with_cues(json.dumps(text).encode() + b"\n"))
        text = json.dumps(f"\n{text}\n")


@pytest.mark.parametrize("text", [text for rule in RULES for text in rule.leaves])
def test_no_rule_touches_what_one_says_it_leaves(text):
    for _ in range(3):
        assert Masker().mask_text(text) == text
        text = json.dumps(text)


@pytest.mark.parametrize("stem", STEMS)
def test_every_stem_is_a_cue(stem):
    assert has_cue(stem.upper()) and has_cue(PADDING + stem.title())
    assert not has_cue(PADDING)


@pytest.mark.parametrize(
    ("shape", "prefix"), [pytest.param(shape, each, id=each) for shape in SHAPES for each in shape.prefixes.split()]
)
@pytest.mark.parametrize("before", ["", "see ", "x\\n", "a%2C", "é ", "\x1b[32m"])
def test_a_vendors_key_needs_no_name(shape, prefix, before):
    chance = random.Random(prefix)
    parts = ["".join(chance.choices("abcdef0123456789", k=40)) for _ in range(3)]
    rests = [".".join(parts[:count]) for count in (1, 2, 3)] + [parts[0].upper()]
    key = prefix + next(rest for rest in rests if re.fullmatch(shape.rest, rest))

    assert Masker().mask_text(f"{before}{key}. Next") == f"{before}{MASK}. Next"
    assert Masker().mask_text(f"mi{key}") == f"mi{key}"


@pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")
@pytest.mark.parametrize("seed", range(2))
def test_scrambled_examples_are_masked_for_good_and_no_quick_look_skips_one(seed, write_log):
    pytest.importorskip("pyarrow")
    chance = random.Random(seed)
    pieces = [piece for rule in RULES for text in rule.masks + rule.leaves for piece in re.findall(r"\w+|\W", text)]
    starts = [chance.sample(range(len(pieces)), 3) for _ in range(400)]
    texts = ["".join(piece for at in each for piece in pieces[at : at + chance.randrange(20)]) for each in starts]

    for text in texts:
        once = Masker().mask_text(text)
        assert Masker().mask_text(once) == once
        assert has_cue(text) or not list(find_by(RULES, text))
    rows = [{"ts": 1, "tool": "t", "output": text} for text in texts]
    shared = runlane.load(write_log("a.jsonl", rows)).to_arrow()["raw"].to_pylist()
    assert list(map(json.loads, shared)) == Masker().mask(rows)


@pytest.mark.parametrize(
    "value",
    [
        ["/usr/bin/mysql", "-P", 3306, "-e", "select 1; select 2", f"-p{WORD}", "shop"],
        ["sshpass", "-p", PHRASE, "ssh", "host"],
        ["curl", "-u", f"bob:{WORD}", "https://x.example"],
        {"tokens": {"github": X, "input": "120.5k", "used": 12}},
        {"secrets": {"db": WORD, "mail": PHRASE, "provider": "vault", "retries": 3}},
        {"field": "password", "text": WORD},
        {"text": PHRASE, "element": "Password textbox", "ref": "e3"},
        {"selector": "input[name=password]", "value": WORD},
        {"ParameterKey": "DBPassword", "ParameterValue": WORD},
    ],
    ids=str,
)
def test_a_secret_that_only_its_neighbours_give_away_is_masked_in_the_log(value, tmp_path):
    fields = value if isinstance(value, dict) else {"command": value}
    expected = json.loads(re.sub(SECRET, MASK, json.dumps(fields)))
    for number, given in enumerate((fields, {"output": fields})):
        with runlane.StepLogger(tmp_path / f"{number}.jsonl") as log:
            for _ in range(2):  # the second time, the keys are familiar
                with log.step("act", **given):
                    pass
        rows = [json.loads(line) for line in (tmp_path / f"{number}.jsonl").read_text().splitlines()[:2]]
        assert [{key: row.get("output", row)[key] for key in fields} for row in rows] == [expected] * 2
    assert Masker().examine(expected).masks == 0
    assert list(lines_with_cues(json.dumps(value, separators=(",", ":")).encode() + b"\n"))


@pytest.mark.parametrize(
    "value",
    [
        ["mysql", "-u", "root", "-p", "shop"],
        ["mkdir", "-p", "build2"],
        ["docker", "run", "--name", "mongo", "-p", "27017:27017"],
        {"tokens": ["route66", "is", "long"]},
        {"tokens": {"plus": "operator"}},
        {"field": "password", "text": "must be longer"},
        {"secrets": [{"name": "region", "value": "europe"}], "password": {"key": "mode", "value": "strict"}},
        {"field": "city", "text": WORD},
        {"name": "reset_password", "started_at": 1, "span_id": "a", "text": "Done"},
    ],
    ids=str,
)
def test_harmless_neighbours_stay(value):
    assert Masker().mask(value) == value


@pytest.mark.parametrize("seed", range(3))
def test_the_recorders_quick_look_skips_nothing_that_the_masker_finds(seed, tmp_path):
    chance = random.Random(seed)
    keys = ["a", "b", "text", "field", "value", "key", "tokens", "secrets", "password", f"token={X}"]
    leaves = ["plain", "password", "mysql", f"-p{X}", "--token", "X-Api-Key", X, WORD, f"pw={X}", 3, 0.5, None, True]

    def made_up(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(leaves)
        if chance.random() < 0.5:
            return [made_up(depth - 1) for _ in range(chance.randrange(4))]
        return {key: made_up(depth - 1) for key in chance.sample(keys, chance.randrange(3))}

    steps = [{key: made_up(3) for key in chance.sample(keys[:7], 2)} for _ in range(400)]
    with runlane.StepLogger(tmp_path / "a.jsonl") as log:
        for fields in steps:
            with log.step("act", **fields):
                pass

    rows = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    for fields, row in zip(steps, rows):
        assert {key: row[key] for key in fields} == Masker().mask(fields)


def test_a_known_secret_is_masked_as_a_key_that_was_familiar(tmp_path):
    with runlane.StepLogger(tmp_path / "a.jsonl") as log:
        for fields in ({"output": {X * 2: 1}}, {"output": {X * 2: 1}}, {"password": X * 2}, {"output": {X * 2: 1}}):
            with log.step("act", **fields):
                pass

    assert [step.output for step in runlane.read_log(tmp_path / "a.jsonl")][-1] == {MASK: 1}


def test_a_long_text_has_the_cues_of_its_short_parts():
    chance = random.Random(0)
    pieces = [*"kpw-- \n'aus", "ey", "ass", "sk", "to", "en", "coo", "ie", "hoo", "s.", "cre", "t", "uth"]
    for _ in range(20_000):
        text = " " + "".join(chance.choices(pieces, k=4))
        assert has_cue(PADDING + text) == has_cue(text)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{client} -p {X}" for client in ("mongosh", "sqlcmd", "twine upload", "unzip")),
        *(f"mariadb -p{X}", f"ldapsearch -w {X}", f"smbclient -U bob%{X}", f"openssl rsa -passin pass:{X}"),
        *(f"htpasswd -b users bob {X}", f"echo {X} | sudo -S ls", f"echo {X} | gh auth login --with-token"),
        *(f'getConnection(url, "bob", "{X}")', f'HTTPDigestAuth("bob", "{X}")', f'auth = ("bob", "{X}")'),
        *(f"{name}:\n  shop: {X}" for name in ("secrets", "passwords", "apiKeys", "tokens")),
        *(f"{X} is the API key", f"https://a.example/b?X-Amz-Signature={X}"),
    ],
)
def test_a_rule_has_a_cue_for_each_of_its_forms(text):
    assert Masker().mask_text(PADDING + text) == PADDING + text.replace(X, MASK)
    assert list(lines_with_cues(json.dumps(text).encode() + b"\n"))
