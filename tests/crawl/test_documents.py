"""PDF, plain text, users' own fields, and documents that break their parser."""

import pytest

from crawltune.errors import BadInputError
from dev.web import Response, page, serve

HOME = "127.0.0.1"
EXTRACTOR = """
import os, time

def extract(soup):
    title = soup.title.string
    if title == "crash":
        os.abort()
    if title == "hang":
        time.sleep(600)
    return {"length": len(title), "inverse": 1 / (len(title) - 4)}
"""


def pdf(title, text, link):
    stream = f"BT /F 12 Tf 20 50 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 99]/Contents 4 0 R/Annots[5 0 R]"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        f"<</Type/Annot/Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI({link})>>>>",
        f"<</Title({title})>>",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 6 0 R>>".encode()


def test_pdf_and_plain_text_give_text_and_links(folder):
    def typed(body, kind):
        return Response(body, headers={"Content-Type": kind})

    with serve({HOME: (site := {})}) as web:
        site["/a.pdf"] = typed(pdf("Survey", "Herons nest in trees.", "/notes"), "application/octet-stream")
        site["/notes"] = typed(f"See {web.url('/bad.pdf')}.", "text/plain")
        site["/bad.pdf"] = typed(b"%PDF-1.4 and no more", "application/pdf")
        pages = folder.crawl(web.url("/a.pdf"))
    assert (pages["/a.pdf"]["title"], pages["/a.pdf"]["text"]) == ("Survey", "Herons nest in trees.")
    assert "cannot be parsed" in pages["/bad.pdf"]["error"]


@pytest.mark.parametrize("parser", ["fast", "soup"])
def test_fields_by_selector(folder, parser):
    selectors = {"name": "h1", "tags": "li::all", "next": "a::attr(href)", "none": "table"}
    with serve({HOME: {"/": Response("<h1>An <b>o</b>wl</h1><li>a<li>b</li><a href=/n>n</a>")}}) as web:
        home = folder.crawl(web.url(), depth=1, settings={"fields": selectors, "parser.html": parser})["/"]
        with pytest.raises(BadInputError, match=r"fields\.bad"):
            folder.crawl(web.url(), settings={"fields.bad": "a["})
    assert home["fields"] == {"name": "An owl", "tags": ["a", "b"], "next": "/n", "none": None}
    assert home["text"] == "An owl a b n"


@pytest.mark.slow
def test_an_extractor_that_fails_crashes_or_hangs_costs_only_that_pages_fields(folder, tmp_path):
    (file := tmp_path / "own.py").write_text(EXTRACTOR)
    site = {f"/{title}": page(title) for title in ("crash", "hang", "four", "normal")}
    with serve({HOME: site}) as web:
        pages = folder.crawl(*map(web.url, site), settings={"parser.extractor": f"{file}:extract", "parser.timeout": 2})
    assert all(each["title"] == path[1:] for path, each in pages.items())
    assert pages["/normal"]["fields"] == {"length": 6, "inverse": 0.5}
    for path, reason in (("/crash", "crashed"), ("/hang", "parser.timeout"), ("/four", "ZeroDivisionError")):
        assert reason in pages[path]["error"]


@pytest.mark.slow
def test_a_page_that_stalls_the_fast_parser_costs_only_itself(folder):
    # The parser behind selectors compares each open formatting element with all the others.
    stalling = Response("".join(f"<b id={n}>" for n in range(150_000)))
    with serve({HOME: {"/": page("Home", "/bad", "/good"), "/bad": stalling, "/good": page("Good")}}) as web:
        pages = folder.crawl(web.url(), settings={"parser.timeout": 1, "fields.name": "h1"})
    assert pages["/good"]["title"] == "Good"
    assert "parser.timeout" in pages["/bad"]["error"]
