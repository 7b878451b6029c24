"""A host's slot. Every request to the host passes here, for its lock, its delay, its robots.txt and its cookies."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crawltune.fetch.auth.cookies import merged
from crawltune.fetch.auth.stored_cookies import VISIT_SECONDS, HostCookies
from crawltune.fetch.context import FetchContext
from crawltune.fetch.entries import Result
from crawltune.fetch.http.response import MALFORMED, FetchError, Response, Upload
from crawltune.fetch.politeness.host_robots import HostRobots
from crawltune.fetch.politeness.robots import MAX_BYTES, Robots
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.policy.hosts import ask_to_wait, retry_after
from crawltune.urls.actions import acts
from crawltune.urls.normalize import host_of, origin_of

_NO_ANSWER = (
    FailureKind.DNS,
    FailureKind.REFUSED,
    FailureKind.RESET,
    FailureKind.TIMEOUT,
    FailureKind.TLS,
    FailureKind.CERTIFICATE,
    FailureKind.PROXY,
)


def _worded(failure: Failure) -> str:
    """A site that gives no answer, or whose gateway gets none, is down, whichever file was asked for first."""
    is_down = (
        failure.text in ("HTTP 502", "HTTP 504") if failure.text.startswith("HTTP") else failure.kind in _NO_ANSWER
    )
    return failure.text if is_down else f"robots.txt is unavailable: {failure.text}"


class HostSlots(dict[str, "HostSlot"]):
    """Each is made when it is first needed."""

    def __init__(self, context: FetchContext) -> None:
        self._context = context

    def __missing__(self, name: str) -> HostSlot:
        self[name] = HostSlot(self._context.host(name), self._context, self)
        return self[name]


class HostSlot:
    def __init__(self, host: Host, context: FetchContext, others: HostSlots) -> None:
        self.host = host
        self._others = others
        self._queue = context.lock_of(host.host)
        self._context = context
        self._least_delay = context.settings.politeness.delay
        self.robots = HostRobots(host, context)
        self._reading_robots = asyncio.Lock()
        self._guests = 0
        self._reusable = True
        self.keeps_alive = False
        self._lenient = context.client.is_lenient
        if host.next_request_time + VISIT_SECONDS < time.time():
            host.backoff = 0.0
        self.cookies = HostCookies(host, context.cookies, keeps_all=context.settings.requests.keeps_cookies)
        self._set_delay(max(host.delay, self._least_delay))  # until robots.txt is read, the last known delay holds

    @property
    def free_at(self) -> float:
        return max(self.host.next_request_time + self.host.backoff, self._queue.free_at)

    def _set_delay(self, delay: float) -> None:
        """The wait that is under way follows a change of the delay."""
        if self.host.next_request_time:
            self.host.next_request_time += delay - self.host.delay
        self.host.delay = delay

    async def _wait(self) -> None:
        while (wait := self.free_at - time.time()) > 0 or self._guests:  # a timer may fire a little early
            await asyncio.sleep(max(wait, 0.01 if self._guests else 0.001))

    @asynccontextmanager
    async def serving_guest(self, is_guest: bool) -> AsyncIterator[None]:
        """While another host's page has a request open here, this host's own pages wait."""
        self._guests += is_guest
        try:
            yield
        finally:
            self._guests -= is_guest

    async def wait_for_host(self) -> None:
        """For a page of another host, whose requests to this one are a single turn."""
        async with self._queue.lock:
            await self._wait()
            self._queue.free_at = time.time() + self.host.delay

    async def request(
        self,
        url: str,
        limit: int,
        headers: dict[str, str],
        *,
        keep_alive: bool,
        upload: Upload | None = None,
        signed: bool = True,
    ) -> tuple[Response, float]:
        """In a turn of its own. The second is the seconds that it took."""
        async with self._queue.lock:
            await self._wait()
            try:
                return await self.send(url, limit, headers, keep_alive=keep_alive, upload=upload, signed=signed)
            except FetchError as error:
                if self._lenient or error.failure != MALFORMED or upload:
                    raise
            self._lenient = True  # browsers read much that llhttp refuses, and so does `requests`
            await self._wait()
            return await self.send(url, limit, headers, keep_alive=keep_alive, signed=signed)

    async def send(
        self,
        url: str,
        limit: int,
        headers: dict[str, str],
        *,
        keep_alive: bool,
        upload: Upload | None = None,
        signed: bool = True,
    ) -> tuple[Response, float]:
        """At once, as part of a turn that has begun. Unless it is `signed`, it has no password and no cookie."""
        host = self.host
        is_own = host_of(url) == host.host  # robots.txt may redirect to a host that has no slot
        if is_own and signed and (cookies := self.cookies.header(url)):
            headers = headers | {"Cookie": merged(cookies, headers.get("Cookie", ""))}  # a script may have made more
        client = self._context.client
        try:
            route = await client.route(host_of(url))  # before it takes a slot, so that dead names block none
        except FetchError as error:
            error.seconds = 0.0
            raise
        async with self._context.open_requests:
            start = time.monotonic()
            try:
                is_kept = keep_alive and self._reusable and self.keeps_alive and is_own
                response = await client.get(
                    url, route, limit, headers, keep_alive=is_kept, lenient=self._lenient, upload=upload, signed=signed
                )
            except FetchError as error:
                error.seconds = time.monotonic() - start
                self._reusable = False  # some servers drop idle connections without notice
                raise
            finally:
                host.next_request_time = self._queue.free_at = time.time() + host.delay
        if response.status >= 400 and (until := retry_after(response.header(b"retry-after"), time.time())):
            ask_to_wait(host, until)
        if is_own and signed and b"set-cookie" in response.headers:
            for cookie in response.set_cookies:
                self.cookies.take(url, cookie)
        return response, time.monotonic() - start

    async def _rules_for(self, origin: str, keep_alive: bool) -> Robots:
        async def get(url: str) -> Response:
            asked = self._others[host_of(url)] if host_of(url) in self._context.hosts else self
            is_harmless = url.endswith("/robots.txt") or not acts(url)  # any host's may redirect here
            return (await asked.request(url, MAX_BYTES + 1, {}, keep_alive=keep_alive, signed=is_harmless))[0]

        if await self.robots.load(origin, get):
            delays = [rules.delay for rules in self.robots.rules.values() if not self._is_too_slow(rules)]
            before = self.host.delay
            self._set_delay(max([self._least_delay, *delays]))
            if self.host.delay > before and self.host.host in self._context.hosts:
                self._context.note_delay(self.host)
        return self.robots.rules[origin]

    def _is_too_slow(self, rules: Robots) -> bool:
        most = self._context.settings.politeness.max_crawl_delay
        return most >= 0 and rules.delay > max(most, self._least_delay)

    def _without_robots(self, origin: str) -> Result:
        """No answer is not permission. If the host works on another port or scheme, the fault is the URL's."""
        failure = self.robots.errors[origin]
        is_own_fault = self.robots.has_any and failure.kind != FailureKind.PROXY
        return Result.failed(failure, Outcome.RETRY if is_own_fault else Outcome.DEFERRED)

    async def objection(self, url: str, keep_alive: bool = True) -> Result | None:
        """Why the URL may not be asked for now. Raises RefusedError."""
        origin = origin_of(url)
        async with self._reading_robots:
            if origin in self.robots.errors:
                return self._without_robots(origin)
            try:
                rules = await self._rules_for(origin, keep_alive)
            except FetchError as error:
                self.robots.errors[origin] = Failure(error.failure.kind, _worded(error.failure))
                return self._without_robots(origin)
        if not rules.allows(url):
            return Result(Outcome.BLOCKED, "forbidden by robots.txt")
        if self._is_too_slow(rules):
            reason = f"robots.txt asks for a delay of {rules.delay:g} s (fetcher.max.crawl.delay)"
            return Result(Outcome.BLOCKED, reason, FailureKind.CRAWL_DELAY, not_before=time.time())
        return None
