"""The files that a page or a style sheet needs to be shown, as it spells them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

import tinycss2
from selectolax.lexbor import LexborNode

from crawltune.parse.extract.tree import plain_tree

_ATTRIBUTES = {
    "img": ("src", "data-src"),
    "script": ("src",),
    "video": ("poster",),
    "image": ("href", "xlink:href"),
    "use": ("href", "xlink:href"),
}
_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "mask-icon", "manifest", "preload", "modulepreload"}
_NAMING = ", ".join([*_ATTRIBUTES, "input[type=image]", "link[href]", "source[srcset]", "style, [style], [background]"])
# A URL may hold commas, so only one at its end, or after its size, ends a candidate.
_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,++|\s[^,]*+)?")
_MAX_DEPTH = 50


def _in_tokens(tokens: Iterable[Any], *, takes_strings: bool = False, depth: int = 0) -> Iterator[str]:
    is_import = False
    for token in tokens:
        if token.type == "url" or (token.type == "string" and (takes_strings or is_import)):
            yield token.value
        elif depth < _MAX_DEPTH and token.type == "function":
            names_files = token.lower_name in ("url", "image-set", "-webkit-image-set")
            yield from _in_tokens(token.arguments, takes_strings=names_files, depth=depth + 1)
        elif depth < _MAX_DEPTH and token.type.endswith("block"):
            yield from _in_tokens(token.content, depth=depth + 1)
        if token.type != "whitespace":
            is_import = token.type == "at-keyword" and token.lower_value == "import"


def in_style(css: str) -> list[str]:
    without_namespaces = re.sub(r"@namespace[^;]*;", "", css)
    tokens = tinycss2.parse_component_value_list(without_namespaces, skip_comments=True)
    return [href for href in _in_tokens(tokens) if href.strip()[:1] not in "#"]


def _of_element(node: LexborNode) -> Iterator[str | None]:
    attributes = node.attributes
    tag = node.tag or ""
    yield from map(attributes.get, _ATTRIBUTES.get("img" if tag == "input" else tag, ()))
    yield attributes.get("background")
    if tag == "link" and not _RELATIONS.isdisjoint((attributes.get("rel") or "").lower().split()):
        yield attributes.get("href")
    for name in ("srcset", "data-srcset", "imagesrcset"):
        yield from _CANDIDATE.findall(attributes.get(name) or "")
    css = node.text() if tag == "style" else attributes.get("style")
    if css and ("(" in css or "@" in css):
        yield from in_style(css)


def in_page(utf8: bytes) -> list[str]:
    found = (href for node in plain_tree(utf8).css(_NAMING) for href in _of_element(node))
    return list(dict.fromkeys(href for href in found if href and href.strip()[:1] not in "#"))
