"""Finding known secrets in a text, by whichever way suits their number and its length."""

import random

import pytest

from runlane.secrets.repeats import Repeats


@pytest.mark.parametrize("number", [3, 60, 300, 1500])
@pytest.mark.parametrize("length", [30, 500, 5000])
def test_every_place_of_every_secret_is_found(number, length):
    chance, letters = random.Random(number + length), "ab?é東\ud800"
    secrets = ["".join(chance.choices(letters, k=chance.randint(4, 9))) for _ in range(number)]
    text = "".join(chance.choices(letters, k=length)) + secrets[0]
    places = {(at, at + len(each)) for each in secrets for at in _starts(each, text)}

    assert set(Repeats(secrets).occurrences(text)) == places


def _starts(secret, text):
    return [at for at in range(len(text)) if text.startswith(secret, at)] if secret in text else []
