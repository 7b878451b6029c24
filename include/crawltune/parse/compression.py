"""Undoes Content-Encoding, never producing more than a limit."""

from __future__ import annotations

import sys
import zlib

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"
_MAX_LAYERS = 3


def _inflate(data: bytes, window: int, most: int) -> bytes:
    output = bytearray()
    while True:
        inflater = zlib.decompressobj(window)
        output += inflater.decompress(data, most - len(output))
        data = inflater.unused_data
        if len(output) >= most or not data.startswith(b"\x1f\x8b"):  # a gzip stream may have several members
            return bytes(output)


def _undo(coding: str, data: bytes, most: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        # Some servers announce gzip and send the page as it is.
        return _inflate(data, 31, most) if data.startswith(b"\x1f\x8b") else data
    if coding == "deflate":
        try:
            return _inflate(data, 15, most)
        except zlib.error:
            return _inflate(data, -15, most)  # without the zlib wrapper, as some servers send it
    if coding == "br":
        return bytes(brotli.Decompressor().process(data, output_buffer_limit=most))
    if coding == "zstd":
        output = bytearray()
        while data and len(output) < most:
            frame = zstd.ZstdDecompressor()
            output += frame.decompress(data, most - len(output))
            data = frame.unused_data
        return bytes(output)
    return data  # "identity", or a charset put in the wrong header


def decompress(body: bytes, content_encoding: str, limit: int) -> tuple[bytes, bool]:
    """The body and whether it was cut at `limit` (negative: none). Raises ValueError for damaged data."""
    if not content_encoding:
        return body, False
    limit = limit if limit >= 0 else sys.maxsize - 1
    cut = False
    for coding in content_encoding.lower().split(",")[::-1][:_MAX_LAYERS]:
        try:
            body = _undo(coding.strip(), body, limit + 1)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise ValueError(f"the body is not valid {coding.strip()}") from None
        cut = cut or len(body) > limit
    return body[:limit], cut
