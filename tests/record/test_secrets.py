import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runlane
from runlane import RunlaneError
from runlane.secrets.masker import Masker
from runlane.secrets.search import find_secrets

FAKE = "zq81fake"
LONG = "Zq81fake" * 5
TEXTS = [
    f"DB_PASSWORD={FAKE} ./run",
    f"export ACME_API_KEY='{FAKE}'",
    f"OPENAI_API_KEY_PROD = {FAKE}",
    f"STRIPE_KEY={FAKE}",
    f"PGPASSWORD={FAKE} psql",
    f"DB_PASS={FAKE}",
    f'os.environ["GITHUB_TOKEN"] = "{FAKE}"',
    f"https://x.example/?api_key={FAKE}&page=2",
    f"https://x.example/v1?alt=json&key={FAKE}",
    f"https://x.example/blob?sv=1&sig={FAKE}",
    f"postgres://admin:{FAKE}@db.example/app",
    f"redis://:p@{FAKE}@db.example",
    f"https://{LONG}@git.example/repo",
    f"Authorization: Bearer {FAKE}",
    f"authorization: Basic {FAKE}==",
    f"sent Bearer {FAKE} to it",
    f'curl -H "X-Api-Key: {FAKE}" https://x.example',
    f"curl -u admin:{FAKE} https://x.example",
    f"Cookie: theme=dark; sid={FAKE}",
    f"tool --token {FAKE} --verbose",
    f"tool --password='two words {FAKE}'",
    f"password: {FAKE}",
    f'stripe_key="see password={FAKE} there"',
    f"cfg_key=a,DB_PASSWORD={FAKE}",
    f"tool --stripe-key 'x --token {FAKE}",
    f"CREDENTIALS={FAKE} JWT={FAKE} COOKIE={FAKE}",
    f"tool --GITHUB-TOKEN {FAKE}",
    f"\x1b[32msk-{LONG}\x1b[0m",
    f"\x1b[36mapi_key\x1b[0m=\x1b[1;35m{FAKE}\x1b[0m",
    f"Server=db;Pwd={FAKE};",
    f"Client(api_key='{FAKE}', retries=2)",
    f"{{'clientSecret': b'{FAKE}'}}",
    f"first line\naccess_token: {FAKE}",
    f"é\ud83d password={FAKE}",
    f"https://hooks.slack.com/services/T1/B2/{LONG}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{FAKE}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{FAKE}",
    *(f"bad key\n{prefix}{LONG}." for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "hf_", "AIza", "sk_live_")),
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{FAKE}",
]
VALUES = [
    {"ACME_API_KEY": FAKE},
    {"headers": {"Authorization": f"Bearer {FAKE}", "x-api-key": FAKE}},
    {"headers": [["Authorization", FAKE]]},
    {"argv": ["tool", "--api-key", FAKE]},
    {"env": [{"name": "DB_PASSWORD", "value": FAKE}]},
    {"stripe_key": LONG},
    {"accessToken": FAKE},
    {"cookies": {"session": FAKE}},
    {"token": [FAKE]},
    {"password": f'quo"te {FAKE}'},
    {f"sk-{LONG}": 1},
]
ORDINARY = [
    {"input_tokens": 5, "max_tokens": "100", "token": 7, "token_count": 3, "usage": {"prompt_tokens": 2}},
    {"span_id": "a3f7c2a3f7c2a3f7", "id": "toolu_01A09q90qw90lq917835lq9", "api_key_id": "k1", "author": "Ann"},
    {"key": "colour", "cache_key": LONG, "next_page_token": "abc", "pwd": "/home/ann", "passed": True},
    "arn:aws:secretsmanager:eu-west-1:123456789012:secret:billing-Ab12Cd",
    "Pass `retries=Backoff2x()` to tiktoken('cl100k_base'), with api_key='api-key-not-set'",
    'auth_token = b64encode(f"a:{given}")',
    "input_tokens=120 max_tokens: 5 tokens: 9",
    "Unexpected token: } and invalid token: expired",
    "def f(api_key: str, password=None): return sorted(x, key=len)",
    "The bearer of bad news forgot the password and the secret to task-management-system-overview",
    "https://example.com:8080/a@b?page=2 --max-tokens 100 --no-password file",
    "550e8400-e29b-41d4-a716-446655440000 3b2543b3b2543b3b2543b3b2543b3b2543b3b254",
]


@pytest.mark.parametrize("value", TEXTS + VALUES, ids=ascii)
def test_a_secret_is_masked_plain_and_inside_json_strings(value):
    for _ in range(3):
        masker = Masker()
        masked = masker.mask(value)
        assert FAKE[1:] not in json.dumps(masked)
        assert masker.count >= 1
        counted = masker.count
        assert masker.mask(masked) == masked
        assert masker.count == counted
        value = json.dumps(value)


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_a_secret_is_found_alike_in_short_and_long_text(text):
    padding = "Some words. " * 100
    moved = {(start + len(padding), end + len(padding)) for start, end in find_secrets(text)}
    assert set(find_secrets(padding + text)) == moved


@pytest.mark.parametrize("value", ORDINARY, ids=ascii)
def test_counts_ids_and_prose_are_left_alone(value):
    masker = Masker()
    assert masker.mask(value) == value
    assert masker.mask(json.dumps(value)) == json.dumps(value)
    assert masker.count == 0


