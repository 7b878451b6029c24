"""What waits to be fetched, host by host. It takes no lock, and follows a running fetch."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.files import Files
from crawltune.policy import due
from crawltune.policy.hosts import Host
from crawltune.policy.quotas import UNKNOWN_LATENCY
from crawltune.settings import Settings
from crawltune.store import parquet
from crawltune.store.manifest import Manifest, Run, Segment
from crawltune.store.schemas import FETCH_LIST, HOST, WEBPAGE

STATES = ("ready", "snoozed", "retired", "exhausted")
# A run keeps these, since `frontier` is not given the crawl's settings.
LIMITS = ("fetcher.server.delay", "fetcher.host.budget", "db.max.hops", "generate.max.count", "fetcher.retry.delay")
_PAGE_COLUMNS = (
    "url",
    "host",
    "hops",
    "sitemap",
    "tries",
    "failed_runs",
    "status",
    "fetch_time",
    "next_fetch_time",
    "run",
)
_HOST_COLUMNS = [name for name in HOST.names if name not in ("robots", "cookies")]
_COUNTS = ("queued", "retries", "failed", "over_budget", "too_far")

Row = dict[str, Any]


@dataclass
class Queue:
    host: Host
    queued: int = 0  # due, and with nothing but the host between them and a request
    retries: int = 0  # waiting for their next try in this run
    failed: int = 0  # waiting for a later run
    over_budget: int = 0
    too_far: int = 0
    next_retry: float = math.inf

    def state(self, now: float) -> str:
        if self.queued and self.host.paused_until <= now:
            return "ready"
        if self.queued or self.retries:
            return "snoozed"
        return "retired" if self.over_budget or self.too_far else "exhausted"

    def wake(self, now: float) -> float | None:
        """When its next request may go. None if none is planned."""
        if not (self.queued or self.retries):
            return None
        host = self.host
        return max(now if self.queued else self.next_retry, host.paused_until, host.next_request_time + host.backoff)

    @property
    def is_given_up(self) -> bool:
        """It failed so often that this run will not ask it again."""
        return self.host.pause_run is not None and self.host.paused_until - self.host.next_request_time > 3600

    def seconds_each(self, least_delay: float) -> float:
        return max(self.host.delay, least_delay) + self.host.backoff + (self.host.latency or UNKNOWN_LATENCY)


@dataclass
class Frontier:
    queues: list[Queue]
    run: Run  # the one under way, or the one that would start now
    settings: Settings
    now: float


def _hosts(files: Files, paths: list[str]) -> Iterator[Host]:
    for path in paths:
        yield from map(Host.from_row, parquet.read_rows(files, path, HOST, _HOST_COLUMNS))


def _tally(pages: pa.Table, taken: pa.Array, frontier: Frontier) -> list[Row]:
    run, settings = frontier.run, frontier.settings
    times = due.available_from(pages, run.number, run.clock, run.refetch)
    wanted = np.isfinite(times)
    too_far = wanted & (pages["hops"].to_numpy() > settings["db.max.hops"])
    over_budget = wanted & ~too_far & due.is_over_budget(pages, taken, settings["fetcher.host.budget"])
    allowed, later = wanted & ~too_far & ~over_budget, times > frontier.now
    is_gone = pc.equal(pages["status"], "gone").to_numpy(zero_copy_only=False)
    failed = ~wanted & (pages["failed_runs"].to_numpy() > 0) & ~is_gone
    counts = dict(zip(_COUNTS, (allowed & ~later, allowed & later, failed, over_budget, too_far), strict=True))
    table = pa.table({"host": pages["host"], **counts, "next_retry": np.where(allowed & later, times, np.inf)})
    sums = table.group_by("host").aggregate([*((name, "sum") for name in _COUNTS), ("next_retry", "min")])
    return list(sums.to_pylist())


def _in_open_round(files: Files, segment: Segment) -> Iterator[tuple[Host, int]]:
    """The hosts as the round's fetch has left them so far, each with how many of its listed URLs are settled."""
    if segment.hosts:
        listed: dict[str, int] = {}
        for entry in segment.lists:
            for table in parquet.read(files, entry["path"], FETCH_LIST, ["host"]):
                for row in pc.value_counts(table["host"]).to_pylist():
                    listed[row["values"]] = listed.get(row["values"], 0) + row["counts"]
        for host in _hosts(files, [entry["path"] for entry in segment.hosts]):
            yield host, 0 if host.paused_until > host.next_request_time else listed.get(host.host, 0)
        return
    for name in files.names(segment.live_folder):
        with suppress(FileNotFoundError, ValueError):  # the fetch has just ended, or this is a draft
            for row in json.loads(files.read(f"{segment.live_folder}/{name}")) if name.endswith(".json") else ():
                settled = row.pop("settled")
                yield Host.from_row(row), settled


def read_frontier(files: Files, manifest: Manifest, settings: Settings, now: float) -> Frontier:
    run = manifest.run or Run(0, "", now, 0.0, None, 0, finished=True)
    limits = Settings(run.limits | settings.given)
    if run.finished:
        run = replace(run, started=now, add_days=0.0, interval=None, refetch=None, number=run.number + 1)
    frontier, queues = Frontier([], run, limits, now), dict[str, Queue]()
    host_files = manifest.by_bucket("host")
    for bucket, path in manifest.by_bucket("webpage").items():
        hosts = list(_hosts(files, [host_files[bucket]] if bucket in host_files else []))
        queues.update((host.host, Queue(host)) for host in hosts)
        names, taken = pa.array([h.host for h in hosts], pa.string()), pa.array([h.pages for h in hosts], pa.int64())
        for pages in parquet.read(files, path, WEBPAGE, _PAGE_COLUMNS):
            for row in _tally(pages, taken.take(pc.index_in(pages["host"], names)), frontier):
                queue = queues.setdefault(row["host"], Queue(Host(row["host"])))
                queue.next_retry = min(queue.next_retry, row["next_retry_min"])
                for name in _COUNTS:
                    setattr(queue, name, getattr(queue, name) + row[f"{name}_sum"])
    for host, settled in _in_open_round(files, manifest.open_segment) if manifest.open_segment else ():
        queue = queues[host.host]
        queue.host, queue.queued = host, max(0, queue.queued - settled)
    order = {state: place for place, state in enumerate(STATES)}
    frontier.queues = sorted(
        queues.values(), key=lambda q: (order[q.state(now)], -q.queued, -q.host.failures, q.host.host)
    )
    return frontier
