"""Refilter: when the URL rules have changed, judges each stored URL once, and keeps the verdict in its row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, Setup, count_written, tables_of
from crawltune.model.fetching import Outcome
from crawltune.model.files import TableFiles
from crawltune.policy import due
from crawltune.storage import parquet
from crawltune.storage.buckets import Bucket
from crawltune.storage.manifest import Stage
from crawltune.storage.pages import PageTable
from crawltune.storage.schemas import FETCHED
from crawltune.urls.folders import folders_of
from crawltune.urls.rules import UrlRules

_FEED = r"(?i)\b(feeds?|rss2?|atom)\b"


def _spokesmen(table: PageTable, bucket: int, rules: UrlRules) -> dict[str, str]:
    """For each new spelling, the stored URL that stands for it: one with a copy if possible, and else the plainest."""
    best: dict[str, tuple[bool, int, str]] = {}
    for is_first_pass in (True, False):
        for rows in table.scan(("url", "signature", "asset"), [bucket]) if is_first_pass or best else ():
            pages = rows.filter(pc.field("asset").is_null()).drop_columns("asset")
            urls = pages["url"]
            wanted = pc.match_substring(urls, "=") if is_first_pass else pc.is_in(urls, pa.array(best, pa.string()))
            for url, signature in batches.rows(pages.filter(wanted)):
                if spelled := rules.respelled(url) if is_first_pass else url:
                    rank = (signature is None, len(url) if is_first_pass else 0, url)
                    best[spelled] = min(rank, best.get(spelled, rank))
    return {spelled: url for spelled, (*_, url) in best.items()}


def _with_feeds(pages: pa.Table) -> pa.Table:
    """Earlier releases did not note that a sitemap is a page's feed."""
    is_unknown = pc.and_(pc.and_(pc.is_valid(pages["sitemap"]), pc.is_null(pages["feed"])), pc.invert(pages["seed"]))
    marks = (pc.fill_null(pc.match_substring_regex(pages[name], _FEED), False) for name in ("url", "content_type"))
    return batches.with_columns(pages, feed=pc.if_else(is_unknown, pc.or_(*marks), pages["feed"]))


def _judged(pages: pa.Table, rules: UrlRules, spokesmen: dict[str, str]) -> pa.Table:
    rejected: list[bool | None] = []
    respelled: list[str | None] = []
    rows = pages.select(["url", "signature", "seed", "asset"]).append_column("is_filtered", due.is_filtered(pages))
    for url, signature, is_seed, is_asset, is_filtered in batches.rows(rows):
        if is_asset:
            rejected.append(None if rules.still_takes_asset(url) else True)
            respelled.append(None)
            continue
        spelled = rules.respelled(url) or url
        speaks = spokesmen.get(spelled, url) == url
        is_out = not (speaks or signature) or (is_filtered and not rules.still_accepts(url, is_seed, rewrite=True))
        rejected.append(is_out or None)
        respelled.append(spelled if speaks and spelled != url else None)
    return batches.with_columns(
        pages, rejected=pa.array(rejected, pa.bool_()), respelled=pa.array(respelled, pa.string())
    )


def _with_shells_due(pages: pa.Table, setup: Setup) -> pa.Table:
    """Whoever switches rendering on means the pages that are stored empty."""
    if not setup.settings.rendering.is_on:
        return pages
    due_now = pc.min_element_wise(pages["next_fetch_time"], setup.run.due_from)
    is_shell = pc.fill_null(pages["shell"], False)
    return batches.with_columns(pages, next_fetch_time=pc.if_else(is_shell, due_now, pages["next_fetch_time"]))


def _refilter(task: Task[Params, TableFiles], splits: list[Bucket]) -> None:
    setup = task.params.setup
    table = tables_of(task).pages

    def judged(bucket: int) -> Iterator[pa.Table]:
        spokesmen = _spokesmen(table, bucket, setup.rules)
        for pages in table.scan(None, [bucket]):
            yield _with_shells_due(_judged(_with_feeds(pages), setup.rules, spokesmen), setup)

    for split in splits:
        task.counters["input_records"] += split.rows
        written = table.replace(split.bucket, judged(split.bucket), task.attempt, setup.run.number)
        task.outputs.append(TableFiles(count_written(task, written)))


REFILTER = Job("Refilter", _refilter)


def set_folders(context: Context) -> None:
    """For `--scope path`. Where a seed's redirects have led counts too, in the open round already."""
    if context.settings.scope.reach != "path":
        return
    seeds = context.writer.snapshot.pages.seeds() | context.rules.removed.seeds
    segment = context.writer.manifest.open_segment
    for part in segment.fetched if segment else ():
        for tries in parquet.read(context.writer.files, part.index, FETCHED, ("url", "seed", "outcome")):
            seeds.update(
                tries.filter(pc.field("seed") & (pc.field("outcome") == Outcome.SUCCESS.value))["url"].to_pylist()
            )
    context.rules = replace(context.rules, folders=folders_of(seeds))


def refilter(context: Context) -> None:
    set_folders(context)
    manifest = context.writer.manifest
    digest = context.rules.digest
    if not manifest.has_other_rules(digest) or not manifest.tables.webpage:
        return
    params = Params(context.setup(manifest.last_round + 1))
    written = context.submit(REFILTER, params, context.writer.snapshot.pages.buckets).outputs
    is_pending = any(each.stage == Stage.PARSED or each.reparsed for each in manifest.segments)
    with context.writer.commit() as draft:
        draft.tables.replace(written)
        # Links that other rules admitted may still wait for updatedb.
        draft.rules = sorted({digest, *(manifest.rules if is_pending else ())})
