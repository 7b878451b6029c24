"""Fetch: one map task for each list, which writes WARC and its hosts' new state."""

from __future__ import annotations

import asyncio
import json
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune.engines.contract import LOADING, Job, Json, Task
from crawltune.errors import CrawlError
from crawltune.jobs.context import Context, rules_of, settings_of
from crawltune.jobs.merge import table_params
from crawltune.policy import due, quotas
from crawltune.policy.hosts import Host
from crawltune.policy.outcomes import Outcome
from crawltune.settings.table import FETCH_THREADS
from crawltune.store import parquet
from crawltune.store.hosts import marked_hosts
from crawltune.store.journal import Journal
from crawltune.store.lookup import Lookup
from crawltune.store.manifest import Segment, Stage, segment_folder
from crawltune.store.schemas import FETCH_LIST, HOST, WEBPAGE, bucket_of

LISTED_HOSTS = 25  # of each list, the slowest get their own line in the profile
LIVE_SHARE = 0.01  # of a task's time, at most, goes into telling how far it is

Row = dict[str, Any]


def _queues(task: Task, list_path: str) -> dict[str, str | None]:
    """The list's hosts, each with the queue that it shares."""
    queues: dict[str, str | None] = {}
    for table in parquet.read(task.files, list_path, FETCH_LIST, ["host", "queue"]):
        firsts = table.take(pc.index_in(table["host"].unique(), table["host"]))
        queues.update(zip(*firsts.to_pydict().values(), strict=True))
    return queues


def _load_hosts(task: Task, names: list[str]) -> dict[str, Host]:
    hosts, wanted = {name: Host(name) for name in names}, pa.array(names, pa.string())
    for bucket in {str(bucket_of(name, task.params["buckets"])) for name in names} & task.params["host"].keys():
        for table in parquet.read(task.files, task.params["host"][bucket], HOST, rows=1024):
            for row in table.filter(pc.is_in(table["host"], wanted)).to_pylist():
                hosts[row["host"]] = Host.from_row(row)
    for host in hosts.values():
        host.enter(task.params["run"])
    return hosts


class _List:
    """One attempt at one fetch list."""

    def __init__(self, task: Task, split: Json, software: str) -> None:
        self._task, self._split = task, split
        self._folder = segment_folder(task.params["round"])
        self._delays = f"{self._folder}/delays/{split['list']:04d}"
        queues = _queues(task, split["path"])
        self.hosts = _load_hosts(task, list(queues))
        self.queues = {host: queue for host, queue in queues.items() if queue}
        self.followed: set[str] = set()  # redirects' targets
        self._table = Lookup(
            task.files, task.params["webpage"], task.params["buckets"], WEBPAGE, (*due.COLUMNS, "redirect_to")
        )
        self.journal = Journal(task.files, f"{self._folder}/warc", split["list"], software)
        self._is_done = np.zeros(split["rows"], bool)
        self._figures: defaultdict[str, Counter[str]] = defaultdict(Counter)
        if self.journal.resumed:
            self._resume()

    def _resume(self) -> None:
        for row in self.journal.earlier_rows():
            self.done(row)
            if row["position"] is None:
                self.followed.add(row["url"])
            host = self.hosts[row["host"]]
            host.delay = max(host.delay, row["host_delay"])
            host.ask_to_wait(row["host_paused_until"] or 0.0)
        for name in self._task.files.names(self._delays):
            if name.endswith(".json"):
                noted, delay = json.loads(self._task.files.read(f"{self._delays}/{name}"))
                self.hosts[noted].delay = max(self.hosts[noted].delay, delay)
        self._task.counters["resumed_records"] += int(self._is_done.sum())
        for host in self.hosts.values():  # any of them may have been asked a moment ago
            host.next_request_time = max(host.next_request_time, time.time() + host.delay)

    def note_delay(self, host: Host) -> None:
        """A Crawl-delay must hold after a crash, even one before the host's first page is journalled."""
        self._task.files.publish(
            f"{self._delays}/{uuid.uuid4().hex}.json", json.dumps([host.host, host.delay]).encode()
        )

    def done(self, row: Row) -> None:
        host, counters, figures = self.hosts[row["host"]], self._task.counters, self._figures[row["host"]]
        host.count(row["outcome"], row["seconds"], row["bytes"], row["error"])
        if row["position"] is not None:
            self._is_done[row["position"]] = True
            self._task.advance(1)
            figures["settled"] += row["outcome"] != Outcome.DEFERRED
            host.pages += bool(row["is_new"] and row["seconds"] is not None and not row["sitemap"])
        figures["urls"] += 1
        figures["bytes"] += row["bytes"]
        figures["failures"] += row["outcome"] == Outcome.RETRY
        figures["microseconds"] += round((row["seconds"] or 0) * 1e6)
        counters[row["outcome"]] += 1
        counters["body_bytes"] += row["bytes"]

    @cached_property
    def _listed(self) -> NDArray[np.int64]:
        """The sorted hashes of the list's URLs. A collision only leaves a redirect's target to the next round."""
        rows = parquet.read_rows(self._task.files, self._split["path"], FETCH_LIST, ["url"])
        return np.sort(np.fromiter((hash(row["url"]) for row in rows), np.int64))

    def consult(self, url: str) -> tuple[bool, bool, Row | None]:
        """Whether a URL is in this list, whether it is due, and its entry if the table knows it."""
        page, params = self._table.find(url), self._task.params
        if not len(page):
            return False, True, None
        place = self._listed.searchsorted(hash(url))
        is_listed = hash(url) in self._listed[place : place + 1]
        is_due = due.available_from(page, params["run"], params["clock"], params["refetch"])[0] == 0
        entry = pa.table(due.entries(page, params["refetch"]) | {"redirect_to": page["redirect_to"]}).to_pylist()[0]
        return is_listed, bool(is_due), entry

    async def show_progress(self) -> None:
        """Keeps the hosts' state where `frontier` can read it while this runs."""
        path, files = f"{self._folder}/live/{self._split['list']:04d}.json", self._task.files
        pause = shortest = 1.0 if files.local_path(path) else 5.0
        while True:
            await asyncio.sleep(pause)
            start = time.perf_counter()
            states = [
                host.to_row() | {"robots": None, "cookies": None, "settled": self._figures[name]["settled"]}
                for name, host in self.hosts.items()
                if name in self._figures
            ]
            data = json.dumps(states).encode()
            pause = max(shortest, (time.perf_counter() - start) / LIVE_SHARE)
            with suppress(OSError, CrawlError):
                await asyncio.to_thread(files.publish, path, data, replace=True)

    def entries(self) -> Iterator[Row]:
        for position, entry in enumerate(parquet.read_rows(self._task.files, self._split["path"], FETCH_LIST)):
            if not self._is_done[position]:
                entry["position"] = position
                yield entry

    def _findings(self) -> Json:
        rows: list[Row] = []
        for name, figures in self._figures.items():
            delay, asking = self.hosts[name].delay, figures["microseconds"] / 1e6
            counts = {key: figures[key] for key in ("urls", "failures", "bytes")}
            seconds = asking + (figures["urls"] - 1) * delay
            rows.append(
                {"host": name, **counts, "seconds": seconds, "latency": asking / figures["urls"], "delay": delay}
            )
        shape = quotas.shape((row["urls"], row["urls"], row["latency"], row["delay"], False) for row in rows)
        return {"shape": shape, "hosts": sorted(rows, key=lambda row: -row["seconds"])[:LISTED_HOSTS]}

    def finish(self) -> None:
        task, parts = self._task, self.journal.close()
        states = pa.Table.from_pylist([host.to_row() for host in self.hosts.values()], HOST)
        path = f"{self._folder}/hosts/{self._split['list']:04d}-{task.attempt}.parquet"
        hosts = parquet.write(task.files, path, HOST, [states])
        task.outputs.append({"fetched": parts, "hosts": hosts, "profile": self._findings()})
        rows, size = self._split["rows"], sum(part["bytes"] for part in parts)
        task.counters.update(input_records=rows, output_records=rows, output_bytes=size)


