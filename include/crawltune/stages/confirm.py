"""Confirm: when a run has nothing left to fetch, decides which of the stored pages that failed in it are lost.

It goes by the whole run, so the verdict does not depend on how the pages were spread over rounds.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_output, count_written, tables_of
from crawltune.model.files import TableFiles
from crawltune.model.host import Host
from crawltune.model.page import Page
from crawltune.policy import due
from crawltune.policy.losses import Evidence, Losses, PendingLoss, Standing, leads_on, unlinked
from crawltune.policy.outages import OutagePolicy
from crawltune.policy.schedule import Schedule
from crawltune.policy.transitions import after_confirming
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.records import to_records, to_table
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.merging import Mask
from crawltune.support import batches

_KIND = ("host", "status", "rejected", "sitemap", "asset")


class _Params(Params):
    now: float
    is_replay: bool  # the rows were rebuilt from all runs, whose outages are over unless their host says otherwise


_Task = Task[_Params, TableFiles]


def _pending(task: _Task, bucket: int) -> dict[str, list[PendingLoss]]:
    by_host = defaultdict(list)
    for rows in tables_of(task).pages.marked("loss", (*PendingLoss.__struct_fields__, "rejected"), [bucket]):
        for page in to_records(PendingLoss, rows.filter(pc.field("rejected").is_null())):
            by_host[page.host].append(page)
    return by_host


def _counts(task: _Task, bucket: int) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """For each host: its stored pages, those that have answered well in this run, and those that it did not reach."""
    stored, well, unasked = Counter[str](), Counter[str](), Counter[str]()
    run = task.params.setup.run
    is_well = (pc.field("run") == run.number) & (pc.field("tries") + pc.field("failed_runs") == 0)
    is_unasked = due.is_unasked(run) & pc.field("loss").is_null()
    columns = (*_KIND, "run", "tries", "failed_runs", "url", "hops", "next_fetch_time", "loss")
    for rows in tables_of(task).pages.tried(columns, [bucket]):
        pages = rows.filter(due.IS_LIVE & due.IS_PAGE)
        stored.update(batches.counts(pages["host"]))
        well.update(batches.counts(pages.filter(is_well)["host"]))
        unasked.update(batches.counts(pages.filter(is_unasked)["host"]))
    return stored, well, unasked


def _unlinked(task: _Task, bucket: int, pending: list[PendingLoss]) -> set[str]:
    """By the stored copies of all the host's live pages and sitemaps. None is, if no site is left to drop a link."""
    tables = tables_of(task)
    urls = {page.url for page in pending}
    roots = {page.url for page in pending if page.seed}
    links = {}
    is_ours = due.IS_LIVE & (pc.field("host") == pending[0].host)
    standing, answered = {}, set()
    for rows in tables.pages.tried(("url", *_KIND, "signature", "seed", "run"), [bucket]):
        own = rows.filter(is_ours & due.IS_PAGE).select(["url", "signature", "seed", "run"])
        for url, signature, is_seed, run in batches.rows(own):
            if url not in urls:
                standing[url] = Standing(signature, is_seed)
                answered.update([url] if run == task.params.setup.run.number else [])
    has_site = False
    pages = (rows.filter(is_ours) for rows in tables.pages.tried(("url", *_KIND, *TEXT_PLACE), [bucket]))
    for rows in tables.texts.join(pages, ["outlinks"], task.scratch):
        for url, outlinks in batches.rows(rows.select(["url", "outlinks"])):
            if url in urls:
                links[url] = list(urls.intersection(outlinks or ()))
            else:
                roots.update(urls.intersection(outlinks or ()))
            if url in answered and not has_site:
                has_site = leads_on(standing[url], (standing[each] for each in outlinks or () if each in standing))
    return unlinked(urls, roots, links) if has_site else set()


def _verdicts(task: _Task, bucket: int) -> Iterator[tuple[Host, Host, list[str]]]:
    """Each host as it was and as it is now, with the URLs that are lost."""
    setup = task.params.setup
    run = setup.run
    outages = OutagePolicy.of(run, setup.settings)
    losses = Losses(run.number, outages.clock, outages.grace, setup.settings.failures.failed_runs)
    by_host = {name: own for name, own in _pending(task, bucket).items() if any(p.run == run.number for p in own)}
    stored, well, unasked = _counts(task, bucket)
    for name, old in tables_of(task).hosts.load(by_host).items():
        pending = by_host[name]
        if task.params.is_replay:
            evidence = Evidence(2 * stored[name], 0, old.outage_fingerprint, outages.is_confirmed(old))
        else:
            probed = old.outage_fingerprint if old.outage_run == run.number else None
            evidence = Evidence(stored[name], well[name], probed, outages.is_confirmed(old), unasked[name])
        verdict = losses.judge(pending, evidence, partial(_unlinked, task, bucket, pending))
        outages.conclude(host := copy(old), verdict.outage, min(page.failing_since for page in pending))
        yield old, host, verdict.confirmed


def _confirm(task: _Task, splits: list[Bucket]) -> None:
    setup = task.params.setup
    tables = tables_of(task)
    schedule = Schedule.from_settings(setup.settings, setup.run)

    def change(pages: pa.Table, _: pa.Table, __: Mask) -> pa.Table:
        return to_table(Page, [after_confirming(page, task.params.now, schedule) for page in to_records(Page, pages)])

    for split in splits:
        task.counters["input_records"] += split.rows
        verdicts = list(_verdicts(task, split.bucket))
        written = TableFiles()
        if lost := sorted(url for *_, urls in verdicts for url in urls):
            task.counters["confirmed"] += len(lost)
            urls = batches.slices(pa.table({"url": lost}), batches.CHUNK_ROWS)
            files = tables.pages.change(split.bucket, urls, change, task.attempt, setup.run.number)
            written.webpage = count_written(task, files)
        if hosts := {host.host: host for old, host, _ in verdicts if host != old}:
            written.host = [count_output(task, tables.hosts.put(split.bucket, hosts, task.attempt))]
        task.outputs.append(written)


CONFIRM = Job("Confirm", _confirm)


def confirm(context: Context, before: Callable[[], None] = lambda: None, *, is_replay: bool = False) -> bool:
    """Returns whether any page was lost. `before` is called if one may be."""
    table = context.writer.snapshot.pages
    params = _Params(context.setup(context.writer.manifest.last_round), time.time(), is_replay)
    is_ours = pc.field("run") == params.setup.run.number

    def has_pending(bucket: int) -> bool:
        return any(rows.filter(is_ours) for rows in table.marked("loss", ["run"], [bucket]))

    if not (buckets := [each for each in table.buckets if has_pending(each.bucket)]):
        return False
    before()
    done = context.submit(CONFIRM, params, buckets)
    with context.writer.commit() as draft:
        draft.tables.replace(done.outputs)
    return done.counters["confirmed"] > 0
