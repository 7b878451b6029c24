"""Reads text files as people save them: in any common encoding, with any line ends."""

from __future__ import annotations

import codecs
import io
import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from crawltune.errors import BadInputError

MAX_LINE = 1 << 20  # characters
_SAMPLE_BYTES = 4096
# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
    ((codecs.BOM_UTF8,), "UTF-8"),
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")  # not Ctrl-Z, with which DOS editors end a file


@cache
def _announce(name: str, encoding: str) -> None:
    logging.getLogger("crawltune").warning("%s is not UTF-8, and was read as %s.", name, encoding)


def _encoding(data: bytes) -> str:
    if marked := next((name for marks, name in _MARKS if data.startswith(marks)), None):
        return marked
    # URLs and settings hold much ASCII, of which every second byte is zero in UTF-16.
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > max(1, len(sample) / 20):
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    try:
        data.decode()
    except UnicodeDecodeError as error:
        is_cut_short = error.end == len(data) and not data[: error.start].isascii()
        return "UTF-8" if is_cut_short else "windows-1252"
    return "UTF-8"


def lines(data: bytes, name: str) -> Iterator[str]:
    """The lines without their ends, each cut at MAX_LINE."""
    encoding = _encoding(data)
    sample = data[:_SAMPLE_BYTES].decode(encoding, "replace")
    if len(_CONTROLS.findall(sample)) > max(1, len(sample) / 100):
        raise BadInputError(f"{name} is not a text file. Save it as UTF-8.")
    if encoding != "UTF-8":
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
