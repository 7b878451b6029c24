"""Office files that are too large to be held as a whole. Call this in a process that may be lost."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from typing import IO
from xml.parsers import expat

from crawltune.model.document import Content, Document, Wanted
from crawltune.parse.formats.html import MAX_TITLE, squeeze

HEAVY_BYTES = 12 << 20  # of XML. The usual reader needs some fifty times as much memory
START_BYTES = 4 << 20  # of XML, in a file's start
SMALL_PART_BYTES = 64 << 10
MAX_TEXT = 16 << 20  # characters
_LINK = re.compile(rb'(?:/hyperlink"[^<>]*?\sTarget|<text:a\s[^<>]*?xlink:href)="([^"#][^"]*)"')
_Row = list[str]


def _xml_parts(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]


def is_heavy_workbook(body: bytes) -> bool:
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(io.BytesIO(body)) as archive:
        is_workbook = b"opendocument.spreadsheet" in body[:200] or "xl/workbook.xml" in archive.namelist()
        return is_workbook and sum(part.file_size for part in _xml_parts(archive)) > HEAVY_BYTES
    return False


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that a spreadsheet keeps
    return str(value).upper() if isinstance(value, bool) else " ".join(str(value).split())


def _rows(body: bytes) -> Iterator[tuple[str, _Row]]:
    """Each row that is not empty, after its sheet's name. Hidden sheets are left out."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with CalamineWorkbook.from_filelike(io.BytesIO(body)) as workbook:
        for about in workbook.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = workbook.get_sheet_by_name(about.name)
            for values in sheet.iter_rows() if sheet.height else ():
                if any(cells := ["" if value == "" else _cell(value) for value in values]):
                    yield about.name, cells


def _sheets(body: bytes) -> tuple[dict[str, list[str]], bool]:
    """Each sheet's rows as lines with tabs, and whether they stop at MAX_TEXT."""
    sheets: dict[str, list[str]] = {}
    size = 0
    for name, cells in _rows(body):
        line = "\t".join(cells).rstrip("\t")
        if (size := size + len(line) + 1) > MAX_TEXT:
            return sheets, True
        sheets.setdefault(name, []).append(line)
    return sheets, False


def _lines(sheets: dict[str, list[str]]) -> list[str]:
    return [line for name, rows in sheets.items() for line in ([name, *rows] if len(sheets) > 1 else rows)]


def _links(body: bytes) -> Iterator[str]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(body)) as archive:
        for name in (each for each in archive.namelist() if each.endswith((".rels", "content.xml"))):
            with archive.open(name) as part:
                rest = b""
                while block := part.read(1 << 20):
                    tags, _, rest = (rest + block).rpartition(b">")
                    yield from (unescape(each.decode(errors="replace")) for each in _LINK.findall(tags))


def parse_workbook(body: bytes) -> Document:
    """Reads the cells' values without their formats, which takes a tenth of the memory."""
    sheets, is_truncated = _sheets(body)
    title = squeeze(next(iter(sheets)))[:MAX_TITLE] if len(sheets) > 1 else ""
    links = [(href, "") for href in dict.fromkeys(_links(body))]
    return Document(title, squeeze(" ".join(_lines(sheets))), links=links, is_truncated=is_truncated)


def _table(rows: list[str]) -> str:
    width = max(row.count("\t") for row in rows) + 1
    header = rows[0] + "\t" * (width - 1 - rows[0].count("\t"))
    lines = (header, "\t".join(["---"] * width), *rows[1:])
    return "\n".join("| {} |".format(line.replace("|", r"\|").replace("\t", " | ")) for line in lines)


def workbook_content(body: bytes, wanted: Wanted) -> Content:
    sheets, _ = _sheets(body)
    tables = (f"## {name}\n\n" * (len(sheets) > 1) + _table(rows) for name, rows in sheets.items())
    return Content(_lines(sheets), markdown="\n\n".join(tables) if wanted.markdown else None)


def _xml_start(part: IO[bytes], size: int) -> bytes:
    """Its first bytes, with the elements that are open there closed."""
    start = part.read(size)
    start = start[: start.rfind(b"<")]
    names: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda name, _: names.append(name)
    parser.EndElementHandler = lambda _: names.pop()
    parser.Parse(start, False)
    return start + "".join(f"</{name}>" for name in reversed(names)).encode()


def start_of(body: bytes) -> bytes:
    """The same file, with each large part cut to its share of START_BYTES, and without its media."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(body)) as archive, zipfile.ZipFile(result, "w") as shorter:
        parts = set(_xml_parts(archive))
        share = START_BYTES / max(1, sum(part.file_size for part in parts))
        for part in (each for each in archive.infolist() if each.file_size <= SMALL_PART_BYTES or each in parts):
            size = max(SMALL_PART_BYTES, int(part.file_size * share))
            with archive.open(part) as file:
                shorter.writestr(part.filename, file.read() if part.file_size <= size else _xml_start(file, size))
    return result.getvalue()


def parse_start(body: bytes) -> Document:
    from crawltune.parse.formats.office import parse_office

    content = parse_office(start_of(body))
    if not content.text:
        raise ValueError("its start holds no text")
    content.is_truncated = True
    return content


def start_content(body: bytes, wanted: Wanted) -> Content:
    from crawltune.parse.formats.office import office_lines, office_markdown

    start = start_of(body)
    return Content(office_lines(start), markdown=office_markdown(start) if wanted.markdown else None)
