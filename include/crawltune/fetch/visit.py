"""One host's part of a round: its robots.txt, its delay, and its URLs one at a time."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ada_url

from crawltune.fetch.guard import RefusedError
from crawltune.fetch.http import FetchError, HttpClient, Response
from crawltune.fetch.robots import MAX_BYTES, Robots, robots_text
from crawltune.parse.compression import decompress
from crawltune.policy.hosts import Host, retry_after
from crawltune.policy.outcomes import Outcome, outcome_of
from crawltune.policy.transitions import Schedule
from crawltune.settings import Settings
from crawltune.settings.table import DAY
from crawltune.urls.normalize import host_of, normalize, origin_of
from crawltune.urls.rules import UrlRules

ROBOTS_SECONDS = DAY  # RFC 9309, section 2.4
ROBOTS_REDIRECTS = 5  # section 2.3.1.2


@dataclass
class Shared:
    """What all visits of one fetch task use."""

    client: HttpClient
    slots: asyncio.Semaphore
    settings: Settings
    rules: UrlRules
    run: int
    hosts: dict[str, Host]  # those of this list
    note_delay: Callable[[Host], None]
    visits: dict[str, Visit] = field(default_factory=dict)

    def visit(self, name: str) -> Visit:
        if name not in self.visits:
            self.visits[name] = Visit(self.hosts[name], self)
        return self.visits[name]


@dataclass(slots=True)
class Result:
    outcome: Outcome
    error: str | None = None
    response: Response | None = None
    seconds: float | None = None
    not_before: float | None = None


class Visit:
    def __init__(self, host: Host, shared: Shared) -> None:
        self.host, self._shared, settings = host, shared, shared.settings
        self._least_delay, self._limit = settings["fetcher.server.delay"], settings["http.content.limit"]
        self._texts: dict[str, Any] = json.loads(host.robots)
        self._rules: dict[str, Robots] = {}
        self._robots_errors: dict[str, str] = {}
        self._reusable = True
        self._turn = asyncio.Lock()  # another host's robots.txt may redirect here
        self._set_delay(max(host.delay, self._least_delay))  # until robots.txt is read, the last known delay holds

    def _set_delay(self, delay: float) -> None:
        """The wait that is under way follows a change of the delay."""
        if self.host.next_request_time:
            self.host.next_request_time += delay - self.host.delay
        self.host.delay = delay

    async def _request(self, url: str, limit: int, keep_alive: bool, cookies: str = "") -> tuple[Response, float]:
        async with self._turn:
            return await self._request_in_turn(url, limit, keep_alive, cookies)

    async def _request_in_turn(self, url: str, limit: int, keep_alive: bool, cookies: str) -> tuple[Response, float]:
        host = self.host
        while (wait := host.next_request_time - time.time()) > 0:  # a timer may fire a little early
            await asyncio.sleep(max(wait, 0.001))
        async with self._shared.slots:
            start = time.monotonic()
            try:
                response = await self._shared.client.get(
                    url, limit, keep_alive=keep_alive and self._reusable, cookies=cookies
                )
            except FetchError as error:
                error.seconds = time.monotonic() - start
                self._reusable = False  # some servers drop idle connections without notice
                raise
            finally:
                host.next_request_time = time.time() + host.delay
        if response.status in (429, 503) and (until := retry_after(response.header(b"retry-after"), time.time())):
            host.ask_to_wait(until)
        return response, time.monotonic() - start

    async def _download_robots(self, origin: str, keep_alive: bool) -> str:
        url = f"{origin}/robots.txt"
        for _ in range(ROBOTS_REDIRECTS + 1):
            asked = self._shared.visit(host_of(url)) if host_of(url) in self._shared.hosts else self
            response, _ = await asked._request(url, MAX_BYTES + 1, keep_alive)
            outcome = outcome_of(response.status, bool(response.location))
            if outcome == Outcome.RETRY:
                raise FetchError(f"HTTP {response.status}")
            try:
                if outcome == Outcome.SUCCESS:
                    return robots_text(
                        decompress(response.body, response.header(b"content-encoding"), MAX_BYTES + 1)[0]
                    )
            except ValueError as error:
                raise FetchError(str(error)) from None
            if outcome != Outcome.REDIRECT:
                break
            try:
                url = normalize(ada_url.join_url(url, response.location))
            except ValueError:
                break
        return ""  # the site has none

    def _fresh_origins(self) -> list[str]:
        return [origin for origin, cached in self._texts.items() if cached["time"] + ROBOTS_SECONDS > time.time()]

    async def _robots(self, origin: str, keep_alive: bool) -> Robots:
        if origin not in self._fresh_origins():
            self._texts[origin] = {"text": await self._download_robots(origin, keep_alive), "time": time.time()}
            self.host.robots, self.host.errors_in_row = json.dumps(self._texts), 0
            self._rules.pop(origin, None)
        if origin not in self._rules:
            self._rules[origin] = Robots(self._texts[origin]["text"], self._shared.settings["http.agent.name"])
            asked = [rules.delay for rules in self._rules.values() if not self._is_too_slow(rules)]
            before = self.host.delay
            self._set_delay(max([self._least_delay, *asked]))
            if self.host.delay > before:
                self._shared.note_delay(self.host)
        return self._rules[origin]

    def _is_too_slow(self, rules: Robots) -> bool:
        most = self._shared.settings["fetcher.max.crawl.delay"]
        return bool(most >= 0 and rules.delay > max(most, self._least_delay))

    def _without_robots(self, origin: str) -> Result:
        """No answer is not permission. If the host works on another port or scheme, the fault is the URL's."""
        return Result(Outcome.RETRY if self._fresh_origins() else Outcome.DEFERRED, self._robots_errors[origin])

    async def _objection(self, url: str, keep_alive: bool) -> Result | None:
        """Why the URL may not be asked for now."""
        origin = origin_of(url)
        if origin in self._robots_errors:
            return self._without_robots(origin)
        if self.host.paused_until > time.time():
            return Result(Outcome.DEFERRED, f"the host is paused after {self.host.error}")
        try:
            rules = await self._robots(origin, keep_alive)
        except FetchError as error:
            self._robots_errors[origin] = f"robots.txt is unavailable: {error}"
            return self._without_robots(origin)
        if not rules.allows(url):
            return Result(Outcome.BLOCKED, "forbidden by robots.txt")
        if self._is_too_slow(rules):
            reason = f"robots.txt asks for a delay of {rules.delay:g} s (fetcher.max.crawl.delay)"
            return Result(Outcome.BLOCKED, reason, not_before=time.time())
        return None

    def _respelled(self, url: str, response: Response) -> str | None:
        """A redirect to the same stored URL, as servers send to hand out a session. No later round could follow it."""
        if outcome_of(response.status, bool(response.location)) != Outcome.REDIRECT:
            return None
        try:
            target = ada_url.join_url(url, response.location).partition("#")[0]
            is_same = origin_of(target) == origin_of(url) and self._shared.rules.admit(target) == url
        except ValueError:
            return None
        is_other_request = target != url or response.cookies
        return target if is_same and is_other_request and self._rules[origin_of(url)].allows(target) else None

    async def fetch(self, url: str, *, keep_alive: bool) -> Result:
        try:
            if objection := await self._objection(url, keep_alive):
                return objection
            response, seconds = await self._request(url, self._limit, keep_alive)
            if spelled := self._respelled(url, response):
                response, seconds = await self._request(spelled, self._limit, keep_alive, response.cookies)
        except RefusedError as error:
            return Result(Outcome.BLOCKED, str(error), not_before=time.time())  # a setting can lift it by the next run
        except FetchError as error:
            return Result(Outcome.RETRY, str(error), seconds=error.seconds)
        outcome = outcome_of(response.status, b"location" in response.headers)
        error_text = f"HTTP {response.status}" if outcome in (Outcome.RETRY, Outcome.GONE) else None
        return Result(outcome, error_text, response, seconds)

    def end(self) -> None:
        """Called after the round's last URL: a host none of whose robots.txt could be read is paused."""
        if self._robots_errors and not self._fresh_origins():
            schedule = Schedule.from_settings(self._shared.settings)
            self.host.fail(next(iter(self._robots_errors.values())), time.time(), self._shared.run, schedule)
