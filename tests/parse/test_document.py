import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from crawltune.model.document import Document
from crawltune.parse.reading import media_type, robots_directives
from tests.conftest import examples
from tests.parse.reading import parse_document

MARKUP = (
    "< </ > /> = \" ' <!-- --> <a <p> <svg> <title> <script> <template> <frameset> <table> <select> <base <meta <img "
    "<html href alt lang name content charset= http-equiv=refresh utf-16 euc-jp &#xD800; &#0; <?xml"
)
PIECES = st.sampled_from([*MARKUP.encode().split(), b" ", b"\0", b"\xff\xfe", b"\x1b$B"]) | st.binary(max_size=6)
TYPES = ["", "text/html", "text/html; charset=utf-8", "text/html;charset=utf-16", "text/plain", "application/xhtml+xml"]


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("Text/HTML ; charset=utf-8", b"", "text/html"),
        ("text/html, text/html", b"", "text/html"),
        ("text/plain", b"<html>", "text/plain"),
        ("", b"\xef\xbb\xbf\n<!DOCTYPE html>", "text/html"),
        ("", b'<?xml version="1.0"?>\n<html>', "text/html"),
        ("", "<html>".encode("utf-16"), "text/html"),
        ("application/octet-stream", b"<p>a", "text/html"),
        ("application/octet-stream", b"words", "application/octet-stream"),
        ("", b"words", "text/plain"),
        ("", b"%PDF-1.7", "application/pdf"),
        ("", b"\x89PNG\r\n\x1a\n\0", "application/octet-stream"),
    ],
)
def test_media_type(content_type, body, expected):
    assert media_type(content_type, body) == expected


def test_html_in_a_legacy_encoding():
    content = parse_document("<meta charset=latin1><title>Été</title><a href=é>à</a>".encode("cp1252"), "text/html")
    assert content == Document("Été", "à", "windows-1252", links=[("é", "à")])


def test_plain_text_has_no_markup():
    assert parse_document(b"<a href=a>\n b", "text/plain") == Document(text="<a href=a> b", encoding="UTF-8")


def test_a_type_without_a_parser_gives_nothing():
    assert parse_document(b"<title>a</title>", "image/png") == Document()


def test_an_empty_xhtml_element_does_not_swallow_the_page():
    body = b'<html><head><title/><script src="a/b.js" /></head><body><a href="c">text</a></body></html>'
    content = parse_document(body, "application/xhtml+xml")
    assert (content.title, content.text, content.links) == ("", "text", [("c", "text")])


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(600))
@given(st.lists(PIECES, min_size=5, max_size=30).map(b"".join), st.sampled_from(TYPES))
def test_any_bytes_give_text_that_can_be_stored(body, content_type):
    assume(media_type(content_type, body) != "application/pdf")  # those may raise, in the sandbox
    content = parse_document(body, content_type)
    texts = [content.title, content.text, content.language, content.base]
    texts += [text for pair in content.links + content.robots for text in pair]
    assert all(text is None or text.encode().decode() == text for text in texts)


@pytest.mark.timeout(10)
@pytest.mark.parametrize(
    ("meta", "headers", "expected"),
    [
        ([], [], set()),
        ([("robots", "noindex,follow")], [], {"noindex"}),
        ([("robots", "none")], [], {"noindex", "nofollow"}),
        ([("crawltune", "nofollow"), ("otherbot", "noindex")], [], {"nofollow"}),
        ([("robots", "max-image-preview: none")], [], set()),
        ([("robots", "max-snippet:-1 noindex")], [], {"noindex"}),
        ([("robots", "a" * 200_000)], [], set()),
        ([], ["NoIndex", "nofollow"], {"noindex", "nofollow"}),
        ([], ["CrawlTune: noindex", "otherbot: nofollow"], {"noindex"}),
        ([], ["nofollow, max-snippet: 5"], {"nofollow"}),
        ([], ["unavailable_after: 1 Jan 2030 00:00:00 GMT, noindex"], {"noindex"}),
    ],
)
def test_robots_directives(meta, headers, expected):
    lines = [("x-other", "none"), *(("x-robots-tag", value) for value in headers)]
    assert robots_directives(Document(robots=meta), lines, "crawltune") == expected


@pytest.mark.parametrize(
    ("body", "declared", "kind"),
    [
        (b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"/>', "text/xml", "application/xhtml+xml"),
        (b"PK\x03\x04\x14\0\0\0\x08\0" * 9, "text/html", "application/octet-stream"),
        (b"<p>one\0 stray\x01 or\x02 three", "text/html", "text/html"),
        (b"\nWarning: late header\n%PDF-1.4 endobj %%EOF", "text/html", "application/pdf"),
        (b"<p>A PDF starts with %PDF-1.4", "text/html", "text/html"),
    ],
)
def test_a_body_is_read_as_what_it_is(body, declared, kind):
    assert media_type(declared, body) == kind


@pytest.mark.parametrize("parser", ["fast", "soup"])
def test_marks_for_line_breaks_split_no_word(parser):
    document = parse_document(b"<title>Sil&shy;be</title>Tren&shy;nung&#x200b;en", "text/html", parser=parser)
    assert (document.title, document.text) == ("Silbe", "Trennungen")
