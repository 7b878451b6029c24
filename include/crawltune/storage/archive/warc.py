"""WARC 1.1 records, each a gzip member of its own."""

from __future__ import annotations

import hashlib
import io
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import IO

from isal import isal_zlib

_GZIP = 31
_PACKED = (b"\x1f\x8b", b"\xff\xd8\xff", b"\x89PNG", b"wOF2")  # these bodies do not shrink
_WORTH_PACKING = 8192  # beside a smaller one, the heads are enough of the record
_HEADER_BYTES = 1536  # packed, this mostly holds a WARC head
_SEPARATOR = b"\r\n\r\n"
_BASE32 = [a + b for a in "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567" for b in "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"]
RENDERED = "Crawltune-Rendered"  # a response with this field is followed by the conversion record that it names
RENDERED_TYPE = "text/html; charset=utf-8"
_RENDERED_LINE = f"\r\n{RENDERED}: ".encode()


@dataclass(slots=True)
class Header:
    """The WARC head of a record."""

    fields: bytes

    @staticmethod
    def of(record: bytes) -> Header:
        return Header(record[: record.find(_SEPARATOR)])

    def field(self, name: str) -> str:
        return self.fields.partition(f"\r\n{name}: ".encode())[2].partition(b"\r")[0].decode()

    @property
    def digest(self) -> str:
        return self.field("WARC-Payload-Digest")

    @property
    def time(self) -> float:
        return datetime.fromisoformat(self.field("WARC-Date")).timestamp()


@dataclass(slots=True)
class Capture(Header):
    head: bytes
    body: bytes  # as it was sent
    rendered: bytes | None = None


def new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"


def date(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))


def digest(data: bytes) -> str:
    """SHA-1 in base 32, two letters at a time: the standard library's encoder takes as long as the hash."""
    number = int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())
    return "sha1:" + "".join([_BASE32[number >> shift & 1023] for shift in range(150, -1, -10)])


def record(kind: str, content_type: str, when: float, fields: dict[str, str], head: bytes, body: bytes = b"") -> bytes:
    """`head` is the whole block, unless the record is a response: then it is the HTTP head that precedes `body`."""
    header = {
        "WARC-Type": kind,
        "WARC-Record-ID": new_id(),
        "WARC-Date": date(when),
        **fields,
        # Gzip's checksum guards the whole record, so a response is hashed once: its payload, which archives compare.
        **({"WARC-Payload-Digest": digest(body)} if kind == "response" else {"WARC-Block-Digest": digest(head)}),
        "Content-Type": content_type,
        "Content-Length": len(head) + len(body),
    }
    lines = "\r\n".join(f"{name}: {value}" for name, value in header.items())
    whole = b"".join((b"WARC/1.1\r\n", lines.encode(), _SEPARATOR, head, body, _SEPARATOR))
    if len(body) > _WORTH_PACKING and body.startswith(_PACKED):
        return zlib.compress(whole, 0, _GZIP)  # level 0 only frames it, which ISA-L cannot do
    return isal_zlib.compress(whole, 1, _GZIP)


@cache
def software() -> str:
    from importlib.metadata import version

    return f"crawltune/{version('crawltune')}"


def info() -> bytes:
    """The record with which a file begins."""
    block = f"software: {software()}\r\nformat: WARC File Format 1.1\r\n".encode()
    return record("warcinfo", "application/warc-fields", time.time(), {}, block)


def is_intact(members: bytes) -> bool:
    return bool(members) and sum(len(member) for member, _ in intact_records(io.BytesIO(members))) == len(members)


def header_lines(head: bytes) -> Iterator[tuple[str, str]]:
    """The fields after the first line of a WARC or HTTP head, with names in lower case."""
    for line in head.decode("latin-1").split("\r\n")[1:]:
        name, _, value = line.partition(":")
        yield name.lower(), value.strip()


def joined(lines: list[tuple[str, str]], name: str) -> str:
    """A header that holds a list may be sent as several lines."""
    return ", ".join(value for each, value in lines if each == name)


def members_in(file: IO[bytes], *, whole: bool) -> Iterator[tuple[bytes, bytes]]:
    """Each record from where the file stands, up to the first that is damaged: as stored, and inflated.

    Unless it is wanted `whole`, the inflated part may end anywhere after the WARC head.
    """
    data = b""
    while True:
        inflater = isal_zlib.decompressobj(_GZIP)
        stored: list[bytes] = []
        inflated: list[bytes] = []
        while not inflater.eof:
            if not (data := data or file.read(1 << 16)):
                return
            try:
                output = inflater.decompress(data)
            except isal_zlib.error:  # type: ignore[misc]  # its stub declares an instance
                return
            if whole or _SEPARATOR not in b"".join(inflated):
                inflated.append(output)
            stored.append(data[: len(data) - len(inflater.unused_data)])
            data = inflater.unused_data
        yield b"".join(stored), b"".join(inflated)


def read_header(file: IO[bytes]) -> Header | None:
    """Of the record that starts where the file stands, with little of the rest. None if that is damaged."""
    inflater = isal_zlib.decompressobj(_GZIP)
    start = b""
    with suppress(isal_zlib.error):  # type: ignore[arg-type]
        while _SEPARATOR not in start and not inflater.eof and (data := file.read(_HEADER_BYTES)):
            start += inflater.decompress(data)
    fields, found, _ = start.partition(_SEPARATOR)
    return Header(fields) if found else None


def read_capture(file: IO[bytes]) -> Capture | None:
    """The response whose record starts where the file stands. None if that is damaged."""
    return capture_in(inflated for _, inflated in members_in(file, whole=True))


def capture_in(records: Iterator[bytes]) -> Capture | None:
    try:
        fields, head, rest = next(records, b"").split(_SEPARATOR, 2)
        copy = Capture(fields, head, rest[: -len(_SEPARATOR)])
        if _RENDERED_LINE in fields:
            copy.rendered = next(records, b"").split(_SEPARATOR, 1)[1][: -len(_SEPARATOR)]
    except (ValueError, IndexError):
        return None
    return copy


def intact_records(file: IO[bytes]) -> Iterator[tuple[bytes, dict[str, str]]]:
    """Each record as stored, with its WARC fields, up to the first that is torn."""
    for stored, start in members_in(file, whole=False):
        yield stored, dict(header_lines(start.partition(_SEPARATOR)[0]))
