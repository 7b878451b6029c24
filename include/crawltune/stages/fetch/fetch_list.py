"""A fetch task's account of its list: what is left to ask for, and what has come of the rest."""

from __future__ import annotations

import asyncio
import json
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import msgspec
import numpy as np
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from crawltune.engines.contract import Task
from crawltune.engines.params import Params, tables_of
from crawltune.errors import CrawlError
from crawltune.fetch.entries import OUT_OF_TIME, Queued, next_in_chain
from crawltune.fetch.redirects import Known
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import DataFile, ListFile, WarcFile
from crawltune.model.host import Host, HostProgress
from crawltune.model.profile import HostTimes
from crawltune.policy import due, quotas, worth
from crawltune.policy.chains import hops_left, places_for_each, steps_from
from crawltune.policy.fingerprints import is_suspicious
from crawltune.policy.hosts import ask_to_wait, count_attempt, enter_run
from crawltune.policy.outages import settled
from crawltune.storage import parquet
from crawltune.storage.archive.journal import Journal
from crawltune.storage.catalog.manifest import segment_folder
from crawltune.storage.records import to_records
from crawltune.storage.schemas import FETCH_LIST
from crawltune.support import batches
from crawltune.urls.domains import domain_of

LISTED_HOSTS = 25  # of each list, the slowest get their own line in the profile
LIVE_ERRORS = 200  # of each host
LIVE_SHARE = 0.01  # of a task's time, at most, goes into telling how far it is


class Fetched(Struct):
    parts: list[WarcFile]
    hosts: DataFile


class FetchParams(Params):
    seed_origins: list[str] = []  # only if the crawl has credentials
    session_key: str = ""
    checks_plugins: bool = False  # a cluster's workers may have libraries that the driver lacks, or lack some
    is_check: bool = False
    spare: int = 0  # the pages of a listing that each host may fetch beyond its list


FetchTask = Task[FetchParams, Fetched]


@dataclass(slots=True)
class _Tally:
    """One host's part of the list."""

    urls: int = 0
    settled: int = 0
    failures: int = 0
    bytes: int = 0
    seconds: float = 0.0
    errors: dict[str, str] = field(default_factory=dict)  # by URL


def _queues(task: FetchTask, list_path: str) -> tuple[dict[str, str | None], Counter[str]]:
    """The list's hosts, each with the queue that it shares, and with the number of its URLs."""
    queues: dict[str, str | None] = {}
    listed = Counter[str]()
    for table in parquet.read(task.files, list_path, FETCH_LIST, ["host", "queue"]):
        queues.update(batches.rows(table.take(pc.index_in(table["host"].unique(), table["host"]))))
        listed.update(batches.counts(table["host"]))
    return queues, listed


def _is_resent(attempt: Attempt) -> bool:
    return attempt.outcome == Outcome.SUCCESS and bool(attempt.old_signature)


