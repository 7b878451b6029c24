"""Reads text files as people save them: any common encoding, any line ends."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from typing import IO

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CHUNK = 1 << 20


def _encoding(file: IO[bytes]) -> str:
    head = file.read(4096)
    for bom, name in _BOMS:
        if head.startswith(bom):
            return name
    # URLs and settings are mostly ASCII, so UTF-16 without a mark shows as a NUL in every other byte.
    for name, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) * 2 > len(high_bytes):
            return name
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        decoder.decode(head)
        while chunk := file.read(_CHUNK):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def lines(file: IO[bytes]) -> Iterator[str]:
    """The lines of a seekable file, without their ends. A line is cut after a million characters."""
    encoding = _encoding(file)
    file.seek(0)
    with io.TextIOWrapper(file, encoding, errors="replace") as text:
        while line := text.readline(_CHUNK):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = text.readline(_CHUNK)
            # Joined files keep their marks in the middle, and DOS editors end a file with Ctrl-Z.
            yield line.rstrip("\n\x1a").lstrip("\ufeff")


def decode(data: bytes) -> str:
    return "\n".join(lines(io.BytesIO(data)))
