import gzip

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from crawltune.parse.formats import sitemaps
from crawltune.parse.formats.sitemaps import timestamp
from tests.conftest import examples
from tests.parse.reading import parse_document

A, B = "http://a.test/a?x=1&copy=2", "http://a.test/b"
ESCAPED = A.replace("&", "&amp;")
URLSET = f"<urlset><url><loc>{ESCAPED}</loc></url><url><loc>\n {B} </loc></url></urlset>"


def hrefs(body, content_type="application/xml", **options):
    body = body.encode() if isinstance(body, str) else body
    return [entry.href for entry in parse_document(body, content_type, **options).sitemap.entries]


@pytest.mark.parametrize(
    "body",
    [
        URLSET,
        gzip.compress(URLSET.encode(), mtime=0),
        URLSET.encode("utf-16"),
        f"\ufeff\n <?xml version='1.0'?><?xml-stylesheet href='s.xsl'?><!-- made by hand -->{URLSET}",
        URLSET.replace("&amp;", "&"),
        URLSET.replace(ESCAPED, f"<![CDATA[{A}]]>"),
        URLSET.replace("</urlset>", "<url><loc>http://a.test/cut"),
        URLSET.replace("<url>", "<url><image:image><image:loc>http://a.test/i</image:loc></image:image>"),
        URLSET.replace("<", "<sm:").replace("<sm:/", "</sm:"),
        URLSET.replace("<urlset>", "<urlset><!-- <url><loc>http://a.test/no</loc></url> -->"),
        f"<rss><channel><link>/no</link><item><link>{ESCAPED}</link></item><item><guid>{B}</guid></item></channel>",
        f"<feed><link href='/no'/><entry><link rel='edit' href='/no'/><link href='{ESCAPED}'/></entry>"
        f'<entry><content>a < b<br></content><link rel="alternate" href="{B}"></link></entry></feed>',
        f"{A}\r\n\r\nnot a URL\r\n{B}",
    ],
    ids=range(13),
)
@pytest.mark.parametrize("content_type", ["text/xml", "text/html", ""])
def test_listings_as_sites_write_them(body, content_type):
    assert hrefs(body, content_type, is_sitemap=True) == [A, B]


def test_entities_are_not_expanded():
    entities = '<!DOCTYPE urlset [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;"><!ENTITY c SYSTEM "other.xml">]>'
    assert hrefs(entities + URLSET.replace(B, "/&b;&c;")) == [A, "/&b;&c;"]


def test_a_sitemap_is_read_up_to_its_limit(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_URLS", 1)
    assert hrefs(URLSET) == [A]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1970-01-02", 86_400),
        ("1970-02", 31 * 86_400),
        ("1970-01-01T01:01+01:00", 60),
        ("Thu, 01 Jan 1970 00:00:05 GMT", 5),
        ("0000-00-00", None),
        ("soon", None),
    ],
)
def test_dates(text, seconds):
    assert timestamp(text) == seconds


PIECES = "<urlset> <feed> <rss> <url> </url> <loc> <lastmod> <entry> </entry> <link href=' <![CDATA[ <!-- &#0; &#xD800;"


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(300))
@given(st.lists(st.sampled_from([b"\x1f\x8b", b"\xff\xfe", *PIECES.encode().split()]) | st.binary(max_size=9)))
def test_no_bytes_raise(parts):
    assume(b"%PDF-" not in (body := b"".join(parts)))
    listing = parse_document(body, "", is_sitemap=True).sitemap
    for entry in listing.entries if listing else ():
        assert entry.href.encode()
