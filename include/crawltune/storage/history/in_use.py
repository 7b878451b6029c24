"""Which of a round's records the `webpage` table still uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.fetching import Outcome
from crawltune.model.files import WarcFile
from crawltune.model.page import LIVE, Status
from crawltune.storage import parquet
from crawltune.storage.archive.texts import POINTERS
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.fs import Files
from crawltune.storage.schemas import FETCHED, WEBPAGE, part_of
from crawltune.storage.tables.pages import PageTable
from crawltune.support import batches

_COLUMNS = ("url", "status", "fetch_time", *POINTERS)


def has_copy_in(segment: Segment) -> pc.Expression:
    return pc.starts_with(pc.field("text_file"), f"{segment.folder}/")


def pages_by_round(table: PageTable, segments: Iterable[Segment]) -> Iterator[tuple[Segment, pa.Table]]:
    """Each round with the pages whose last good copy lies in it, and with all other redirects.

    The table is read once, before the first is yielded. Only the redirects and one round's pages are held in memory.
    """
    by_folder = {segment.folder: segment for segment in segments}
    if not by_folder:
        return
    folders = pa.array(by_folder, pa.string())
    schema = part_of(WEBPAGE, _COLUMNS)
    redirects = []

    def copies() -> Iterator[pa.Table]:
        for pages in table.scan(_COLUMNS):
            redirects.append(pages.filter(pc.field("status") == Status.REDIRECT.value))
            stored = pages.filter(pc.field("text_file").is_valid())
            places = pc.index_in(pc.replace_substring_regex(stored["text_file"], "/parsed/.*", ""), folders)
            yield stored.append_column("place", places).filter(pc.is_valid(places))

    stretches = (
        each for rows in batches.sort_stream(copies(), ["place"], None) for each in batches.runs(rows, "place")
    )
    ahead = next(stretches, None)
    all_redirects = batches.gather(redirects, schema)
    for place, segment in enumerate(by_folder.values()):
        own = []
        while ahead and ahead[0] == place:
            own.append(ahead[1].drop_columns("place"))
            ahead = next(stretches, None)
        others = all_redirects.filter(pc.field("text_file").is_null() | ~has_copy_in(segment))
        yield segment, batches.gather([*own, others], schema)


def _dated(urls: pa.ChunkedArray, times: pa.ChunkedArray) -> pa.ChunkedArray:
    """A response as a revisit record names it. Unlike its place, that stays the same when it is moved."""
    return pc.binary_join_element_wise(urls, pc.floor(times).cast(pa.int64()).cast(pa.string()), " ")


def revisited(files: Files, segments: Iterable[Segment]) -> pa.Array:
    """The responses to which these rounds' revisit records refer."""
    parts = (part for segment in segments for part in segment.fetched)
    tables = (rows for part in parts for rows in parquet.read(files, part.index, FETCHED, ("url", "copy_time")))
    found = [chunk for rows in tables for chunk in _dated(rows["url"], rows["copy_time"]).drop_null().chunks]
    return pa.chunked_array(found, pa.string()).unique()


def attempts_in_use(
    files: Files, part: WarcFile, pages: pa.Table, *, only_live: bool, also: pa.Array | None = None
) -> pa.Table:
    """The lines of a WARC file's index for last good copies, and for redirects that no later attempt has replaced.

    `also` comes from `revisited`.
    """
    index = batches.gather(parquet.read(files, part.index, FETCHED), FETCHED)
    copies = pages.filter(pc.field("warc_file") == part.path)
    if only_live:
        copies = copies.filter(pc.field("status").isin(LIVE))
    last_try = pages["fetch_time"].take(pc.index_in(index["url"], pages["url"]))
    is_last = pc.fill_null(pc.less(pc.abs(pc.subtract(last_try, index["time"])), 1e-5), False)
    is_redirect = pc.and_(is_last, pc.equal(index["outcome"], Outcome.REDIRECT.value))
    is_used = pc.or_(pc.is_in(index["warc_offset"], copies["warc_offset"]), is_redirect)
    if also:
        is_sent = pc.equal(index["outcome"], Outcome.SUCCESS.value)
        is_used = pc.or_(is_used, pc.and_(is_sent, pc.is_in(_dated(index["url"], index["time"]), also)))
    return index.filter(is_used)
