"""From a body of any type to its main content."""

from __future__ import annotations

from contextlib import suppress

import ada_url
from selectolax.lexbor import LexborHTMLParser

from crawltune.model.document import Content, Response, Wanted
from crawltune.parse.extract.main.choice import main_lines
from crawltune.parse.extract.main.markup.restate import restate
from crawltune.parse.extract.main.outline import outline_of
from crawltune.parse.extract.main.template import without_recurring
from crawltune.parse.extract.main.texts import texts_of
from crawltune.parse.extract.structured import structured_data
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.json import json_content
from crawltune.parse.reading import HTML_TYPES, is_json, is_office, utf8_of, within_tag_limit

_FORUM_TYPES = (b"DiscussionForumPosting", b"QAPage")  # of schema.org


def _base(tree: LexborHTMLParser, url: str) -> str:
    with suppress(ValueError):
        if node := tree.css_first("base[href]"):
            return ada_url.join_url(url, node.attrs.get("href") or "")
    return url


def _of_html(utf8: bytes, wanted: Wanted) -> Content:
    tree = plain_tree(utf8)
    content = Content(structured=structured_data(tree) if wanted.structured else {})
    restate(tree, utf8)
    try:
        outline = outline_of(tree, utf8)
    except RecursionError:
        return content
    numbers = main_lines(outline, is_forum=any(name in utf8 for name in _FORUM_TYPES))
    if wanted.recurring:
        numbers = without_recurring(outline.lines, numbers, wanted.recurring)
    content.lines = texts_of(outline, numbers)
    if wanted.for_comparing:
        content.others = texts_of(outline, sorted(set(range(len(outline.lines))).difference(numbers)))
        content.exact = {line.text for line in outline.lines if line.tag == "pre"}
    if wanted.markdown and numbers:
        from crawltune.parse.extract.main.markdown import markdown_of

        content.markdown = markdown_of(outline, numbers, _base(tree, wanted.url))
    return content


def main_content(response: Response, wanted: Wanted) -> Content:
    """The parts of its content that the document lacks."""
    if is_office(body := response.body):
        from crawltune.parse.formats.office import office_lines, office_markdown

        return Content(office_lines(body), markdown=office_markdown(body) if wanted.markdown else None)
    if response.media_type in HTML_TYPES:
        return _of_html(within_tag_limit(utf8_of(response)[0]), wanted)
    if response.media_type == "text/plain":
        return Content(utf8_of(response)[0].decode(errors="replace").strip().splitlines())
    return json_content(response, wanted) if is_json(response.media_type) else Content()
