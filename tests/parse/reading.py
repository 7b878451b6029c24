"""The built-in way of a page, for a body."""

from crawltune.model.document import Document
from crawltune.parse.built_in import HtmlParser, parser_for
from crawltune.parse.reading import response_of


def response(body, content_type):
    return response_of("http://a.test/", body, {"content-type": content_type})


def parse_document(body, content_type, is_sitemap=False, parser="fast"):
    given = response(body, content_type)
    found = parser_for(given, HtmlParser(parser == "soup"), is_named_sitemap=is_sitemap)
    return found.parse(given) if found else Document()
