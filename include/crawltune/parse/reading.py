"""What a body is, from its declared type and its first bytes."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import numpy as np

from crawltune.config import Settings
from crawltune.model.document import Document, Response
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.decode.compression import decompress
from crawltune.parse.formats import sitemaps
from crawltune.parse.formats.json import JsonParser, data_in

HTML_TYPES = ("text/html", "application/xhtml+xml")
PDF = "application/pdf"
MAX_TAGS = 1_000_000  # the parser needs some hundred bytes for each
_UNTOLD = ("", "application/octet-stream", "unknown/unknown", "application/unknown", "*/*")
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!--|(?:!doctype\s+html|html|head|body|title|meta|script|style|iframe|table|div|font|h1|br|[abp])[\s>])",
    re.IGNORECASE,
)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
# In XHTML these are complete elements. An HTML parser would take the rest of the page for their content.
_EMPTY_ELEMENT = re.compile(rb"<(script|style|title|textarea|iframe|template|noframes|a)((?:\s[^<>]*)?)/>")
_HTML_START = re.compile(rb"\s*<(?:!doctype\s+)?html", re.IGNORECASE)
_XHTML_ROOT = re.compile(rb"(?s)(?>\xef\xbb\xbf|\s+|<\?.*?\?>|<!--.*?-->)*+<(?:!(?i:doctype)\s+)?html[\s>]")
_BLANK = b"\xef\xbb\xbf\0 \t\r\n"
_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"ID3", b"MZ")
_WRITTEN_URL = re.compile(r"""https?://[^\s<>"'`]*[^\s<>"'`.,;:!?)\]}]""")
_LOOKS_LIKE_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_GZIP = b"\x1f\x8b"


def body_limit(settings: Settings, sitemap: int | None) -> int:
    """A valid sitemap may be larger than any page."""
    is_lifted = sitemap and "http.content.limit" not in settings.given
    return sitemaps.MAX_BYTES if is_lifted else settings.requests.content_limit


def pdf_start(body: bytes, declared: str) -> int | None:
    """A script that sends a PDF may print a blank line or a warning first. A page about PDFs quotes its header."""
    if (start := body.find(b"%PDF-", 0, 1024)) < 0:
        return None
    is_whole = b"%%EOF" in body[-32:] and b"endobj" in body
    return start if not start or declared == PDF or is_whole or not body[:start].strip(_BLANK) else None


def _is_binary(head: bytes, content_type: str) -> bool:
    """A stray control character does not make a page a download."""
    if len(controls := _BINARY.findall(head)) < 3 or _LOOKS_LIKE_HTML.match(head.lstrip(_BLANK)):
        return False
    return head.startswith(_MAGIC) or ("utf-16" not in content_type.lower() and len(controls) > len(head) / 20)


def _is_json(body: bytes) -> bool:
    try:
        return bool(data_in(Response("", body)))
    except ValueError:
        return False


def media_type(content_type: str, body: bytes) -> str:
    declared = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if pdf_start(body, declared) is not None:
        return PDF
    head = body[:1024]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "replace").encode()
    if declared in ("application/xml", "text/xml") and _XHTML_ROOT.match(head):
        return "application/xhtml+xml"
    if declared in (*HTML_TYPES, "text/plain") and not _HTML_START.match(head) and _is_binary(head, content_type):
        return "application/octet-stream"
    if declared in (*_UNTOLD, "text/html", "text/plain") and _LOOKS_LIKE_JSON.match(head) and _is_json(body):
        return "application/json"  # a script that sets no type
    if declared not in _UNTOLD:
        return declared
    if _LOOKS_LIKE_HTML.match(head):
        return "text/html"
    return "application/octet-stream" if declared or _BINARY.search(head) else "text/plain"


def response_of(url: str, body: bytes, headers: dict[str, str]) -> Response:
    return Response(url, body, media_type(headers.get("content-type", ""), body), headers)


def is_among(kind: str, patterns: Iterable[str]) -> bool:
    return any(kind == each or ("*" in each and fnmatchcase(kind, each)) for each in patterns)


def is_json(kind: str) -> bool:
    return is_among(kind, JsonParser.media_types)


def written_links(text: str) -> list[tuple[str, str]]:
    return [(url, "") for url in _WRITTEN_URL.findall(text)]


def unpacked(body: bytes, limit: int) -> bytes:
    try:
        return decompress(body, "gzip", limit)[0]
    except ValueError:
        return b""


def _sitemap_head(body: bytes) -> str:
    head = unpacked(body, sitemaps.SNIFF_BYTES)
    return head.decode("utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def is_sitemap(body: bytes, is_named_so: bool) -> bool:
    """Sitemaps and feeds come under every type, so their first bytes decide."""
    if _HTML_START.match(body):
        return False
    start = _sitemap_head(body)
    is_text = (is_named_so or body.startswith(_GZIP)) and start.lstrip().startswith(("http://", "https://", "#"))
    return is_text or sitemaps.is_sitemap_or_feed(start)


def within_tag_limit(utf8: bytes) -> bytes:
    if len(utf8) < 3 * MAX_TAGS or utf8.count(b"<") <= MAX_TAGS:
        return utf8
    return utf8[: np.flatnonzero(np.frombuffer(utf8, np.uint8) == ord("<"))[MAX_TAGS]]


def is_office(body: bytes) -> bool:
    """By the container, since servers call these files anything."""
    if body.startswith(b"PK\x03\x04"):
        return b"[Content_Types].xml" in body or b"vnd.oasis.opendocument" in body[:200] or b"content.xml" in body
    return body.startswith(b"\xd0\xcf\x11\xe0")


def utf8_of(response: Response) -> tuple[bytes, str]:
    """The second is the encoding that it had."""
    kind = response.media_type
    utf8, encoding = to_utf8(response.body, response.content_type, is_html=kind in HTML_TYPES)
    return _EMPTY_ELEMENT.sub(rb"<\1\2></\1>", utf8) if kind == "application/xhtml+xml" else utf8, encoding


def robots_directives(content: Document, headers: Iterable[tuple[str, str]], agent: str) -> set[str]:
    """What meta elements and X-Robots-Tag headers tell all crawlers or this one. `agent` is its product token."""
    texts = [value for name, value in content.robots if name in ("robots", agent)]
    for header in (value for name, value in headers if name == "x-robots-tag"):
        name, found, rest = header.lower().partition(":")
        if not found or "," in name or name.strip().startswith(("max-", "unavailable_after")):
            texts.append(header.lower())
        elif name.strip() == agent:
            texts.append(rest)
    # A directive with a value is dropped whole: `max-image-preview: none` does not mean `none`.
    plain = re.sub(r"(?<![\w-])[\w-]++\s*+:\s*+[^\s,;]*", "", ",".join(texts))
    words = set(re.split(r"[\s,;]+", plain))
    return {"noindex", "nofollow"} if "none" in words else words & {"noindex", "nofollow"}
