"""The patterns of `--include` and `--exclude`."""

from __future__ import annotations

import fnmatch
import re
from urllib.parse import unquote


class Glob:
    """Its start says what it is held against: the whole URL, the path, or any of the URL's ends."""

    def __init__(self, text: str) -> None:
        self.text = text
        pattern = unquote(text) + "*" * text.endswith("/")
        if "://" not in text and not text.startswith(("/", "*")):
            pattern = f"*/{pattern}"
        self._is_path = text.startswith("/")
        self._match = re.compile(fnmatch.translate(pattern)).match
        self._literal = pattern

    def matches(self, url: str) -> bool:
        whole = url[url.index("/", 8) :] if self._is_path else url
        forms = map(unquote, (whole, whole.partition("?")[0]))
        return any(form == self._literal or self._match(form) for form in forms)
