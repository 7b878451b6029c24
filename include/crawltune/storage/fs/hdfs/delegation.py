"""Reads the delegation tokens that YARN gives a task in place of a Kerberos ticket."""

from __future__ import annotations

import base64
import io
import os
import re
import socket
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from crawltune.errors import CrawlError
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf, split_address
from crawltune.storage.fs.hdfs.location import HdfsLocation, default_authority, web_addresses

VARIABLE = "HADOOP_TOKEN_FILE_LOCATION"
HEADER = b"HDTS\0"  # Credentials' "writable" format, in which a NodeManager writes
HDFS_KINDS = (b"HDFS_DELEGATION_TOKEN", b"WEBHDFS delegation", b"SWEBHDFS delegation")
_LOGICAL = re.compile(r"ha-\w+:(.+)")  # a pair's token names its scheme and nameservice, and no address


class _Fit(IntEnum):
    CERTAIN = 0
    SAME_HOST = 1
    UNKNOWN_PAIR = 2
    UNLIKELY = 3


class _Token(NamedTuple):
    kind: bytes
    service: str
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


class _TaskConf(HadoopConf):
    """Streaming hands a task its job's settings as variables. The worker's site files may lack a nameservice."""

    def get(self, name: str, default: str = "") -> str:
        return os.environ.get(re.sub(r"[^A-Za-z0-9]", "_", name)) or super().get(name, default)


def _resolved(addresses: Iterable[str]) -> set[tuple[str, str]]:
    return {(name, port) for host, port in map(split_address, addresses) for name in (host, ip_address(host))}


def _fit(token: _Token, conf: HadoopConf, location: HdfsLocation) -> _Fit:
    ours = _resolved(location.addresses)
    if logical := _LOGICAL.fullmatch(token.service):
        if logical[1] not in conf.items("dfs.nameservices"):
            return _Fit.UNKNOWN_PAIR
        theirs = _resolved(web_addresses(conf, logical[1], location.secure))
        if theirs & ours:
            return _Fit.CERTAIN
        # A gateway such as HttpFS has an address of its own, and mostly serves the cluster's own file system.
        return _Fit.UNKNOWN_PAIR if logical[1] == default_authority(conf) else _Fit.UNLIKELY
    host, port = split_address(token.service)
    if (host, port) in ours:
        return _Fit.CERTAIN
    return _Fit.SAME_HOST if any(host == name for name, _ in ours) else _Fit.UNLIKELY


def task_tokens(location: HdfsLocation) -> list[str]:
    """Values for WebHDFS's `delegation` parameter, the likeliest first. There are several only in doubt.

    A job has a token for each file system that it names, and the cluster's own is always among them.
    """
    if not (path := os.environ.get(VARIABLE)):
        return []
    try:
        tokens = [token for token in _tokens(Path(path).read_bytes()) if token.kind in HDFS_KINDS]
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CrawlError(f"Cannot read {path}, which {VARIABLE} names: {reason}.") from None
    if len(tokens) > 1:
        conf = _TaskConf()
        fits = {token: _fit(token, conf, location) for token in tokens}
        tokens = [each for each in tokens if fits[each] is _Fit.CERTAIN] or sorted(tokens, key=fits.__getitem__)
    return [token.encoded for token in tokens]
