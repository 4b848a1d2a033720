"""Markdown as a tree of a few harmless nodes, from which a script builds elements. Nothing here becomes HTML."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

#: A text, or `[tag, detail, *children]`. The detail is a link's target, a list's start, a language or an alignment.
MarkdownNode = str | list[Any]

#: Parsing is slow, and on some texts slower than linear. A text past these is shown as it is.
_LONGEST, _MOST_BRACKETS = 50_000, 1000
_DEEPEST = 24
_MARKUP = re.compile(r"[`*~|]|\]\(|<https?:|(?<!\w)_|^[ \t]*(?:[-+>#]|\d+[.)] )", re.MULTILINE)
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_SCHEME = re.compile(r"[^/.]*:")


def markdown_tree(text: str, shown: Callable[[str], str]) -> list[MarkdownNode] | None:
    """None if `text` is better shown as it is. Pieces go through `shown`, as an entity can spell any character."""
    if len(text) > _LONGEST or text.count("[") > _MOST_BRACKETS or not _MARKUP.search(text):
        return None
    root: list[Any] = []
    open_nodes = [root]
    for count, token in enumerate(_flat(_parser().parse(text))):
        # The parser drops what is nested too deeply, and fills short rows of a table with any number of cells.
        if len(open_nodes) > _DEEPEST or count > 2 * len(text) + 10:
            return None
        if token.nesting < 0:
            open_nodes.pop()
            continue
        open_nodes[-1].append(node := _node(token, shown))
        if isinstance(node, list) and token.nesting > 0:
            open_nodes.append(node)
    return root


def _flat(tokens: Iterable["Token"]) -> Iterator["Token"]:
    for token in tokens:
        if token.type == "inline":
            yield from (each for each in token.children or () if each.content or each.type != "text")
        elif not token.hidden:
            yield token


def _node(token: "Token", shown: Callable[[str], str]) -> MarkdownNode:
    match token.type:
        case "text":
            return shown(token.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "fence":
            return ["pre", token.info.strip().partition(" ")[0][:30], token.content.removesuffix("\n")]
        case "code_inline":
            return ["code", None, token.content]
        case "image":
            return ["image", shown(str(token.attrs["src"])), token.content]
        case "link_open":
            target = shown(str(token.attrs["href"]))
            return ["a" if _WEB.match(target) else "path", target]
        case "th_open" | "td_open":
            return [token.tag, str(token.attrs.get("style", "")).removeprefix("text-align:")]
    return [token.tag, token.attrs.get("start")]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """A link that is neither to the web nor to a file's path stays as it was written."""
            return bool(_WEB.match(url) or not _SCHEME.match(url))

        def normalizeLink(self, url: str) -> str:
            return url

        def normalizeLinkText(self, link: str) -> str:
            return link

    parser = Parser("commonmark", {"html": False, "maxNesting": _DEEPEST + 2}).enable(["table", "strikethrough"])
    # A reference's definition would vanish from sight, and prompts indent plenty that is not code.
    return parser.disable(["reference", "code"])
