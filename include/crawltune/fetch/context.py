"""What the fetchers of all hosts in one fetch task share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from crawltune.config import Settings
from crawltune.fetch.auth.stored_cookies import TaskCookies
from crawltune.fetch.http.client import HttpClient
from crawltune.fetch.outage.baseline import Baseline
from crawltune.model.host import Host
from crawltune.model.run import Run
from crawltune.policy.outages import OutagePolicy
from crawltune.policy.schedule import Schedule
from crawltune.urls.rules import UrlRules


@dataclass
class QueueLock:
    """The right to send a request, which the hosts of one queue share."""

    free_at: float = 0.0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@lru_cache(1)
def _guests(_run: float) -> dict[str, Host]:
    """A worker keeps their robots.txt from one round of a run to the next."""
    return {}


@dataclass
class FetchContext:
    client: HttpClient
    requests_at_once: int
    settings: Settings
    rules: UrlRules
    run: Run
    round: int
    baseline: Baseline
    hosts: dict[str, Host]  # those of this list
    queues: dict[str, str]  # by host, if hosts share them
    note_delay: Callable[[Host], None]
    cookies: TaskCookies
    is_check: bool = False  # the round checks links: it keeps no response, and is no evidence of an outage

    def __post_init__(self) -> None:
        self.open_requests = asyncio.Semaphore(self.requests_at_once)
        self.schedule = Schedule.from_settings(self.settings)
        self.outages = OutagePolicy.of(self.run, self.settings)
        self._locks: dict[str, QueueLock] = {}
        for name, queue in self.queues.items():
            # A host that is not in this list may have had the queue's last request, a moment ago.
            lock = self._locks.setdefault(queue, QueueLock(time.time() + self.settings.politeness.delay))
            host = self.hosts[name]
            lock.free_at = max(lock.free_at, min(host.next_request_time, time.time() + host.delay))

    def host(self, name: str) -> Host:
        """A page's scripts may ask a host that is not in this list."""
        return self.hosts.get(name) or _guests(self.run.started).setdefault(name, Host(name))

    def lock_of(self, name: str) -> QueueLock:
        return self._locks[self.queues[name]] if name in self.queues else QueueLock()
