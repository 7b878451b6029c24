"""What the apps share: their pages' words and links, and answers that can be revalidated."""

import hashlib
import mimetypes
import random
from collections.abc import Callable
from dataclasses import dataclass

from dev.web import Hit, Request, Response

FAN_OUT = 8
WORDS = (  # noqa: SIM905
    "river stone meadow lantern harbour willow copper garden winter bridge orchard valley timber candle market "
    "carries follows shelters crosses gathers mends quiet narrow early distant golden the a and beside under"
).split()


@dataclass
class App:
    url: str  # where a crawl starts
    pages: dict[str, str]  # from each URL, as a browser shows it, to a phrase that no other page holds
    log: list[Hit]
    rewrite: Callable[[str, str], None]

    def change(self, url: str, phrase: str) -> None:
        """Give one page another phrase. Only the file or the data that holds it gets a new ETag."""
        self.rewrite(url, phrase)
        self.pages[url] = phrase


def phrase_of(host: str, number: int) -> str:
    return f"The heron of {host} counts {number} pebbles"


def prose(host: str, number: int) -> str:
    """Enough words of its own that a page is neither empty nor a near-duplicate."""
    chance = random.Random(f"{host} {number}")
    return " ".join(" ".join(chance.choices(WORDS, k=12)).capitalize() + "." for _ in range(8))


def children(number: int, pages: int) -> range:
    """The pages form a tree whose root is page 0."""
    return range(number * FAN_OUT + 1, min((number + 1) * FAN_OUT + 1, pages))


def type_of(path: str) -> str:
    known = {"md": "text/markdown", "js": "text/javascript", "woff2": "font/woff2"}
    kind = known.get(path.rpartition(".")[2]) or mimetypes.guess_type(path)[0] or "text/html"
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind


def with_etag(request: Request, body: bytes | str, kind: str, headers: dict[str, str] | None = None) -> Response:
    """The body, or a 304 for a client that has it. Files under /vendor/ may be kept for an hour without asking."""
    body = body.encode() if isinstance(body, str) else body
    etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
    caching = "max-age=3600" if request.path.startswith("/vendor/") else "no-cache"
    status = 304 if etag in request.headers.get("if-none-match", "") else 200
    return Response(body, status, {"Content-Type": kind, "ETag": etag, "Cache-Control": caching} | (headers or {}))