async def _fetch_list(task: Task, split: Json) -> None:
    # Imported here because aiohttp takes a third of a second to load, and the driver has no use for it.
    with task.timing(LOADING):
        from crawltune.fetch.client import SOFTWARE, HttpClient
        from crawltune.fetch.fetcher import Fetcher
        from crawltune.fetch.guard import AddressGuard
        from crawltune.fetch.redirects import Redirects
        from crawltune.fetch.visit import Shared

    settings, work = settings_of(task), _List(task, split, SOFTWARE)
    guard = AddressGuard(settings["http.private.hosts.allowed"])
    guard.trusted.update(marked_hosts(task.files, task.params["host"].values(), "seed"))
    client = HttpClient(settings, guard)
    slots, rules = asyncio.Semaphore(task.conf[FETCH_THREADS]), rules_of(task)
    shared = Shared(client, slots, settings, rules, task.params["run"], work.hosts, work.queues, work.note_delay)
    redirects = Redirects(rules, settings["http.redirect.max"], work.consult, work.followed)
    try:
        await Fetcher(shared, redirects, work.journal, work.done).run(work.entries(), work.show_progress())
    finally:
        await client.close()
    work.finish()


def _fetch(task: Task, splits: list[Json]) -> None:
    import uvloop

    for split in splits:
        uvloop.run(_fetch_list(task, split))


FETCH = Job("Fetch", _fetch, exclusive=True)


def fetch(context: Context, segment: Segment) -> None:
    params = table_params(context.writer.manifest)
    shape = json.loads(context.writer.files.read(segment.shape_path))
    result = context.submit(FETCH, segment.round, segment.lists, params, progress=True, hosts=shape, exact=True)
    counters: Counter[str] = result.counters
    hosts = [output["hosts"] for output in result.outputs]
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        done.stage, done.hosts = Stage.FETCHED, hosts
        done.fetched = [part for output in result.outputs for part in output["fetched"]]
        done.outcomes = {outcome.value: counters[outcome] for outcome in Outcome if counters[outcome]}
    context.writer.files.delete(f"{segment.folder}/delays")
    context.writer.files.delete(segment.live_folder)
    context.writer.sweep(f"{segment.folder}/hosts", [entry["path"] for entry in hosts])
