"""Fetches one list: a queue for each host, all served side by side.

A host holds the round open while it has URLs of the list to ask for. A retry, or the end of a snooze, is waited for
only while some other host does.
"""

from __future__ import annotations

import asyncio
import heapq
import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from crawltune.fetch.chains import Chains
from crawltune.fetch.context import FetchContext
from crawltune.fetch.entries import OUT_OF_TIME, Queued, Result, next_in_chain
from crawltune.fetch.host_fetcher import HostFetcher, HostFetchers
from crawltune.fetch.http.connections import places_to_keep
from crawltune.fetch.redirects import Redirects, signs_on
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.policy.fingerprints import NOTICE_BYTES
from crawltune.policy.outages import outage_reason
from crawltune.policy.outcomes import may_pass_soon
from crawltune.storage.archive.attempts import Payload
from crawltune.storage.archive.journal import Journal

QUEUED_URLS = 50_000  # the list is read no further ahead; its hosts take turns, so this rarely holds one up


def _attempt(entry: Queued, result: Result, host_fetcher: HostFetcher) -> Attempt:
    response = result.response
    host = host_fetcher.host
    attempt = Attempt(
        url=entry.url,
        host=entry.host,
        cash=entry.cash,
        seed=entry.seed,
        hops=entry.hops,
        tries=entry.tries,
        sitemap=entry.sitemap,
        redirects=entry.redirects,
        refetch=entry.refetch,
        is_new=entry.is_new,
        position=entry.position,
        old_signature=entry.signature,
        outcome=result.outcome,
        time=time.time(),
        seconds=result.seconds,
        bytes=len(response.body) if response else 0,
        http_status=response.status if response else None,
        error=result.error,
        failure_kind=result.kind,
        location=response.location if response and b"location" in response.headers else None,
        truncated=bool(response and response.truncated),
        not_before=result.not_before,
        host_delay=host.delay,
        host_paused_until=host.paused_until if host.paused_until and host.pause_run is None else None,
        sitemaps=host_fetcher.robots.take_sitemaps(),
        feed=entry.feed,
        copy_file=entry.copy_file,
        copy_offset=entry.copy_offset,
        text_file=entry.text_file,
        text_row=entry.text_row,
        fingerprint=result.fingerprint,
        asset=entry.asset,
        signed_in=host_fetcher.is_signed_in,
        step=entry.step,
    )
    if result.next_page:
        (attempt.next_page, attempt.next_cash), attempt.steps = result.next_page, entry.steps
    if browsing := result.browsing:
        attempt.seconds = (result.seconds or 0.0) + browsing.seconds  # so quotas and the tuner know what it costs
        attempt.was_in_browser = browsing.is_done
        attempt.shown_url = browsing.shown_url
        attempt.led_to = browsing.led_to or None
        attempt.missed = browsing.missed or None
        attempt.loaded = browsing.assets or None
    return attempt


def _payload(result: Result, host_fetcher: HostFetcher) -> Payload:
    if not (response := result.response):
        return Payload()
    head = response.head_without_cookies if host_fetcher.is_signed_in else response.head
    data = result.browsing.data if result.browsing else ()
    return Payload(head, response.body, result.original, response.rendered, data)


@dataclass
class _Queue:
    host_fetcher: HostFetcher
    patience: float  # seconds for which the round will still wait on Retry-After
    fresh: deque[Queued] = field(default_factory=deque)
    carried: deque[Queued] = field(default_factory=deque)  # retries from earlier rounds go behind the others
    retries: list[tuple[float, int, Queued]] = field(default_factory=list)  # a heap, by when they may be made
    is_served: bool = False

    @property
    def listed(self) -> deque[Queued]:
        return self.fresh or self.carried


