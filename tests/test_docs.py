"""The examples in the README and the docs run, page by page, and print what is shown."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runlane.cli.main import COMMANDS, whole_parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .* -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


def blocks(page):
    return [(language, text) for skip, language, text in BLOCK.findall(page.read_text("utf-8")) if not skip]


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if {"python", "console"} & dict(blocks(p)).keys()], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("TZ", "UTC")
    waiting = []

    def run_python():
        if waiting:
            Path("example.py").write_text("\n".join(waiting))
            done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            Path("example.py").unlink()
            waiting.clear()

    for language, text in blocks(page):
        if language == "python" and (name := re.match(r"# (\S+\.py)\n", text)):
            Path(name[1]).write_text(text)
        elif language == "python":
            waiting.append(text)
        elif language == "console":
            run_python()
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                done = subprocess.run(
                    ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
                )
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                assert doctest.OutputChecker().check_output(shown, done.stdout, flags), f"$ {command}\n{done.stdout}"
                assert done.returncode != 2 or "runlane:" in shown, f"$ {command}\n{done.stdout}"
    run_python()


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    # GitHub makes an anchor of a heading's text, without its links' addresses and its punctuation.
    return anchor in [re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))

    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_pages_that_the_source_names_exist():
    sources = (path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    named = {link for source in sources for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source)}

    assert named and [link for link in named if not leads_somewhere(ROOT / "README.md", link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []


def test_the_reference_has_every_command_and_flag():
    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    parsers = whole_parser()._subparsers._group_actions[0].choices
    flags = {flag for name in COMMANDS for action in parsers[name]._actions for flag in action.option_strings[-1:]}

    assert [name for name in COMMANDS if f"`{name}" not in reference] == []
    assert sorted(flag for flag in flags if not re.search(rf"{flag}\b", reference)) == []
