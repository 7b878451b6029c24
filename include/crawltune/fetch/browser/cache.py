"""The scripts and styles that a run's pages have loaded, so that each is asked for once."""

from __future__ import annotations

from collections.abc import Mapping

from crawltune.fetch.browser.messages import Answer
from crawltune.support.lru import LruCache

MOST_BYTES = 128 << 20
MOST_VARIANTS = 16  # of one URL
Key = tuple[str, bool]  # a URL, and whether it was asked for with credentials
Request = Mapping[str, str]  # its headers, by name in lower case


def varies_by(answer: Answer) -> set[str]:
    """The request headers on which it depends (RFC 9111, section 4.1). Accept-Encoding is always the same."""
    names = {each.strip() for name, value in answer.headers if name == "vary" for each in value.lower().split(",")}
    # A browser has a cache for each site, so servers that repeat the origin get by without saying so.
    if any(name == "access-control-allow-origin" and value != "*" for name, value in answer.headers):
        names.add("origin")
    return names - {"", "accept-encoding"}


class Cache:
    def __init__(self) -> None:
        self._variants = LruCache[Key, list[tuple[dict[str, str | None], Answer]]](MOST_BYTES)

    def get(self, key: Key, request: Request) -> Answer | None:
        for headers, answer in self._variants.get(key) or ():
            if all(request.get(name) == value for name, value in headers.items()):
                return answer
        return None

    def put(self, key: Key, request: Request, answer: Answer) -> None:
        if "*" in (names := varies_by(answer)) or self.get(key, request):
            return
        headers = {name: request.get(name) for name in names}
        variants = [*(self._variants.get(key) or ()), (headers, answer)][-MOST_VARIANTS:]
        self._variants.put(key, variants, sum(each.size for _, each in variants))
