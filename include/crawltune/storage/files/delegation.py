"""Reads the delegation tokens that YARN gives a task in place of a Kerberos ticket."""

from __future__ import annotations

import base64
import io
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crawltune.errors import CrawlError
from crawltune.storage.files.hadoop_conf import split_address

VARIABLE = "HADOOP_TOKEN_FILE_LOCATION"
HEADER = b"HDTS\0"  # Credentials' "writable" format, in which a NodeManager writes
HDFS_KINDS = (b"HDFS_DELEGATION_TOKEN", b"WEBHDFS delegation", b"SWEBHDFS delegation")


class _Token(NamedTuple):
    kind: bytes
    service: str  # an address, or ha-hdfs:NAMESERVICE
    encoded: str


def _exactly(stream: io.BytesIO, size: int) -> bytes:
    if len(data := stream.read(size)) != size:
        raise ValueError("it is cut short")
    return data


def _count(stream: io.BytesIO) -> int:
    """A VInt of Hadoop's WritableUtils: up to 127 in one byte, or else a byte that tells how many follow."""
    first = _exactly(stream, 1)[0]
    if first < 0x80:
        return first
    if not 0x8C <= first <= 0x8F:
        raise ValueError("it holds an impossible length")
    return int.from_bytes(_exactly(stream, 0x90 - first))


def _tokens(data: bytes) -> Iterator[_Token]:
    stream = io.BytesIO(data)
    if stream.read(len(HEADER)) != HEADER:
        raise ValueError("it is not in Hadoop's writable format")
    for _ in range(_count(stream)):
        _exactly(stream, _count(stream))  # its alias
        start = stream.tell()
        _identifier, _password, kind, service = (_exactly(stream, _count(stream)) for _ in range(4))
        yield _Token(kind, service.decode(), base64.urlsafe_b64encode(data[start : stream.tell()]).decode().rstrip("="))


def ip_address(host: str) -> str:
    """Hadoop mostly knows a machine by this. A name that does not resolve stays as it is."""
    try:
        return socket.gethostbyname(host)
    except OSError:
        return host


def task_token(addresses: Sequence[str]) -> str | None:
    """The value of WebHDFS's `delegation` parameter for the NameNodes at those web addresses, if there is one."""
    if not (path := os.environ.get(VARIABLE)):
        return None
    try:
        tokens = [token for token in _tokens(Path(path).read_bytes()) if token.kind in HDFS_KINDS]
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CrawlError(f"Cannot read {path}, which {VARIABLE} names: {reason}.") from None
    known = {(name, port) for host, port in map(split_address, addresses) for name in (host, ip_address(host))}

    def fit(token: _Token) -> tuple[bool, bool]:
        """A job has a token for each file system that it names, and the cluster's own is always among them."""
        host, port = split_address(token.service)
        return (host, port) in known, any(host == name for name, _ in known)

    return max(tokens, key=fit).encoded if tokens else None
