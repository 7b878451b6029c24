"""Inject. InjectA normalises and filters the seeds; InjectB merges them into the tables."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from itertools import count, islice

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from crawltune.config.stored import keep_seeds
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, WorkParams, count_output, count_written, tables_of
from crawltune.model.files import DataFile, TableFiles
from crawltune.model.host import Host
from crawltune.model.page import LIVE, Page, Status
from crawltune.model.seed import StoredSeed
from crawltune.policy.distances import with_hops
from crawltune.seeds.lines import SeedLine, parse_seed
from crawltune.seeds.seedlist import LISTED_REJECTS, SeedList, listing, rejection
from crawltune.seeds.stored import StoredSeeds
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import UNJUDGED
from crawltune.storage.history.run_notes import add_to_note
from crawltune.storage.records import schema_of
from crawltune.storage.schemas import bucket_of
from crawltune.storage.tables.merging import Mask
from crawltune.support import batches
from crawltune.support.words import counted
from crawltune.urls.normalize import RejectedError, host_of

LINES_PER_SPLIT = 50_000
NOTED_REJECTS = 8  # for the summary
SPLITS_PER_LINE = 10  # of progress
_PAID = ("score", "cash")


class _Line(Struct, gc=False):
    place: str
    text: str
    cells: str | None  # JSON
    fault: str


class _Part(DataFile):
    first: int  # the number of its first line


class _Admitted(Struct):
    seeds: _Part
    rejects: list[str]


class _MergeParams(Params):
    due_from: float
    now: float
    buckets: list[int] | None = None  # only these


def _admit(task: Task[WorkParams, _Admitted], splits: list[_Part]) -> None:
    setup = task.params.setup
    for split in splits:
        seeds, rejects = [], []
        for number, line in enumerate(parquet.read_records(task.files, split.path, _Line), split.first):
            try:
                seed = parse_seed(line.text, setup.rules, json.loads(line.cells) if line.cells else None, line.fault)
            except RejectedError as reason:
                rejects.append(rejection(line.place, line.text, reason))
                continue
            metadata = json.dumps(seed.metadata, ensure_ascii=False) if seed.metadata else None
            bucket = bucket_of(host_of(seed.url), setup.buckets)
            seeds.append(
                StoredSeed(bucket, seed.url, number, seed.score, seed.interval, seed.is_fixed or None, metadata)
            )
        path = f"{task.params.folder}/seeds-{split.first}-{task.attempt}.parquet"
        file = count_output(task, parquet.write_records(task.files, path, StoredSeed, seeds))
        task.advance(split.rows)
        task.counters.update(input_records=split.rows, rejected=len(rejects))
        task.outputs.append(_Admitted(_Part(path, file.rows, file.bytes, split.first), rejects[:LISTED_REJECTS]))


def _read_seeds(task: Task[_MergeParams, TableFiles], splits: list[_Part]) -> Iterator[pa.Table]:
    for split in splits:
        task.counters["input_records"] += split.rows
        for seeds in parquet.read(task.files, split.path, schema_of(StoredSeed)):
            if task.params.buckets is None:
                yield seeds
            else:  # the files are of several lists, each of which numbers its own lines
                own = seeds.filter(pc.field("bucket").isin(task.params.buckets))
                yield batches.with_columns(own, line=pc.add(own["line"], split.first))


def _with_intervals(pages: pa.Table, given: pa.Table, now: float, default: float) -> pa.Table:
    """An interval that is given again as it was leaves alone what the page has adapted to."""
    own, is_fixed = given["fetch_interval"], given["fixed_interval"]
    is_other = pc.not_equal(pc.fill_null(own, -1.0), pc.fill_null(pages["own_interval"], -1.0))
    is_edited = pc.or_(is_other, pc.xor(pc.is_valid(is_fixed), pc.is_valid(pages["fixed_interval"])))
    intervals = pc.if_else(is_edited, pc.fill_null(own, default), pages["fetch_interval"])
    moves = pc.and_(is_edited, pc.and_(pc.is_in(pages["status"], pa.array(LIVE)), pc.is_null(pages["error"])))
    revisits = pc.add(pc.min_element_wise(pages["fetch_time"], now), intervals)
    return batches.with_columns(
        pages,
        own_interval=own,
        fixed_interval=is_fixed,
        fetch_interval=intervals,
        next_fetch_time=pc.if_else(moves, revisits, pages["next_fetch_time"]),
    )


def _merge_seeds(task: Task[_MergeParams, TableFiles], bucket: int, seeds: Iterator[pa.Table]) -> None:
    setup = task.params.setup
    tables = tables_of(task)
    rounds = setup.settings.rounds
    due_from = task.params.due_from
    hosts = set[str]()

    def change(pages: pa.Table, lines: pa.Table, is_new: Mask) -> pa.Table:
        """The first line that names a URL gives its fields. A known URL is paid nothing twice, but is due if gone."""
        hosts.update(pages["host"].unique().to_pylist())
        task.counters["new_urls"] += int(is_new.sum())
        task.counters["admitted"] += len(pages) - pages["rejected"].null_count
        task.advance(len(lines))
        given = lines.take(pc.index_in(pages["url"], lines["url"]))
        pages = with_hops(pages, pa.repeat(pa.scalar(0, pa.int32()), len(pages)))
        pages = _with_intervals(pages, given, task.params.now, float(rounds.default_interval))
        return batches.with_columns(
            pages,
            **{name: pc.if_else(is_new, pc.coalesce(given["score"], pages[name]), pages[name]) for name in _PAID},
            next_fetch_time=pc.if_else(
                pc.equal(pages["status"], Status.GONE.value), due_from, pages["next_fetch_time"]
            ),
            metadata=given["metadata"],
            seed=pa.repeat(True, len(pages)),
            held=pa.nulls(len(pages), pa.string()),
            redirects=pa.nulls(len(pages), pa.int32()),
        )

    def mark(host: Host) -> Host:
        task.counters["admitted"] += not host.in_scope and host != Host(host.host)
        return replace(host, seed=True, in_scope=True)

    blank = Page("", next_fetch_time=due_from, fetch_interval=rounds.default_interval)
    blank.score = blank.cash = rounds.seed_score
    pages = count_written(task, tables.pages.apply(bucket, seeds, change, blank, task.attempt, setup.run.number))
    task.outputs.append(TableFiles(pages, [count_output(task, tables.hosts.apply(bucket, hosts, mark, task.attempt))]))


INJECT_A = Job("InjectA", _admit)
INJECT_B = Job("InjectB", _read_seeds, Shuffle(schema_of(StoredSeed), "bucket", ("url", "line"), _merge_seeds))


def _stored(place: str, line: SeedLine) -> _Line:
    return _Line(place, line.text, json.dumps(line.cells) if line.cells else None, line.fault)


def _upload(context: Context, seeds: SeedList, folder: str) -> Iterator[_Part]:
    lines = iter(seeds)
    for first in count(0, LINES_PER_SPLIT):
        if not (rows := [_stored(place, line) for place, line in islice(lines, LINES_PER_SPLIT)]):
            return
        file = parquet.write_records(context.writer.files, f"{folder}/lines-{first}.parquet", _Line, rows)
        if first % (SPLITS_PER_LINE * LINES_PER_SPLIT) == LINES_PER_SPLIT:
            context.observer.say(f"inject: {first + len(rows):,} lines read")
        yield _Part(file.path, file.rows, file.bytes, first)


def inject(context: Context, seeds: SeedList) -> list[DataFile]:
    """Returns the files in which the crawl keeps the accepted seeds."""
    manifest = context.writer.manifest
    setup = context.setup(manifest.open_segment.round if manifest.open_segment else manifest.last_round + 1)
    due_from = round(time.time() - 0.001, 3) if setup.run.finished else setup.run.due_from
    with context.work_folder() as folder:
        splits = list(_upload(context, seeds, folder))
        admitted = context.submit(INJECT_A, WorkParams(setup, folder), splits, progress=True)
        if len(splits) > 1:
            context.observer.say(f"inject: {admitted.counters['output_records']:,} seeds checked; adding them")
        parts = sorted(admitted.outputs, key=lambda part: part.seeds.first)
        files = context.writer.files
        kept = seeds.parts if isinstance(seeds, StoredSeeds) else keep_seeds(files, (part.seeds for part in parts))
        params = _MergeParams(setup, due_from, time.time())
        merged = context.submit(
            INJECT_B, params, [part.seeds for part in parts], progress=True, **context.table_workload()
        )
    with context.writer.commit() as draft:
        draft.tables.replace(merged.outputs)
        draft.note_rules(context.rules.digest)
        if merged.counters["admitted"]:  # as seeds, or on a seed's host, stored URLs may pass the rules again
            draft.note_rules(UNJUDGED)
    accepted, rejected = admitted.counters["output_records"], admitted.counters["rejected"]
    lines = [line for part in parts for line in part.rejects]
    rejects = listing(lines, rejected)
    if not setup.run.finished:
        add_to_note(files, setup.run.number, rejected_seeds=rejected, rejects=lines[:NOTED_REJECTS])
    message = f"inject: {counted(accepted, 'seed')}, {merged.counters['new_urls']:,} of them new"
    context.observer.say(message + (f"; {rejected:,} rejected:{rejects}" if rejected else ""))
    return kept


def restore_seeds(context: Context, newest_first: list[DataFile], buckets: list[int]) -> None:
    """Into buckets that have lost them. A URL gets its first score, and its last fields."""
    for listed in [newest_first[::-1], newest_first][: len(newest_first)]:
        parts = [_Part(file.path, file.rows, file.bytes, number << 40) for number, file in enumerate(listed)]
        setup = context.setup(context.writer.manifest.last_round)
        params = _MergeParams(setup, min(setup.run.due_from, time.time()), time.time(), buckets)
        written = context.submit(INJECT_B, params, parts, **context.table_workload()).outputs
        with context.writer.commit() as draft:
            draft.tables.replace(TableFiles(each.webpage) for each in written)
