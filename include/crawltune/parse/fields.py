"""A user's own fields, by CSS selector."""

from __future__ import annotations

import re
from collections.abc import Mapping

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawltune.errors import BadInputError
from crawltune.parse.blocks import separate_blocks
from crawltune.parse.html import squeeze

Fields = dict[str, str | list[str] | None]
_SELECTOR = re.compile(r"(?P<css>.*?)(?:::attr\((?P<attribute>[^()\s]+)\)|::text)?(?P<all>::all)?", re.DOTALL)


def _select(tree: LexborHTMLParser, selector: str) -> str | list[str] | None:
    parts = _SELECTOR.fullmatch(selector)
    assert parts
    nodes = tree.css(parts["css"])
    name = parts["attribute"]
    found = (node.attrs.get(name) if name else node.text() for node in nodes)
    values = (squeeze(value.replace("\t<", "<") if name else value) for value in found if value is not None)
    return list(values) if parts["all"] else next(values, None)


def select_fields(utf8: bytes, selectors: Mapping[str, str]) -> Fields:
    tree = LexborHTMLParser(separate_blocks(utf8)[0])
    return {name: _select(tree, selector) for name, selector in selectors.items()}


def check_selectors(selectors: Mapping[str, str]) -> None:
    for name, selector in selectors.items():
        try:
            _select(LexborHTMLParser("<p>"), selector)
        except SelectolaxError:
            raise BadInputError(f"The setting fields.{name} is not a CSS selector: {selector!r}.") from None