class FetchList:
    """One attempt at one fetch list."""

    def __init__(self, task: FetchTask, split: ListFile) -> None:
        self._task = task
        self._split = split
        self._folder = segment_folder(task.params.setup.round)
        self._delays = f"{self._folder}/delays/{split.list:04d}"
        self.tables = tables_of(task)
        queues, listed = _queues(task, split.path)
        self.hosts = self.tables.hosts.load(queues)
        for host in self.hosts.values():
            enter_run(host, task.params.setup.run.number)
        self.queues = {host: queue for host, queue in queues.items() if queue}
        spare, settings = task.params.spare, task.params.setup.settings
        places = ((name, places_for_each(host, listed[name], spare, settings)) for name, host in self.hosts.items())
        self.places = {name: count for name, count in places if count} if spare else {}
        self.followed: set[str] = set()  # redirects' targets, and the further pages of listings
        self._unfinished: dict[str, Queued] = {}  # such pages, at which an earlier attempt was cut off
        self._again: set[int | None] = set()
        self.journal = Journal(task.files, f"{self._folder}/warc", split.list)
        self._is_done = np.zeros(split.rows, bool)
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
        if self.journal.resumed:
            self._resume()

    def _resume(self) -> None:
        last = defaultdict[str, deque[Attempt]](lambda: deque(maxlen=2))
        for attempt in self.journal.earlier_attempts():
            self.done(attempt)
            if attempt.position is None:
                self.followed.add(attempt.url)
                self._unfinished.pop(attempt.url, None)
            if following := next_in_chain(attempt):
                self.followed.add(following.url)
                self._unfinished[following.url] = following
            host = self.hosts[attempt.host]
            host.in_scope |= attempt.seed and attempt.outcome == Outcome.SUCCESS
            if attempt.old_signature and attempt.position is not None and attempt.outcome != Outcome.DEFERRED:
                last[attempt.host].append(attempt)
            host.delay = max(host.delay, attempt.host_delay)
            ask_to_wait(host, attempt.host_paused_until or 0.0)
        for name in self._task.files.names(self._delays):
            if name.endswith(".json"):
                noted, delay = json.loads(self._task.files.read(f"{self._delays}/{name}"))
                self.hosts[noted].delay = max(self.hosts[noted].delay, delay)
        # A suspicion of an outage was lost with the process. Asking for one of its pages again raises it anew.
        self._again = {
            attempts[-1].position
            for attempts in last.values()
            if is_suspicious([each.fingerprint for each in attempts])
        }
        self._task.counters["resumed_records"] += int(self._is_done.sum())
        for host in self.hosts.values():  # any of them may have been asked a moment ago
            host.next_request_time = max(host.next_request_time, time.time() + host.delay)

    def neighbours(self, sharers: dict[str, list[str]]) -> list[Host]:
        """Those of the `sharers` that lie in a domain of this list, in whichever list or round they were asked."""
        domains = set(map(domain_of, self.hosts)) if sharers else ()
        names = {name for domain in domains for name in sharers.get(domain, ())}
        others = self.tables.hosts.load(names - self.hosts.keys())
        return [others.get(name) or self.hosts[name] for name in names]

    def note_delay(self, host: Host) -> None:
        """A Crawl-delay must hold after a crash, even one before the host's first page is journalled."""
        path = f"{self._delays}/{uuid.uuid4().hex}.json"
        self._task.files.publish(path, json.dumps([host.host, host.delay]).encode())

    def done(self, attempt: Attempt) -> None:
        host = self.hosts[attempt.host]
        tally = self._tallies[attempt.host]
        count_attempt(host, attempt)
        if attempt.position is not None:
            self._is_done[attempt.position] = True
            self._task.advance(1)
            tally.settled += attempt.outcome != Outcome.DEFERRED
        host.pages += attempt.is_charged
        if attempt.error and attempt.outcome != Outcome.DEFERRED:
            tally.errors[attempt.url] = attempt.error
        elif tally.errors and not attempt.error:
            tally.errors.pop(attempt.url, None)
        tally.urls += 1
        tally.bytes += attempt.bytes
        tally.failures += attempt.outcome == Outcome.RETRY
        tally.seconds += attempt.seconds or 0.0
        self._task.counters[attempt.outcome.value] += 1
        self._task.counters["resent"] += _is_resent(attempt)
        self._task.counters["out_of_time"] += attempt.error == OUT_OF_TIME
        self._task.counters["body_bytes"] += attempt.bytes
        if attempt.was_in_browser:
            self._task.counters["rendered"] += 1

    @cached_property
    def _listed(self) -> NDArray[np.int64]:
        """The sorted hashes of the list's URLs. A collision only leaves a redirect's target to the next round."""
        tables = parquet.read(self._task.files, self._split.path, FETCH_LIST, ["url"])
        return np.sort(np.fromiter((hash(url) for table in tables for url in table["url"].to_pylist()), np.int64))

    def consult(self, url: str) -> Known | None:
        page = self.tables.pages.look_up(url, (*due.COLUMNS, "redirect_to"))
        run = self._task.params.setup.run
        if not len(page):
            return None
        place = self._listed.searchsorted(hash(url))
        is_due = due.available_from(page, run.number, run.clock, run.refetch)[0] == 0
        is_due &= not (run.budget and worth.is_revisit(page)[0])  # only Generate spends a budget
        (entry,) = to_records(Queued, batches.beside(page, due.entries(page, run.forced)))
        return Known(entry, hash(url) in self._listed[place : place + 1], bool(is_due))

    def is_known(self, url: str) -> bool:
        return len(self.tables.pages.look_up(url, ["url"])) > 0

    async def show_progress(self) -> None:
        """Keeps the hosts' state where `frontier` can read it while this runs."""
        path = f"{self._folder}/live/{self._split.list:04d}.json"
        files = self._task.files
        pause = shortest = 1.0 if files.local_path(path) else 5.0
        while True:
            await asyncio.sleep(pause)
            start = time.perf_counter()
            states = [
                replace(
                    HostProgress(*astuple(self.hosts[name])),
                    robots="{}",
                    cookies="[]",
                    session=None,
                    renders="{}",
                    settled=tally.settled,
                    failed=len(tally.errors),
                    errors=dict(islice(tally.errors.items(), LIVE_ERRORS)),
                )
                for name, tally in self._tallies.items()
            ]
            data = msgspec.json.encode(states)
            pause = max(shortest, (time.perf_counter() - start) / LIVE_SHARE)
            with suppress(OSError, CrawlError):
                await asyncio.to_thread(files.publish, path, data, replace=True)

    def entries(self) -> Iterator[Queued]:
        setup = self._task.params.setup
        for entry in self._unfinished.values():  # the limits may have changed since
            left = hops_left(entry, setup.run, setup.settings.scope.max_hops)
            if left >= 0 and entry.host in self.places and setup.rules.still_accepts(entry.url, rewrite=False):
                yield replace(entry, steps=min(entry.steps, left, self.places[entry.host] - 1))
        for position, entry in enumerate(parquet.read_records(self._task.files, self._split.path, Queued)):
            if position in self._again:
                entry.cash = 0.0  # its first attempt passes that on
            if position in self._again or not self._is_done[position]:
                entry.position = position
                if places := self.places.get(entry.host):
                    entry.steps = steps_from(entry, places, setup.run, setup.settings.scope.max_hops)
                yield entry

    def _host_times(self) -> Iterator[HostTimes]:
        for name, tally in self._tallies.items():
            delay = self.hosts[name].delay
            yield HostTimes(
                host=name,
                urls=tally.urls,
                failures=tally.failures,
                bytes=tally.bytes,
                seconds=tally.seconds + (tally.urls - 1) * delay,
                latency=tally.seconds / tally.urls,
                delay=delay,
            )

    def _recount(self, parts: list[WarcFile]) -> None:
        """The attempts of a host in an outage count as parse will take them."""
        task = self._task
        troubled = {name for name, host in self.hosts.items() if host.outage_round == task.params.setup.round}
        for part in parts if troubled else ():
            for attempt in parquet.read_records(task.files, part.index, Attempt):
                host = self.hosts[attempt.host]
                if attempt.host in troubled and (counted := settled(attempt, host)) is not attempt:
                    task.counters[attempt.outcome.value] -= 1
                    task.counters["resent"] -= _is_resent(attempt)
                    task.counters.update([counted.outcome.value] if counted else [])
                    host.pages -= attempt.is_charged

    def finish(self) -> None:
        task = self._task
        parts = self.journal.close()
        self._recount(parts)
        path = f"{self._folder}/hosts/{self._split.list:04d}-{task.attempt}.parquet"
        task.outputs.append(Fetched(parts, parquet.write_records(task.files, path, Host, list(self.hosts.values()))))
        times = sorted(self._host_times(), key=lambda each: -each["seconds"])
        groups = quotas.host_groups((h["urls"], h["urls"], h["latency"], h["delay"], False) for h in times)
        task.findings.update(shape=groups, hosts=times[:LISTED_HOSTS])
        rows = self._split.rows
        task.counters.update(input_records=rows, output_records=rows, output_bytes=sum(part.bytes for part in parts))
