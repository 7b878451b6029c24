"""The built-in parsers, and which of them reads a response."""

from __future__ import annotations

from dataclasses import dataclass

from crawltune.model.document import Document, Response
from crawltune.parse.decode.charset import to_utf8, with_encoded_query
from crawltune.parse.formats import sitemaps
from crawltune.parse.formats.html import parse_html, squeeze
from crawltune.parse.formats.json import JsonParser
from crawltune.parse.reading import (
    HTML_TYPES,
    PDF,
    is_among,
    is_office,
    is_sitemap,
    pdf_start,
    unpacked,
    utf8_of,
    within_tag_limit,
    written_links,
)
from crawltune.plugins import Parser


def _in_encoding(document: Document, encoding: str) -> Document:
    document.encoding = encoding
    if encoding != "UTF-8":
        document.links = [(with_encoded_query(href, encoding), anchor) for href, anchor in document.links]
    return document


@dataclass(frozen=True)
class HtmlParser:
    with_soup: bool = False
    obeys_nofollow: bool = False
    media_types = HTML_TYPES

    def parse(self, response: Response) -> Document:
        read = parse_html
        if self.with_soup:
            from crawltune.parse.formats.soup import parse_with_soup as read
        utf8, encoding = utf8_of(response)
        document = read(kept := within_tag_limit(utf8), self.obeys_nofollow)
        document.is_truncated = len(kept) < len(utf8)
        return _in_encoding(document, encoding)


class TextParser:
    media_types = ("text/plain",)

    def parse(self, response: Response) -> Document:
        utf8, encoding = utf8_of(response)
        text = squeeze(utf8.decode(errors="replace"))
        return _in_encoding(Document(text=text, links=written_links(text)), encoding)


class PdfParser:
    media_types = (PDF,)

    def parse(self, response: Response) -> Document:
        from crawltune.parse.formats.pdf import parse_pdf

        document = parse_pdf(response.body[pdf_start(response.body, PDF) :])
        document.links += written_links(document.text or "")
        return document


class OfficeParser:
    media_types = ()  # its files are known by their bytes

    def parse(self, response: Response) -> Document:
        from crawltune.parse.formats.office import parse_office

        return parse_office(response.body)


class SitemapParser:
    media_types = ()  # as are these

    def parse(self, response: Response) -> Document:
        utf8, encoding = to_utf8(unpacked(response.body, sitemaps.MAX_BYTES), response.content_type)
        return Document(encoding=encoding, sitemap=sitemaps.parse_sitemap(utf8.decode(errors="replace")))


SITEMAP, OFFICE, FAST_HTML = SitemapParser(), OfficeParser(), HtmlParser()
_BY_TYPE: tuple[Parser, ...] = (TextParser(), PdfParser(), JsonParser())


def parser_for(response: Response, html: Parser = FAST_HTML, *, is_named_sitemap: bool = False) -> Parser | None:
    if is_sitemap(response.body, is_named_sitemap):
        return SITEMAP
    if is_office(response.body):
        return OFFICE
    return next((each for each in (html, *_BY_TYPE) if is_among(response.media_type, each.media_types)), None)
