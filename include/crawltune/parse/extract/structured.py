"""What a page says of itself for machines: JSON-LD, OpenGraph and its description."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from crawltune.model.values import Json

_OPEN_GRAPH = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:")
_WRAPPING = re.compile(r"\A[^{\[]*(?:\[CDATA\[[^{\[]*)?")  # a comment or a CDATA mark, for old browsers


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def _items(value: Any) -> Iterator[Json]:
    """Sites wrap the same items in a list, in a graph or in nothing."""
    if isinstance(value, list):
        for each in value:
            yield from _items(each)
    elif isinstance(value, dict):
        yield from _items(value["@graph"]) if value.keys() - {"@context"} == {"@graph"} else [value]


def _json_ld(tree: LexborHTMLParser) -> Iterator[Json]:
    for node in tree.css('script[type*="ld+json" i]'):
        try:
            yield from list(_items(_DECODER.raw_decode(_WRAPPING.sub("", node.text()))[0]))
        except (ValueError, RecursionError):
            continue


def structured_data(tree: LexborHTMLParser) -> Json:
    """Of a property that is given twice, the first counts."""
    graph: dict[str, str] = {}
    description = None
    for node in tree.tags("meta"):
        attributes = node.attributes
        name = (attributes.get("property") or attributes.get("name") or "").strip().lower()
        if not (value := (attributes.get("content") or "").strip()):
            continue
        if name.startswith(_OPEN_GRAPH):
            graph.setdefault(name.removeprefix("og:"), value)
        if (attributes.get("name") or "").lower() == "description":
            description = description or value
    return {"json_ld": list(_json_ld(tree)), "opengraph": graph, "description": description}
