"""The rules of a robots.txt, as RFC 9309 reads them. No I/O."""

from __future__ import annotations

import re

from protego import Protego

MAX_BYTES = 512 << 10  # RFC 9309 asks for at least 500 KiB
_AGENT_LINE = re.compile(r"^([ \t]*user[- ]?agent(?:[ \t]*:[ \t]*|[ \t]+))(\*(?!\S)|[\w-]+).*", re.I | re.M)
_SITEMAP_LINE = re.compile(r"^[ \t]*site-?map[ \t]*:[ \t]*([^\s#]+)", re.I | re.M)


def product_token(agent: str) -> str:
    """`Examplebot/2.1` answers to `examplebot`."""
    return re.split(r"[^\w-]", agent.strip().lower())[0]


def robots_text(body: bytes) -> str:
    if len(body) > MAX_BYTES:
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES), 0)]  # no half rule
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return body.decode("utf-16", "replace")
    # Bytes that are not UTF-8 stand for themselves in a URL.
    text = body.lstrip(b"\xef\xbb\xbf").decode("utf-8", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def is_other_page(text: str) -> bool:
    return text.lstrip().startswith("<") and not _AGENT_LINE.search(text)


def sitemaps_in(text: str) -> list[str]:
    return _SITEMAP_LINE.findall(text.replace("\r", "\n"))


class Robots:
    def __init__(self, text: str, agent: str) -> None:
        self._token = product_token(agent)

        def whole_token(line: re.Match[str]) -> str:
            # Protego would miss `bot/1.0` for `bot`, and take `crawl` for `crawltune`.
            names = line[2].lower(), re.split(r"\d", line[2].lower())[0]  # the RFC's token ends at a digit
            return line[1] + ("*" if line[2] == "*" else self._token if self._token in names else "\0")

        self._rules = Protego.parse(_AGENT_LINE.sub(whole_token, text.replace("\r", "\n")))
        self.delay = self._rules.crawl_delay(self._token) or 0.0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, self._token)
