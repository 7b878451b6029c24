"""Fetches one list: a queue for each host, all served side by side."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from crawltune.fetch.visit import Result, Shared
from crawltune.policy.hosts import Host
from crawltune.store.journal import Journal

QUEUED_URLS = 50_000  # the list is read no further ahead; its hosts take turns, so this rarely holds one up
IDLE_CONNECTIONS = 400  # hosts that may keep a connection open, within the usual limit of 1,024 files

Row = dict[str, Any]


def _journal_row(entry: Row, result: Result, host: Host) -> Row:
    response = result.response
    row = {name: value for name, value in entry.items() if name not in ("signature", "turn")}
    return row | {
        "old_signature": entry["signature"],
        "outcome": result.outcome.value,
        "time": time.time(),
        "seconds": result.seconds,
        "bytes": len(response.body) if response else 0,
        "http_status": response.status if response else None,
        "error": result.error,
        "location": response.location if response and b"location" in response.headers else None,
        "truncated": bool(response and response.truncated),
        "not_before": result.not_before,
        "host_delay": host.delay,
        "host_paused_until": host.paused_until if host.paused_until and host.pause_run is None else None,
    }


class Fetcher:
    def __init__(self, shared: Shared, journal: Journal, done: Callable[[Row], None]) -> None:
        self._shared, self._journal, self._done = shared, journal, done
        self._queues: dict[str, deque[Row]] = {}
        self._room = asyncio.Semaphore(QUEUED_URLS)
        self._connected: set[str] = set()
        self._syncing = asyncio.Lock()

    async def run(self, entries: Iterable[Row]) -> None:
        try:
            async with asyncio.TaskGroup() as background:
                syncer = background.create_task(self._sync())
                async with asyncio.TaskGroup() as queues:
                    for entry in entries:
                        await self._room.acquire()
                        if entry["host"] not in self._queues:
                            self._queues[entry["host"]] = deque()
                            queues.create_task(self._serve(entry["host"]))
                        self._queues[entry["host"]].append(entry)
                async with self._syncing:
                    syncer.cancel()
        except ExceptionGroup as group:
            first: BaseException = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from None
        for visit in self._shared.visits.values():
            visit.end()

    async def _serve(self, name: str) -> None:
        visit, queue = self._shared.visit(name), self._queues[name]
        if len(self._connected) < IDLE_CONNECTIONS:
            self._connected.add(name)
        while queue:
            entry = queue.popleft()
            result = await visit.fetch(entry["url"], keep_alive=name in self._connected and not entry["tries"])
            row, response = _journal_row(entry, result, visit.host), result.response
            self._journal.add(row, response.head if response else b"", response.body if response else b"")
            self._done(row)
            self._room.release()
            if self._journal.is_full:
                async with self._syncing:
                    if self._journal.is_full:
                        self._journal.roll()
            elif not response:
                await asyncio.sleep(0)  # a long run of denied URLs must not keep other hosts waiting
        del self._queues[name]

    async def _sync(self) -> None:
        while True:
            await asyncio.sleep(self._journal.appender.sync_seconds)
            async with self._syncing:
                await asyncio.to_thread(self._journal.appender.sync)
