"""One host's part of a round: its URLs one at a time, and what their answers say of it."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import ada_url

from crawltune.fetch.context import FetchContext
from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.http.guard import RefusedError
from crawltune.fetch.http.response import FetchError, LoginError, Response
from crawltune.fetch.outage.detector import OutageDetector, fingerprint_of
from crawltune.fetch.politeness.slot import HostSlots
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.parse.reading import body_limit
from crawltune.policy.checks import CHALLENGE, is_left_alone
from crawltune.policy.fingerprints import FAILS, FORBIDS
from crawltune.policy.hosts import asked_pause, count_failure, pace, snooze
from crawltune.policy.outages import Symptom, end_outage
from crawltune.policy.outcomes import MAX_REDIRECTS, may_pass_soon, outcome_of
from crawltune.urls.actions import ACTS, acts, names_action
from crawltune.urls.normalize import host_of, origin_of
from crawltune.urls.queries import without_unclear_ids
from crawltune.urls.routes import without_route

if TYPE_CHECKING:
    from crawltune.fetch.browser.kept import KeptBrowser
    from crawltune.fetch.browser.renderer import Renderer
    from crawltune.fetch.login import Login

CHECKED_BYTES = 2048  # of a link's target: enough to tell a challenge


def _is_of_page(result: Result) -> bool:
    """A failure of a page's scripts, or of its user's rights, says nothing of its host."""
    return result.outcome == Outcome.RETRY and (result.kind == FailureKind.DENIED or result.browsing is not None)


def _would_act(entry: Queued) -> bool:
    """The user has asked for a seed. Feeds and files often need a token just to be read."""
    if entry.seed and not (entry.hops or entry.redirects):
        return False
    return names_action(entry.url) if entry.asset or entry.sitemap else acts(entry.url)


def _has_come_back(entry: Queued) -> bool:
    """Redirects have led away and back, to another URL or to the one that began them."""
    return (entry.redirects or 0) > 1 or (entry.refetch and (not entry.signature or entry.tries > 0))


class HostFetchers(dict[str, "HostFetcher"]):
    """Each begins when it is first needed."""

    def __init__(self, context: FetchContext, browser: KeptBrowser | None) -> None:
        self._context = context
        self._browser = browser
        self._slots = HostSlots(context)

    def __missing__(self, name: str) -> HostFetcher:
        self[name] = HostFetcher(name, self._context, self._slots, self._browser)
        return self[name]

    def end(self) -> None:
        for name in self._slots.keys() & self._context.hosts.keys():
            self[name].end()


class HostFetcher:
    def __init__(self, name: str, context: FetchContext, slots: HostSlots, browser: KeptBrowser | None) -> None:
        self.slot = slots[name]
        self.host = self.slot.host
        self.robots = self.slot.robots
        self._context = context
        self._is_conditional = context.settings.requests.conditional
        self._has_stored = False
        self._was_answered = False
        self._has_tried_rules = False
        self._failure: Failure | None = None  # the last that may be the host's own
        self._detector = OutageDetector(self.host, context.baseline, self._probe, self._follow)
        self.login: Login | None = None
        self._renderer: Renderer | None = None
        self.is_signed_in = context.client.access.secret_of(name) is not None
        if form := context.client.access.logins.get(name):
            from crawltune.fetch import login

            self.login = login.Login(form, self.slot, context.client.access)
        if browser:
            from crawltune.fetch.browser import renderer

            self._renderer = renderer.Renderer(self.slot, slots, context, self.login, browser)

    @property
    def has_verdict(self) -> bool:
        return self.host.outage_round == self._context.round

    @property
    def is_suspended(self) -> bool:
        """It is in an outage, and no more of its pages are asked for."""
        host = self.host
        if self._context.is_check:
            return is_left_alone(host)
        return (
            self.has_verdict
            and not host.outage_partial
            and (not host.outage_believed or host.outage_fingerprint == FAILS)
        )

    def _respelled(self, url: str, response: Response) -> str | None:
        """A redirect to the same stored URL, as servers send to hand out a session. No later round could follow it."""
        if outcome_of(response.status, b"location" in response.headers) != Outcome.REDIRECT:
            return None
        try:
            target = ada_url.join_url(url, response.location).partition("#")[0]
            rules = self._context.rules
            spelled = rules.admit(target, is_seed=True)
            stored = rules.respelled(url) or url
            is_same = origin_of(target) == origin_of(url) and stored in (spelled, without_unclear_ids(spelled))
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

    async def _download(self, entry: Queued, url: str, keep_alive: bool) -> Result:
        limit = CHECKED_BYTES if self._context.is_check else body_limit(self._context.settings, entry.sitemap)
        baseline = self._context.baseline
        renderer = None if entry.sitemap or entry.asset else self._renderer
        stored = await asyncio.to_thread(baseline.record, entry) if renderer and entry.copy_file else None
        # An app's shell stays the same when its data changes, so a 304 would say nothing.
        is_conditional = self._is_conditional and not (renderer and stored and renderer.wants_again(stored))
        validators = (("If-None-Match", entry.etag), ("If-Modified-Since", entry.last_modified))
        headers = {name: value for name, value in validators if value and is_conditional}
        response, seconds = await self.slot.request(url, limit, headers, keep_alive=keep_alive)
        if spelled := self._respelled(url, response):
            response, seconds = await self.slot.request(spelled, limit, headers, keep_alive=keep_alive)
        outcome = outcome_of(response.status, b"location" in response.headers)
        result = Result(outcome, response=response, seconds=seconds)
        if failure := response.not_now(has_copy=bool(entry.signature)) or self._sign_on_demand(entry, response):
            result.outcome = Outcome.RETRY
            result.kind, result.error = failure
        elif outcome in (Outcome.RETRY, Outcome.GONE):
            result.kind, result.error = Failure.of_status(response.status)
            if response.status in (401, 403) and (reason := self._context.client.access.withheld(url)):
                result.error += f", and {reason}"
        elif outcome == Outcome.NOTMODIFIED:
            result.original = stored or await baseline.header(entry)
        elif outcome == Outcome.SUCCESS and renderer:
            await renderer.finish(entry, result, stored)
        if result.error and response.is_challenge:
            result.error += f", {CHALLENGE}"
        if self._context.is_check and (response.is_challenge or response.status >= 600):
            result.outcome = Outcome.GONE  # asking again would only annoy it
        return result

    async def _try(self, entry: Queued, keep_alive: bool) -> Result:
        url = without_route(entry.url)
        try:
            if objection := await self.slot.objection(url, keep_alive):
                return objection
            if self.is_signed_in and _would_act(entry):
                return Result(Outcome.BLOCKED, ACTS)
            download = partial(self._download, entry, url, keep_alive)
            fetch = partial(self.login.around, entry, download) if self.login and self.login.covers(url) else download
            result = await fetch()
            return await fetch() if result.browsing and result.browsing.reloads else result
        except RefusedError as error:
            # A setting or the name server can lift it by the next run.
            return Result(Outcome.BLOCKED, str(error), FailureKind.ADDRESS, not_before=time.time())
        except FetchError as error:
            if error.failure.kind != FailureKind.PROXY and not isinstance(error, LoginError):
                return Result.failed(error.failure, seconds=error.seconds)
            count_failure(self.host, error.failure)
            self._snooze(error.failure)
            return Result.failed(error.failure, Outcome.DEFERRED)  # it says nothing of the page

    def _snooze(self, failure: Failure) -> None:
        snooze(self.host, failure, time.time(), self._context.run.number, self._context.schedule)

    async def fetch(self, entry: Queued) -> Result:
        result = await self._try(entry, keep_alive=not entry.tries)
        result.fingerprint = (
            None if entry.is_new and result.outcome == Outcome.SUCCESS else fingerprint_of(entry, result)
        )
        self._has_stored |= bool(entry.signature)
        self._was_answered |= result.outcome not in (Outcome.RETRY, Outcome.DEFERRED, Outcome.BLOCKED)
        self.host.in_scope |= entry.seed and result.outcome == Outcome.SUCCESS  # a seed's redirects have ended here
        if entry.seed and result.outcome == Outcome.SUCCESS and self.host.seed and _has_come_back(entry):
            self.host.signs_on |= self.slot.cookies.are_borrowed
        if result.outcome == Outcome.RETRY and result.kind and not _is_of_page(result):
            self._failure = Failure(result.kind, result.error or "")
        if result.seconds is not None:
            host = self.host
            pace(host, result.kind, result.seconds, is_retry=entry.tries > 0)
            if result.outcome != Outcome.RETRY:
                host.streak = host.errors_in_row = 0
            elif not entry.tries and not _is_of_page(result):
                # a few dead links, tried over and over, must not look like a dead host
                host.streak += 1
                if result.kind and 0 < self._context.settings.failures.snooze_after <= host.streak:
                    self._snooze(Failure(result.kind, result.error or ""))
        return result

    async def _probe(self, entry: Queued) -> Result | None:
        is_paused = self.host.pause_run is None and self.host.paused_until > time.time()
        return None if is_paused else await self._try(entry, keep_alive=True)

    async def _follow(self, entry: Queued, result: Result) -> Result | None:
        """As a probe, and only where the crawl itself would go on this host. A chain without an end is a failure."""
        url = entry.url
        for _ in range(MAX_REDIRECTS):
            if result.outcome != Outcome.REDIRECT or not result.response:
                return result
            try:
                url = self._context.rules.admit(ada_url.join_url(url, result.response.location))
            except ValueError:
                return None if url == entry.url else Result(Outcome.RETRY)
            if host_of(url) != entry.host or not (next_result := await self._probe(Queued(url, entry.host))):
                return None
            result = next_result
        return Result(Outcome.RETRY) if result.outcome == Outcome.REDIRECT else result

    def _declare(self, symptom: Symptom | None) -> None:
        if symptom:
            self._context.outages.declare(self.host, symptom, self._context.round)

    @property
    def _is_given_up(self) -> bool:
        return self.host.errors_in_row > self._context.schedule.tries

    async def _forbids_most(self, result: Result) -> Symptom | None:
        """robots.txt tells that of pages which are not due too, with no request."""
        sample = (await asyncio.to_thread(self._context.baseline.of_host, self.host.host)).sample
        rules = ((self.robots.rules.get(origin_of(each.url)), each.url) for each in sample)
        forbidden = sum(1 for own, url in rules if own and not own.allows(url))
        return Symptom(FORBIDS, result.error or "", is_partial=True) if 2 * forbidden > len(sample) else None

    async def watch(self, entry: Queued, result: Result) -> None:
        """A failure that may pass counts towards an outage only when its quick attempts are used up."""
        if self._context.is_check:
            return
        if result.outcome == Outcome.BLOCKED and entry.signature and not (result.kind or self._has_tried_rules):
            self._has_tried_rules = True
            self._declare(await self._forbids_most(result))
        is_decided = self.has_verdict and not self.host.outage_partial
        if is_decided or result.outcome in (Outcome.BLOCKED, Outcome.DEFERRED) or _is_of_page(result):
            return
        has_tries = entry.tries < self._context.schedule.tries and may_pass_soon(result.kind)
        if result.outcome != Outcome.RETRY or not has_tries or (self.host.outage and not self.host.outage_partial):
            self._declare(await self._detector.note(entry, result, result.fingerprint))
        elif self._is_given_up and self._has_stored:
            self._declare(await self._detector.judge(Symptom(FAILS, result.error or "")))

    async def conclude(self) -> None:
        if not self.has_verdict:
            self._declare(await self._detector.conclude())
        if not (self.has_verdict or self._was_answered or self._context.is_check) and self._has_stored:
            self._declare(self._failure and await self._without_retries(self._failure))

    def _says_it_is_down(self, failure: Failure) -> bool:
        return failure.kind == FailureKind.SERVER and asked_pause(self.host) > time.time()

    async def _without_retries(self, failure: Failure) -> Symptom | None:
        """It has only failed, and the run may end before the attempts that would show an outage are used up."""
        if self._says_it_is_down(failure):
            # No other page may be asked for. As a partial outage, it can cost only the pages that have failed.
            return Symptom(FAILS, failure.text, is_partial=True)
        if self._context.outages.is_last_round and failure.kind != FailureKind.TOO_MANY_REQUESTS:
            return await self._detector.judge(Symptom(FAILS, failure.text))
        return None

    def end(self) -> None:
        """Called after the round's last URL: a host none of whose robots.txt could be read is snoozed."""
        host = self.host
        self.slot.cookies.store(self.login.dump() if self.login else None)
        if self._context.is_check:  # each check has its own attempts, and the host's other ports may work
            return
        if self.robots.errors and not self.robots.has_any:
            failure = next(iter(self.robots.errors.values()))
            count_failure(host, failure)
            self._snooze(failure)
            is_last_try = self._is_given_up or self._context.outages.is_last_round or self._says_it_is_down(failure)
            is_final = is_last_try or host.outage or not may_pass_soon(failure.kind)
            if is_final and self._has_stored and failure.kind != FailureKind.PROXY:
                self._declare(Symptom(FAILS, failure.text))
        run = self._context.run
        is_open = host.outage_partial and host.outage_run == run.number  # until Confirm has seen it all
        has_rested = host.outage_fingerprint == FAILS and host.pause_run is None and host.paused_until > run.started
        if self._was_answered and not (self.has_verdict or (is_open and not has_rested)):
            end_outage(host)
