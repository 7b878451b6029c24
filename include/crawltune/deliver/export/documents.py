"""`export --documents`: the pages that an index should hold, or what a loader must write and delete since some time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.config.selectors import EVERY_HOST, hosts_read_otherwise
from crawltune.config.stored import StoredConfig, read_stored
from crawltune.deliver.content import Contents
from crawltune.model.page import Page, Status
from crawltune.policy.documents import COLUMNS, are_documents, are_revised, is_since
from crawltune.storage.archive.texts import POINTERS
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.removed import removed_since
from crawltune.storage.records import to_records
from crawltune.support import batches

Narrow = Callable[[pa.Table], pa.Table]


def reselected(snapshot: Snapshot, settings: Settings, since: float) -> Callable[[pa.Table], pa.ChunkedArray]:
    """Tells the pages whose selectors have changed since then, or are other than the stored ones for this command."""
    stored = read_stored(snapshot.files) or StoredConfig()
    hosts = {host for host, time in stored.content_times.items() if time >= since}
    hosts |= hosts_read_otherwise(stored.settings, settings.given)
    return lambda pages: pc.or_(pc.is_in(pages["host"], pa.array(hosts, pa.string())), EVERY_HOST in hosts)


def _are_held(contents: Contents, pages: pa.Table) -> pa.Array:
    """Only a page that names a canonical one needs a look at its content."""
    held = are_documents(pages).to_numpy(zero_copy_only=False).copy()
    places = (held & pc.is_valid(pages["canonical"]).to_numpy(zero_copy_only=False)).nonzero()[0]
    held[places] = [not contents.repeats_canonical(page) for page in to_records(Page, pages.take(places))]
    return pa.array(held)


def documents(snapshot: Snapshot, settings: Settings, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        yield from (pages.filter(_are_held(contents, pages)) for pages in tables)


def _as_gone(pages: pa.Table) -> pa.Table:
    """With nothing of their content, which may be just what its site no longer wants copied."""
    blank = {name: pa.nulls(len(pages), pages[name].type) for name in POINTERS}
    return batches.with_columns(pages, **blank).append_column("change", pa.repeat("gone", len(pages)))


def revisions(
    snapshot: Snapshot, settings: Settings, tables: Iterable[pa.Table], since: float, narrow: Narrow
) -> Iterator[pa.Table]:
    """With a column `change`. `narrow` gives rows the columns of `tables`, and applies the user's filters."""
    removed = removed_since(snapshot.files, since)
    is_reselected = reselected(snapshot, settings, since)
    every = snapshot.pages.tried(("url", *COLUMNS))
    revised = [
        chunk for rows in (removed, *(t.filter(are_revised(t, since)) for t in every)) for chunk in rows["url"].chunks
    ]
    urls = pa.chunked_array(revised, pa.string()).combine_chunks()
    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        for rows in map(narrow, tables):
            depends = pc.and_(are_documents(rows), pc.or_(pc.is_in(rows["canonical"], urls), is_reselected(rows)))
            pages = rows.filter(pc.or_(pc.is_in(rows["url"], urls), depends))
            is_held, is_debut = _are_held(contents, pages), is_since(pages, "debut_time", since)
            kinds = pc.if_else(pc.or_(is_debut, is_since(pages, "first_copy_time", since)), "new", "changed")
            yield pages.append_column("change", kinds).filter(is_held)
            is_back = pc.is_in(pages["url"], removed["url"])
            yield _as_gone(pages.filter(pc.and_not(pc.or_(pc.invert(is_debut), is_back), is_held)))
            removed = removed.filter(pc.invert(pc.is_in(removed["url"], pages["url"])))
    gone = removed.append_column("status", pa.repeat(Status.GONE.value, len(removed)))
    yield _as_gone(narrow(gone))
