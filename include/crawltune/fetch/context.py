"""What all visits of one fetch task share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from crawltune.fetch.client import HttpClient
from crawltune.fetch.copies import Copies
from crawltune.fetch.stored_cookies import TaskCookies
from crawltune.model.host import Host
from crawltune.model.run import Run
from crawltune.policy.outages import Outages
from crawltune.policy.schedule import Schedule
from crawltune.settings import Settings
from crawltune.urls.rules import UrlRules


@dataclass
class Turn:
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
    copies: Copies
    hosts: dict[str, Host]  # those of this list
    queues: dict[str, str]  # by host, if hosts share them
    note_delay: Callable[[Host], None]
    cookies: TaskCookies

    def __post_init__(self) -> None:
        self.slots = asyncio.Semaphore(self.requests_at_once)
        self.schedule = Schedule.from_settings(self.settings)
        self.outages = Outages.of(self.run, self.settings)
        self._turns: dict[str, Turn] = {}
        for name, queue in self.queues.items():
            # A host that is not in this list may have had the queue's last request, a moment ago.
            turn = self._turns.setdefault(queue, Turn(time.time() + self.settings.politeness.delay))
            host = self.hosts[name]
            turn.free_at = max(turn.free_at, min(host.next_request_time, time.time() + host.delay))

    def host(self, name: str) -> Host:
        """A page's scripts may ask a host that is not in this list."""
        return self.hosts.get(name) or _guests(self.run.started).setdefault(name, Host(name))

    def turn_of(self, name: str) -> Turn:
        return self._turns[self.queues[name]] if name in self.queues else Turn()
