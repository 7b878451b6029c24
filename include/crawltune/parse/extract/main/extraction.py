"""From a body of any type to its main content."""

from __future__ import annotations

from contextlib import suppress

import ada_url
from selectolax.lexbor import LexborHTMLParser

from crawltune.model.document import Choice, Content, Response, Wanted
from crawltune.parse.extract.main import selection
from crawltune.parse.extract.main.choice import main_lines
from crawltune.parse.extract.main.markup.restate import restate
from crawltune.parse.extract.main.outline import Outline, outline_of
from crawltune.parse.extract.main.recurring import lone_images, spelled_lines
from crawltune.parse.extract.main.template import drop_banners, without_template
from crawltune.parse.extract.main.texts import texts_of
from crawltune.parse.extract.structured import structured_data
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.html import parse_html
from crawltune.parse.formats.json import json_content
from crawltune.parse.reading import HTML_TYPES, is_json, is_office, utf8_of, within_tag_limit

_FORUM_TYPES = (b"DiscussionForumPosting", b"QAPage")  # of schema.org


def _base(tree: LexborHTMLParser, url: str) -> str:
    with suppress(ValueError):
        if node := tree.css_first("base[href]"):
            return ada_url.join_url(url, node.attrs.get("href") or "")
    return url


def restated_outline(tree: LexborHTMLParser, utf8: bytes, *, is_whole: bool = False) -> Outline:
    """Empty if its elements nest too deeply."""
    restate(tree, utf8)
    with suppress(RecursionError):
        return outline_of(tree, utf8, is_whole=is_whole)
    return Outline()


def is_of_forum(utf8: bytes) -> bool:
    return any(name in utf8 for name in _FORUM_TYPES)


def _whole_text(tree: LexborHTMLParser) -> str:
    return parse_html((tree.html or "").encode(errors="replace"), False).text or ""


def _choice(outline: Outline, wanted: Wanted, base: str, *, is_kept: bool, is_forum: bool) -> Choice:
    spelled = spelled_lines(outline, base) if wanted.choice or wanted.template else []
    if wanted.chosen is not None:
        return Choice(spelled, [number for number in wanted.chosen if number < len(outline.lines)], [])
    if is_kept:
        return Choice(spelled, list(range(len(outline.lines))), [])
    found = main_lines(outline, is_forum=is_forum)
    own = without_template(outline, spelled, found, wanted.template) if wanted.template else found
    return Choice(spelled, own, [outline.lines[number].text for number in sorted({*found} - {*own})])


def _of_html(utf8: bytes, wanted: Wanted) -> Content:
    tree = plain_tree(utf8)
    content = Content(structured=structured_data(tree) if wanted.structured else {})
    dropped = selection.drop(tree, wanted.selectors.drop)
    kept = selection.keep(tree, wanted.selectors.keep)
    if wanted.template and not kept:
        drop_banners(tree, wanted.template)
    outline = restated_outline(tree, utf8, is_whole=bool(kept))
    base = _base(tree, wanted.url)
    choice = _choice(outline, wanted, base, is_kept=bool(kept), is_forum=is_of_forum(utf8))
    choice.kept, choice.dropped = kept, dropped
    content.choice = choice if wanted.choice else None
    content.lines = texts_of(outline, choice.chosen)
    if not choice.chosen and (kept or dropped):  # the whole text stands in, as far as the selectors have left it
        content.text = _whole_text(tree)
    if wanted.markdown and choice.chosen:
        from crawltune.parse.extract.main.markdown import markdown_of

        content.markdown = markdown_of(outline, choice.chosen, base)
    return content


def template_lines(response: Response) -> list[str]:
    """All lines of an HTML page, each after its place."""
    utf8 = within_tag_limit(utf8_of(response)[0])
    tree = plain_tree(utf8)
    pictures = [line for line, _ in lone_images(tree)]
    return spelled_lines(restated_outline(tree, utf8), _base(tree, response.url)) + pictures


def is_matched(response: Response, selector: str) -> bool:
    return plain_tree(within_tag_limit(utf8_of(response)[0])).css_first(selector) is not None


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
