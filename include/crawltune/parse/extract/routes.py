"""The links of a rendered page to `#/` routes."""

from __future__ import annotations

import re
from urllib.parse import unquote

from crawltune.parse.extract.tree import plain_tree
from crawltune.urls.routes import route_of

_HEADING = re.compile(r"(?<=[?&])id=([^&#]*)&?")


def route_links(utf8: bytes) -> list[tuple[str, str]]:
    """Each href with its anchor text."""
    tree = plain_tree(utf8)
    links = [(href, node.text()) for node in tree.css("a[href*='#']") if route_of(href := node.attrs["href"] or "")]
    # Some apps spell an anchor as `#/page?id=heading`, which is no other page. Their own headings show that.
    headings = {node.id for node in tree.css("h1[id], h2[id], h3[id]")}
    named = {unquote(name) for href, _ in links for name in _HEADING.findall(href)}
    if b"$docsify" in utf8 or not headings.isdisjoint(named):
        return [(_HEADING.sub("", href).rstrip("&"), anchor) for href, anchor in links]
    return links
