"""Some lines of a page as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate

import ada_url
from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.outline import Line, Outline
from crawltune.parse.formats.html import whole_words

_OPTIONS = ConversionOptions(
    extract_metadata=False,
    escape_asterisks=True,
    compact_tables=True,
    bullets="-",
    hidden_content="all",  # such as the tabs that are not open, which the main text has too
    preprocessing=PreprocessingOptions(enabled=False),
)
_MARKUP = re.compile(r"<(?=[A-Za-z/!?]|\Z)|\](?=\()")
_ENTITIES = {"<": "&lt;", "]": "&#93;"}
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th")
_LONGEST_CELL = 300  # characters, in a table of data that has no header
_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")


def _is_layout(table: LexborNode) -> bool:
    if table.css_first("h1, h2, td table"):
        return True
    return not table.css_first("th") and any(len(cell.text()) > _LONGEST_CELL for cell in table.css("td"))


def _lay_out(table: LexborNode) -> None:
    """Leaves of a table that only places things its cells' content, one after another."""
    for part in [each for each in table.iter() if each.tag in _TABLE_PARTS]:
        _lay_out(part)
        part.insert_before(LexborHTMLParser("<p>").css("p")[0])
        part.unwrap()


def _pruned(outline: Outline, numbers: list[int]) -> LexborNode:
    """The element that holds those lines, with no other text left in it."""
    kept = set(numbers)
    before = [0, *accumulate(number in kept for number in range(len(outline.lines)))]
    holders = (box for box in outline.boxes if box.holds(numbers[0]) and box.holds(numbers[-1]))
    root = next(box for box in holders if box.tag not in ("td", "th", "tr"))
    layouts = [table for table in root.node.css("table") if _is_layout(table)]
    strays = [
        node for number in range(root.start, root.end) if number not in kept for node in outline.lines[number].nodes
    ]
    empty = [box.node for box in outline.boxes if root.holds(box.start) and before[box.end] == before[box.start]]
    for node in (*strays, *empty, *outline.unread):
        node.decompose(recursive=False)
    for table in layouts:
        _lay_out(table)
        if table.mem_id != root.node.mem_id:
            table.unwrap()
    return root.node


def _is_code(node: LexborNode | None) -> bool:
    while node is not None and node.tag not in ("code", "kbd", "samp", "pre"):
        node = node.parent
    return node is not None


def _tidy_text(lines: Iterable[Line]) -> None:
    """Text that looks like a tag or a link stays text. The library's own escaping would hit every hyphen and dot."""
    for node in (node for line in lines for node in line.nodes):
        old = node.text_content or ""
        if (new := _MARKUP.sub(lambda found: _ENTITIES[found[0]], old).replace("\n", " ")) != old and not _is_code(
            node
        ):
            node.replace_with(new)


def _make_absolute(root: LexborNode, base: str) -> None:
    """An address that could run code, or is a whole image, goes."""
    for tag, name in (("a", "href"), ("img", "src")):
        for node in root.css(tag):
            target = ""
            with suppress(ValueError):
                target = ada_url.join_url(base, given) if (given := node.attrs.get(name)) else ""
            if target.startswith(_SCHEMES):
                node.attrs[name] = target
                if "title" in node.attrs:
                    del node.attrs["title"]
            elif tag == "img":
                node.decompose()
            elif name in node.attrs:
                del node.attrs[name]


def markdown_of(outline: Outline, numbers: list[int], base: str) -> str:
    """It takes the outline's tree apart."""
    root = _pruned(outline, numbers)
    _tidy_text(outline.lines[number] for number in numbers if outline.lines[number].tag != "pre")
    _make_absolute(root, base)
    is_unwrapped = root.tag == "table" and not any(part.tag in _TABLE_PARTS for part in root.iter())
    return whole_words(convert((root.inner_html if is_unwrapped else root.html) or "", _OPTIONS).content or "").strip(
        "\n"
    )
