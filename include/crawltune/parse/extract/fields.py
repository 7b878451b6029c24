"""A user's own fields and links: by CSS selector from a page, or by JSONPath from JSON or a page's structured data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawltune.errors import BadInputError
from crawltune.model.document import Response
from crawltune.model.values import Json
from crawltune.parse.extract.structured import structured_data
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.blocks import separate_blocks
from crawltune.parse.formats.html import squeeze
from crawltune.parse.formats.json import data_in
from crawltune.parse.reading import HTML_TYPES, utf8_of, within_tag_limit

_SELECTOR = re.compile(r"(?P<css>.*?)(?:::attr\((?P<attribute>[^()\s]+)\)|::text)?(?P<all>::all)?", re.DOTALL)
_LINK_ATTRIBUTES = ("href", "src", "data-href", "data-url", "value")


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


def _find(data: Any, selector: str) -> Any:
    values = _query(selector.removesuffix("::all")).find(data).values()
    return values if selector.endswith("::all") else next(iter(values), None)


def _fields_in_page(utf8: bytes, selectors: Mapping[str, str]) -> Json:
    paths = {name for name, selector in selectors.items() if selector.startswith("$")}
    data = structured_data(plain_tree(utf8)) if paths else {}
    tree = LexborHTMLParser(separate_blocks(utf8) if len(paths) < len(selectors) else "")
    return {name: _find(data, each) if name in paths else _select(tree, each) for name, each in selectors.items()}


def _links_in_page(utf8: bytes, selector: str) -> list[str]:
    if "::" in selector:
        return list(_select(LexborHTMLParser(utf8), f"{selector.removesuffix('::all')}::all") or ())
    nodes = LexborHTMLParser(utf8).css(selector)
    return [next(filter(None, map(node.attrs.get, _LINK_ATTRIBUTES)), None) or node.text().strip() for node in nodes]


def _links_in_json(data: Any, path: str) -> list[str]:
    matches = _find(data, f"{path.removesuffix('::all')}::all")
    values = (each for match in matches for each in (match if isinstance(match, list) else [match]))
    return [each.encode(errors="replace").decode() for each in values if isinstance(each, str)]


def select(response: Response, selectors: Mapping[str, str], links: str) -> tuple[Json, list[str]]:
    """The fields and the further links of an HTML or a JSON body."""
    if response.media_type in HTML_TYPES:
        utf8 = within_tag_limit(utf8_of(response)[0])
        return _fields_in_page(utf8, selectors), _links_in_page(utf8, links) if links[:1] not in "$" else []
    data = data_in(response)
    fields = {name: _find(data, each) for name, each in selectors.items() if each.startswith("$")}
    return fields, _links_in_json(data, links) if links.startswith("$") else []


def check_selectors(selectors: Mapping[str, str], links: str) -> None:
    named = {f"fields.{name}": each for name, each in selectors.items()} | ({"parser.links": links} if links else {})
    for name, selector in named.items():
        try:
            _fields_in_page(b"<p>", {name: selector})
        except ValueError as error:
            raise BadInputError(f"The setting {name} is not a JSONPath: {error}.") from None
        except SelectolaxError:
            raise BadInputError(f"The setting {name} is not a CSS selector: {selector!r}.") from None
