"""Office files that are too large to be held whole."""

import io
import zipfile

import pytest

from dev.web import Response, serve
from tests.crawl.test_content import exported, open_xml, zipped

pytestmark = pytest.mark.slow
HOME = "127.0.0.1"
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(at, text):
    return f'<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>'


def workbook(rows):
    link = f'<Relationship Id="r1" Type="{RELATION}/hyperlink" Target="/next" TargetMode="External"/>'
    rows = "".join(f'<row r="{number}">{cells}</row>' for number, cells in enumerate(rows, 1))
    parts = {
        "xl/workbook.xml": '<workbook @><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": ("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet @><sheetData>{rows}</sheetData></worksheet>",
        "xl/worksheets/_rels/sheet1.xml.rels": f"<Relationships>{link}</Relationships>",
    }
    return open_xml("xl/workbook.xml", parts)


def deflated(body):
    """Or it would be over the limit for a download."""
    with zipfile.ZipFile(io.BytesIO(body)) as source, zipfile.ZipFile(packed := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name), zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def crawled(folder, body):
    body = deflated(body)
    with serve({HOME: {"/file": Response(body, headers={"Content-Type": "application/octet-stream"})}}) as web:
        found = folder.crawl(web.url("/file"))["/file"]
    assert found["error"] is None
    return found


def test_a_spreadsheet_of_100_000_rows_gives_all_its_text(folder):
    def row(n):
        return cell(f"A{n}", f"item{n}") + "".join(f'<c r="{at}{n}"><v>{n}</v></c>' for at in "BCDEFGH")

    found = crawled(folder, workbook(map(row, range(1, 100_001))))
    assert found["text"].split() == [word for n in range(1, 100_001) for word in (f"item{n}", *[str(n)] * 7)]
    assert not found["truncated"]
    assert "/next" in folder.pages()
    assert exported(folder, "markdown")["/file"].endswith("\n| item100000 |" + " 100000 |" * 7)


def test_so_does_one_of_open_document(folder):
    names = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in names)
    one = '<table:table-cell office:value-type="string"><text:p>item{0}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{one * 7}</table:table-row>".format(n) for n in range(100_000))
    sheet = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    sheet = f"<office:body>{sheet}</office:body>"
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}>{sheet}</office:document-content>",
    }
    found = crawled(folder, zipped(parts))
    assert (len(found["text"].split()), found["truncated"]) == (700_000, False)


def test_a_cell_far_from_the_others_costs_no_text(folder):
    rows = [cell(f"A{n}", f"item{n}") for n in range(1, 300)] + [cell("XEP300", "sum")]
    assert crawled(folder, workbook(rows))["text"].endswith("item299 sum")


def test_text_beyond_the_limit_is_cut_and_marked(folder):
    found = crawled(folder, workbook(cell(f"A{n}", f"item{n} " + "x" * 1000) for n in range(1, 17_001)))
    assert found["truncated"]
    assert found["text"].startswith("item1 ")
    assert (16 << 20) - 1100 < len(found["text"]) <= 16 << 20


def test_a_word_file_that_is_too_large_gives_its_start(folder):
    text = "".join(f"<w:p><w:r><w:t>line{n}</w:t></w:r></w:p>" for n in range(600_000))
    found = crawled(
        folder,
        open_xml("word/document.xml", {"word/document.xml": f"<w:document @><w:body>{text}</w:body></w:document>"}),
    )
    assert found["truncated"]
    assert found["text"].startswith(" ".join(f"line{n}" for n in range(50_000)))
    assert exported(folder, "main_text")["/file"].startswith("line0\nline1\n")
