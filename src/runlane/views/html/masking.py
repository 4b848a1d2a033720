"""Masking for a page, which has no use for a terminal's colours."""

import re
from typing import Any

from runlane.model import jsontext
from runlane.secrets.masker import Masker

_COLOUR_CODES = re.compile(rb"(\\\\)|\\u001b\[[0-9;]*[mK]")


class PageMasker(Masker):
    """Also drops colour codes."""

    def mask(self, value: Any) -> Any:
        if isinstance(value, (str, list, dict)) and b"\\u001b" in (data := jsontext.encode(value)):
            value = jsontext.parse(_COLOUR_CODES.sub(rb"\1", data))
        return super().mask(value)
