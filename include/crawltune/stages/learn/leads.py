"""Leads: watches the pages that have led to new pages, and follows a listing for as long as it brings some."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_written, tables_of
from crawltune.model.files import Mark, TableFiles
from crawltune.model.page import Hint, Status
from crawltune.policy import due, lists, rates
from crawltune.policy.schedule import Schedule
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.support.columns import is_set, mask, numbers, replaced
from crawltune.urls.pagination import continues, is_paginated

_FOUND = ("found_on", "found_later", "first_copy_time", "status", "rejected", "sitemap", "asset")
_SET = ("url", "next_fetch_time", "watch_until", "hint", "doubt")
_OF_LIST = (*_SET, *lists.COLUMNS, *rates.COLUMNS, *TEXT_PLACE, "url_hash", "hops", "run", "sitemap", *_FOUND[:2])
_COLUMNS = list(dict.fromkeys(_OF_LIST))
_LEADS = pa.schema({"found_on": pa.int64(), "all": pa.int64(), "new": pa.int64(), "news": pa.int64()})
_REDIRECTS = 3  # in a row
_LIKELY = 0.5  # that a list has changed, once the list before it has

_Task = Task[Params, TableFiles]


def _summed(leads: pa.Table) -> pa.Table:
    sums = leads.group_by("found_on", use_threads=False).aggregate([(name, "sum") for name in _LEADS.names[1:]])
    return sums.rename_columns(_LEADS.names)


def _leads(task: _Task, bucket: int) -> pa.Table:
    """For each finder, its pages: `all`, those `new` since the last time, and of these the `news` of a revisit."""
    found = []
    for rows in tables_of(task).pages.tried(_FOUND, [bucket], in_order=False):
        pages = rows.filter(due.IS_LIVE & due.IS_PAGE & pc.field("found_on").is_valid())
        is_new = numbers(pages["first_copy_time"], 0.0) >= task.params.setup.tables.leads_until.time
        counts = (np.ones(len(pages)), is_new, is_new & mask(pages["found_later"]))
        found.append(_summed(pa.table([pages["found_on"], *(each.astype(np.int64) for each in counts)], _LEADS.names)))
    return _through_redirects(task, bucket, _summed(batches.gather(found, _LEADS)))


def _through_redirects(task: _Task, bucket: int, leads: pa.Table) -> pa.Table:
    """What a redirect has led to counts for the page that links to the redirect."""
    columns = ("url_hash", *_FOUND[:2])
    found = tables_of(task).pages.having("status", pa.array([Status.REDIRECT.value]), columns, bucket)
    redirects = batches.gather(found, part_of(WEBPAGE, columns)).drop_null()
    for _ in range(_REDIRECTS if len(redirects) else 0):
        own = redirects.take(pc.index_in(leads["found_on"], redirects["url_hash"]))
        news = pc.if_else(pc.fill_null(own["found_later"], False), leads["new"], leads["news"])
        leads = _summed(
            batches.with_columns(leads, found_on=pc.coalesce(own["found_on"], leads["found_on"]), news=news)
        )
    return leads


def _rows_where(task: _Task, bucket: int, column: str, values: pa.ChunkedArray) -> pa.Table:
    found = tables_of(task).pages.having(column, values.combine_chunks(), _COLUMNS, bucket)
    pages = batches.gather(found, part_of(WEBPAGE, _COLUMNS))
    return pages.filter(lists.is_healthy(pages))


def _watched(finders: pa.Table, schedule: Schedule) -> pa.Table:
    """Those that get a new `watch_until`. The further pages of a listing get none: they wait for the page before."""
    urls = dict(batches.rows(finders.select(["url_hash", "url"])))
    is_further = np.array(
        [
            is_paginated(url) or (found_on in urls and continues(url, urls[found_on]))
            for url, found_on in batches.rows(finders.select(["url", "found_on"]))
        ],
        bool,
    )
    has_news = finders["news"].to_numpy() > 0
    # What a list has announced is an item, whatever it links to.
    is_candidate = ~(is_set(finders["watch_until"]) | mask(finders["found_later"]) | is_set(finders["sitemap"]))
    is_section = is_candidate & lists.may_be_section(finders["all"].to_numpy(), numbers(finders["hops"], 0.0))
    visit = rates.estimates(finders, schedule).visit
    finders = replaced(finders, has_news | is_section, watch_until=visit + lists.WATCHED * has_news)
    due_times = np.minimum(numbers(finders["next_fetch_time"]), lists.next_look(finders, visit, schedule))
    return batches.with_columns(finders, next_fetch_time=pa.array(due_times)).filter(
        (has_news | is_section) & ~is_further
    )


def _links(task: _Task, listed: pa.Table) -> Iterator[tuple[str, list[str]]]:
    """Of each page. A sitemap names pages, and no lists."""
    pages = listed.filter(pc.field("sitemap").is_null()).select(["url", *TEXT_PLACE])
    for rows in tables_of(task).texts.join([pages], ["outlinks"], task.scratch):
        yield from ((url, links or []) for url, links in batches.rows(rows.select(["url", "outlinks"])))


def _woken(task: _Task, bucket: int, finders: pa.Table, leads: pa.Table, schedule: Schedule) -> pa.Table:
    """The lists that the finders of news link to, and that have not just been looked at."""
    run = task.params.setup.run
    fruitful = _links(task, finders.filter(pc.field("news") > 0))
    # For each of their links, whether it goes on with the same listing.
    links = dict(sorted((link, continues(link, url)) for url, own in fruitful for link in own))
    linked = _rows_where(task, bucket, "url", pa.chunked_array([list(links)], pa.string()))
    known_lists = leads.filter(pc.field("all") >= lists.LEAST_LEADS)["found_on"]
    is_item = mask(linked["found_later"])
    sections = {url for url, own in _links(task, linked.filter(~is_item)) if lists.shares_items(url, own, links)}
    is_list = mask(pc.is_in(linked["url_hash"], known_lists.combine_chunks())) & ~is_item
    is_list |= np.array([links[url] or url in sections for url in linked["url"].to_pylist()], bool)
    is_rested = rates.estimates(linked, schedule).age(run.present) >= (schedule.list_wait or 0)
    is_free = (numbers(linked["run"], 0.0) != run.number) & ~is_set(linked["own_interval"])
    is_asleep = ~(is_set(linked["doubt"]) & (numbers(linked["next_fetch_time"]) <= run.due_from))
    wakes = is_list & is_rested & is_free & is_asleep
    return replaced(linked, wakes, next_fetch_time=run.due_from, hint=Hint.LEAD.value, doubt=_LIKELY).filter(wakes)


def _follow(task: _Task, splits: list[Bucket]) -> None:
    setup = task.params.setup
    schedule = Schedule.from_settings(setup.settings, setup.run)
    for split in splits:
        task.counters["input_records"] += split.rows
        leads = _leads(task, split.bucket)
        is_of_note = (pc.field("news") > 0) | ((pc.field("new") > 0) & (pc.field("all") >= lists.LEAST_LEADS))
        finders = _rows_where(task, split.bucket, "url_hash", leads.filter(is_of_note)["found_on"])
        counts = leads.drop_columns("found_on").take(pc.index_in(finders["url_hash"], leads["found_on"]))
        finders = batches.beside(finders, counts)
        woken = _woken(task, split.bucket, finders, leads, schedule)
        watched = _watched(finders, schedule)
        watched = watched.filter(pc.invert(pc.is_in(watched["url"], woken["url"].combine_chunks())))
        task.counters["woken"] += len(woken)
        if values := pa.concat_tables(each.select(_SET) for each in (woken, watched)):
            rows = batches.slices(batches.sort(values, ["url"]), batches.CHUNK_ROWS)
            written = tables_of(task).pages.set_columns(split.bucket, rows, task.attempt, setup.run.number)
            task.outputs.append(TableFiles(count_written(task, written)))


LEADS = Job("Leads", _follow)


def follow_leads(context: Context, *, without_revisits: bool = False) -> bool:
    """Returns whether that has made pages due. A crawl that has revisited nothing has no use for it yet."""
    manifest = context.writer.manifest
    setup = context.setup(manifest.last_round)
    recent = [each for each in manifest.segments if each.round > manifest.tables.leads_until.round]
    is_recrawl = without_revisits or manifest.tables.leads_until.round or any(each.has_revisits for each in recent)
    watches = Schedule.from_settings(context.settings, setup.run).list_wait is not None
    if manifest.open_segment or not (watches and is_recrawl and any(each.has_new_pages for each in recent)):
        return False
    mark = Mark(manifest.last_round, time.time())
    done = context.submit(LEADS, Params(setup), context.writer.snapshot.pages.buckets)
    with context.writer.commit() as draft:
        draft.tables.replace(done.outputs)
        draft.tables.leads_until = mark
    return done.counters["woken"] > 0
