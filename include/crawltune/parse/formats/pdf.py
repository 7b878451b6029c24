"""Title, text and links of a PDF. PDFium can crash or hang, so call this in a process that may be lost."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from functools import partial
from typing import Any

import pypdfium2
from pypdfium2 import raw

from crawltune.model.document import Document
from crawltune.parse.formats.html import MAX_TITLE, squeeze
from crawltune.parse.formats.right_to_left import PHRASE, Place, in_reading_order

MAX_TEXT = 16 << 20  # characters


def _link_targets(document: Any, page: Any) -> Iterator[str]:
    position = ctypes.c_int(0)
    link = raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if action and (size := raw.FPDFAction_GetURIPath(document, action, None, 0)) > 1:
            target = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(document, action, target, size)
            yield target.value.decode(errors="replace")


def _place(letters: Any, index: int) -> Place | None:
    matrix, box = raw.FS_MATRIX(), raw.FS_RECTF()
    is_known = raw.FPDFText_GetMatrix(letters, index, matrix) and raw.FPDFText_GetLooseCharBox(letters, index, box)
    if not is_known or matrix.a <= 2 * abs(matrix.b):
        return None
    return Place((box.left + box.right) / 2, (box.top + box.bottom) / 2, abs(box.top - box.bottom))


def _text(page: Any) -> str:
    letters = page.get_textpage()
    if not (text := letters.get_text_bounded()).isascii() and PHRASE.search(text):
        codes = (raw.FPDFText_GetUnicode(letters, index) for index in range(letters.count_chars()))
        text = in_reading_order("".join(chr(min(code, 0x10FFFF)) for code in codes), partial(_place, letters))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")  # halves of a character are joined
    # PDFium marks a hyphen at a line's end, so the word can be joined again.
    return str(text).replace("\x02", "").replace("\ufffe", "")


def parse_pdf(body: bytes) -> Document:
    """Raises PdfiumError for one that is damaged or needs a password."""
    content = Document()
    texts = []
    size = 0
    with pypdfium2.PdfDocument(body) as document:
        content.title = squeeze(document.get_metadata_value("Title"))[:MAX_TITLE]
        for page in document:
            texts.append(_text(page))
            content.links += [(href, "") for href in _link_targets(document, page)]
            page.close()
            if (size := size + len(texts[-1])) > MAX_TEXT:
                content.is_truncated = True
                break
    content.text = squeeze(" ".join(texts))
    return content
