"""Writes a large `webpage` table directly, in minutes where crawling it would take days."""

import base64
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.model.files import Layer, PageFile, TableFiles
from crawltune.model.page import Page
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.fs import open_files
from crawltune.storage.schemas import WEBPAGE, bucket_of, url_hashes
from crawltune.storage.tables.pages import PageTable
from crawltune.storage.tables.parts import DELTA_SHARE, is_worth_compacting
from crawltune.support import batches
from crawltune.urls.normalize import host_of
from crawltune.urls.rules import UrlRules

_MONTH = 2_592_000.0
_WAITING = {"status": "unfetched", "seed": False, "tries": 0, "failed_runs": 0}
_WAITING |= {"next_fetch_time": 1e9, "fetch_interval": _MONTH}
_SCATTER = 2654435761  # gives each path a part that does not compress


def path(number: int) -> str:
    """The table holds those with even numbers."""
    return f"articles/{number:09}/comments/{number * _SCATTER % 2**32}.html"


def _urls(site: str, numbers: np.ndarray) -> pa.Array:
    own, scattered = (pa.array(each).cast(pa.string()) for each in (numbers, numbers * _SCATTER % 2**32))
    return pc.binary_join_element_wise(
        f"{site}articles/", pc.utf8_lpad(own, 9, "0"), "/comments/", scattered, ".html", ""
    )


def _as_fetched(pages: pa.Table, mask: np.ndarray, chance: np.random.Generator) -> pa.Table:
    """With all that a copy adds to a row, although no such copy is stored."""
    size = int(mask.sum())
    times = time.time() - chance.random(size) * _MONTH / 2
    digests = pa.array(np.frombuffer(base64.b32encode(chance.bytes(20 * size)), "S32"), pa.binary()).cast(pa.string())
    rounds = pa.array(chance.integers(100_000, 101_000, size)).cast(pa.string())
    same = {"status": "fetched", "run": 0, "http_status": 200, "content_type": "text/html", "noindex": False}
    columns = {name: pa.repeat(value, size) for name, value in (same | {"truncated": False, "cash": 0.0}).items()}
    columns |= dict.fromkeys(("fetch_time", "change_time", "first_copy_time", "visit_time"), pa.array(times))
    columns |= {
        "next_fetch_time": pa.array(times + _MONTH),
        "changes_seen": pa.array(chance.gamma(0.25, 4, size)),
        "time_watched": pa.array(chance.random(size) * 6 * _MONTH),
        "prior_rate": pa.repeat(1 / _MONTH, size),
        "signature": pc.binary_join_element_wise("sha1:", digests, ""),
        "warc_file": pc.binary_join_element_wise("segments/", rounds, "/warc/0000-0000.warc.gz", ""),
        "text_file": pc.binary_join_element_wise("segments/", rounds, "/parsed/00000000-m0-0.parquet", ""),
        "warc_offset": pa.array(chance.integers(2**26, size=size)),
        "text_row": pa.array(chance.integers(10_000, size=size)),
    }
    changed = {
        name: pc.replace_with_mask(pages[name].combine_chunks(), pa.array(mask), values.cast(pages[name].type))
        for name, values in columns.items()
    }
    return batches.with_columns(pages, **changed)


def _pages(sites: list[str], urls_each: int, fetched: float, chance: np.random.Generator) -> Iterator[pa.Table]:
    for site in sorted(sites):
        for start in range(0, urls_each, batches.CHUNK_ROWS):
            urls = _urls(site, 2 * np.arange(start, min(urls_each, start + batches.CHUNK_ROWS)))
            size = len(urls)
            scores = chance.random(size) / 1000
            columns = {name: pa.repeat(value, size) for name, value in (_WAITING | {"host": host_of(site)}).items()}
            columns |= {"url": urls, **url_hashes(urls), "score": scores, "cash": scores}
            columns["hops"] = chance.integers(3, 7, size)
            yield _as_fetched(batches.conform(pa.table(columns), WEBPAGE), chance.random(size) < fetched, chance)


