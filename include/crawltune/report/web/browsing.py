"""The dashboard's views into a crawl: its failures, its pages, one page, its changes, and search."""

from __future__ import annotations

import json
import string
from collections import Counter
from contextlib import closing
from itertools import islice
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import asdict

from crawltune.config import Settings
from crawltune.deliver.content import Contents
from crawltune.deliver.index.embedded import index_path
from crawltune.deliver.index.search import Results, search
from crawltune.errors import BadInputError
from crawltune.model.page import LIVE, Link, Status
from crawltune.model.parsed import ParsedPage
from crawltune.model.values import Json
from crawltune.report.failures import MAY_BE_FAILING, Failures
from crawltune.report.mending import UNLINKED, by_page, items_of
from crawltune.report.open_round import so_far
from crawltune.report.web.chart import chart
from crawltune.report.web.view import CrawlView
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.history.changes import Change, changes_of, some_changes
from crawltune.storage.records import to_records
from crawltune.support import batches
from crawltune.urls.domains import host_names

ROWS = 50  # on a page of a list
CHARTED_RUNS, RUNS_OF_A_PAGE = 60, 10
SHOWN_LINKS = 200
MOST_FAILURES = 5000
SHOWN_TEXT = 100_000  # characters
STATUSES = ("stored", "failing", *(each.value for each in Status))
KINDS = ("changed", "new", "gone")
_LISTED = ("url", "host", "status", "error", "fetch_time", "change_time", *TEXT_PLACE)


def _paging(page: int, total: int, size: int = ROWS) -> Json:
    return {"page": page, "total": total, "has_next": page * size < total}


def failures_page(view: CrawlView, page: int) -> str:
    snapshot = view.snapshot
    failures = list(islice(Failures(snapshot).listed(), MOST_FAILURES + 1))
    items = items_of(failures[:MOST_FAILURES])
    shown = items[(page - 1) * ROWS : page * ROWS]
    return view.render(
        "failures",
        stamp=view.stamp,
        so_far=so_far(view.files, segment) if (segment := snapshot.manifest.open_segment) else None,
        groups=by_page(shown),
        known={item.url for item in shown if len(snapshot.pages.look_up(item.url, ["url"]))},
        unlinked=UNLINKED,
        count=len(failures[:MOST_FAILURES]),
        has_more=len(failures) > MOST_FAILURES,
        paging=_paging(page, len(items)),
    )


def _filtered(rows: pa.Table, status: str, hosts: frozenset[str], part: str) -> pa.Table:
    is_failing = pc.field("status").isin(MAY_BE_FAILING) & pc.field("error").is_valid()
    by_status = {"": pc.scalar(True), "stored": pc.field("status").isin(LIVE), "failing": is_failing}
    rows = rows.filter(by_status.get(status, (pc.field("status") == status) & ~is_failing))
    rows = rows.filter(pc.field("host").isin(list(hosts))) if hosts else rows
    return rows.filter(pc.match_substring(rows["url"], part, ignore_case=True)) if part else rows


def pages_page(view: CrawlView, status: str, host: str, part: str, page: int) -> str:
    snapshot = view.snapshot
    hosts = host_names(host)
    spelled = quote(part.strip()[:2000], safe=string.punctuation, errors="replace")  # as URLs are stored
    tables = snapshot.pages.scan(_LISTED, snapshot.pages.buckets_for(hosts) or None)
    shown, total = batches.window((_filtered(rows, status, hosts, spelled) for rows in tables), (page - 1) * ROWS, ROWS)
    pages = sorted(
        (row for rows in snapshot.texts.join(shown, ["title"]) for row in rows.to_pylist()), key=lambda row: row["url"]
    )
    asked = {"status": status, "host": host, "url": part}
    return view.render("pages", pages=pages, asked=asked, statuses=STATUSES, paging=_paging(page, total))


def _shown(change: Change) -> Json:
    return asdict(change) | {"fields": json.loads(change.fields)}


def record_page(view: CrawlView, settings: Settings, url: str) -> str:
    snapshot = view.snapshot
    if not url.startswith(("http://", "https://")) or url.count("/") < 3 or not (page := snapshot.pages.get(url)):
        raise BadInputError(f"The crawl does not know {url!r:.200}.")
    copy = snapshot.texts.copy_of(page) or ParsedPage(url)
    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        text = contents.of(page, copy).main_text
    inlinks = snapshot.links.look_up(url)
    outlinks = list(zip(copy.outlinks or (), copy.anchors or (), strict=True))
    return view.render(
        "page",
        page=page,
        copy=copy,
        text=text[:SHOWN_TEXT],
        is_truncated=len(text) > SHOWN_TEXT,
        fields=json.loads(page.metadata or "{}") | json.loads(copy.fields or "{}"),
        links={
            "Linked from": (
                len(inlinks),
                [(each.source, each.anchor) for each in to_records(Link, inlinks[:SHOWN_LINKS])],
            ),
            "Links to": (len(outlinks), outlinks[:SHOWN_LINKS]),
        },
        history=[(number, _shown(change)) for number, change in changes_of(snapshot, url, RUNS_OF_A_PAGE)],
        runs=RUNS_OF_A_PAGE,
    )


def changes_page(view: CrawlView, number: int | None, kind: str, page: int) -> str:
    snapshot = view.snapshot
    last = snapshot.manifest.run.number if snapshot.manifest.run else 0
    note = view.runs.numbered(number or last)
    kind = kind if kind in KINDS else next((each for each in KINDS if note.changes.get(each)), KINDS[0])
    message = ""
    try:
        changes, totals = some_changes(snapshot, number, kind, (page - 1) * ROWS, ROWS)
    except BadInputError as error:
        changes, totals, message = [], Counter(), str(error)
    return view.render(
        "changes",
        stamp=view.stamp,
        run=number or last,
        note=note if note.time else None,
        unbegun=current if (current := view.runs.current) and not current.number else None,
        last=last,
        kind=kind,
        totals={each: totals[each] for each in KINDS},
        changes=list(map(_shown, changes)),
        message=message,
        chart=chart(view.runs.latest(CHARTED_RUNS)),
        paging=_paging(page, totals[kind]),
    )


def search_page(view: CrawlView, settings: Settings, query: str, page: int) -> str:
    found, message = Results(0, []), ""
    try:
        found = search(index_path(view.files, view.snapshot.manifest.id, settings), query, page=page)
    except BadInputError as error:
        message = str(error)
    return view.render("search", query=query, found=found, message=message, paging=_paging(page, found.total, 10))
