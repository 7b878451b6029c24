"""Undoes Content-Encoding, never producing more than a limit."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import brotli
from isal import isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate"  # the others are read too, but common WARC tools cannot open them
_MAX_LAYERS = 3
_MAX_MEMBERS = 100_000  # empty members add nothing to the output, so the limit alone would not end the work
_PIECE = 16_384  # a decompressor copies the input that follows its member, so it is given little at a time
_GZIP = b"\x1f\x8b"


def _members(data: bytes, new_decompressor: Callable[[], Any], most: int, magic: bytes = b"") -> bytes:
    """Up to `most` bytes from a stream that goes on for as long as another member starts with `magic`."""
    output = bytearray()
    position = 0
    for _ in range(_MAX_MEMBERS):
        member = new_decompressor()
        while not member.eof and position < len(data) and len(output) < most:
            piece = data[position : position + _PIECE]
            output += member.decompress(piece, most - len(output))
            position += len(piece) - len(member.unused_data)
        if position == len(data) or len(output) >= most or not data.startswith(magic, position):
            return bytes(output)
    raise ValueError(f"the body has more than {_MAX_MEMBERS:,} compressed parts")


def _inflate(data: bytes, window: int, most: int) -> bytes:
    """ISA-L is twice as quick, and does the usual body: one whole member. zlib judges all others."""
    with suppress(isal_zlib.error):  # type: ignore[arg-type]  # its stub declares an instance
        quick = isal_zlib.decompressobj(window)
        output = quick.decompress(data, most)
        if quick.eof and not quick.unused_data:
            return output
    return _members(data, lambda: zlib.decompressobj(window), most, _GZIP)


def _undo(coding: str, data: bytes, most: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        # Some servers announce gzip and send the page as it is.
        return _inflate(data, 31, most) if data.startswith(_GZIP) else data
    if coding == "deflate":
        try:
            return _inflate(data, 15, most)
        except zlib.error:
            return _inflate(data, -15, most)  # without the zlib wrapper, as some servers send it
    if coding == "br":
        return bytes(brotli.Decompressor().process(data, output_buffer_limit=most))
    if coding == "zstd":
        return _members(data, zstd.ZstdDecompressor, most)
    return data  # "identity", or a charset put in the wrong header


def decompress(body: bytes, content_encoding: str, limit: int) -> tuple[bytes, bool]:
    """The body and whether it was cut at `limit` (negative: none). Raises ValueError for damaged data."""
    limit = limit if limit >= 0 else sys.maxsize - 1
    cut = False
    for coding in content_encoding.lower().split(",")[::-1][:_MAX_LAYERS]:
        try:
            body = _undo(coding.strip(), body, limit + 1)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise ValueError(f"the body is not valid {coding.strip()}") from None
        cut = cut or len(body) > limit
    return body[:limit], cut
