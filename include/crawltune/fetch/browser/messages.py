"""What the browser asks for, what it is given, and what it makes of that."""

from __future__ import annotations

import re
from typing import NamedTuple

from crawltune.fetch.http.response import Response
from crawltune.parse.decode.compression import decompress
from crawltune.storage.archive import warc

# These are about the connection, or would make the browser download the page or keep something of its own.
_NOT_PASSED = frozenset(
    ("content-encoding", "content-length", "content-disposition", "connection", "alt-svc", "link", "clear-site-data")
)


class Asked(NamedTuple):
    url: str
    kind: str  # Chromium's name for it: Script, XHR, Image and so on
    method: str
    headers: dict[str, str]
    data: bytes


class Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @classmethod
    def of(cls, response: Response, limit: int) -> Answer:
        """Raises ValueError for a body that cannot be decompressed."""
        lines = [(name, value) for name, value in warc.header_lines(response.head) if name]
        body = decompress(response.body, warc.joined(lines, "content-encoding"), limit)[0]
        passed = [(name, response.location if name == "location" else value) for name, value in lines]
        return cls(response.status, [each for each in passed if each[0] not in _NOT_PASSED], body)

    def with_header(self, name: str, value: str, *, without: tuple[str, ...] = ()) -> Answer:
        others = [each for each in self.headers if each[0] not in (name, *without)]
        return self._replace(headers=[*others, (name, value)])

    def with_confined_cookies(self, url: str) -> Answer:
        """For a site with credentials. The browser's jar serves all sites, so it gets only what scripts may read."""
        headers = []
        for name, value in self.headers:
            if name != "set-cookie":
                headers.append((name, value))
            elif not re.search(r"(?i);\s*httponly", value):
                for_host = re.sub(r"(?i);\s*domain\s*=[^;]*", "", value)
                headers.append((name, for_host + "; Secure" * url.startswith("https")))
        return self._replace(headers=headers)

    @property
    def size(self) -> int:
        return len(self.body) + 1000


class Shown(NamedTuple):
    html: str
    url: str
    cookies: str  # those that its script sees
    is_settled: bool
    has_grown: bool = False  # by being scrolled or pressed
    cut: str | None = None  # why it may have more


class TabError(Exception):
    """The page could not be read."""
