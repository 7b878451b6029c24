"""The record of what was removed from a crawl, and the rows that it covers."""

from __future__ import annotations

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.errors import CrawlError
from crawltune.model.removal import Removal
from crawltune.storage.fs import Files
from crawltune.storage.schemas import hosts_of

_PATH = "removed.json"


def read_removal(files: Files) -> Removal:
    try:
        return msgspec.json.decode(files.read(_PATH), type=Removal)
    except FileNotFoundError:
        return Removal()
    except msgspec.DecodeError as error:
        raise CrawlError(
            f"{files.location}/{_PATH} is damaged: {error}. Without it, removed URLs may return."
        ) from None


def write_removal(files: Files, removal: Removal) -> None:
    files.publish(_PATH, msgspec.json.format(msgspec.json.encode(removal, order="deterministic")), replace=True)


def is_removed(urls: pa.ChunkedArray, removal: Removal) -> pa.ChunkedArray:
    found = pc.is_in(urls, pa.array(removal.urls, pa.string()))
    if not len(urls) or not (removal.hosts or removal.patterns):
        return found
    hosts = hosts_of(urls.combine_chunks())
    found = pc.or_(found, pc.is_in(hosts, pa.array(removal.hosts, pa.string())))
    for host, pattern in removal.patterns:
        matches = pc.match_substring_regex(urls, pattern)
        found = pc.or_(found, pc.and_(matches, pc.equal(hosts, host)) if host else matches)
    return found


def without_removed(rows: pa.Table, removal: Removal, column: str = "url") -> pa.Table:
    return rows.filter(pc.invert(is_removed(rows[column], removal)))