class Fetcher:
    def __init__(
        self,
        context: FetchContext,
        host_fetchers: HostFetchers,
        redirects: Redirects,
        chains: Chains | None,
        journal: Journal,
        done: Callable[[Attempt], None],
    ) -> None:
        self._context = context
        self._redirects = redirects
        self._chains = chains
        self._journal = journal
        self._done = done
        self._queues: dict[str, _Queue] = {}
        self._room = asyncio.Semaphore(QUEUED_URLS)
        self._host_fetchers = host_fetchers
        self._free_places = places_to_keep(context.requests_at_once)
        self._syncing = asyncio.Lock()
        self._holders = 0
        self._quiet = asyncio.Event()
        self._order = itertools.count()
        minutes = context.settings.failures.round_minutes
        self._deadline = time.time() + 60 * minutes if minutes >= 0 else math.inf
        self._has_begun = False  # the deadline waits for this, so that every round gets something done

    async def run(self, entries: Iterable[Queued], *beside: Coroutine[Any, Any, None]) -> None:
        """What runs `beside` is cancelled at the end."""
        try:
            async with asyncio.TaskGroup() as background:
                helpers = [background.create_task(each) for each in (self._sync(), *beside)]
                async with asyncio.TaskGroup() as queues:
                    for entry in entries:
                        if entry.position is not None:
                            await self._room.acquire()
                        self._enqueue(entry, queues)
                async with self._syncing:
                    for helper in helpers:
                        helper.cancel()
        except ExceptionGroup as group:
            first: BaseException = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from None
        self._host_fetchers.end()

    def _enqueue(self, entry: Queued, tasks: asyncio.TaskGroup) -> None:
        name = entry.host
        if name not in self._queues:
            self._queues[name] = _Queue(self._host_fetchers[name], self._context.settings.failures.snooze_wait)
        queue = self._queues[name]
        (queue.carried if entry.tries else queue.fresh).append(entry)
        if not queue.is_served:
            queue.is_served = True
            self._hold(1)
            tasks.create_task(self._serve(queue))

    def _hold(self, change: int) -> None:
        self._holders += change
        (self._quiet.clear if self._holders else self._quiet.set)()

    async def _idle_until(self, when: float) -> bool:
        """Wait without holding the round open. False if it ended first."""
        self._hold(-1)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(when - time.time() + 0.002):
                    await self._quiet.wait()
                    return False
            return True
        finally:
            self._hold(1)

    async def _obstacle(self, queue: _Queue) -> str | None:
        """Wait out the host's pause, if the round lasts that long. Otherwise say why its URLs are deferred."""
        host = queue.host_fetcher.host
        if queue.host_fetcher.is_suspended:
            return outage_reason(host)
        while (wait := host.paused_until - time.time()) > 0:
            if host.pause_run is None and wait <= queue.patience:
                queue.patience -= wait
                await asyncio.sleep(wait + 0.002)
            elif not await self._idle_until(host.paused_until):
                return f"the host is snoozed after {host.error}"
        return (
            OUT_OF_TIME
            if self._has_begun and max(time.time(), queue.host_fetcher.slot.free_at) > self._deadline
            else None
        )

    async def _next(self, queue: _Queue) -> Queued | None:
        while not queue.listed:
            if not queue.retries or queue.host_fetcher.is_suspended:
                return None
            host_fetcher = queue.host_fetcher
            when = max(queue.retries[0][0], host_fetcher.slot.free_at, host_fetcher.host.paused_until)
            if when > self._deadline or not await self._idle_until(when):
                queue.retries.clear()  # their failures are journalled, so a later round takes them up
            elif not queue.listed:
                return heapq.heappop(queue.retries)[2]
        if obstacle := await self._obstacle(queue):
            while queue.listed:
                if (entry := self._take(queue)).position is not None:
                    await self._record(queue, entry, Result(Outcome.DEFERRED, obstacle))
            return None
        return self._take(queue)

    def _take(self, queue: _Queue) -> Queued:
        if queue.listed[0].position is not None:
            self._room.release()
        return queue.listed.popleft()

    async def _ask(self, queue: _Queue, entry: Queued) -> None:
        """A function of its own, so that the response is not kept while the host waits for its next turn."""
        host_fetcher = queue.host_fetcher
        entry.cookies = host_fetcher.slot.cookies.header(entry.url)
        result = await host_fetcher.fetch(entry)
        self._has_begun = True
        # Parse finds other links in a rendered page, and behind a login it judges them by their labels.
        if entry.steps and self._chains and result.outcome == Outcome.SUCCESS and result.response:
            is_plain = not (result.browsing or host_fetcher.is_signed_in)
            result.next_page = await self._chains.next_after(entry, result.response) if is_plain else None
        attempt = await self._record(queue, entry, result)
        await host_fetcher.watch(entry, result)
        if host_fetcher.is_suspended:
            return
        if following := next_in_chain(attempt):
            queue.fresh.appendleft(following)
        elif result.outcome == Outcome.RETRY:
            self._retry_later(queue, entry, result)
        elif result.outcome == Outcome.REDIRECT and result.response and not self._context.is_check:
            target = await self._redirects.target(entry, result.response, host_fetcher.slot.cookies.header)
            if target:
                host_fetcher.host.signs_on |= signs_on(target)
                queue.fresh.appendleft(target)

    async def _serve(self, queue: _Queue) -> None:
        host_fetcher = queue.host_fetcher
        while True:
            while entry := await self._next(queue):
                if not host_fetcher.slot.keeps_alive and self._free_places:
                    self._free_places -= 1
                    host_fetcher.slot.keeps_alive = True
                await self._ask(queue, entry)
            await host_fetcher.conclude()
            if host_fetcher.slot.keeps_alive:
                await self._context.client.release(host_fetcher.host.host)
                self._free_places += 1
                host_fetcher.slot.keeps_alive = False
            if not queue.listed:  # the list may have been read further meanwhile
                break
        queue.is_served = False
        self._hold(-1)

    def _retry_later(self, queue: _Queue, entry: Queued, result: Result) -> None:
        schedule = self._context.schedule
        # Another time-out would hold the round open once it had begun, and robots.txt is asked for once a round.
        is_quick = result.seconds is not None and result.kind != FailureKind.TIMEOUT
        if is_quick and entry.tries < schedule.tries and may_pass_soon(result.kind):
            again = replace(entry, tries=entry.tries + 1, position=None, is_new=False)
            heapq.heappush(queue.retries, (time.time() + schedule.retry_wait(entry.tries), next(self._order), again))

    async def _record(self, queue: _Queue, entry: Queued, result: Result) -> Attempt:
        attempt = _attempt(entry, result, queue.host_fetcher)
        response = result.response
        self._journal.add(attempt, Payload() if self._context.is_check else _payload(result, queue.host_fetcher))
        self._done(attempt)
        result.original = None
        if result.browsing:
            result.browsing.data = []
        if response and len(response.body) + len(response.rendered or b"") > NOTICE_BYTES:
            # It is stored, and must not stay in memory while this host waits.
            response.body = b""
            response.rendered = None
            result.fingerprint = None if result.outcome == Outcome.SUCCESS else result.fingerprint
        if self._journal.is_full:
            async with self._syncing:
                if self._journal.is_full:
                    self._journal.roll()
        elif not response:
            await asyncio.sleep(0)  # a long run of denied URLs must not keep other hosts waiting
        return attempt

    async def _sync(self) -> None:
        while True:
            await asyncio.sleep(self._journal.appender.sync_seconds)
            async with self._syncing:
                await asyncio.to_thread(self._journal.appender.sync)
