"""Packs the last good copies, and the redirects that lead to them, as one WACZ file for a replay."""

from __future__ import annotations

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from shutil import copyfileobj
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.deliver.export.pages import ExportQuery
from crawltune.errors import BadInputError, CrawlError
from crawltune.model.page import LIVE, Status
from crawltune.parse.reading import HTML_TYPES
from crawltune.policy.due import IS_PAGE
from crawltune.storage.archive import warc
from crawltune.storage.archive.texts import POINTERS
from crawltune.storage.catalog.segment_lists import all_segments
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.in_use import attempts_in_use
from crawltune.storage.history.moving import checked_records
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.support import batches
from crawltune.support.extras import how_to_install

# fmt: off
_COLUMNS = (
    "url", "host", "status", "score", "fetch_time", "change_time", "first_copy_time", "sitemap", "asset", "seed",
    "content_type", "rejected", "signature", *POINTERS,
)
# fmt: on


def _chosen(snapshot: Snapshot, query: ExportQuery) -> pa.Table:
    """The filters choose pages. All assets come along, since any of those pages may need them."""

    def rows() -> Iterator[pa.Table]:
        for table in snapshot.pages.tried(_COLUMNS):
            usable = table.filter(pc.field("status").isin([*LIVE, Status.REDIRECT]) & pc.field("rejected").is_null())
            chosen = query.apply(usable.filter(pc.field("asset").is_null()))["url"]
            yield usable.filter(pc.or_(pc.is_valid(usable["asset"]), pc.is_in(usable["url"], chosen)))

    return batches.gather(rows(), part_of(WEBPAGE, _COLUMNS))


def _write_warc(snapshot: Snapshot, chosen: pa.Table, output: IO[bytes]) -> None:
    files = snapshot.files
    output.write(warc.info())
    for part in (part for segment in all_segments(files, snapshot.manifest) for part in segment.fetched):
        kept = attempts_in_use(files, part, chosen, only_live=True)
        with files.open(part.path) as file:
            output.writelines(checked_records(files, part, file, kept))


def _page_lines(snapshot: Snapshot, chosen: pa.Table) -> Iterator[str]:
    yield json.dumps({"format": "json-pages-1.0", "id": "pages", "title": "Pages"})
    pages = chosen.filter(IS_PAGE & pc.field("status").isin(LIVE) & pc.field("content_type").isin(HTML_TYPES))
    for rows in snapshot.texts.join([pages], ["title", "time"]):
        for url, title, time, *place in batches.rows(rows.select(["url", "title", "time", "warc_file", "warc_offset"])):
            if "#" not in url and (copy := snapshot.texts.record(*place)):
                url = copy.field("WARC-Target-URI")  # a replay knows a respelled page by the URL that was fetched
            yield json.dumps(
                {"id": warc.digest(url.encode())[5:], "url": url, "ts": warc.date(time), "title": title or url}
            )


def write_wacz(snapshot: Snapshot, query: ExportQuery, output: IO[bytes], scratch: Path | None) -> None:
    try:
        from wacz.main import main as run_wacz
    except ImportError:
        raise BadInputError(f"WACZ needs a library. Run {how_to_install('wacz')}.") from None
    if query.fields:
        raise BadInputError("A WACZ file holds whole responses, so --fields has no meaning for it.")
    chosen = _chosen(snapshot, query)
    with tempfile.TemporaryDirectory(dir=scratch, prefix=".crawltune-") as folder:
        archive, pages, packed = (Path(folder, name) for name in ("data.warc.gz", "pages.jsonl", "crawl.wacz"))
        with archive.open("wb") as file:
            _write_warc(snapshot, chosen, file)
        with pages.open("w") as text:
            text.writelines(f"{line}\n" for line in _page_lines(snapshot, chosen))
        with redirect_stdout(io.StringIO()) as said:
            failed = run_wacz(["create", str(archive), "--pages", str(pages), "--copy-pages", "--output", str(packed)])
        if failed:
            raise CrawlError(f"Cannot pack the WACZ file: {said.getvalue().strip().splitlines()[-1]}")
        archive.unlink()
        with packed.open("rb") as file:
            copyfileobj(file, output)
