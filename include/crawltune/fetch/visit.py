"""One host's part of a round: its robots.txt, its delay, its cookies, and its URLs one at a time."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress

import ada_url

from crawltune.fetch.context import FetchContext
from crawltune.fetch.cookies import VISIT_SECONDS, Cookies
from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.guard import RefusedError
from crawltune.fetch.host_robots import HostRobots
from crawltune.fetch.response import MALFORMED, FetchError, Response
from crawltune.fetch.robots import MAX_BYTES, Robots
from crawltune.fetch.watch import Watch, sign_of
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.parse.reading import body_limit
from crawltune.policy.hosts import ask_to_wait, count_failure, pace, retry_after, snooze
from crawltune.policy.outages import Trouble, end_outage
from crawltune.policy.outcomes import may_pass_soon, outcome_of
from crawltune.policy.signs import FAILS
from crawltune.urls.normalize import host_of, origin_of


class Visits(dict[str, "Visit"]):
    """Each begins when it is first needed."""

    def __init__(self, context: FetchContext) -> None:
        self._context = context

    def __missing__(self, name: str) -> Visit:
        self[name] = Visit(self._context.hosts[name], self._context, self)
        return self[name]


class Visit:
    def __init__(self, host: Host, context: FetchContext, others: Visits) -> None:
        self.host = host
        self._others = others
        self._turn = context.turn_of(host.host)
        self._context = context
        settings = context.settings
        self._least_delay = settings.politeness.delay
        self._is_conditional = settings.requests.conditional
        self.robots = HostRobots(host, context)
        self._reusable = True
        self._has_stored = False
        self._was_answered = False
        self._watch = Watch(host, context.copies, self._ask_witness)
        self.keeps_alive = False
        self._lenient = context.client.is_lenient
        if host.next_request_time + VISIT_SECONDS < time.time():
            host.cookies = host.cookies if host.signs_on else "[]"  # signing on again would take rounds
            host.backoff = 0.0
        self._cookies = Cookies(host.cookies)
        self._set_delay(max(host.delay, self._least_delay))  # until robots.txt is read, the last known delay holds

    @property
    def free_at(self) -> float:
        return max(self.host.next_request_time + self.host.backoff, self._turn.free_at)

    @property
    def has_verdict(self) -> bool:
        return self.host.outage_round == self._context.round

    @property
    def is_held(self) -> bool:
        """It has a bad day, and no more of its pages are asked for."""
        return self.has_verdict and (not self.host.outage_believed or self.host.outage_sign == FAILS)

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
        client = self._context.client
        try:
            route = await client.route(host_of(url))  # before it takes a slot, so that dead names block none
        except FetchError as error:
            error.seconds = 0.0
            raise
        async with self._context.slots:
            start = time.monotonic()
            try:
                is_kept = keep_alive and self._reusable and self.keeps_alive and is_own
                response = await client.get(url, route, limit, headers, keep_alive=is_kept, lenient=self._lenient)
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

    async def _rules_for(self, origin: str, keep_alive: bool) -> Robots:
        async def get(url: str) -> Response:
            asked = self._others[host_of(url)] if host_of(url) in self._context.hosts else self
            return (await asked._request(url, MAX_BYTES + 1, keep_alive, {}))[0]

        if await self.robots.load(origin, get):
            delays = [rules.delay for rules in self.robots.rules.values() if not self._is_too_slow(rules)]
            before = self.host.delay
            self._set_delay(max([self._least_delay, *delays]))
            if self.host.delay > before:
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

    async def _objection(self, url: str, keep_alive: bool) -> Result | None:
        """Why the URL may not be asked for now."""
        origin = origin_of(url)
        if origin in self.robots.errors:
            return self._without_robots(origin)
        try:
            rules = await self._rules_for(origin, keep_alive)
        except FetchError as error:
            self.robots.errors[origin] = Failure(error.failure.kind, f"robots.txt is unavailable: {error}")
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
            rules = self._context.rules
            is_same = origin_of(target) == origin_of(url) and rules.admit(target, is_seed=True) == (
                rules.respelled(url) or url
            )
        except ValueError:
            return None
        is_other_request = target != url or b"set-cookie" in response.headers
        return target if is_same and is_other_request and self.robots.rules[origin_of(url)].allows(target) else None

    def _sign_on_demand(self, entry: Queued, response: Response) -> Failure | None:
        """A page that is sent off to get a new cookie has not moved. Only a seed's redirect leads there and back."""
        if not (self.host.signs_on and entry.signature) or entry.seed or response.status not in (302, 303, 307):
            return None
        with suppress(ValueError):
            if (other := host_of(ada_url.join_url(entry.url, response.location))) != entry.host:
                return Failure(FailureKind.PROTOCOL, f"it was sent to {other} to sign on")
        return None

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
            if error.failure.kind != FailureKind.PROXY:
                return Result.failed(error.failure, seconds=error.seconds)
            count_failure(self.host, error.failure)
            self._snooze(error.failure)
            return Result.failed(error.failure, Outcome.DEFERRED)  # it says nothing of the page or its host
        outcome = outcome_of(response.status, b"location" in response.headers)
        result = Result(outcome, response=response, seconds=seconds)
        if failure := response.put_off(has_copy=bool(entry.signature)) or self._sign_on_demand(entry, response):
            result.outcome = Outcome.RETRY
            result.kind, result.error = failure
        elif outcome in (Outcome.RETRY, Outcome.GONE):
            result.kind, result.error = Failure.of_status(response.status)
        return result

    def _snooze(self, failure: Failure) -> None:
        snooze(self.host, failure, time.time(), self._context.run.number, self._context.schedule)

    async def fetch(self, entry: Queued) -> Result:
        result = await self._try(entry, keep_alive=not entry.tries)
        result.sign = None if entry.is_new and result.outcome == Outcome.SUCCESS else sign_of(entry, result)
        self._has_stored |= bool(entry.signature)
        self._was_answered |= result.outcome not in (Outcome.RETRY, Outcome.DEFERRED, Outcome.BLOCKED)
        self.host.in_scope |= entry.seed and result.outcome == Outcome.SUCCESS  # a seed's redirects have ended here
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

    async def _ask_witness(self, entry: Queued) -> Result | None:
        is_paused = self.host.pause_run is None and self.host.paused_until > time.time()
        return None if is_paused else await self._try(entry, keep_alive=True)

    def _declare(self, trouble: Trouble | None) -> None:
        if trouble:
            self._context.outages.declare(self.host, trouble, self._context.round)

    @property
    def _is_given_up(self) -> bool:
        return self.host.errors_in_row > self._context.schedule.tries

    async def watch(self, entry: Queued, result: Result) -> None:
        """A failure that may pass counts towards a bad day only when its quick tries are used up."""
        if self.has_verdict or result.outcome in (Outcome.BLOCKED, Outcome.DEFERRED):
            return
        has_tries = entry.tries < self._context.schedule.tries and may_pass_soon(result.kind)
        if result.outcome != Outcome.RETRY or not has_tries or self.host.outage:
            self._declare(await self._watch.note(entry, result, result.sign))
        elif self._is_given_up and self._has_stored:
            self._declare(await self._watch.judge(Trouble(FAILS, result.error or "")))

    async def conclude(self) -> None:
        if not self.has_verdict:
            self._declare(await self._watch.conclude())

    def end(self) -> None:
        """Called after the round's last URL: a host none of whose robots.txt could be read is snoozed."""
        host = self.host
        host.cookies = self._cookies.dump()
        if self.robots.errors and not self.robots.has_any:
            failure = next(iter(self.robots.errors.values()))
            count_failure(host, failure)
            self._snooze(failure)
            is_final = self._is_given_up or host.outage or not may_pass_soon(failure.kind)
            if is_final and self._has_stored and failure.kind != FailureKind.PROXY:
                self._declare(Trouble(FAILS, failure.text))
        if self._was_answered and not self.has_verdict:
            end_outage(host)
