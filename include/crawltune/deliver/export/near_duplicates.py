"""NearDuplicates. A map sketches pages' main text; a reduce compares only those that share a band of their sketches."""

from __future__ import annotations

import logging
import math
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.config import Settings
from crawltune.deliver import content as contents
from crawltune.engines import start
from crawltune.engines.contract import MAPS, Engine, Job, Shuffle, Submission, Task
from crawltune.model.files import TableFiles
from crawltune.model.page import Page
from crawltune.model.values import Value
from crawltune.policy.due import IS_LIVE, IS_PAGE
from crawltune.policy.similarity import BANDS, bands_of, similarity, sketch_of
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.catalog.snapshot import Snapshot, Tables
from crawltune.storage.records import to_records
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches

LEADERS = 32  # of a band, with which each page is compared. So a common band costs no more than a rare one
_SETTINGS = ("dedup.near.similarity", "parser.timeout", "http.content.limit")
_COLUMNS = (*contents.COLUMNS, *TEXT_PLACE, "status", "url_hash", "canonical", "noindex", "rejected")
_ROWS = 512
# `rank` puts first the page that may be indexed and names no other as canonical, and then the shortest URL.
# fmt: off
_BAND = pa.schema({
    "group": pa.int32(), "band": pa.int64(), "rank": pa.int64(), "url": pa.string(), "canonical": pa.string(),
    "sketch": pa.string(),
})
# fmt: on


class _Params(Struct):
    given: dict[str, Value]
    tables: TableFiles
    buckets: int


class _Share(Bucket):
    """A part of a bucket, so that one large site keeps all tasks busy."""

    part: int
    parts: int


class _Pair(Struct, array_like=True):
    url: str
    rank: int  # that of the original; -1 if the page names it as canonical
    original: str


_Task = Task[_Params, _Pair]


def _bands(page: Page, text: str, groups: int) -> Iterator[tuple[int, int, int, str, str | None, str]]:
    if (sketch := sketch_of(text)) is not None:
        rank = bool(page.noindex) << 41 | bool(page.canonical) << 40 | len(page.url)
        packed = sketch.astype("<u2").tobytes().hex()
        for band in bands_of(sketch).tolist():
            yield band % groups, band, rank, page.url, page.canonical, packed


def _sketch(task: _Task, splits: list[_Share]) -> Iterator[pa.Table]:
    tables = Tables(task.files, task.params.tables, task.params.buckets)
    is_page = IS_LIVE & IS_PAGE
    with closing(contents.Contents(tables, Settings(task.params.given), sandboxed=task.is_retry)) as reader:
        for split in splits:
            for rows in tables.pages.tried(_COLUMNS, [split.bucket], _ROWS):
                own = rows.filter(rows["url_hash"].to_numpy() % split.parts == split.part).filter(is_page)
                task.counters["input_records"] += len(own)
                groups = max(BANDS, task.params.buckets)
                if found := [
                    row for page in to_records(Page, own) for row in _bands(page, reader.of(page).main_text, groups)
                ]:
                    yield pa.table(list(map(list, zip(*found, strict=True))), schema=_BAND)


def _pairs(pages: pa.Table, least: float) -> Iterator[_Pair]:
    """Of the pages of one band, best first."""
    urls, ranks = pages["url"].to_pylist(), pages["rank"].to_pylist()
    sketches = np.frombuffer(bytes.fromhex("".join(pages["sketch"].to_pylist())), "<u2").reshape(len(urls), -1)
    places = {url: number for number, url in enumerate(urls)}
    leaders = [0]
    for number, canonical in enumerate(pages["canonical"].to_pylist()[1:], 1):
        named = places.get(canonical, number)
        if named < number and similarity(sketches[named], sketches[number]) >= least:
            yield _Pair(urls[number], -1, canonical)
        elif len(alike := np.flatnonzero(similarity(sketches[leaders], sketches[number]) >= least)):
            yield _Pair(urls[number], ranks[leaders[alike[0]]], urls[leaders[alike[0]]])
        elif len(leaders) < LEADERS:
            leaders.append(number)


def _best(pairs: Iterator[_Pair]) -> dict[str, _Pair]:
    best: dict[str, _Pair] = {}
    for pair in pairs:
        best[pair.url] = min(pair, best.get(pair.url, pair), key=lambda each: (each.rank, each.original))
    return best


def _compare(task: _Task, _: int, rows: Iterator[pa.Table]) -> None:
    least = Settings(task.params.given).parsing.similarity

    def pairs() -> Iterator[_Pair]:
        for (whole,) in batches.align_all([(rows, _BAND)], "band"):
            bands, counts = np.unique(whole["band"].to_numpy(), return_counts=True)
            shared = whole.filter(pc.is_in(whole["band"], pa.array(bands[counts > 1])))
            yield from (pair for _, pages in batches.runs(shared, "band") for pair in _pairs(pages, least))

    task.outputs += _best(pairs()).values()


NEAR_DUPLICATES = Job("NearDuplicates", _sketch, Shuffle(_BAND, "group", ("band", "rank", "url"), _compare))


class _Log:
    def advance(self, units: int) -> None:
        pass

    def say(self, message: str) -> None:
        logging.getLogger("crawltune").warning(message)

    def track(self, url: str) -> None:
        pass


def _submission(snapshot: Snapshot, settings: Settings, engine: Engine, work: str) -> Submission:
    conf = engine.stock_conf(NEAR_DUPLICATES.name)
    tasks = max(int(conf[MAPS]), engine.resources().cores)
    shares = []
    for each in snapshot.pages.buckets:
        parts = math.ceil(tasks * each.rows / max(1, snapshot.pages.rows))
        shares += [_Share(each.bucket, each.rows // parts, each.bytes // parts, n, parts) for n in range(parts)]
    params = _Params({name: settings[name] for name in _SETTINGS}, snapshot.manifest.tables, snapshot.manifest.buckets)
    splits, plain_params = msgspec.to_builtins([shares, params])
    return Submission(NEAR_DUPLICATES, snapshot.files, splits, plain_params, conf | {MAPS: tasks}, work)


def near_duplicates(snapshot: Snapshot, settings: Settings, engine_name: str) -> dict[str, str]:
    """For each near-duplicate, the original of its group. The local engine writes nothing into the crawl's folder."""
    with ExitStack() as stack:
        engine = stack.enter_context(closing(start.start_engine(engine_name, settings)))
        engine.check(snapshot.files)
        if work := "" if engine.name == "local" else f"work/{uuid.uuid4().hex[:12]}":
            # A cluster runs one job of a crawl at a time.
            stack.callback(Lease(snapshot.files, settings.storage.lease_period, "").close)
            stack.callback(snapshot.files.delete, work)
        result = engine.run(_submission(snapshot, settings, engine, work), _Log())
    originals = {url: pair.original for url, pair in _best(iter(NEAR_DUPLICATES.read_outputs(result.outputs))).items()}
    for url, original in originals.items():
        while original in originals:  # each step leads to a better page, so this ends
            originals[url] = original = originals[original]
    return originals
