"""A user's own fields: by CSS selector from the page, or by JSONPath from its structured data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawltune.errors import BadInputError
from crawltune.model.values import Json
from crawltune.parse.extract.structured import structured_data
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.blocks import separate_blocks
from crawltune.parse.formats.html import squeeze

_SELECTOR = re.compile(r"(?P<css>.*?)(?:::attr\((?P<attribute>[^()\s]+)\)|::text)?(?P<all>::all)?", re.DOTALL)


def _select(tree: LexborHTMLParser, selector: str) -> str | list[str] | None:
    parts = _SELECTOR.fullmatch(selector)
    assert parts
    nodes = tree.css(parts["css"])
    name = parts["attribute"]
    found = (node.attrs.get(name) if name else node.text() for node in nodes)
    values = (squeeze(value.replace("\t<", "<") if name else value) for value in found if value is not None)
    return list(values) if parts["all"] else next(values, None)


@cache
def _query(path: str) -> Any:
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise ValueError(error) from None


def _find(data: Json, selector: str) -> Any:
    values = _query(selector.removesuffix("::all")).find(data).values()
    return values if selector.endswith("::all") else next(iter(values), None)


def select_fields(utf8: bytes, selectors: Mapping[str, str]) -> Json:
    paths = {name for name, selector in selectors.items() if selector.startswith("$")}
    data = structured_data(plain_tree(utf8)) if paths else {}
    tree = LexborHTMLParser(separate_blocks(utf8) if len(paths) < len(selectors) else "")
    return {name: _find(data, each) if name in paths else _select(tree, each) for name, each in selectors.items()}


def check_selectors(selectors: Mapping[str, str]) -> None:
    for name, selector in selectors.items():
        try:
            select_fields(b"<p>", {name: selector})
        except ValueError as error:
            raise BadInputError(f"The setting fields.{name} is not a JSONPath: {error}.") from None
        except SelectolaxError:
            raise BadInputError(f"The setting fields.{name} is not a CSS selector: {selector!r}.") from None
