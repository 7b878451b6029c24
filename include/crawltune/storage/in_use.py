"""Which of a round's records the `webpage` table still uses."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.model.fetching import Outcome
from crawltune.model.files import WarcFile
from crawltune.model.page import LIVE, Status
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.manifest import Segment
from crawltune.storage.pages import PageTable
from crawltune.storage.schemas import FETCHED, WEBPAGE, part_of
from crawltune.storage.texts import POINTERS

_COLUMNS = ("url", "status", "fetch_time", *POINTERS)


def has_copy_in(segment: Segment) -> pc.Expression:
    return pc.starts_with(pc.field("text_file"), f"{segment.folder}/")


def pages_using(table: PageTable, segment: Segment) -> pa.Table:
    """The pages whose last good copy lies in this round, and all redirects."""
    wanted = has_copy_in(segment) | (pc.field("status") == Status.REDIRECT.value)
    return batches.gather((pages.filter(wanted) for pages in table.scan(_COLUMNS)), part_of(WEBPAGE, _COLUMNS))


def attempts_in_use(files: Files, part: WarcFile, pages: pa.Table, *, only_live: bool) -> pa.Table:
    """The lines of a WARC file's index for last good copies, and for redirects that no later try has replaced."""
    index = batches.gather(parquet.read(files, part.index, FETCHED), FETCHED)
    copies = pages.filter(pc.field("warc_file") == part.path)
    if only_live:
        copies = copies.filter(pc.field("status").isin(LIVE))
    last_try = pages["fetch_time"].take(pc.index_in(index["url"], pages["url"]))
    is_last = pc.fill_null(pc.less(pc.abs(pc.subtract(last_try, index["time"])), 1e-5), False)
    is_redirect = pc.and_(is_last, pc.equal(index["outcome"], Outcome.REDIRECT.value))
    return index.filter(pc.or_(pc.is_in(index["warc_offset"], copies["warc_offset"]), is_redirect))
