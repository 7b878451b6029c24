"""From a body of any type to its main content."""

from __future__ import annotations

from contextlib import suppress

import ada_url
from selectolax.lexbor import LexborHTMLParser

from crawltune.parse.document import MainContent, Wanted
from crawltune.parse.extract.main.choice import main_lines
from crawltune.parse.extract.main.outline import Outline, outline_of
from crawltune.parse.extract.main.template import without_recurring
from crawltune.parse.extract.structured import structured_json
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.reading import HTML_TYPES, is_office, media_type, utf8_of, within_tag_limit

_FORUM_TYPES = (b"DiscussionForumPosting", b"QAPage")  # of schema.org
_LONGEST_ROW = 500  # characters. A longer row is part of a layout


def _texts(outline: Outline, numbers: list[int]) -> list[str]:
    """A table's row is one line, with tabs."""
    texts = {number: outline.lines[number].text for number in numbers}
    for box in outline.boxes:
        if box.tag == "tr" and len(cells := [n for n in range(box.start, box.end) if n in texts]) > 1:
            row = "\t".join(texts[number] for number in cells)
            if len(row) <= _LONGEST_ROW and "\n" not in row:
                texts[cells[0]] = row
                for number in cells[1:]:
                    del texts[number]
    return list(texts.values())


def _base(tree: LexborHTMLParser, url: str) -> str:
    with suppress(ValueError):
        if node := tree.css_first("base[href]"):
            return ada_url.join_url(url, node.attrs.get("href") or "")
    return url


def _of_html(utf8: bytes, wanted: Wanted) -> MainContent:
    tree = plain_tree(utf8)
    content = MainContent(structured=structured_json(tree) if wanted.structured else None)
    try:
        outline = outline_of(tree, utf8)
    except RecursionError:
        return content
    numbers = main_lines(outline, is_forum=any(name in utf8 for name in _FORUM_TYPES))
    if wanted.recurring:
        numbers = without_recurring(outline.lines, numbers, wanted.recurring)
    content.lines = _texts(outline, numbers)
    if wanted.for_comparing:
        content.others = _texts(outline, sorted(set(range(len(outline.lines))).difference(numbers)))
        content.code = {line.text for line in outline.lines if line.tag == "pre"}
    if wanted.markdown and numbers:
        from crawltune.parse.extract.main.markdown import markdown_of

        content.markdown = markdown_of(outline, numbers, _base(tree, wanted.url))
    return content


def main_content(body: bytes, content_type: str, wanted: Wanted) -> MainContent:
    if is_office(body):
        from crawltune.parse.formats.office import office_lines, office_markdown

        return MainContent(office_lines(body), markdown=office_markdown(body) if wanted.markdown else None)
    kind = media_type(content_type, body)
    if kind in HTML_TYPES:
        return _of_html(within_tag_limit(utf8_of(body, content_type, kind)[0]), wanted)
    if kind == "text/plain":
        return MainContent(utf8_of(body, content_type, kind)[0].decode(errors="replace").strip().splitlines())
    return MainContent()
