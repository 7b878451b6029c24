"""Text and links of Word, PowerPoint, Excel and OpenDocument files. Call this in a process that may be lost."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterable, Iterator

import anydoc

from crawltune.model.document import Document
from crawltune.parse.formats.html import MAX_TITLE, squeeze

_Links = list[tuple[str, str]]


def _text(inlines: Iterable[anydoc.Inline], links: _Links) -> str:
    pieces = []
    for inline in inlines:
        pieces.append(" " if inline.kind == "line_break" else inline.text or _text(inline.content or (), links))
        if inline.target and inline.target.kind != "anchor":
            links.append((inline.target.value, pieces[-1]))
    return "".join(pieces)


def _lines(blocks: Iterable[anydoc.Block], links: _Links) -> Iterator[str]:
    for block in blocks:
        yield block.text or _text(block.content or (), links)
        yield from _lines(block.blocks or (), links)
        for item in block.list.items if block.list else ():
            yield from _lines(item.blocks, links)
        for row in block.table.grid if block.table else ():
            yield "\t".join(" ".join(_lines(slot.cell.blocks, links)).strip() for slot in row if slot.cell)


def _blocks(body: bytes) -> list[anydoc.Block]:
    """Other files come in the same containers, and give none."""
    try:
        document = anydoc.to_document(body)
    except anydoc.UnsupportedError:
        if body.startswith(b"PK") and not zipfile.is_zipfile(io.BytesIO(body)):
            raise ValueError("the office file is cut or damaged") from None
        return []
    return [*document.blocks, *(block for note in document.notes for block in note.blocks)]


def office_lines(body: bytes) -> list[str]:
    return [line for line in _lines(_blocks(body), []) if line.strip()]


def office_markdown(body: bytes) -> str | None:
    try:
        return anydoc.to_markdown_bytes(body, ocr="reject").strip("\n")  # nothing is sent to a service
    except anydoc.UnsupportedError:
        return None


def parse_office(body: bytes) -> Document:
    """Raises ConvertError for a file that is damaged or needs a password. Its first heading is its title."""
    content = Document()
    if blocks := _blocks(body):
        headings = (block for block in blocks if block.kind == "heading")
        content.title = squeeze(next(_lines(headings, []), ""))[:MAX_TITLE]
        content.text = squeeze(" ".join(_lines(blocks, content.links)))
    return content
