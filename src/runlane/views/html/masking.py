"""Masking for a page, which has no use for a terminal's colours."""

import re

from runlane.secrets.masker import Masker

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[mK]")


class PageMasker(Masker):
    """Also drops colour codes."""

    def mask_text(self, text: str) -> str:
        return Masker.mask_text(self, _COLOUR_CODES.sub("", text) if "\x1b" in text else text)
