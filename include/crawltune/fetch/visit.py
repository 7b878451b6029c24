"""One host's part of a round: its robots.txt, its delay, its cookies, and its URLs one at a time."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import ada_url
import msgspec

from crawltune.fetch.client import HttpClient
from crawltune.fetch.cookies import VISIT_SECONDS, Cookies
from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.guard import RefusedError
from crawltune.fetch.response import MALFORMED, FetchError, Response
from crawltune.fetch.robots import MAX_BYTES, Robots, robots_text, sitemaps_in
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.model.values import DAY
from crawltune.parse.compression import decompress
from crawltune.parse.reading import body_limit
from crawltune.policy.hosts import ask_to_wait, count_failure, pace, retry_after, snooze
from crawltune.policy.outcomes import outcome_of
from crawltune.policy.schedule import Schedule
from crawltune.settings import Settings
from crawltune.urls.normalize import host_of, normalize, origin_of
from crawltune.urls.rules import UrlRules

ROBOTS_SECONDS = DAY  # RFC 9309, section 2.4
ROBOTS_REDIRECTS = 5  # section 2.3.1.2


class RobotsText(msgspec.Struct):
    text: str
    time: float


@dataclass
class Turn:
    """The right to send a request, which the hosts of one queue share."""

    free_at: float = 0.0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class FetchContext:
    """What all visits of one fetch task use."""

    client: HttpClient
    slots: asyncio.Semaphore
    settings: Settings
    rules: UrlRules
    run: int
    hosts: dict[str, Host]  # those of this list
    queues: dict[str, str]  # by host, if hosts share them
    note_delay: Callable[[Host], None]
    visits: dict[str, Visit] = field(default_factory=dict)
    turns: dict[str, Turn] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.schedule = Schedule.from_settings(self.settings)
        for host, queue in self.queues.items():
            # A host that is not in this list may have had the queue's last request, a moment ago.
            turn = self.turns.setdefault(queue, Turn(time.time() + self.settings.politeness.delay))
            turn.free_at = max(
                turn.free_at, min(self.hosts[host].next_request_time, time.time() + self.hosts[host].delay)
            )

    def visit(self, name: str) -> Visit:
        if name not in self.visits:
            turn = self.turns[self.queues[name]] if name in self.queues else Turn()
            self.visits[name] = Visit(self.hosts[name], turn, self)
        return self.visits[name]


class Visit:
    def __init__(self, host: Host, turn: Turn, context: FetchContext) -> None:
        self.host = host
        self._turn = turn
        self._context = context
        settings = context.settings
        self._least_delay = settings.politeness.delay
        self._is_conditional = settings.requests.conditional
        self._texts = msgspec.convert(json.loads(host.robots), dict[str, RobotsText])
        self._rules: dict[str, Robots] = {}
        self._robots_errors: dict[str, Failure] = {}
        self._reusable = True
        self._lenient = context.client.is_lenient
        if host.next_request_time + VISIT_SECONDS < time.time():
            host.cookies = "[]"
            host.backoff = 0.0
        self._cookies = Cookies(host.cookies)
        self._sitemaps: list[str] = []  # named by a robots.txt, and not yet journalled
        self._set_delay(max(host.delay, self._least_delay))  # until robots.txt is read, the last known delay holds

    @property
    def free_at(self) -> float:
        return max(self.host.next_request_time + self.host.backoff, self._turn.free_at)

    def take_sitemaps(self) -> list[str] | None:
        found = self._sitemaps
        self._sitemaps = []
        return found or None

    def cookies_for(self, url: str) -> str:
        return self._cookies.header(url, time.time())

    def _set_delay(self, delay: float) -> None:
        """The wait that is under way follows a change of the delay."""
        if self.host.next_request_time:
            self.host.next_request_time += delay - self.host.delay
        self.host.delay = delay

    async def _request(self, url: str, limit: int, keep_alive: bool, headers: dict[str, str]) -> tuple[Response, float]:
        async with self._turn.lock:
            try:
                return await self._request_in_turn(url, limit, keep_alive, headers)
            except FetchError as error:
                if self._lenient or error.failure != MALFORMED:
                    raise
            self._lenient = True  # browsers read much that aiohttp refuses, and so does the other protocol
            return await self._request_in_turn(url, limit, keep_alive, headers)

    async def _request_in_turn(
        self, url: str, limit: int, keep_alive: bool, headers: dict[str, str]
    ) -> tuple[Response, float]:
        host = self.host
        while (wait := self.free_at - time.time()) > 0:  # a timer may fire a little early
            await asyncio.sleep(max(wait, 0.001))
        is_own = host_of(url) == host.host  # robots.txt may redirect to a host that has no visit
        if is_own and (cookies := self.cookies_for(url)):
            headers = headers | {"Cookie": cookies}
        async with self._context.slots:
            start = time.monotonic()
            try:
                response = await self._context.client.get(
                    url, limit, keep_alive=keep_alive and self._reusable, headers=headers, lenient=self._lenient
                )
            except FetchError as error:
                error.seconds = time.monotonic() - start
                self._reusable = False  # some servers drop idle connections without notice
                raise
            finally:
                host.next_request_time = self._turn.free_at = time.time() + host.delay
        if response.status >= 400 and (until := retry_after(response.header(b"retry-after"), time.time())):
            ask_to_wait(host, until)
        if is_own and b"set-cookie" in response.headers:
            for cookie in response.set_cookies:
                self._cookies.take(url, cookie, time.time())
        return response, time.monotonic() - start

    async def _download_robots(self, origin: str, keep_alive: bool) -> str:
        url = f"{origin}/robots.txt"
        for _ in range(ROBOTS_REDIRECTS + 1):
            asked = self._context.visit(host_of(url)) if host_of(url) in self._context.hosts else self
            response, _ = await asked._request(url, MAX_BYTES + 1, keep_alive, {})
            outcome = outcome_of(response.status, bool(response.location))
            if outcome == Outcome.RETRY:
                raise FetchError(Failure.of_status(response.status))
            try:
                if outcome == Outcome.SUCCESS:
                    coding = response.header(b"content-encoding")
                    return robots_text(decompress(response.body, coding, MAX_BYTES + 1)[0])
            except ValueError as error:
                raise FetchError(Failure.of(FailureKind.PROTOCOL, str(error))) from None
            if outcome != Outcome.REDIRECT:
                break
            try:
                url = normalize(ada_url.join_url(url, response.location))
            except ValueError:
                break
        return ""  # the site has none

    def _is_fresh(self, origin: str) -> bool:
        return origin in self._texts and self._texts[origin].time + ROBOTS_SECONDS > time.time()

    async def _robots(self, origin: str, keep_alive: bool) -> Robots:
        if not self._is_fresh(origin):
            self._texts[origin] = RobotsText(await self._download_robots(origin, keep_alive), time.time())
            self.host.robots = json.dumps(msgspec.to_builtins(self._texts))
            self.host.errors_in_row = 0
            self._rules.pop(origin, None)
            for href in sitemaps_in(self._texts[origin].text):
                with suppress(ValueError):
                    self._sitemaps.append(ada_url.join_url(origin, href))
        if origin not in self._rules:
            self._rules[origin] = Robots(self._texts[origin].text, self._context.settings.politeness.agent_name)
            asked = [rules.delay for rules in self._rules.values() if not self._is_too_slow(rules)]
            before = self.host.delay
            self._set_delay(max([self._least_delay, *asked]))
            if self.host.delay > before:
                self._context.note_delay(self.host)
        return self._rules[origin]

    def _is_too_slow(self, rules: Robots) -> bool:
        most = self._context.settings.politeness.max_crawl_delay
        return most >= 0 and rules.delay > max(most, self._least_delay)

    def _without_robots(self, origin: str) -> Result:
        """No answer is not permission. If the host works on another port or scheme, the fault is the URL's."""
        works = any(map(self._is_fresh, self._texts))
        return Result.failed(self._robots_errors[origin], Outcome.RETRY if works else Outcome.DEFERRED)

    async def _objection(self, url: str, keep_alive: bool) -> Result | None:
        """Why the URL may not be asked for now."""
        origin = origin_of(url)
        if origin in self._robots_errors:
            return self._without_robots(origin)
        try:
            rules = await self._robots(origin, keep_alive)
        except FetchError as error:
            self._robots_errors[origin] = Failure(error.failure.kind, f"robots.txt is unavailable: {error}")
            return self._without_robots(origin)
        if not rules.allows(url):
            return Result(Outcome.BLOCKED, "forbidden by robots.txt")
        if self._is_too_slow(rules):
            reason = f"robots.txt asks for a delay of {rules.delay:g} s (fetcher.max.crawl.delay)"
            return Result(Outcome.BLOCKED, reason, not_before=time.time())
        return None

    def _respelled(self, url: str, response: Response) -> str | None:
        """A redirect to the same stored URL, as servers send to hand out a session. No later round could follow it."""
        if outcome_of(response.status, b"location" in response.headers) != Outcome.REDIRECT:
            return None
        try:
            target = ada_url.join_url(url, response.location).partition("#")[0]
            is_same = origin_of(target) == origin_of(url) and self._context.rules.admit(target) == url
        except ValueError:
            return None
        is_other_request = target != url or b"set-cookie" in response.headers
        return target if is_same and is_other_request and self._rules[origin_of(url)].allows(target) else None

    async def _try(self, entry: Queued, keep_alive: bool) -> Result:
        url = entry.url
        limit = body_limit(self._context.settings, entry.sitemap)
        validators = (("If-None-Match", entry.etag), ("If-Modified-Since", entry.last_modified))
        headers = {name: value for name, value in validators if value and self._is_conditional}
        try:
            if objection := await self._objection(url, keep_alive):
                return objection
            response, seconds = await self._request(url, limit, keep_alive, headers)
            if spelled := self._respelled(url, response):
                response, seconds = await self._request(spelled, limit, keep_alive, headers)
        except RefusedError as error:
            return Result(Outcome.BLOCKED, str(error), not_before=time.time())  # a setting can lift it by the next run
        except FetchError as error:
            return Result.failed(error.failure, seconds=error.seconds)
        outcome = outcome_of(response.status, b"location" in response.headers)
        result = Result(outcome, response=response, seconds=seconds)
        if outcome in (Outcome.RETRY, Outcome.GONE):
            result.kind, result.error = Failure.of_status(response.status)
        return result

    def _snooze(self, failure: Failure) -> None:
        snooze(self.host, failure, time.time(), self._context.run, self._context.schedule)

    async def fetch(self, entry: Queued, *, keep_alive: bool) -> Result:
        result = await self._try(entry, keep_alive)
        if result.seconds is not None:
            host = self.host
            pace(host, result.kind, result.seconds, is_retry=entry.tries > 0)
            if result.outcome != Outcome.RETRY:
                host.streak = host.errors_in_row = 0
            elif not entry.tries:  # a few dead links, tried over and over, must not look like a dead host
                host.streak += 1
                if result.kind and 0 < self._context.settings.failures.snooze_after <= host.streak:
                    self._snooze(Failure(result.kind, result.error or ""))
        return result

    def end(self) -> None:
        """Called after the round's last URL: a host none of whose robots.txt could be read is snoozed."""
        self.host.cookies = self._cookies.dump()
        if self._robots_errors and not any(map(self._is_fresh, self._texts)):
            failure = next(iter(self._robots_errors.values()))
            count_failure(self.host, failure)
            self._snooze(failure)
