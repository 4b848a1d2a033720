"""How often masking alters what is no secret, and how many made-up secrets it hides.

uv run python benchmarks/masking.py [FOLDER...] [--show]

The standard library is always read, less its tests. Each FOLDER is read too, such as an unpacked npm package.
"""

import argparse
import json
import random
import re
import string
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from made_up_secrets import TUNING

from runlane.secrets.masker import MASK, Masker

WORDS = ("Maple", "otter", "Harbor", "violet", "Comet", "pickle", "Tundra", "walrus")
VALUES_EACH = 10
#: Model-written spellings that no rule was tuned on. Each has a made-up secret, which `§` stands for.
HELD_OUT = Path(__file__).with_name("held_out_secrets.jsonl")


def made_up(kind: str, chance: random.Random) -> str:
    """A key or a password, in one of the forms that each takes."""

    def drawn(alphabet: str, length: int) -> str:
        return "".join(chance.choices(alphabet, k=length))

    mixed, (first, second) = string.ascii_letters + string.digits, chance.sample(WORDS, 2)
    number = chance.randrange(10, 3000)
    keys = [drawn(mixed, 24), drawn("0123456789abcdef", 32), drawn(mixed + "-_", 43), drawn(mixed + "+/", 38) + "=="]
    passwords = [f"{first}{number}", f"{first}{number}{second}!", f"{first}@{number}", f"{first}-{second}-{number}"]
    return chance.choice(keys if kind == "k" else [*passwords, drawn(mixed + "!#%*^", 14)])


def hidden(title: str, spellings: str, show: bool) -> None:
    """A secret counts as hidden if no four characters of it in a row are left."""
    chance, lines, exact, gone, whole = random.Random(title), spellings.strip().splitlines(), 0, 0, 0
    for line in lines:
        template, misses = line[2:].replace("⏎", "\n"), []
        for _ in range(VALUES_EACH):
            value = made_up(line[0], chance)
            masked = Masker().mask_text(template.replace("§", value))
            exact += masked == template.replace("§", MASK)
            if any(value[at : at + 4] in masked for at in range(len(value) - 3) if value[at : at + 4] not in template):
                misses.append(masked)
        gone, whole = gone + VALUES_EACH - len(misses), whole + (not misses)
        if show and misses:
            print(f"  {len(misses):2} of {VALUES_EACH} left: {misses[0]!r}")
    tried = len(lines) * VALUES_EACH
    print(f"{title}: {gone} of {tried} secrets hidden ({gone / tried:.1%}), {exact} with nothing else touched")
    print(f"  {whole} of {len(lines)} spellings hidden every time")


def held_out(show: bool) -> None:
    """A secret counts as hidden if no three characters of it in a row are left."""
    cases, gone = contents(HELD_OUT), 0
    for case in cases:
        secret, template = case["secret"], json.dumps(case["in"], ensure_ascii=False)
        masked = json.dumps(Masker().mask(json.loads(template.replace("§", secret))))
        parts = (secret[at : at + 3] for at in range(len(secret) - 2))
        is_left = any(masked.count(part) > template.replace("§", MASK).count(part) for part in parts)
        gone += not is_left
        if show and is_left:
            print(f"  left: {masked}")
    print(f"held out: {gone} of {len(cases)} secrets hidden ({gone / len(cases):.1%})")


def contents(path: Path) -> Any:
    """The rows of a log, or else the file's text. None if it is not text."""
    try:
        text = path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return None
    try:
        return [json.loads(line) for line in text.splitlines()] if path.suffix == ".jsonl" else text
    except ValueError:
        return text


def altered(title: str, paths: Iterator[Path], show: bool) -> None:
    files = changed = 0
    for path in sorted(paths):
        if not path.is_file() or (value := contents(path)) is None:
            continue
        masked = Masker().examine(value)
        files, changed = files + 1, changed + bool(masked.masks)
        if show and masked.masks:
            places = re.findall(rf".{{0,50}}{re.escape(MASK)}.{{0,15}}", str(masked.value))
            print(f"  {path}: {masked.masks} masks, for {[each[:50] for each in sorted(masked.found)[:4]]}")
            print(*(f"      {place!r}" for place in places[:2]), sep="\n")
    print(f"{title}: {changed} of {files} text files altered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--show", action="store_true", help="print what was altered, and what was missed")
    options = parser.parse_args()
    hidden("tuning", TUNING, options.show)
    held_out(options.show)
    library = Path(sysconfig.get_path("stdlib"))
    left_out = {"test", "tests", "idle_test", "site-packages"}
    modules = (path for path in library.rglob("*.py") if left_out.isdisjoint(path.relative_to(library).parts))
    altered("standard library", modules, options.show)
    for folder in options.folders:
        altered(str(folder), folder.rglob("*"), options.show)


if __name__ == "__main__":
    main()
