"""Sitemaps, sitemap indexes, RSS and Atom: documents that list URLs.

Real ones are often not well-formed, and an XML parser gives up at the first bare ampersand. So this reads tags as they
come. It knows only XML's five entities and numbered characters, so a document's own are never expanded.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from crawltune.model.document import Listed, Sitemap

MAX_BYTES = 64 << 20  # the sitemap protocol allows 50 MiB
MAX_URLS = 200_000  # and 50,000 URLs
MAX_NESTING = 5
SNIFF_BYTES = 16_384

_ROOT = re.compile(
    r"(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+"
    r"<(?P<prefix>[\w.-]++:|)(?P<name>urlset|sitemapindex|rss|feed|RDF)[\s>]",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"<!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
    r"|<(?P<end>/?)(?P<tag>[\w:.-]++)(?P<attributes>[^<>]*+)>|(?P<text>[^<]++)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(?<![\w:])(href|rel)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_ENTRIES = {"urlset": "url", "sitemapindex": "sitemap", "rss": "item", "RDF": "item", "feed": "entry"}
_DATES = ("lastmod", "updated", "atom:updated", "pubDate", "dc:date", "published")


def is_sitemap_or_feed(head: str) -> bool:
    return _ROOT.match(head) is not None


def _unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def timestamp(text: str) -> float | None:
    """A W3C date of any precision, or an e-mail's."""
    text = text.strip()
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            date = read(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp() if 1970 <= date.year < 3000 else None
        except (ValueError, OverflowError):
            continue
    return None


def _entry(parts: dict[str, list[str]], entry_tag: str) -> Listed | None:
    fields = {name: text for name, pieces in parts.items() if (text := "".join(pieces).strip())}
    # Some indexes leave out <loc>, and put the URL straight into its entry.
    bare = (fields.get(name, "") for name in ("guid", entry_tag))
    href = fields.get("loc") or fields.get("link") or next((each for each in bare if each.startswith("http")), "")
    date = next((fields[name] for name in _DATES if name in fields), None)
    return Listed(href, fields.get("title", ""), timestamp(date) if date else None) if href else None


def _begin(parts: dict[str, list[str]], tag: str, attributes: str) -> list[str]:
    """Where an element's text goes. Only the first of each name counts."""
    values = {name: _unescaped(a or b) for name, a, b in _ATTRIBUTE.findall(attributes)} if attributes else {}
    if tag in parts or values.get("rel", "alternate") != "alternate":
        return []
    parts[tag] = [values.get("href", "")]
    return [] if "href" in values else parts[tag]


def _entries(text: str, root: re.Match[str]) -> Iterator[Listed | None]:
    entry_tag = _ENTRIES[root["name"]]
    prefix = root["prefix"]
    parts: dict[str, list[str]] = {}
    pieces: list[str] = []
    for token in _TOKEN.finditer(text, root.end()):
        if token["tag"] is None:
            if parts:
                pieces.append(token["data"] or _unescaped(token["text"] or ""))
        elif (tag := token["tag"].removeprefix(prefix)) == entry_tag:
            yield _entry(parts, entry_tag)
            pieces = []
            parts = {} if token["end"] else {entry_tag: pieces}
        else:
            pieces = _begin(parts, tag, token["attributes"]) if parts and not token["end"] else []


def parse_sitemap(text: str) -> Sitemap:
    """An XML listing, or a text with one URL on each line."""
    root = _ROOT.match(text[:SNIFF_BYTES])
    found = _entries(text, root) if root else (Listed(m[1]) for m in re.finditer(r"(?m)^[ \t]*(https?://\S+)", text))
    entries = []
    for entry in filter(None, found):
        entries.append(entry)
        if len(entries) == MAX_URLS:
            break
    return Sitemap(entries, bool(root and root["name"] == "sitemapindex"))
