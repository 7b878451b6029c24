"""What the crawl has stored of a fetch list's hosts, against which an outage is judged."""

from __future__ import annotations

import asyncio
import heapq
import threading
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.fetch.entries import Queued
from crawltune.fetch.http.response import Response
from crawltune.model.page import LIVE
from crawltune.parse.extract.shells import looks_empty
from crawltune.policy import due
from crawltune.policy.fingerprints import NOTICE_BYTES, WordChange, title_fingerprint, words_of
from crawltune.storage.archive import warc
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.records import to_records
from crawltune.support import batches

SAMPLED = 16  # pages of each host
TITLE_BYTES = 65_536


class Stored(NamedTuple):
    pages: int
    sample: list[Queued]  # seeds come last: a home page often stays up when all else is down
    front: Queued | None = None  # the page that is nearest to the seeds


def plain_start(response: Response, size: int) -> bytes:
    return response.plain(size) if response.rendered is None else response.rendered[:size]


class Baseline:
    """Its plain methods block. A bucket is read only when one of its hosts is under suspicion."""

    def __init__(self, tables: Tables, hosts: Collection[str], round_number: int) -> None:
        self._tables = tables
        self._hosts = hosts
        self._salt = zlib.crc32(str(round_number).encode()) | 1  # so that each look asks for other pages
        self._buckets: dict[int, dict[str, Stored]] = {}
        self._reading = threading.Lock()

    def _read(self, bucket: int) -> dict[str, Stored]:
        wanted = pc.field("host").isin(list(self._hosts)) & pc.field("status").isin(LIVE)
        wanted &= due.IS_PAGE & pc.field("rejected").is_null()
        counts = Counter[str]()
        samples = defaultdict[str, list[tuple[bool, int, Queued]]](list)
        fronts: dict[str, Queued] = {}
        for table in self._tables.pages.tried((*due.COLUMNS, "url_hash"), [bucket]):
            pages = table.filter(wanted)
            nearest = batches.sort(pages, ("hops", "url"))
            for entry in to_records(
                Queued, due.entries(nearest.take(pc.index_in(nearest["host"].unique(), nearest["host"])), None)
            ):
                fronts[entry.host] = min(fronts.get(entry.host, entry), entry, key=lambda each: each.hops)
            lots = pc.bit_wise_and(pc.multiply(pages["url_hash"], pa.scalar(self._salt)), 0xFFFFFFFF)
            drawn = batches.sort(pages.append_column("lot", lots), ("host", "seed", "lot"))
            for host, own in batches.runs(drawn, "host"):
                counts[host] += len(own)
                first = own.slice(0, SAMPLED)
                entries = to_records(Queued, due.entries(first, None))
                found = zip(first["seed"].to_pylist(), first["lot"].to_pylist(), entries, strict=True)
                samples[host] = heapq.nsmallest(SAMPLED, [*samples[host], *found], key=lambda each: each[:2])
        return {
            host: Stored(count, [entry for *_, entry in samples[host]], fronts[host]) for host, count in counts.items()
        }

    def of_host(self, host: str) -> Stored:
        (bucket,) = self._tables.pages.buckets_for([host])
        with self._reading:
            if bucket not in self._buckets:
                self._buckets[bucket] = self._read(bucket)
        return self._buckets[bucket].get(host, Stored(0, []))

    def record(self, entry: Queued) -> warc.Capture | None:
        return self._tables.texts.record(entry.copy_file, entry.copy_offset)

    async def header(self, entry: Queued) -> warc.Header | None:
        """From a disk, reading it takes less than handing it to a thread."""
        texts = self._tables.texts
        read = partial(texts.header, entry.copy_file, entry.copy_offset)
        return read() if texts.is_local else await asyncio.to_thread(read)

    def word_change(self, entry: Queued, response: Response, *, if_retitled: bool = False) -> WordChange | None:
        """None if the page still holds all its words."""
        body = plain_start(response, NOTICE_BYTES)
        if len(body) == NOTICE_BYTES or warc.digest(body) == entry.signature:
            return None
        if response.rendered is None and looks_empty(body) and (copy := self.record(entry)) and copy.rendered:
            return None  # rendering is off, and an app's shells are always alike
        if not (old := self._tables.texts.response(entry.copy_file, entry.copy_offset, NOTICE_BYTES)):
            return None
        if if_retitled and title_fingerprint(old.body) == title_fingerprint(body):
            return None
        word_change = WordChange(entry.url, words_of(old.body), words_of(body))
        return word_change if word_change.lost_share else None
