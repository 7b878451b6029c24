"""A static site that names its files in every usual way, and compresses them as a CDN does."""

import gzip
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import brotli

from dev.apps.content import App, children, phrase_of, prose, type_of, with_etag
from dev.apps.installs import npm_file
from dev.web import Request, Response, serve

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FONT = "@fontsource/lobster@5.3.0"
HEADING_COLOUR = "rgb(12, 84, 140)"  # of h1, from a stylesheet that lies two imports deep, on the other host
SCRIPT_TEXT = "The script has run"
CODINGS: dict[str, Callable[[bytes], bytes]] = {
    "zstd": zstd.compress,
    "br": brotli.compress,
    "gzip": lambda body: gzip.compress(body, mtime=0),
}
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Room {number}</title>
<link rel="icon" href="/icon.png"><link rel="stylesheet" href="/css/site.css">
<style>footer {{ background: url(/img/footer.png) }}</style></head>
<body><main><h1>Room {number}</h1><p>{phrase}.</p><p style="background: url('/img/inline.png')">{prose}</p>
<img src="/img/room-{number}.png" alt=""><img src="{other}/badge.png" alt="">
<img src="/img/photo.png" srcset="/img/photo-1x.png 1x, /img/photo-2x.png 2x" alt="">
<picture><source media="(min-width: 600px)" srcset="/img/wide-800.png 800w, {other}/wide-1600.png 1600w">
<img src="/img/narrow.png" alt=""></picture>
<ul>{links}</ul></main><footer><a href="/">Gallery</a> <span id="note"></span></footer>
<script src="/js/site.js"></script></body></html>"""
IMAGES = ("footer", "inline", "paper", "photo", "photo-1x", "photo-2x", "wide-800", "narrow")


@dataclass
class StyledSite(App):
    assets: set[str]  # the URL of every file that is not a page, on both hosts


def _png(name: str) -> bytes:
    """A square whose colour depends on the name."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = (b"\0" + zlib.crc32(name.encode()).to_bytes(4)[:3] * 16) * 16
    header = b"IHDR" + struct.pack(">IIBBBBB", 16, 16, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def _assets(own: str, other: str, pages: int) -> dict[str, bytes]:
    texts = {
        f"{own}/css/site.css": '@import "parts/layout.css";\nbody { background: url(../img/paper.png) }',
        f"{own}/css/parts/layout.css": f'@import url("{other}/theme/type.css");\nmain {{ max-width: 40em }}',
        f"{other}/theme/type.css": '@font-face { font-family: Lobster; src: url("lobster.woff2") format("woff2") }\n'
        f"h1 {{ font-family: Lobster; color: {HEADING_COLOUR} }}",
        f"{own}/js/site.js": f'document.getElementById("note").textContent = "{SCRIPT_TEXT}"',
    }
    images = [f"{own}/img/{name}.png" for name in (*IMAGES, *(f"room-{number}" for number in range(pages)))]
    images += [f"{own}/icon.png", f"{other}/badge.png", f"{other}/wide-1600.png"]
    font = {f"{other}/theme/lobster.woff2": npm_file(FONT, "files/lobster-latin-400-normal.woff2")}
    return {url: text.encode() for url, text in texts.items()} | {url: _png(url) for url in images} | font


def _compressed(request: Request, body: bytes, kind: str) -> Response:
    """Pages prefer zstd and other text prefers brotli, so that a client that offers both gets both."""
    offered = [each.partition(";")[0].strip() for each in request.headers.get("accept-encoding", "").split(",")]
    preferred = ("zstd", "br", "gzip") if kind.startswith("text/html") else ("br", "zstd", "gzip")
    headers = {"Vary": "Accept-Encoding", "Access-Control-Allow-Origin": "*"}
    if kind.startswith("text/") and (coding := next((each for each in preferred if each in offered), None)):
        body, headers["Content-Encoding"] = CODINGS[coding](body), coding
    return with_etag(request, body, kind, headers)


def _path(number: int) -> str:
    return f"/rooms/{number}.html" if number else "/"


@contextmanager
def styled_site(host: str = "127.0.0.1", asset_host: str = "127.0.0.2", pages: int = 4) -> Iterator[StyledSite]:
    """`asset_host` has no pages, only a stylesheet, the font and two images."""
    files: dict[str, bytes] = {}

    def write(url: str, phrase: str) -> None:
        number = numbers[url]
        links = "".join(f'<li><a href="{_path(each)}">Room {each}</a></li>' for each in children(number, pages))
        files[url] = PAGE.format(
            number=number, phrase=phrase, prose=prose(host, number), other=other, links=links
        ).encode()

    def answer(request: Request) -> Response:
        path = urlsplit(request.path).path
        body = files.get(web.url(path, request.host))
        return _compressed(request, body, type_of(path)) if body else Response("Not found", 404)

    with serve({host: answer, asset_host: answer}) as web:
        other = web.url("", asset_host)
        files.update(_assets(web.url(""), other, pages))
        numbers = {web.url(_path(number)): number for number in range(pages)}
        site = StyledSite(web.url(), {}, web.log, write, set(files))
        for url, number in numbers.items():
            site.change(url, phrase_of(host, number))
        yield site
