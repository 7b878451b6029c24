"""The patterns of `--include` and `--exclude`."""

from __future__ import annotations

import fnmatch
import re
from urllib.parse import unquote

_SET_OR_MARK = re.compile(r"(\[!?+\]?+[^\]]*\])|\?")


def _plain(text: str) -> str:
    """Decoded, but for a question mark that starts no query."""
    return unquote(re.sub("(?i)%3F", "%253F", text)) if "%" in text else text


class Glob:
    """Its start says what it is held against: the whole URL, the path, or any of the URL's ends."""

    def __init__(self, text: str) -> None:
        self.text = text
        pattern = "*" * text.startswith("?") + _plain(text) + "*" * text.endswith(("/", "?"))
        if "://" not in text and not pattern.startswith(("/", "*")):
            pattern = f"*/{pattern}"
        self._is_path = text.startswith("/")
        self._match = re.compile(fnmatch.translate(_SET_OR_MARK.sub(lambda found: found[1] or "[?]", pattern))).match
        self._literal = pattern

    def matches(self, url: str) -> bool:
        whole = url[url.index("/", 8) :] if self._is_path else url
        forms = map(_plain, (whole, whole.partition("?")[0]))
        return any(form == self._literal or self._match(form) for form in forms)
