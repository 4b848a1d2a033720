"""The tokens that vendors issue, which give themselves away with no name beside them."""

# How a token goes on, and the ways in which such a one begins.
_SHAPES = {
    r"[\w-]{16,}": "sk- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- glpat- github_pat_ pypi-AgE AIza GOCSPX- tvly- "
    "pplx- nvapi- lsv2_ pcsk_",
    r"[A-Za-z0-9]{16,}": "sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ gsk_ xai- dop_v1_ shpat_",
    r"[A-Za-z0-9]{30,}": "hf_ npm_ r8_",
    r"[A-Z0-9]{16}": "AKIA ASIA",
    r"\.[\w.-]{20,}": "ya29",
    r"(?<![_-]SG)\.[\w-]{16,}\.[\w-]{16,}": "SG",
    r"(?<![_-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]*": "eyJ",
}
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

PREFIXES = " ".join(_SHAPES.values()).split()
TOKEN = "(?a){}(?:{})".format(
    _WORD_START, "|".join(f"(?:{prefixes.replace(' ', '|')}){rest}" for rest, prefixes in _SHAPES.items())
)
SHORTEST_REST = 16  # characters after a prefix
