"""The `soup` parser: what `html.py` finds, found the plain way with Beautiful Soup. It is many times slower."""

from __future__ import annotations

import re
import warnings
from functools import partial

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning

from crawltune.model.document import Document
from crawltune.parse.formats.blocks import BLOCK_TAGS
from crawltune.parse.formats.html import (
    MAX_TITLE,
    NEVER_READ,
    OTHER_LINKS,
    add_relation,
    is_media,
    is_nofollow,
    refresh_target,
    squeeze,
)


def make_soup(utf8: bytes) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        return BeautifulSoup(utf8.decode(errors="replace"), "html.parser", on_duplicate_attribute="ignore")


def _value(tag: Tag | None, name: str) -> str:
    value = tag.get(name) if tag else None
    return " ".join(value) if isinstance(value, list) else value or ""


def _read_head(soup: BeautifulSoup, content: Document) -> None:
    for meta in soup("meta"):
        value = _value(meta, "content")
        if name := _value(meta, "name"):
            content.robots.append((name.strip().lower(), value.lower()))
        elif _value(meta, "http-equiv").strip().lower() == "refresh" and (href := refresh_target(value)):
            content.links.append((href, ""))
    for link in soup("link", href=True):
        add_relation(content, partial(_value, link))


def parse_with_soup(utf8: bytes, obeys_nofollow: bool = False) -> Document:
    soup = make_soup(utf8)
    title = next((each for each in soup("title") if not each.find_parent("svg")), None)
    content = Document(title=squeeze(title.get_text())[:MAX_TITLE] if title else "", markup=utf8)
    content.language = _value(soup.html, "lang").strip()[:35] or None
    content.base = next((_value(base, "href") for base in soup("base", href=True)), None)
    for tag in soup([*NEVER_READ, "template"]):
        tag.extract()
    for tag in soup(BLOCK_TAGS.split()):
        tag.insert_before(" ")
        tag.insert_after(" ")
    named = set[str]()
    for link in soup("a", href=True if content.base else re.compile("^(?!#)")):
        if (page := _value(link, "href").partition("#")[0]) in named:
            continue
        if (anchor := link.get_text()).strip() and not (obeys_nofollow or page[-1:].isspace()):
            named.add(page)
        (content.nofollow if obeys_nofollow and is_nofollow(_value(link, "rel")) else content.links).append(
            (_value(link, "href"), anchor if anchor.strip() else _value(link.find("img", alt=True), "alt"))
        )
    for name, attribute in OTHER_LINKS:
        tags = (tag for tag in soup(name) if not is_media(_value(tag, "type")))
        content.links += [(href, _value(tag, "alt")) for tag in tags if (href := _value(tag, attribute))]
    _read_head(soup, content)
    for tag in soup(["title", "iframe", "noembed", "noframes"]):
        tag.extract()
    content.text = squeeze(soup.get_text())
    return content
