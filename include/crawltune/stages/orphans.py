"""A URL that is gone is looked at again soon, but only while some page links to it."""

from __future__ import annotations

import uuid

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.model.fetching import Outcome
from crawltune.model.files import TableFiles
from crawltune.model.page import Status
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.history.moving import with_values
from crawltune.support import batches

_COLUMNS = ("url", "status", "fetch_time", "seed", "sitemap", "feed")
_HAS_OWN_SCHEDULE = pc.field("seed") | (pc.field("sitemap").is_valid() & ~pc.field("feed"))


def rest_orphans(context: Context, segments: list[Segment]) -> None:
    """For rounds whose links are inverted. UpdateDB wakes such a URL when a link to it turns up."""
    snapshot = context.writer.snapshot
    listed = (file for each in segments if each.run > 1 and Outcome.GONE in each.outcomes for file in each.parsed)
    tried = (rows for file in listed for rows in snapshot.texts.scan(file, ("url", "outcome")))
    gone = {url for rows in tried for url in rows.filter(pc.field("outcome") == Outcome.GONE.value)["url"].to_pylist()}
    found = [snapshot.pages.look_up(url, _COLUMNS) for url in sorted(gone) if not snapshot.links.look_up(url, ["url"])]
    is_orphan = (pc.field("status") == Status.GONE.value) & ~_HAS_OWN_SCHEDULE
    if not found or not (orphans := pa.concat_tables(found).filter(is_orphan)):
        return
    values = batches.beside(
        orphans.select(["url"]),
        pa.table(
            {
                "next_fetch_time": pc.add(orphans["fetch_time"], float(context.settings.rounds.max_interval)),
                "failed_runs": pa.repeat(pa.scalar(0, pa.int32()), len(orphans)),
            }
        ),
    )
    written = list(with_values(snapshot, values, f"orphans-{uuid.uuid4().hex[:8]}"))
    with context.writer.commit() as draft:
        draft.tables.replace([TableFiles(written)])
