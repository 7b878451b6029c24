"""What waits to be fetched, host by host. It takes no lock, and follows a running fetch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.config.resolver import for_reading
from crawltune.config.trust import reading
from crawltune.model.host import Host
from crawltune.model.page import Status
from crawltune.model.run import Run
from crawltune.policy import due
from crawltune.policy.outages import OutagePolicy, next_look
from crawltune.policy.quotas import UNKNOWN_LATENCY
from crawltune.report.open_round import live_hosts
from crawltune.storage import parquet
from crawltune.storage.catalog.fetch_lists import urls_by_host
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.support import batches
from crawltune.urls.rules import UrlRules

STATES = ("ready", "snoozed", "retired", "exhausted")
_PAGE_COLUMNS = (*due.JUDGED_BY, "host", "failed_runs", "error")
_COUNTS = ("queued", "retries", "failed", "over_budget", "too_deep", "too_far", "rejected", "held", "no_room", "errors")


@dataclass
class Queue:
    host: Host
    queued: int = 0  # due, and with nothing but the host between them and a request
    retries: int = 0  # waiting for their next attempt in this run
    failed: int = 0  # waiting for a later run
    over_budget: int = 0
    too_deep: int = 0
    too_far: int = 0
    rejected: int = 0  # by today's URL rules
    held: int = 0  # as more of a pattern that brings nothing new
    no_room: int = 0
    errors: int = 0  # URLs that still have the host's last error
    next_retry: float = math.inf
    next_look: float = 0.0  # if it is in an outage, and this run leaves it alone

    @property
    def left_out(self) -> int:
        return self.over_budget + self.too_deep + self.too_far + self.rejected + self.held + self.no_room

    def state(self, now: float) -> str:
        if self.queued and self.host.paused_until <= now and not self.next_look:
            return "ready"
        if self.queued or self.retries or self.next_look:
            return "snoozed"
        return "retired" if self.left_out else "exhausted"

    def wake(self, now: float) -> float | None:
        """When its next request may go. None if none is planned."""
        if self.next_look:
            return max(self.next_look, now)
        if not (self.queued or self.retries):
            return None
        host = self.host
        return max(now if self.queued else self.next_retry, host.paused_until, host.next_request_time + host.backoff)

    @property
    def is_given_up(self) -> bool:
        """It failed so often that this run will not ask it again."""
        return self.host.pause_run is not None and self.host.paused_until - self.host.next_request_time > 3600

    @property
    def is_down(self) -> bool:
        """The host as a whole failed the last time, and not only some of its URLs."""
        return self.host.errors_in_row > 0

    @property
    def last_error(self) -> str | None:
        """None once all that had failed answers again."""
        is_troubled = self.errors or self.failed or self.retries or self.is_down or self.host.outage
        return self.host.error if is_troubled else None

    def seconds_each(self, least_delay: float) -> float:
        return max(self.host.delay, least_delay) + self.host.backoff + (self.host.latency or UNKNOWN_LATENCY)


@dataclass
class Frontier:
    queues: list[Queue]
    run: Run  # the one under way, or the one that would start now
    settings: Settings
    now: float
    patterns: Counter[str]  # of the URLs that are held back


def _tally(pages: pa.Table, verdicts: due.Verdicts, host_errors: pa.Array, now: float) -> pa.Table:
    """For each host, the _COUNTS and the time of its next retry."""
    times = verdicts.available_from
    left_out = [getattr(verdicts, name) for name in _COUNTS[3:-1]]
    later = np.isfinite(times) & (times > now)
    is_idle = ~(np.isfinite(times) | np.any(left_out, axis=0))
    is_gone = pc.equal(pages["status"], Status.GONE.value).to_numpy(zero_copy_only=False)
    failed = is_idle & (pages["failed_runs"].to_numpy() > 0) & ~is_gone
    has_error = pc.fill_null(pc.equal(pages["error"], host_errors), False)
    counts = dict(zip(_COUNTS, (times <= now, later, failed, *left_out, has_error), strict=True))
    table = pa.table({"host": pages["host"], **counts, "next_retry": np.where(later, times, np.inf)})
    return table.group_by("host").aggregate([*((name, "sum") for name in _COUNTS), ("next_retry", "min")])


def _in_open_round(files: Files, segment: Segment) -> Iterator[tuple[Host, int]]:
    """The hosts as the round's fetch has left them so far, each with how many of its listed URLs are settled."""
    if segment.hosts:
        listed = urls_by_host(files, segment)
        for file in segment.hosts:
            for host in parquet.read_records(files, file.path, Host, SMALL_COLUMNS):
                yield host, 0 if host.paused_until > host.next_request_time else listed[host.host]
        return
    yield from ((host, host.settled) for host in live_hosts(files, segment))


