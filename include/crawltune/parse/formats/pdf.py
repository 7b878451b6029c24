"""Title, text and links of a PDF. PDFium can crash or hang, so call this in a process that may be lost."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from crawltune.model.document import Document
from crawltune.parse.formats.html import MAX_TITLE, squeeze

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


def parse_pdf(body: bytes) -> Document:
    """Raises PdfiumError for one that is damaged or needs a password."""
    content = Document()
    texts = []
    size = 0
    with pypdfium2.PdfDocument(body) as document:
        content.title = squeeze(document.get_metadata_value("Title"))[:MAX_TITLE]
        for page in document:
            # PDFium marks a hyphen at a line's end, so the word can be joined again.
            texts.append(page.get_textpage().get_text_bounded().replace("\x02", "").replace("\ufffe", ""))
            content.links += [(href, "") for href in _link_targets(document, page)]
            page.close()
            if (size := size + len(texts[-1])) > MAX_TEXT:
                content.is_truncated = True
                break
    content.text = squeeze(" ".join(texts))
    return content
