"""Fetch: one map task for each list, which writes WARC and its hosts' new state."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.contract import Job, Json, Task
from crawltune.jobs.context import Context, settings_of
from crawltune.policy.hosts import Host
from crawltune.policy.outcomes import Outcome
from crawltune.store import parquet
from crawltune.store.journal import Journal
from crawltune.store.manifest import Segment, Stage, segment_folder
from crawltune.store.schemas import FETCH_LIST, HOST, bucket_of

Row = dict[str, Any]


def _load_hosts(task: Task, list_path: str) -> dict[str, Host]:
    names: set[str] = set()
    for table in parquet.read(task.files, list_path, FETCH_LIST, ["host"]):
        names.update(table["host"].unique().to_pylist())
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
        self.hosts = _load_hosts(task, split["path"])
        self.journal = Journal(task.files, f"{self._folder}/warc", split["list"], software)
        self._is_done = np.zeros(split["rows"], bool)
        if self.journal.resumed:
            self._resume()

    def _resume(self) -> None:
        for row in self.journal.earlier_rows():
            self.done(row)
            host = self.hosts[row["host"]]
            host.delay = max(host.delay, row["host_delay"])
            host.ask_to_wait(row["host_paused_until"] or 0.0)
        self._task.counters["resumed_records"] += int(self._is_done.sum())
        for host in self.hosts.values():  # any of them may have been asked a moment ago
            host.next_request_time = max(host.next_request_time, time.time() + host.delay)

    def done(self, row: Row) -> None:
        self._is_done[row["position"]] = True
        self.hosts[row["host"]].count(row["outcome"], row["seconds"], row["bytes"], row["error"])
        counters = self._task.counters
        counters[row["outcome"]] += 1
        counters["body_bytes"] += row["bytes"]
        self._task.advance(1)

    def entries(self) -> Iterator[Row]:
        for position, entry in enumerate(parquet.read_rows(self._task.files, self._split["path"], FETCH_LIST)):
            if not self._is_done[position]:
                entry["position"] = position
                yield entry

    def finish(self) -> None:
        task, parts = self._task, self.journal.close()
        states = pa.Table.from_pylist([host.to_row() for host in self.hosts.values()], HOST)
        path = f"{self._folder}/hosts/{self._split['list']:04d}-{task.attempt}.parquet"
        task.outputs.append({"fetched": parts, "hosts": parquet.write(task.files, path, HOST, [states])})
        rows, size = self._split["rows"], sum(part["bytes"] for part in parts)
        task.counters.update(input_records=rows, output_records=rows, output_bytes=size)


async def _fetch_list(task: Task, split: Json) -> None:
    # Imported here because aiohttp takes a third of a second to load, and the driver has no use for it.
    from crawltune.fetch.fetcher import Fetcher
    from crawltune.fetch.guard import AddressGuard
    from crawltune.fetch.http import SOFTWARE, HttpClient
    from crawltune.fetch.visit import Shared

    settings, work = settings_of(task), _List(task, split, SOFTWARE)
    guard = AddressGuard(settings["http.private.hosts.allowed"])
    guard.trusted.update(name for name, host in work.hosts.items() if host.seed)
    client = HttpClient(settings, guard)
    shared = Shared(client, asyncio.Semaphore(task.conf["fetcher.threads.fetch"]), settings, task.params["run"])
    try:
        await Fetcher(shared, work.hosts, work.journal, work.done).run(work.entries())
    finally:
        await client.close()
    work.finish()


def _fetch(task: Task, splits: list[Json]) -> None:
    import uvloop

    for split in splits:
        uvloop.run(_fetch_list(task, split))


FETCH = Job("Fetch", _fetch, exclusive=True)


def fetch(context: Context, segment: Segment) -> None:
    params = {"host": context.writer.manifest.by_bucket("host")}
    result = context.submit(FETCH, segment.round, segment.lists, params, total=segment.urls)
    counters: Counter[str] = result.counters
    hosts = [output["hosts"] for output in result.outputs]
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        done.stage, done.hosts = Stage.FETCHED, hosts
        done.fetched = [part for output in result.outputs for part in output["fetched"]]
        done.outcomes = {outcome.value: counters[outcome] for outcome in Outcome if counters[outcome]}
    context.writer.sweep(f"{segment.folder}/hosts", [entry["path"] for entry in hosts])