def _eligibility(snapshot: Snapshot, settings: Settings, now: float) -> due.Eligibility:
    """By the last run's limits and rules, unless the reader gives others."""
    run = snapshot.manifest.run or Run(0, "", now, finished=True)
    limits = Settings(run.limits | settings.given)
    if run.finished:
        run = run.repeated(now)
    # The table holds the verdicts of the stored rules, which are too costly to reach again.
    are_other = reading(settings.given) != reading(for_reading(snapshot.files, Settings()).given)
    rules = UrlRules.from_settings(settings) if UrlRules.are_given(settings) and are_other else None
    accepts = partial(rules.still_accepts, rewrite=True) if rules else None
    return due.Eligibility(run, limits, accepts, snapshot.pages.room(limits.scope.max_pages))


def read_frontier(snapshot: Snapshot, settings: Settings, now: float) -> Frontier:
    eligibility = _eligibility(snapshot, settings, now)
    queues: dict[str, Queue] = {}
    patterns = Counter[str]()
    for each in snapshot.pages.buckets:
        hosts = list(snapshot.hosts.records([each.bucket]))
        queues.update((host.host, Queue(host)) for host in hosts)
        names = pa.array([h.host for h in hosts], pa.string())
        taken = pa.array([h.pages for h in hosts], pa.int64())
        errors = pa.array([h.error for h in hosts], pa.string())
        for pages in snapshot.pages.scan(due.columns_for(eligibility.run, _PAGE_COLUMNS), [each.bucket]):
            places = pc.index_in(pages["host"], names)
            verdicts = eligibility.judge(pages, taken.take(places))
            patterns.update(batches.counts(pages["held"].filter(verdicts.held)))
            for name, *counts, next_retry in batches.rows(_tally(pages, verdicts, errors.take(places), now)):
                queue = queues.setdefault(name, Queue(Host(name)))
                queue.next_retry = min(queue.next_retry, next_retry)
                for kind, count in zip(_COUNTS, counts, strict=True):
                    setattr(queue, kind, getattr(queue, kind) + count)
    segment = snapshot.manifest.open_segment
    if segment and eligibility.run.budget:  # what it lists is spent, and so no longer wanted
        for name, listed in urls_by_host(snapshot.files, segment).items():
            queue = queues.setdefault(name, Queue(Host(name)))
            queue.queued = max(queue.queued, listed)
    for host, settled in _in_open_round(snapshot.files, segment) if segment else ():
        queue = queues.setdefault(host.host, Queue(host))  # a link check asks hosts that have no page
        queue.errors += host.failures > queue.host.failures or queue.host is host
        queue.host = host
        queue.queued = max(0, queue.queued - settled)
    outages = OutagePolicy.of(eligibility.run, eligibility.settings)
    for queue in queues.values():
        queue.next_look = 0.0 if outages.suspended_until(queue.host) is None else next_look(queue.host)
    ordered = sorted(
        queues.values(), key=lambda q: (STATES.index(q.state(now)), -q.queued, -q.host.failures, q.host.host)
    )
    return Frontier(ordered, eligibility.run, eligibility.settings, now, patterns)
