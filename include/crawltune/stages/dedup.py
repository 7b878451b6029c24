"""Dedup. DedupA shuffles live pages by signature, and finds their originals; DedupB writes those that changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, WorkParams, count_output, count_written, tables_of
from crawltune.model.files import DataFile, TableFiles
from crawltune.model.page import LIVE
from crawltune.policy.due import IS_LIVE
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.schemas import FETCH_LIST, WEBPAGE, part_of, url_buckets
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.merging import Mask, locate
from crawltune.support import batches

MOST_TOUCHED = 250_000  # attempts. Every map holds their URLs and signatures
_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_COLUMNS = ("url", "status", "signature", "duplicate_of", "canonical", "noindex", "truncated", "rejected")
_TOUCHED = pa.schema([("value", pa.string())])
_ORIGINALS = part_of(WEBPAGE, ("url", "duplicate_of"))
# fmt: off
_COPY = pa.schema([
    ("group", pa.int32()), WEBPAGE.field("signature"), *_ORIGINALS,
    ("noindex", pa.bool_()), ("names_canonical", pa.bool_()), ("url_length", pa.int32()),
])
# fmt: on
# The original may be indexed and names no other as canonical; among such, it has the shortest URL.
_ORIGINAL_FIRST = ("signature", "noindex", "names_canonical", "url_length", "url")


class _Originals(DataFile):
    buckets: list[int]  # in which its URLs lie


class _ChangedBucket(Bucket):
    originals: list[str]


class _FindParams(WorkParams):
    touched: str | None  # a file of the URLs that were tried and their signatures, old and new. None: judge all pages


def _is_among(values: pa.ChunkedArray, known: pa.ChunkedArray) -> Mask:
    return ~locate(known, pc.fill_null(values, "").combine_chunks())[1]


def _pages(task: Task[_FindParams, _Originals], splits: list[Bucket]) -> Iterator[pa.Table]:
    """A group of equal pages comes whole or not at all. If only its original has left, all the others name that."""
    table = tables_of(task).pages
    if not task.params.touched:
        yield from table.tried(_COLUMNS, [split.bucket for split in splits])
        return
    touched = pa.concat_tables(parquet.read(task.files, task.params.touched, _TOUCHED)).combine_chunks()["value"]

    def is_touched(rows: pa.Table) -> Mask:
        return _is_among(rows["signature"], touched) | _is_among(rows["duplicate_of"], touched)

    for file in (file for split in splits for file in table.files_of(split.bucket) if not file.only_waits):
        yield from table.sift(file, _COLUMNS, part_of(WEBPAGE, ("signature", "duplicate_of")), is_touched)


def _copies(task: Task[_FindParams, _Originals], splits: list[Bucket]) -> Iterator[pa.Table]:
    is_live = IS_LIVE & pc.field("signature").is_valid()
    is_live &= ~pc.field("truncated")  # equal starts do not make equal pages
    groups = max(1, task.params.setup.buckets // 4)
    task.counters["input_records"] += sum(split.rows for split in splits)
    for table in _pages(task, splits):
        pages = table.filter(is_live)
        first_letters = pc.utf8_slice_codeunits(pages["signature"], len("sha1:"), len("sha1:") + 1)
        derived = {
            "group": pc.index_in(first_letters, pa.array(_BASE32)).to_numpy() % groups,
            "noindex": pc.fill_null(pages["noindex"], False),
            "names_canonical": pc.is_valid(pages["canonical"]),
            "url_length": pc.utf8_length(pages["url"]),
        }
        yield batches.beside(pages, pa.table(derived))


def _changed_originals(copies: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for (whole,) in batches.align_all([(copies, _COPY)], "signature"):
        pages = batches.sort(whole, _ORIGINAL_FIRST)
        originals = pages["url"].take(pc.index_in(pages["signature"], pages["signature"]))
        originals = pc.if_else(pc.equal(originals, pages["url"]), batches.nulls_like(originals), originals)
        has_changed = pc.not_equal(pc.fill_null(originals, ""), pc.fill_null(pages["duplicate_of"], ""))
        yield pa.table([pages["url"], originals], schema=_ORIGINALS).filter(has_changed)


def _find_originals(task: Task[_FindParams, _Originals], group: int, copies: Iterator[pa.Table]) -> None:
    touched = set[int]()

    def noted(originals: pa.Table) -> pa.Table:
        touched.update(url_buckets(originals["url"].combine_chunks(), task.params.setup.buckets).unique().to_pylist())
        return originals

    path = f"{task.params.folder}/originals{group}-{task.attempt}.parquet"
    file = count_output(task, parquet.write(task.files, path, _ORIGINALS, map(noted, _changed_originals(copies))))
    task.outputs.append(_Originals(file.path, file.rows, file.bytes, sorted(touched)))


def _originals_for(task: Task[Params, TableFiles], split: _ChangedBucket) -> Iterator[pa.Table]:
    for path in split.originals:
        for originals in parquet.read(task.files, path, _ORIGINALS):
            buckets = url_buckets(originals["url"].combine_chunks(), task.params.setup.buckets)
            yield originals.filter(pc.equal(buckets, split.bucket))


def _apply_originals(task: Task[Params, TableFiles], splits: list[_ChangedBucket]) -> None:
    for split in splits:
        task.counters["input_records"] += split.rows
        originals = batches.sort_stream(_originals_for(task, split), ("url",), task.scratch)
        written = tables_of(task).pages.set_columns(split.bucket, originals, task.attempt, task.params.setup.run.number)
        task.outputs.append(TableFiles(count_written(task, written)))


DEDUP_A = Job("DedupA", _copies, Shuffle(_COPY, "group", ("signature",), _find_originals))
DEDUP_B = Job("DedupB", _apply_originals)


def _touched(context: Context, segments: Sequence[Segment], folder: str) -> str | None:
    """None if these rounds may have changed much, or if their fetch lists do not tell what they have changed."""
    tried = sum(each.urls for each in segments)
    live = sum(context.writer.manifest.statuses[status] for status in LIVE)
    are_plain = all(sum(file.rows for file in each.lists) == each.urls and not each.earlier_parsed for each in segments)
    if not are_plain or not 0 < tried <= min(MOST_TOUCHED, live // 4):
        return None
    files = context.writer.files
    paths = (file.path for each in segments for file in (*each.lists, *each.parsed))
    tables = (rows for path in paths for rows in parquet.read(files, path, part_of(FETCH_LIST, ("url", "signature"))))
    values = pa.chunked_array(column.combine_chunks() for rows in tables for column in rows.columns)
    touched = pa.table([values.drop_null().unique().sort()], schema=_TOUCHED)
    return parquet.write(files, f"{folder}/touched.parquet", _TOUCHED, [touched]).path


def dedup(context: Context, round_number: int, since_last: Sequence[Segment] = ()) -> None:
    """With the rounds that were applied since the last time, only the pages that those bear on are judged."""
    setup = context.setup(round_number)
    buckets = context.writer.snapshot.pages.buckets
    with context.work_folder() as folder:
        params = _FindParams(setup, folder, _touched(context, since_last, folder))
        found = context.submit(DEDUP_A, params, buckets, keys=max(1, setup.buckets // 4)).outputs
        marked = [
            _ChangedBucket(each.bucket, each.rows, each.bytes, paths)
            for each in buckets
            if (paths := [originals.path for originals in found if each.bucket in originals.buckets])
        ]
        written = context.submit(DEDUP_B, Params(setup), marked).outputs
    if written:
        with context.writer.commit() as draft:
            draft.tables.replace(written)
