"""The scripts and styles that a run's pages have loaded, so that each is asked for once."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping

from crawltune.fetch.browser.messages import Answer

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
        self._variants = OrderedDict[Key, list[tuple[dict[str, str | None], Answer]]]()
        self._bytes = 0

    def get(self, key: Key, request: Request) -> Answer | None:
        for headers, answer in self._variants.get(key, ()):
            if all(request.get(name) == value for name, value in headers.items()):
                self._variants.move_to_end(key)
                return answer
        return None

    def put(self, key: Key, request: Request, answer: Answer) -> None:
        if "*" in (names := varies_by(answer)) or self.get(key, request):
            return
        variants = self._variants.setdefault(key, [])
        variants.append(({name: request.get(name) for name in names}, answer))
        self._bytes += answer.size
        if len(variants) > MOST_VARIANTS:
            self._bytes -= variants.pop(0)[1].size
        while self._bytes > MOST_BYTES:
            self._bytes -= sum(each.size for _, each in self._variants.popitem(last=False)[1])
