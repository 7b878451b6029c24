"""The URLs whose last attempt failed or was refused, and the ways that lead to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import LIVE, Page, Status
from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.support import batches
from crawltune.support.words import counted, printable

COLUMNS = ("url", "status", "http_status", "error")
# The table leaves a URL at one of these until it is gone, however often it has failed.
MAY_BE_FAILING = (Status.UNFETCHED, *LIVE)
MOST_SOURCES = 1000
SHOWN_SOURCES = 5


class Failure(TypedDict):
    """What `failures --json` prints."""

    url: str
    status: str
    http_status: int | None
    error: str
    redirects: list[str]  # the URLs that redirect to it, the first of a chain first
    linked_from: list[str]  # the pages that link to it, or to one of those


def shown_status(status: str, error: str | None) -> str:
    return "failing" if error and status in MAY_BE_FAILING else status


def failed_rows(snapshot: Snapshot) -> Iterator[pa.Table]:
    has_failed = pc.field("error").is_valid() & pc.field("rejected").is_null()
    return (rows.filter(has_failed) for rows in snapshot.pages.tried((*COLUMNS, "rejected")))


def _ways_to(snapshot: Snapshot, url: str) -> tuple[list[str], list[str]]:
    """A redirect is stored as a link without an anchor."""
    redirects: list[str] = []
    sources: dict[str, None] = {}
    targets = [url]
    while targets and len(redirects) < MAX_REDIRECTS:
        links = snapshot.links.look_up(target := targets.pop(), ("url", "source", "anchor"))
        for number, (_, source, anchor) in enumerate(batches.rows(links.slice(0, MOST_SOURCES))):
            may_redirect = not anchor and number < MAX_REDIRECTS
            led_to = (
                snapshot.pages.look_up(source, ("url", "redirect_to"))["redirect_to"].to_pylist()
                if may_redirect
                else []
            )
            if led_to != [target]:
                sources[source] = None
            elif source not in (url, *redirects):
                redirects.insert(0, source)
                targets.append(source)
    return redirects, sorted(sources)[:MOST_SOURCES]


def failures_in(snapshot: Snapshot, rows: pa.Table) -> Iterator[Failure]:
    for page in to_records(Page, rows):
        redirects, sources = _ways_to(snapshot, page.url)
        yield Failure(
            url=page.url,
            status=page.status.value,
            http_status=page.http_status,
            error=page.error or "",
            redirects=redirects,
            linked_from=sources,
        )


def failure_text(failure: Failure) -> str:
    sources = failure["linked_from"]
    lines = [f"{shown_status(failure['status'], failure['error']):<12}{failure['url']}", f"    {failure['error']}"]
    lines += [f"    redirected from {' -> '.join(failure['redirects'])}"] if failure["redirects"] else []
    lines += [f"    linked from {source}" for source in sources[:SHOWN_SOURCES]]
    if (others := len(sources) - SHOWN_SOURCES) > 0:
        lines.append(f"    and {counted(others, 'more page')}")
    return "\n".join(map(printable, lines))
