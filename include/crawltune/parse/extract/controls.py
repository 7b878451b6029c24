"""What a page's markup tells of its links, beyond their text: which are buttons in disguise."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import turbohtml
from turbohtml import Element

# As Rails, Turbo, Yii, Phoenix, ASP.NET and htmx spell it.
_METHODS = ("data-method", "data-turbo-method", "data-ajax-method", "up-method")
_MARKS = (
    *("data-confirm", "data-turbo-confirm", "data-ajax-confirm", "hx-confirm"),
    *(f"{prefix}hx-{method}" for prefix in ("", "data-") for method in ("post", "put", "patch", "delete")),
)
_LETTER = re.compile(r"[^\W_]")
_ICON = re.compile(r"(?<![a-z])(?:delete|remove|trash|logout|sign-?out)")


class Control(NamedTuple):
    href: str
    labels: list[str]  # its text, or what stands in for that on an icon
    is_button: bool  # a script sends it by another method than GET, or asks first


def _is_button(node: Element) -> bool:
    return (
        any((node.attr(name) or "get").strip().lower() != "get" for name in _METHODS)
        or any(node.attr(name) is not None for name in _MARKS)
        or "confirm" in (node.attr("onclick") or "").lower()
    )


def _labels(node: Element) -> Iterator[str]:
    if len(_LETTER.findall(text := node.text)) > 1:
        yield text
        return
    for each in (node, *node.select("*")):
        yield from filter(None, map(each.attr, ("aria-label", "title", "alt")))
        yield from ("delete" for _ in _ICON.findall((each.attr("class") or "").lower()))


def controls_in(utf8: bytes) -> list[Control]:
    tree = turbohtml.parse(utf8, encoding="utf-8", positions=False, allow_declarative_shadow_roots=False)
    return [
        Control(href, list(_labels(node)), _is_button(node))
        for node in tree.iter_elements(("a", "area"))
        if (href := node.attr("href"))
    ]