@contextmanager
def _writing(location: str) -> Iterator[Writer]:
    with closing(Lease(files := open_files(location), 3600)) as lease:
        yield Writer(files, lease, Settings())


def fill(location: str, sites: list[str], urls_each: int, fetched: float = 0.0) -> None:
    """Due URLs with low scores, and that share of pages which are not due. It carries on where it was stopped."""
    with _writing(location) as writer:
        buckets = {site: bucket_of(host_of(site), writer.manifest.buckets) for site in sites}
        for bucket in set(buckets.values()) - {each.bucket for each in writer.snapshot.pages.buckets}:
            own = [site for site in sites if buckets[site] == bucket]
            pages = _pages(own, urls_each, fetched, np.random.default_rng(bucket))
            written = writer.snapshot.pages.replace(bucket, pages, "filler-0", 0, len(own) * urls_each)
            with writer.commit() as draft:
                draft.tables.replace([TableFiles(written)])
        with writer.commit() as draft:
            draft.note_rules(UrlRules.from_settings(Settings()).digest)  # or the next command would judge every URL
        writer.sweep_tables()


def _cycle(best: PageFile, rows: int, growth: float) -> int:
    """After how many rounds a part is compacted, if each adds so many rows to its delta."""
    rounds = 1
    while rounds * growth <= rows // DELTA_SHARE:
        if is_worth_compacting(best.path, rows, int(growth * rounds * (rounds - 1) / 2)):
            break
        rounds += 1
    return rounds


def _past_updates(table: PageTable, part: list[PageFile], size: int, chance: np.random.Generator) -> pa.Table:
    """A third each: the best URLs were fetched, others were linked to, and new ones were found."""
    best = pa.concat_tables(table.read(part[0], ("url", "score"))).sort_by([("score", "descending")])
    fetched = best["url"][: size // 3]
    share = (size - len(fetched)) / 2 / sum(file.rows for file in part[1:])
    others = (rows["url"] for file in part[1:] for rows in table.read(file, ["url"]))
    linked = pa.concat_arrays([urls.filter(chance.random(len(urls)) < share).combine_chunks() for urls in others])
    kinds = ((fetched, True), (linked, False), (pc.replace_substring(linked, ".html", "-2.html"), False))
    return pa.concat_tables(pa.table({"url": urls, "fetched": pa.repeat(kind, len(urls))}) for urls, kind in kinds)


def age(location: str, updates_a_round: int) -> float:
    """Puts each part at another point between two compactions, as in a crawl that has long been running.

    Returns how many parts such a crawl compacts in a round.
    """
    chance = np.random.default_rng(0)

    def change(pages: pa.Table, updates: pa.Table, _: np.ndarray) -> pa.Table:
        return _as_fetched(pages, updates["fetched"].to_numpy(), chance)

    blank = Page("", hops=4, next_fetch_time=1e9, fetch_interval=_MONTH)
    rate = 0.0
    with _writing(location) as writer:
        listed = writer.manifest.tables.webpage
        total = sum(file.rows for file in listed if file.layer != Layer.DELTA)
        firsts = [file for file in listed if file.layer == Layer.BEST]
        for best, place in zip(firsts, chance.permutation(len(firsts)), strict=True):
            part = [file for file in listed if (file.bucket, file.start) == (best.bucket, best.start)]
            rows = sum(file.rows for file in part if file.layer != Layer.DELTA)
            cycle = _cycle(best, rows, growth := updates_a_round * rows / total)
            rate += 1 / cycle
            rounds = int(cycle * (place + 0.5) / len(firsts))
            if rounds and part[-1].layer != Layer.DELTA:
                table = writer.snapshot.pages
                updates = _past_updates(table, part, int(rounds * growth), chance).sort_by("url")
                written = table.apply(best.bucket, iter([updates]), change, blank, "aged-0", 0)
                written[-1].rewritten = int(growth * rounds * (rounds + 1) / 2) * (written[-1].layer == Layer.DELTA)
                with writer.commit() as draft:
                    draft.tables.replace([TableFiles(written)])
    return rate
