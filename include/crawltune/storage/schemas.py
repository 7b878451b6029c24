"""The columns of every stored table, and the bucket in which a row lies.

A later version may add nullable columns: readers take a column that a file lacks as null.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.model.check import Check
from crawltune.model.fetching import Attempt, FetchEntry
from crawltune.model.host import Host
from crawltune.model.page import Link, Page, Template
from crawltune.model.parsed import ParsedPage
from crawltune.storage.records import schema_of

WEBPAGE = schema_of(Page)
REPLACES = "replaces"  # in a delta: the number of the base's row that this one stands for
DELTA = WEBPAGE.append(pa.field(REPLACES, pa.int64()))
HOST = schema_of(Host)
LINK = schema_of(Link)
TEMPLATE = schema_of(Template)
CHECK = schema_of(Check)
FETCH_LIST = schema_of(FetchEntry)
FETCHED = schema_of(Attempt)
PARSED = schema_of(ParsedPage)


class Sent(Struct, gc=False):
    """What an index holds of a page, as checksums."""

    url: str
    version: int
    anchors: list[int]


SENT = schema_of(Sent)
SENT_FOLDER = "indexed"


def part_of(schema: pa.Schema, names: Iterable[str] | None) -> pa.Schema:
    """The named columns; with None, all."""
    return schema if names is None else pa.schema([schema.field(name) for name in names])


CHANGE = part_of(WEBPAGE, ("url", "status", "fetch_time", "signature")).append(pa.field("change", pa.string()))


def text_hash(text: str) -> int:
    return zlib.crc32(text.encode())


def url_hash_of(urls: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pa.array(map(zlib.crc32, urls.cast(pa.binary()).to_pylist()), pa.int64())


def url_hashes(urls: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
    """Both columns. Together they name a URL in 96 bits, and are read in a tenth of the time."""
    encoded = urls.cast(pa.binary()).to_pylist()
    keys = np.frombuffer(b"".join([blake2b(url, digest_size=8).digest() for url in encoded]), "<i8")
    return {"url_hash": pa.array(map(zlib.crc32, encoded), pa.int64()), "url_key": pa.array(keys)}


def bucket_of(host: str, buckets: int) -> int:
    return text_hash(host) % buckets


def hosts_of(urls: pa.Array) -> pa.Array:
    """`host_of` for a column of normalised URLs."""
    return pc.extract_regex(urls, r"^https?://(?P<host>\[[^\]]*\]|[^/:]*)").field("host")


def buckets_of(hosts: pa.Array, buckets: int) -> pa.Array:
    encoded = hosts.dictionary_encode()
    return pa.array([bucket_of(host, buckets) for host in encoded.dictionary.to_pylist()], pa.int32()).take(
        encoded.indices
    )


def url_buckets(urls: pa.Array, buckets: int) -> pa.Array:
    distinct = urls.dictionary_encode()
    return buckets_of(hosts_of(distinct.dictionary), buckets).take(distinct.indices)
