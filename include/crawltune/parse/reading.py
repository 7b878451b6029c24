"""Chooses how to read a body, from its declared type and its first bytes."""

from __future__ import annotations

import codecs
import re

import numpy as np

from crawltune.config import Settings
from crawltune.parse.decode.charset import to_utf8, with_encoded_query
from crawltune.parse.decode.compression import decompress
from crawltune.parse.document import Document
from crawltune.parse.formats import sitemaps
from crawltune.parse.formats.html import parse_html, squeeze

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
    if declared not in _UNTOLD:
        return declared
    if _LOOKS_LIKE_HTML.match(head):
        return "text/html"
    return "application/octet-stream" if declared or _BINARY.search(head) else "text/plain"


def written_links(text: str) -> list[tuple[str, str]]:
    return [(url, "") for url in _WRITTEN_URL.findall(text)]


def _unpacked(body: bytes, limit: int) -> bytes:
    try:
        return decompress(body, "gzip", limit)[0]
    except ValueError:
        return b""


def _as_sitemap(body: bytes, content_type: str, is_sitemap: bool) -> Document | None:
    """Sitemaps and feeds come under every type, so their first bytes decide."""
    if _HTML_START.match(body):
        return None
    is_packed = body.startswith(_GZIP)
    head = _unpacked(body, sitemaps.SNIFF_BYTES)
    start = head.decode("utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    is_text = (is_sitemap or is_packed) and start.lstrip().startswith(("http://", "https://", "#"))
    if not (is_text or sitemaps.is_sitemap_or_feed(start)):
        return None
    utf8, encoding = to_utf8(_unpacked(body, sitemaps.MAX_BYTES), content_type)
    return Document(encoding=encoding, sitemap=sitemaps.parse_sitemap(utf8.decode(errors="replace")))


def within_tag_limit(utf8: bytes) -> bytes:
    if len(utf8) < 3 * MAX_TAGS or utf8.count(b"<") <= MAX_TAGS:
        return utf8
    return utf8[: np.flatnonzero(np.frombuffer(utf8, np.uint8) == ord("<"))[MAX_TAGS]]


def is_office(body: bytes) -> bool:
    """By the container, since servers call these files anything."""
    if body.startswith(b"PK\x03\x04"):
        return b"[Content_Types].xml" in body or b"vnd.oasis.opendocument" in body[:200] or b"content.xml" in body
    return body.startswith(b"\xd0\xcf\x11\xe0")


def utf8_of(body: bytes, content_type: str, kind: str) -> tuple[bytes, str]:
    """For HTML or plain text. The second is the encoding that it had."""
    utf8, encoding = to_utf8(body, content_type, is_html=kind in HTML_TYPES)
    return _EMPTY_ELEMENT.sub(rb"<\1\2></\1>", utf8) if kind == "application/xhtml+xml" else utf8, encoding


def _parse_markup(utf8: bytes, parser: str, obeys_nofollow: bool) -> Document:
    read = parse_html
    if parser == "soup":
        from crawltune.parse.formats.soup import parse_with_soup as read
    content = read(kept := within_tag_limit(utf8), obeys_nofollow)
    content.is_truncated = len(kept) < len(utf8)
    return content


def parse_document(
    body: bytes, content_type: str, is_sitemap: bool = False, parser: str = "fast", obeys_nofollow: bool = False
) -> Document:
    """A type that has no parser gives no title, text or links. Only a PDF or an office file can raise an error."""
    if listing := _as_sitemap(body, content_type, is_sitemap):
        return listing
    kind = media_type(content_type, body)
    if kind == PDF and not is_office(body):
        from crawltune.parse.formats.pdf import parse_pdf

        content = parse_pdf(body[pdf_start(body, PDF) :])
        content.links += written_links(content.text or "")
        return content
    if is_office(body):
        from crawltune.parse.formats.office import parse_office

        return parse_office(body)
    if kind not in (*HTML_TYPES, "text/plain"):
        return Document()
    utf8, encoding = utf8_of(body, content_type, kind)
    content = (
        _parse_markup(utf8, parser, obeys_nofollow)
        if kind in HTML_TYPES
        else Document(text=squeeze(utf8.decode(errors="replace")))
    )
    content.encoding = encoding
    if kind == "text/plain":
        content.links = written_links(content.text or "")
    if encoding != "UTF-8":
        content.links = [(with_encoded_query(href, encoding), anchor) for href, anchor in content.links]
    return content


def robots_directives(content: Document, headers: list[str], agent: str) -> set[str]:
    """What meta elements and X-Robots-Tag headers tell all crawlers or this one. `agent` is its product token."""
    texts = [value for name, value in content.robots if name in ("robots", agent)]
    for header in headers:
        name, found, rest = header.lower().partition(":")
        if not found or "," in name or name.strip().startswith(("max-", "unavailable_after")):
            texts.append(header.lower())
        elif name.strip() == agent:
            texts.append(rest)
    # A directive with a value is dropped whole: `max-image-preview: none` does not mean `none`.
    plain = re.sub(r"(?<![\w-])[\w-]++\s*+:\s*+[^\s,;]*", "", ",".join(texts))
    words = set(re.split(r"[\s,;]+", plain))
    return {"noindex", "nofollow"} if "none" in words else words & {"noindex", "nofollow"}
