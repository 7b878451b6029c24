"""The URLs whose last attempt failed or was refused, and the ways that lead to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import NamedTuple, TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.check import Check, Verdict
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE, Page, Status
from crawltune.model.run import CheckCounts, RunResult
from crawltune.policy.checks import LOOP, is_open_ended, loops_in, redirect_target, verdict_of
from crawltune.policy.due import IS_LIVE
from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.storage.schemas import CHECK, LINK, WEBPAGE, part_of, url_buckets
from crawltune.support import batches
from crawltune.urls.normalize import RejectedError

# The table leaves a URL at one of these until it is gone, however often it has failed.
MAY_BE_FAILING = (Status.UNFETCHED, *LIVE)
MOST_SOURCES = 1000
# So many failures have their links sought in each pass. The dashboard mostly needs only the first or second.
_PASSES = (50, 5000, 50_000)
_FEW = 200  # so many URLs are looked up more quickly than a table is read
_PAGE = part_of(WEBPAGE, ("url", "status", "http_status", "error", "redirect_to", "seed", "signature", "run"))
_LINK = part_of(LINK, ("url", "source", "anchor"))
_REDIRECT = part_of(WEBPAGE, ("url", "redirect_to"))
_IS_OF_NOTE = pc.field("error").is_valid() | pc.field("redirect_to").is_valid()


class Link(TypedDict):
    page: str
    url: str  # the failed URL, or one that redirects to it
    text: str


class Failure(TypedDict):
    """What `failures --json` prints."""

    url: str
    status: str
    http_status: int | None
    error: str
    redirects: list[str]  # the URLs that redirect to it, the first of a chain first
    linked_from: list[str]  # the live pages that link to it, or to one of those
    verdict: str | None
    links: list[Link]


class _Failed(NamedTuple):
    url: str
    status: Status
    http_status: int | None
    error: str
    needs_link: bool  # to be worth listing


def shown_status(status: str, error: str | None) -> str:
    return "failing" if error and status in MAY_BE_FAILING else status


def is_broken_link(failure: Failure) -> bool:
    return failure["verdict"] == Verdict.BROKEN and bool(failure["links"])


def _among(column: str, urls: Iterable[str] | pa.ChunkedArray) -> pc.Expression:
    return pc.field(column).isin(urls.combine_chunks() if isinstance(urls, pa.ChunkedArray) else _array(urls))


def _array(urls: Iterable[str]) -> pa.Array:
    return pa.array(list(urls), pa.string())


def _with_whole_targets(pages: pa.Table) -> Iterator[pa.Table]:
    """A redirect that was not followed is stored as the server spelled it."""
    redirects = pages.filter(pc.field("redirect_to").is_valid())
    yield redirects.filter(pc.field("error").is_null()).select(_REDIRECT.names)
    targets = {}
    for url, location in batches.rows(redirects.filter(pc.field("error").is_valid()).select(_REDIRECT.names)):
        with suppress(RejectedError):
            targets[url] = redirect_target(url, location)
    yield pa.table([_array(targets), _array(targets.values())], schema=_REDIRECT)


class Failures:
    """Of the crawl's pages and of its link check."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        tried = snapshot.pages.tried((*_PAGE.names, "rejected"))
        pages = batches.gather(
            (rows.filter(_IS_OF_NOTE & pc.field("rejected").is_null()).select(_PAGE.names) for rows in tried), _PAGE
        )
        checks = batches.gather(snapshot.checks.scan(), CHECK).filter(pc.field("outcome").is_valid())
        # A check is later than its URL's last attempt as a page. But one that was put off tells less.
        is_put_off = pc.field("outcome") == Outcome.DEFERRED.value
        self._checks = checks.filter(~(is_put_off & _among("url", pages["url"])))
        self._pages = pages.filter(~_among("url", self._checks["url"]))
        led_on = self._checks.filter(pc.field("redirect_to").is_valid()).select(_REDIRECT.names)
        self._redirects = batches.gather([*_with_whole_targets(self._pages), led_on], _REDIRECT)
        inner = self._redirects.filter(_among("redirect_to", self._redirects["url"]))
        self._loops = loops_in(dict(batches.rows(inner)))

    @property
    def statuses(self) -> dict[str, int]:
        """Of the rows of `webpage` that have an error."""
        return batches.counts(self._pages.filter(pc.field("error").is_valid())["status"])

    def _loop(self, url: str) -> str | None:
        return LOOP + " -> ".join(self._loops[url][: MAX_REDIRECTS + 1]) if url in self._loops else None

    def _failed(self) -> Iterator[_Failed]:
        has_failed = pc.field("error").is_valid() | _among("url", self._loops)
        # Until a run's links are inverted, nothing seems to lead to its URLs.
        unlinked = {each.run for each in self._snapshot.manifest.segments if not each.is_closed}
        checked = self._redirects.filter(_among("redirect_to", self._checks["url"]))
        followed = set(checked["url"].to_pylist())
        for rows in batches.slices(self._pages.filter(has_failed), _FEW):
            for page in to_records(Page, rows):
                own = None if page.url in followed and is_open_ended(page.error) else page.error
                if error := own or self._loop(page.url):
                    is_kept = page.seed or page.signature or (unlinked and page.run in (*unlinked, None))
                    yield _Failed(page.url, page.status, page.http_status, error, not is_kept)
        for check in to_records(Check, self._checks.filter(has_failed)):
            error = check.error or self._loop(check.url) or ""
            status = Status.GONE if verdict_of(error, check.http_status) == Verdict.BROKEN else Status.BLOCKED
            status = Status.REDIRECT if check.outcome == Outcome.REDIRECT else status
            yield _Failed(check.url, status, check.http_status, error, not unlinked)

    def _redirects_to(self, urls: Sequence[str]) -> dict[str, list[str]]:
        """Each URL of a loop is a failure of its own, so no way leads through one."""
        found = {url: list[str]() for url in urls}
        ends = {url: url for url in urls}
        redirects = self._redirects.filter(~_among("url", self._loops))
        while ends:
            rows = redirects.filter(_among("redirect_to", ends))
            ends = {url: ends[target] for url, target in batches.rows(rows)}
            for url, end in ends.items():
                found[end].insert(0, url)
        return found

    def _live(self, urls: pa.Array) -> pa.ChunkedArray:
        pages, columns = self._snapshot.pages, ("url", "status", "rejected")
        if len(urls) <= _FEW:
            tables = (pages.look_up(url, columns) for url in urls.to_pylist())
        else:
            tables = (rows.filter(pc.field("url").isin(urls)) for rows in pages.tried(columns, self._buckets(urls)))
        return batches.gather((rows.filter(IS_LIVE) for rows in tables), part_of(WEBPAGE, columns))["url"]

    def _buckets(self, urls: pa.Array) -> list[int]:
        return sorted(url_buckets(urls, self._snapshot.manifest.buckets).unique().to_pylist())

    def _links_to(self, urls: set[str]) -> dict[str, list[Link]]:
        table = self._snapshot.links
        if len(urls) <= _FEW:
            tables = (table.look_up(url, _LINK.names) for url in urls)
        else:
            is_wanted = _among("url", urls)
            tables = (rows.filter(is_wanted) for rows in table.scan(_LINK.names, self._buckets(_array(urls))))
        links = batches.gather(tables, _LINK)
        links = links.filter(_among("source", self._live(links["source"].unique())))
        found = defaultdict[str, dict[str, Link]](dict)
        for url, source, anchor in batches.rows(links.sort_by([("source", "ascending"), ("anchor", "descending")])):
            if len(found[url]) < MOST_SOURCES:
                found[url].setdefault(source, Link(page=source, url=url, text=anchor))
        return {url: list(own.values()) for url, own in found.items()}

    def listed(self) -> Iterator[Failure]:
        """A URL that never had a copy is listed only while it is a seed or a live page leads to it."""
        every = self._failed()
        sizes = chain(_PASSES, repeat(_PASSES[-1]))
        while failed := list(islice(every, next(sizes))):
            redirects = self._redirects_to([each.url for each in failed])
            by_target = self._links_to({*redirects, *(url for own in redirects.values() for url in own)})
            for url, status, http_status, error, needs_link in failed:
                found = (link for target in (url, *redirects[url]) for link in by_target.get(target, ()))
                if (links := sorted(found, key=itemgetter("page", "url"))[:MOST_SOURCES]) or not needs_link:
                    verdict = verdict_of(error, http_status)
                    yield Failure(
                        url=url,
                        status=status.value,
                        http_status=http_status,
                        error=error,
                        redirects=redirects[url][:MOST_SOURCES],
                        linked_from=sorted({link["page"] for link in links}),
                        verdict=verdict and verdict.value,
                        links=links,
                    )


def check_counts(snapshot: Snapshot, result: RunResult) -> CheckCounts:
    """The run's pages count too, since asking for them has checked the links to them."""
    verdicts = Counter(each["verdict"] for each in Failures(snapshot).listed() if each["links"])
    unchecked = verdicts[Verdict.UNCHECKED]
    checked = max(0, result.outcomes.total() + snapshot.checks.rows - unchecked)
    return CheckCounts(checked, verdicts[Verdict.BROKEN], unchecked)
