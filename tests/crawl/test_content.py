"""Main text, near-duplicates and office files, from a crawl's exports and index."""

import io
import random
import zipfile

import pytest

from crawltune import api
from dev.web import Response, serve
from tests.crawling import json_lines, run, short, snapshot
from tests.prose import prose

HOME = "127.0.0.1"


def exported(folder, field, *options):
    rows = json_lines("export", "--dir", folder.location, "--fields", f"url,{field}", *options)
    return {short(row["url"]): row[field] for row in rows}


def article(text, head=""):
    notice = "Our library is kept by volunteers, and every gift helps to keep it open."
    return Response(f"<title>T</title>{head}<nav>Lighthouses</nav><p>{text}</p><p>{notice}</p>")


@pytest.mark.slow
def test_exports_and_the_index_go_by_the_main_text(folder):
    site = {f"/{n}": article(f"{prose(n)} Number{n}") for n in range(6)}
    site["/deep"] = Response("<span>" * 3000 + "Too deep &lt;b>")
    site["/notes"] = Response("one\n\ntwo", headers={"Content-Type": "text/plain"})
    with serve({HOME: site}) as web:
        folder.crawl(*map(web.url, [*site, "/missing"]))
    before = snapshot(folder.location)
    texts = exported(folder, "main_text")
    assert texts["/3"] == f"{prose(3)} Number3"
    assert (texts["/deep"], texts["/notes"], "/missing" in texts) == ("Too deep <b>", "one\n\ntwo", False)
    assert set(exported(folder, "near_duplicate_of").values()) == {None}
    assert snapshot(folder.location) == before
    table = api.read(folder.location).pages(fields=["markdown", "structured"]).read_all()
    assert "Too deep &lt;b>" in table["markdown"].to_pylist()
    run("index", "--dir", folder.location)
    assert json_lines("search", "lighthouses", "--dir", folder.location, "--json") == []
    (hit,) = json_lines("search", "number3", "--dir", folder.location, "--json")
    assert "volunteers" not in hit["snippet"]


def edited(text, seed, share=0.03):
    rng = random.Random(seed)
    return " ".join("other" if rng.random() < share else word for word in text.split())


def near_site():
    """With the original of each of its near-duplicates."""
    site = {f"/{n}": article(prose(n, 300)) for n in range(10)}
    site |= {f"/copy/{n}": article(edited(prose(n, 300), n)) for n in range(5)}
    site["/half"] = article(prose(5, 150) + prose(6, 150))
    site["/7"] = article(prose(7, 300), '<link rel="canonical" href="/the/real/one">')
    site["/the/real/one"] = article(edited(prose(7, 300), 7))
    site["/8"] = article(prose(8, 300), '<link rel="canonical" href="/9">')
    return site, {f"/copy/{n}": f"/{n}" for n in range(5)} | {"/7": "/the/real/one"}


def near_duplicates(folder, *options):
    return {path: short(url) for path, url in exported(folder, "near_duplicate_of", *options).items() if url}


def test_near_duplicates_are_found_and_a_canonical_link_merges_only_pages_that_agree(folder):
    site, expected = near_site()
    with serve({HOME: site}) as web:
        folder.crawl(*map(web.url, site))
        assert near_duplicates(folder) == expected
        assert f"{len(site) - 1} sent" in run("index", "--dir", folder.location).stderr
        site["/the/real/one"] = Response(status=410)
        folder.crawl(web.url("/0"), add_days=45)
    assert "1 sent to the embedded index, 1 deleted" in run("index", "--dir", folder.location).stderr


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return data.getvalue()


def open_xml(main, parts):
    schemas = "http://schemas.openxmlformats.org"
    names = {
        "w": "wordprocessingml/2006/main",
        "p": "presentationml/2006/main",
        "a": "drawingml/2006/main",
        "r": "officeDocument/2006/relationships",
    }
    spaces = " ".join(f'xmlns:{key}="{schemas}/{name}"' for key, name in names.items())
    spaces += f' xmlns="{schemas}/spreadsheetml/2006/main"'

    def relation(kind, target):
        one = f'<Relationship Id="r1" Type="{schemas}/{names["r"]}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="{schemas}/package/2006/relationships">{one}</Relationships>'

    files = {
        name: relation(*part) if isinstance(part, tuple) else part.replace("@", spaces) for name, part in parts.items()
    }
    types = f'<Types xmlns="{schemas}/package/2006/content-types"/>'
    return zipped({"[Content_Types].xml": types, "_rels/.rels": relation("officeDocument", main), **files})


