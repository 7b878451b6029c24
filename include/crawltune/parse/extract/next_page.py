"""The link that a page marks as `rel=next`."""

from __future__ import annotations

import re

import turbohtml

_MENTIONED = re.compile(rb"""rel\s*=\s*["']?[\w\s]{0,60}?next\b""", re.IGNORECASE)


def may_name_next(html: bytes) -> bool:
    return bool(_MENTIONED.search(html))


def next_href(utf8: bytes) -> str | None:
    link = turbohtml.parse(utf8, encoding="utf-8", positions=False).select_one(
        "a[rel~=next i][href], link[rel~=next i][href]"
    )
    return link.attr("href") if link else None
