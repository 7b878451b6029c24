"""Refilter: when the URL rules have changed, judges each stored URL once, and keeps the verdict in its row."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, Setup, rewrite_pages, tables_of
from crawltune.model.fetching import Outcome
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE
from crawltune.policy import due
from crawltune.policy.documents import with_revisions
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import UNJUDGED
from crawltune.storage.schemas import FETCHED
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.pages import PageTable
from crawltune.support import batches
from crawltune.urls.domains import Scope, scope_of, twin_of
from crawltune.urls.folders import folders_of
from crawltune.urls.rules import UrlRules

_FEED = r"(?i)\b(feeds?|rss2?|atom)\b"


class _Params(Params):
    now: float


def _representatives(table: PageTable, bucket: int, rules: UrlRules) -> dict[str, str]:
    """For each new spelling, the stored URL that stands for it: a live one if possible, and else the plainest."""
    best: dict[str, tuple[bool, int, str]] = {}
    for is_first_pass in (True, False):
        for rows in table.scan(("url", "status", "text_file", "asset"), [bucket]) if is_first_pass or best else ():
            pages = rows.filter(pc.field("asset").is_null()).drop_columns("asset")
            urls = pages["url"]
            wanted = pc.match_substring(urls, "=") if is_first_pass else pc.is_in(urls, pa.array(best, pa.string()))
            for url, status, text_file in batches.rows(pages.filter(wanted)):
                if spelled := rules.respelled(url) if is_first_pass else url:
                    rank = (not text_file or status not in LIVE, len(url) if is_first_pass else 0, url)
                    best[spelled] = min(rank, best.get(spelled, rank))
    return {spelled: url for spelled, (*_, url) in best.items()}


def _with_feeds(pages: pa.Table) -> pa.Table:
    """Earlier releases did not note that a sitemap is a page's feed."""
    is_unknown = pc.and_(pc.and_(pc.is_valid(pages["sitemap"]), pc.is_null(pages["feed"])), pc.invert(pages["seed"]))
    marks = (pc.fill_null(pc.match_substring_regex(pages[name], _FEED), False) for name in ("url", "content_type"))
    return batches.with_columns(pages, feed=pc.if_else(is_unknown, pc.or_(*marks), pages["feed"]))


def _judged(pages: pa.Table, rules: UrlRules, scope: Scope, representatives: dict[str, str]) -> pa.Table:
    rejected: list[bool | None] = []
    respelled: list[str | None] = []
    rows = pages.select(["url", "host", "text_file", "seed", "asset"]).append_column(
        "is_filtered", due.is_filtered(pages)
    )
    for url, host, text_file, is_seed, is_asset, is_filtered in batches.rows(rows):
        if is_asset:
            rejected.append(None if rules.still_takes_asset(url) else True)
            respelled.append(None)
            continue
        spelled = rules.respelled(url) or url
        speaks = representatives.get(spelled, url) == url
        is_in_scope = is_seed or scope is None or host in scope or twin_of(host) in scope
        passes = not is_filtered or (is_in_scope and rules.still_accepts(url, is_seed, rewrite=True))
        rejected.append(None if passes and (speaks or text_file) else True)
        respelled.append(spelled if speaks and spelled != url else None)
    return batches.with_columns(
        pages, rejected=pa.array(rejected, pa.bool_()), respelled=pa.array(respelled, pa.string())
    )


def _with_changes(old: pa.Table, new: pa.Table, now: float) -> pa.Table:
    """To whoever keeps a copy of the crawl, a page that leaves it is gone, and one that returns is new."""
    is_out = pc.is_valid(new["rejected"])
    has_moved = pc.and_(pc.xor(pc.is_valid(old["rejected"]), is_out), pc.is_in(new["status"], pa.array(LIVE)))
    return batches.with_columns(
        new,
        change_time=pc.if_else(has_moved, now, new["change_time"]),
        first_copy_time=pc.if_else(pc.and_not(has_moved, is_out), now, new["first_copy_time"]),
        duplicate_of=pc.if_else(is_out, batches.nulls_like(new["duplicate_of"]), new["duplicate_of"]),
    )


def _with_shells_due(pages: pa.Table, setup: Setup) -> pa.Table:
    """Whoever switches rendering on means the pages that are stored empty."""
    if not setup.settings.rendering.is_on:
        return pages
    due_now = pc.min_element_wise(pages["next_fetch_time"], setup.run.due_from)
    is_shell = pc.fill_null(pages["shell"], False)
    return batches.with_columns(pages, next_fetch_time=pc.if_else(is_shell, due_now, pages["next_fetch_time"]))


def _refilter(task: Task[_Params, TableFiles], splits: list[Bucket]) -> None:
    setup = task.params.setup
    tables = tables_of(task)
    scope = scope_of(setup.rules.reach, tables.hosts.marked("in_scope"))

    def judged(pages: pa.Table, representatives: dict[str, str]) -> pa.Table:
        rows = _judged(_with_feeds(pages), setup.rules, scope, representatives)
        task.counters["excluded"] += sum(each["rejected"].null_count < len(each) for each in (pages, rows))
        now = task.params.now
        return _with_shells_due(with_revisions(pages, _with_changes(pages, rows, now), now), setup)

    for split in splits:
        rewrite_pages(
            task, [split], partial(judged, representatives=_representatives(tables.pages, split.bucket, setup.rules))
        )


REFILTER = Job("Refilter", _refilter)


def set_folders(context: Context) -> None:
    """For `--scope path`. Where a seed's redirects have led counts too, in the open round already."""
    if context.settings.scope.reach != "path":
        return
    seeds = context.writer.snapshot.pages.seeds() | context.rules.removed.seeds
    segment = context.writer.manifest.open_segment
    for part in segment.fetched if segment else ():
        for attempts in parquet.read(context.writer.files, part.index, FETCHED, ("url", "seed", "outcome")):
            seeds.update(
                attempts.filter(pc.field("seed") & (pc.field("outcome") == Outcome.SUCCESS.value))["url"].to_pylist()
            )
    context.rules = replace(context.rules, folders=folders_of(seeds))


def refilter(context: Context, mark_duplicates: Callable[[], None]) -> None:
    """A page that leaves or returns may be the original of others, so `mark_duplicates` is part of the work."""
    set_folders(context)
    manifest = context.writer.manifest
    digest = context.rules.digest
    if not manifest.has_other_rules(digest) or not manifest.tables.webpage:
        return
    params = _Params(context.setup(manifest.last_round + 1), time.time())
    done = context.submit(REFILTER, params, context.writer.snapshot.pages.buckets)
    with context.writer.commit() as draft:
        draft.tables.replace(done.outputs)
        draft.note_rules(UNJUDGED)
    if done.counters["excluded"] or UNJUDGED in manifest.rules:
        mark_duplicates()
    is_pending = manifest.open_segment or any(each.reparsed for each in manifest.segments)
    with context.writer.commit() as draft:
        # Links that other rules admitted may still wait for updatedb, and a fetch may have followed some at once.
        draft.rules = sorted({digest, *(manifest.rules if is_pending else ())})
