"""Tells from its HTML whether a page waits for scripts to fill it."""

from __future__ import annotations

import re

from crawltune.parse.extract.tree import plain_tree

LONG_TEXT = 1000  # characters. A page with more is not counted as a shell, though `auto` may try it
LITTLE_TEXT = 200
_NO_TEXT = 5
_FEW_TAGS = 400
_SCRIPT = re.compile(rb"<script(?![^<>]{0,200}json)", re.IGNORECASE)
_WAITING = rb"(?:loading|please wait|one moment)[^<]{0,30}|[^<>]{1,30}(?:\.\.\.|\xe2\x80\xa6|&hellip;)"
_WAITING += rb"|<noscript>.{0,400}?</noscript>"
_INSIDE = (
    rb"(?:\s|<!--[^<>]*+-->|</?(?:span|p|i|img|svg|circle|path|h\d)\b[^<>]*+>|<div\b[^<>]*+>|" + _WAITING + rb")*+"
)
_HEADING = rb"(?:\s*+<h1[^<>]*+>[^<]{0,100}</h1>(?=\s*+<div[^<>]*+>\s*+</div>\s*+</(?:main|div)>))?"
# Where frameworks mount their apps, with at most a spinner inside.
_IDS = [kind + name for kind in (b"", b"react-", b"app-", b"q-") for name in (b"root", b"app")]
_IDS += b"__next __nuxt ___gatsby svelte swagger-ui main content".split()
_MOUNT = re.compile(
    rb"""<(?:app-root|main\b|(?:div|section)\s[^<>]{0,200}?(?<![\w-])id=["']?"""
    rb"""(?:%b)["'\s>])(?:(?<=>)|[^<>]*+>)%b</(?:app-root|main|div|section)>""" % (b"|".join(_IDS), _HEADING + _INSIDE),
    re.IGNORECASE | re.DOTALL,
)
# The pattern is tried only in the tags that have one of these.
_CLUES = [re.compile(each) for each in (rb"main(?<=<main)", rb"-root", rb"""id=["']?(?:%b)""" % b"|".join(_IDS))]
_LONGEST_START = 220  # of such a tag, before its clue
_SAYS_WAIT = re.compile(r"(?i)\b(?:loading|please wait)\b|(?:enable|requires?|needs?) javascript")
_HOLDERS = "div[id], section[id], ul[id], table[id], tbody[id], p[id], article, main"


def has_script(html: bytes) -> bool:
    return bool(_SCRIPT.search(html))


def _has_empty_mount(html: bytes) -> bool:
    lower = html.lower()
    places = (found.start() for clue in _CLUES for found in clue.finditer(lower))
    starts = {html.rfind(b"<", max(0, place - _LONGEST_START), place) for place in places}
    return any(_MOUNT.match(html, start) for start in starts - {-1})


def looks_empty(html: bytes) -> bool:
    if not has_script(html):
        return False
    if _has_empty_mount(html):
        return True
    if html.count(b"<") > _FEW_TAGS:
        return False
    tree = plain_tree(html)
    tree.strip_tags(["script", "style", "template"])
    if not tree.body:
        return False
    with_noscript = tree.body.text()
    tree.strip_tags(["noscript"])
    if (length := len(" ".join(tree.body.text().split()))) >= LITTLE_TEXT:
        return False
    if length < _NO_TEXT and not tree.css_first("img, a[href], iframe, form"):
        return True
    return bool(_SAYS_WAIT.search(with_noscript)) or any(not node.text().strip() for node in tree.css(_HOLDERS))
