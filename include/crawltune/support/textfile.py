"""Reads text files as people save them: in any common encoding, with any line ends."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from crawltune.errors import BadInputError

MAX_LINE = 1 << 20  # characters
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_OTHERS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@cache
def _announce(name: str, encoding: str) -> None:
    logging.getLogger("crawltune").warning("%s is not UTF-8, and was read as %s.", name, encoding)


def lines(data: bytes, name: str) -> Iterator[str]:
    """The lines without their ends, each cut at MAX_LINE."""
    import chardet

    # DOS editors end a file with Ctrl-Z, which is no part of its text.
    found = chardet.detect(data.rstrip(b"\x1a"), include_encodings=_UTF8 + _OTHERS, max_bytes=len(data) + 1)
    if (encoding := found["encoding"]) is None:
        raise BadInputError(f"{name} is not a text file. Save it as UTF-8.")
    if encoding.lower() not in _UTF8:
        _announce(name, encoding)
    text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    while line := text.readline(MAX_LINE):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE)
        yield line.rstrip("\n\x1a").lstrip("\ufeff")  # joined files keep their marks in the middle


def decode(data: bytes, name: str) -> str:
    return "\n".join(lines(data, name))


def expanded(path: str | Path) -> Path:
    """An unknown `~user` stays as it is, and so is reported as a missing file. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))