def open_document(body):
    spaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "text"))
    content = f'<office:document-content {spaces} xmlns:xlink="http://www.w3.org/1999/xlink"><office:body>{body}'
    content += "</office:body></office:document-content>"
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


CELLS = "".join(
    f'<c r="{at}" t="inlineStr"><is><t>{word}</t></is></c>' for at, word in (("A1", "High"), ("B1", "water"))
)
PARAGRAPH = "<w:p><w:r><w:t>High water</w:t></w:r></w:p>"
SHAPE = "<p:sp><p:txBody><a:p><a:r><a:t>High water</a:t></a:r></a:p></p:txBody></p:sp>"
OFFICE_FILES = {
    "/a.docx": open_xml(
        "word/document.xml",
        {"word/document.xml": f"<w:document @><w:body>{PARAGRAPH}</w:body></w:document>"},
    ),
    "/a.xlsx": open_xml(
        "xl/workbook.xml",
        {
            "xl/workbook.xml": '<workbook @><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": ("worksheet", "one.xml"),
            "xl/one.xml": f'<worksheet @><sheetData><row r="1">{CELLS}</row></sheetData></worksheet>',
        },
    ),
    "/a.pptx": open_xml(
        "ppt/presentation.xml",
        {
            "ppt/presentation.xml": '<p:presentation @><p:sldIdLst><p:sldId r:id="r1"/></p:sldIdLst></p:presentation>',
            "ppt/_rels/presentation.xml.rels": ("slide", "one.xml"),
            "ppt/one.xml": f"<p:sld @><p:cSld><p:spTree>{SHAPE}</p:spTree></p:cSld></p:sld>",
        },
    ),
    "/download": open_document(
        '<office:text><text:h>High</text:h><text:p><text:a xlink:href="/next">water</text:a></text:p></office:text>'
    ),
}


@pytest.mark.slow
def test_office_files_give_text_whatever_type_they_are_sent_as(folder):
    bodies = OFFICE_FILES | {"/cut.docx": OFFICE_FILES["/a.docx"][:-200], "/other": zipped({"content.xml": "<a/>"})}
    site = {path: Response(body, headers={"Content-Type": "application/octet-stream"}) for path, body in bodies.items()}
    with serve({HOME: site}) as web:
        pages = folder.crawl(*map(web.url, site))
    assert {path: pages[path]["text"] for path in OFFICE_FILES} == dict.fromkeys(OFFICE_FILES, "High water")
    assert pages["/download"]["title"] == "High"
    assert "/next" in pages
    assert "cut or damaged" in pages["/cut.docx"]["error"]
    assert pages["/other"]["text"] is pages["/other"]["error"] is None
    assert "| High | water |" in exported(folder, "markdown")["/a.xlsx"]


@pytest.mark.parametrize(
    ("signature", "result"), [("soup, url", "url[-2:]"), ("soup, *, url", "url[-2:]"), ("soup, end='/a'", "end")]
)
def test_an_extractor_gets_the_url_only_if_it_asks(folder, tmp_path, signature, result):
    (code := tmp_path / "own.py").write_text(f"def extract({signature}):\n    return {{'end': {result}}}")
    with serve({HOME: {"/a": article("")}}) as web:
        assert folder.crawl(web.url("/a"), settings={"parser.extractor": f"{code}:extract"})["/a"]["fields"] == {
            "end": "/a"
        }


def test_a_faulty_path_is_refused_before_the_crawl(tmp_path):
    said = run("crawl", "http://127.0.0.1:1/", "--dir", tmp_path, "-D", "fields.a=$.b[", expect=2).stderr
    assert "fields.a is not a JSONPath" in said