def test_only_the_secret_goes():
    masker = Masker()
    assert masker.mask_text(f"GET /a?token={FAKE}&page=2 failed") == "GET /a?token=[masked]&page=2 failed"
    assert json.loads(masker.mask_text(json.dumps({"password": FAKE, "n": 1}))) == {"password": "[masked]", "n": 1}
    assert masker.mask({"password": 123456, "credentials": {"a": FAKE}}) == {
        "password": "[masked]",
        "credentials": {"a": "[masked]"},
    }
    assert masker.count == 4
    assert masker.mask_text("${CI_TOKEN:-e1e23378-193e-5955-e03a-59b6c773d24d}") == "${CI_TOKEN:-[masked]}"


def test_values_of_secret_variables_are_masked_even_if_set_later(monkeypatch):
    masker = Masker()
    monkeypatch.setenv("ACME_TOKEN", "plainwords")
    monkeypatch.setenv("ACME_REGION", "northeast")
    assert masker.mask_text("plainwords in northeast") == "[masked] in northeast"
    monkeypatch.setenv("ACME_TOKEN", "otherwords")
    assert masker.mask_text("plainwords, otherwords") == "[masked], [masked]"


def test_extra_patterns():
    masker = Masker([r"\d{3}-\d{4}", re.compile("ask"), "x*"])
    assert masker.mask(masker.mask({"tel": "call 555-0100"})) == {"tel": "call [masked]"}
    assert Masker(re.compile("ask")).mask("task") == "t[masked]"
    with pytest.raises(RunlaneError, match="not a regular expression"):
        Masker(["("])


PIECES = [
    "token",
    "password",
    "=",
    ":",
    " ",
    '"',
    "'",
    "\\",
    "--",
    "[masked]",
    "[",
    "]",
    "Bearer ",
    "a1b2c3",
    "://",
    "@",
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, "password=", "&", ",", "\n", "Cookie:", f"sk-{LONG}"])).map("".join))
def test_masking_twice_changes_nothing_more(text):
    masker = Masker()
    once = masker.mask_text(text)
    assert masker.mask_text(once) == once


def test_an_error_never_quotes_a_password_that_a_field_held(log, rows):
    with pytest.raises(ValueError), log.step("given", password="hunter2"):
        raise ValueError("hunter2 is wrong, hunter22 too")
    with pytest.raises(ValueError), log.step("assigned") as step:
        step.password = "swordfish"
        raise ValueError("swordfish is wrong")
    for _ in range(2):
        with log.step("not raised") as step:
            step.error = "swordfish is wrong"
    with log.step("kept") as step:
        step.error = ValueError("hunter2 is wrong")
    assert [row["error"] for row in rows()] == [
        "ValueError: [masked] is wrong, hunter22 too",
        "ValueError: [masked] is wrong",
        *["[masked] is wrong"] * 2,
        "ValueError: [masked] is wrong",
    ]


@pytest.mark.parametrize("password", ["swordfish", "madeupvalue77"])
def test_related_steps_never_repeat_a_secret(log, rows, password):
    with log.step("job") as job:
        job.api_key = f"{password}-2"
        with log.step("before") as step:
            step.output = f"sent {password}-2"
        with log.step("login", command=f"DB_PASSWORD={password} ./run") as step:
            step.output = {"stdout": f"tried {password}"}
        with log.step("after") as step:
            step.output = f"{password} again"
        job.output = [f"used {password}"]

    assert password not in json.dumps(rows())
    outputs = [row["output"] for row in rows()]
    assert outputs == ["sent [masked]", {"stdout": "tried [masked]"}, "[masked] again", ["used [masked]"]]


def test_a_weak_password_rewrites_neither_a_name_nor_an_unrelated_step(log, rows, monkeypatch):
    monkeypatch.setenv("FISH_PASSWORD", "haddocks")
    with log.step("job", password="swordfish", api_key="madeupvalue77"):
        for name in ("swordfish", "haddocks"):
            with log.step(name, tool_name=name):
                pass
    with log.step("menu") as step:
        step.output = "swordfish, madeupvalue77"

    assert [(row["name"], row["tool_name"]) for row in rows()[:2]] == [("swordfish",) * 2, ("haddocks",) * 2]
    assert rows()[-1]["output"] == "swordfish, [masked]"


def test_a_logger_remembers_only_the_latest_secrets(log, rows):
    with log.step("job") as job:
        for batch in range(9):
            with log.step("issue", issued=[{"password": f"made{batch}up{number}x"} for number in range(1000)]):
                pass
        job.output = "made0up7x made6up7x"

    assert rows()[-1]["output"] == "made0up7x [masked]"


def test_a_long_secret_is_one_mask_where_it_is_repeated():
    secret = "".join(f"{number}x" for number in range(3000))

    assert Masker().mask({"token": secret, "error": f"<{secret}>"}) == {"token": "[masked]", "error": "<[masked]>"}


def test_what_only_describes_a_secret_is_left():
    schema = {"password": {"type": "string", "description": "What to sign in with", "minLength": 8}}
    value = [schema, {"token": "USDC"}, {"api_key": "${API_KEY}"}, {"credentials": {"user": "bob1984", "mode": "sso"}}]

    assert Masker().mask(value) == value


def test_a_finished_step_is_done_though_only_a_skipped_step_showed_its_field_to_be_secret(tmp_path):
    ran = []
    for _ in range(2):
        with runlane.StepLogger(tmp_path / "job.jsonl", resume=True) as log:
            if not log.done("read"):
                with log.step("read") as step:
                    step.config = "api_key=madeupvalue77"
            if not log.done("pay", using="madeupvalue77"):
                with log.step("pay", using="madeupvalue77"):
                    ran.append("pay")

    assert ran == ["pay"]
