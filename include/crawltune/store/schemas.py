"""The columns of every stored table. docs/storage.md says what each means.

A later version may add nullable columns: readers take a column that a file lacks as null.
"""

from __future__ import annotations

import zlib

import pyarrow as pa
import pyarrow.compute as pc

_TEXT, _FLOAT, _INT, _LONG, _FLAG = pa.string(), pa.float64(), pa.int32(), pa.int64(), pa.bool_()


def _time(name: str) -> pa.Field:
    """Seconds since 1970 in memory, and a timestamp in a file."""
    return pa.field(name, _FLOAT, metadata={"unit": "time"})


def _pick(schema: pa.Schema, names: str) -> list[pa.Field]:
    return [schema.field(name) for name in names.split()]


# fmt: off
WEBPAGE = pa.schema([
    ("url", _TEXT), ("host", _TEXT), ("url_hash", _LONG), ("status", _TEXT),
    ("score", _FLOAT), ("cash", _FLOAT), ("seed", _FLAG), ("hops", _INT), ("metadata", _TEXT),
    _time("fetch_time"), _time("next_fetch_time"), _time("change_time"), ("fetch_interval", _FLOAT),
    ("run", _INT), ("tries", _INT), ("failed_runs", _INT),
    ("http_status", _INT), ("error", _TEXT), ("redirect_to", _TEXT), ("duplicate_of", _TEXT),
    ("signature", _TEXT), ("content_type", _TEXT),
    ("warc_file", _TEXT), ("warc_offset", _LONG), ("text_file", _TEXT), ("text_row", _LONG),
    ("etag", _TEXT), ("last_modified", _TEXT), ("canonical", _TEXT), ("noindex", _FLAG),
    _time("first_copy_time"), _time("listed_time"), ("fixed_interval", _FLAG), ("sitemap", _INT), ("redirects", _INT),
    _time("parse_time"), ("truncated", _FLAG),
])

HOST = pa.schema([
    ("host", _TEXT), ("seed", _FLAG), ("in_scope", _FLAG), ("robots", _TEXT),
    _time("next_request_time"), _time("paused_until"), ("pause_run", _INT), ("error", _TEXT), ("errors_in_row", _INT),
    ("delay", _FLOAT), ("latency", _FLOAT),
    ("successes", _LONG), ("failures", _LONG), ("denials", _LONG), ("bytes", _LONG),
    ("failure_kinds", _TEXT), ("streak", _INT), ("backoff", _FLOAT), ("pages", _LONG), ("cookies", _TEXT),
])

LINK = pa.schema([("url", _TEXT), ("source", _TEXT), ("anchor", _TEXT), ("round", _INT)])

CHANGE = pa.schema([*_pick(WEBPAGE, "url status fetch_time signature"), ("change", _TEXT)])

# `signature`, `etag` and `last_modified` are those of the live copy, if any; `refetch` says that any copy or redirect
# is stored; `is_new` that the URL was never tried. `turn` is its place in its host's queue, and `queue` names the
# queue if hosts share them.
FETCH_LIST = pa.schema([
    *_pick(WEBPAGE, "url host cash seed hops tries signature etag last_modified sitemap redirects"),
    ("refetch", _FLAG), ("is_new", _FLAG), ("turn", _LONG), ("queue", _TEXT),
])

# One row for each try, in the order of their records in a WARC file. `position` is the URL's row in its fetch list;
# a retry and a redirect's target have none. `sitemaps` are those that a robots.txt named just before.
FETCHED = pa.schema([
    *_pick(FETCH_LIST, "url host cash seed hops tries sitemap redirects refetch is_new"), ("old_signature", _TEXT),
    ("position", _LONG), ("outcome", _TEXT), _time("time"), ("seconds", _FLOAT), ("bytes", _LONG),
    ("http_status", _INT), ("error", _TEXT), ("location", _TEXT), ("truncated", _FLAG), _time("not_before"),
    ("host_delay", _FLOAT), _time("host_paused_until"), ("warc_offset", _LONG), ("warc_length", _LONG),
    ("sitemaps", pa.list_(_TEXT)),
])

# `notes` are what a page tells of other URLs, beyond linking to them, each as JSON.
PARSED = pa.schema([
    *_pick(FETCHED, "url host seed hops refetch outcome time http_status error truncated not_before"),
    *_pick(WEBPAGE, "redirect_to signature content_type warc_file warc_offset etag last_modified canonical sitemap"),
    ("title", _TEXT), ("text", _TEXT), ("encoding", _TEXT), ("language", _TEXT), ("noindex", _FLAG),
    ("cash_passed", _FLOAT), ("outlinks", pa.list_(_TEXT)), ("anchors", pa.list_(_TEXT)), ("notes", pa.list_(_TEXT)),
    ("fields", _TEXT),
])
# fmt: on


def text_hash(text: str) -> int:
    return zlib.crc32(text.encode())


def bucket_of(host: str, buckets: int) -> int:
    return text_hash(host) % buckets


def hosts_of(urls: pa.Array) -> pa.Array:
    """`host_of` for a column of normalised URLs."""
    return pc.extract_regex(urls, r"^https?://(?P<host>\[[^\]]*\]|[^/:]*)").field("host")


def buckets_of(hosts: pa.Array, buckets: int) -> pa.Array:
    encoded = hosts.dictionary_encode()
    return pa.array([bucket_of(host, buckets) for host in encoded.dictionary.to_pylist()], _INT).take(encoded.indices)


def url_buckets(urls: pa.Array, buckets: int) -> pa.Array:
    distinct = urls.dictionary_encode()
    return buckets_of(hosts_of(distinct.dictionary), buckets).take(distinct.indices)
