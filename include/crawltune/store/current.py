"""Which of a round's records the `webpage` table still stands on."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.files import Files
from crawltune.policy.outcomes import LIVE, Outcome, Status
from crawltune.store import parquet
from crawltune.store.manifest import FileEntry, Manifest, Segment
from crawltune.store.schemas import FETCHED, WEBPAGE

_COLUMNS = ["url", "status", "fetch_time", "warc_file", "warc_offset", "text_file", "text_row"]


def standing_rows(files: Files, manifest: Manifest, segment: Segment) -> pa.Table:
    """The rows whose last good copy lies in this round, and all redirects."""
    wanted = pc.starts_with(pc.field("warc_file"), f"{segment.folder}/") | (pc.field("status") == Status.REDIRECT.value)
    tables = (table for path in manifest.paths("webpage") for table in parquet.read(files, path, WEBPAGE, _COLUMNS))
    return pa.concat_tables([WEBPAGE.empty_table().select(_COLUMNS), *(table.filter(wanted) for table in tables)])


def standing_records(files: Files, part: FileEntry, rows: pa.Table, *, only_live: bool) -> pa.Table:
    """The lines of a WARC file's index for last good copies, and for redirects that no later try has replaced."""
    index = pa.concat_tables([FETCHED.empty_table(), *parquet.read(files, part["index"], FETCHED)])
    copies = rows.filter(pc.field("warc_file") == part["path"])
    if only_live:
        copies = copies.filter(pc.field("status").isin([status.value for status in LIVE]))
    last_try = rows["fetch_time"].take(pc.index_in(index["url"], rows["url"]))
    is_last = pc.fill_null(pc.less(pc.abs(pc.subtract(last_try, index["time"])), 1e-5), False)
    is_redirect = pc.and_(is_last, pc.equal(index["outcome"], Outcome.REDIRECT.value))
    return index.filter(pc.or_(pc.is_in(index["warc_offset"], copies["warc_offset"]), is_redirect))
