"""Answers one page's requests by the crawl's rules, or refuses them."""

from __future__ import annotations

import asyncio
import re
import time
from collections import Counter
from collections.abc import Container
from contextlib import suppress

from crawltune.fetch.auth.cookies import merged
from crawltune.fetch.browser.cache import Cache, varies_by
from crawltune.fetch.browser.messages import Answer, Asked
from crawltune.fetch.context import FetchContext
from crawltune.fetch.entries import Browsing
from crawltune.fetch.http.guard import RefusedError
from crawltune.fetch.http.response import FetchError, Response, Upload
from crawltune.fetch.login import Login
from crawltune.fetch.politeness.slot import HostSlot, HostSlots
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.policy.outcomes import outcome_of
from crawltune.storage.archive.attempts import Loaded
from crawltune.urls.actions import names_action
from crawltune.urls.domains import domain_of
from crawltune.urls.normalize import host_of, normalize, origin_of

AT_ONCE = 6  # as in a browser
REPEATS = 3  # of one request. More is polling
MOST_BYTES = 64 << 20  # that one page may load
_STATIC = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch")
_SHOWN = ("Image", "Font")  # they change no text, so they are left to later rounds, which keep the delay
_ALLOWED = (*_STATIC, *_DATA, "Document", "Preflight", "Other")
_ACTS = "its address names an action"
_TOO_MUCH = "the page asks for too much (render.max.requests)"
_OWN_HEADERS = re.compile(r"(?i)user-agent|host|connection|accept-encoding|content-length|if-.*|proxy-.*|sec-ch-.*")
_NUMBER = re.compile(r"(?<=[?&=])(?:\d{13}|0\.\d{10,})(?!\d)")


def _plain(url: str) -> str:
    """Without the time or the random number by which a script gets past caches."""
    return _NUMBER.sub(
        lambda found: "" if "." in found[0] or abs(int(found[0]) / 1000 - time.time()) < 3600 else found[0], url
    )


class _RefusalError(Exception):
    pass


class Gate:
    def __init__(
        self,
        url: str,
        slots: HostSlots,
        context: FetchContext,
        login: Login | None,
        cache: Cache,
        known_gaps: Container[str],
    ) -> None:
        """`known_gaps` is what the stored copy has missed too, and so does not need."""
        self._known_gaps = known_gaps
        self._url = url
        self._host = host_of(url)
        self._slots = slots
        self._context = context
        self._login = login
        self.keeps_cookies = context.settings.requests.keeps_cookies
        self._cache = cache
        self._places = asyncio.Semaphore(AT_ONCE)
        self._locks: dict[str, asyncio.Lock] = {}
        self._joined = {self._host}
        self._counts = Counter[tuple[str, bytes]]()
        self._requests = 0
        self._bytes = 0
        self._open = Counter[str]()  # requests, by host
        self._sources = {self._host}  # hosts from which it has got data
        self._is_expanding = False
        self.is_shut = False
        self.hindrance: str | None = None  # the first data that it did not get when it was scrolled or pressed
        self.browsing = Browsing()
        self.last_news = time.monotonic()  # when it last got something that it had not got before
        self.refusal: str | None = None  # the first script or data that it was denied, and why
        self.denial: str | None = None  # the first of those that its own site denied it
        self.fault: Failure | None = None  # the first that failed in a way that may pass
        self.is_fault_near = False  # it was the site's own, and no long poll

    def begin_expansion(self) -> None:
        """From now on, the requests are our doing. Only those that are open together share a turn of their host."""
        self._is_expanding = True
        self._joined.clear()

    def forget_repeats(self) -> None:
        """A request that makes the page grow is no polling, though it may be the same each time."""
        self._counts.clear()

    def _note_hindrance(self, asked: Asked, url: str, reason: object) -> None:
        is_source = self._is_near(url) or host_of(url) in self._sources
        if self._is_expanding and asked.kind in _DATA and is_source:
            self.hindrance = self.hindrance or f"it did not get {url.partition('?')[0][:200]}: {reason}"

    def _check(self, asked: Asked, url: str) -> None:
        key = _plain(url), asked.data
        self._counts[key] += 1
        self._requests += 1
        if self.is_shut or (self._is_expanding and asked.kind == "Document"):
            raise _RefusalError("scrolling and pressing may only load more of the page")
        if self._is_expanding and names_action(url):
            self._note_hindrance(asked, url, _ACTS)
            raise _RefusalError(_ACTS)
        if asked.kind not in _ALLOWED or (asked.kind == "Document" and origin_of(url) != origin_of(self._url)):
            raise _RefusalError("it is of a kind that adds no text")
        if asked.method not in (("GET",) if asked.kind == "Document" else ("GET", "HEAD", "OPTIONS", "POST")):
            raise _RefusalError(f"a crawler sends no {asked.method}")
        if self._counts[key] > REPEATS:
            raise _RefusalError("it is asked for over and over")
        if self._requests > self._context.settings.rendering.max_requests or self._bytes > MOST_BYTES:
            self._note_hindrance(asked, url, _TOO_MUCH)
            raise _RefusalError(_TOO_MUCH)
        if self._context.client.access.names(url) and names_action(url):
            raise _RefusalError("it would act with the user's rights")

    def _is_signed(self, url: str) -> bool:
        """Credentials go with the requests of pages that get credentials, and cookies with those of their own site."""
        access = self._context.client.access
        return access.names(self._url) if access.names(url) else self._is_near(url)

    def _headers(self, asked: Asked, url: str) -> dict[str, str]:
        """The browser would send a host's cookies to all its ports, and the slot knows better."""
        headers = {name.title(): value for name, value in asked.headers.items() if not _OWN_HEADERS.fullmatch(name)}
        # A script asks for the type that it can read.
        headers |= {name: value for name, value in self._context.client.given_headers.items() if name != "Accept"}
        access = self._context.client.access
        is_barred = access.secret_of(self._host) and not (access.names(url) and access.names(self._url))
        if host_of(url) != self._host or is_barred or not self.keeps_cookies:
            headers.pop("Cookie", None)
        return headers

    def _as_sent(self, asked: Asked, url: str) -> dict[str, str]:
        headers = {name.lower(): value for name, value in self._headers(asked, url).items()}
        if self._is_signed(url):
            headers["cookie"] = merged(self._slots[host_of(url)].cookies.header(url), headers.get("cookie", ""))
        return headers

    async def _join(self, asked: Asked, slot: HostSlot, url: str) -> None:
        """The page's requests to each host are one turn of that host."""
        name = slot.host.host
        if slot.host.paused_until > time.time():
            raise FetchError(Failure(FailureKind.TOO_MANY_REQUESTS, "its host is not to be asked now"))
        if objection := await slot.objection(url):
            if objection.kind:
                raise FetchError(Failure(objection.kind, objection.error or ""))
            self._note_denial(asked, url, f"is {objection.error} to load")
            self._note_hindrance(asked, url, objection.error)
            raise _RefusalError(objection.error)
        async with self._locks.setdefault(name, asyncio.Lock()):
            if name not in self._joined:
                await slot.wait_for_host()
                self._joined.add(name)

    async def _download(self, asked: Asked, url: str) -> Response:
        slot = self._slots[host_of(url)]
        name = slot.host.host
        if self._is_expanding and not self._open[name]:
            self._joined.discard(name)
        self._open[name] += 1
        try:
            await self._join(asked, slot, url)
            return await self._send(asked, slot, url)
        finally:
            self._open[name] -= 1

    async def _send(self, asked: Asked, slot: HostSlot, url: str) -> Response:
        headers = self._headers(asked, url)
        upload = None if asked.method == "GET" else Upload(asked.method, asked.data)
        limit = self._context.settings.requests.content_limit
        async with self._places, slot.serving_guest(slot.host.host != self._host):
            sent = slot.send(url, limit, headers, keep_alive=True, upload=upload, signed=self._is_signed(url))
            return (await sent)[0]

    def _keep(self, asked: Asked, url: str, response: Response) -> None:
        """What follows from a response, besides the answer."""
        self._bytes += len(response.body)
        if self._counts[_plain(url), asked.data] == 1:
            self.last_news = time.monotonic()
        outcome = outcome_of(response.status, bool(response.location))
        if self._login and self._login.covers(url):
            if self._login.turns_away(url, response):
                self.browsing.turned_away.add(url.partition("?")[0])
            self.browsing.got_data |= asked.kind in _DATA and outcome == Outcome.SUCCESS
        if outcome == Outcome.SUCCESS and asked.kind in _DATA and asked.method == "GET":
            self._sources.add(host_of(url))
        if response.status in (401, 403):  # whereas many lists end with a 404
            self._note_hindrance(asked, url, f"HTTP {response.status}")
        if outcome == Outcome.GONE:
            self._note_denial(asked, url, f"gets HTTP {response.status} for")
        if outcome == Outcome.RETRY and response.status != 206:
            self._note_fault(asked, url, Failure.of_status(response.status))
        elif self._is_for_replay(asked, url):
            self.browsing.data.append(Loaded(url, response.head_without_cookies, response.body))

    def _is_for_replay(self, asked: Asked, url: str) -> bool:
        """What a script gets for credentials may be a token, and an archive is made to be handed on."""
        is_data = self._context.settings.scope.assets and asked.kind not in _STATIC and asked.method == "GET"
        return is_data and not (self._is_signed(url) and self._context.client.access.names(url))

    def _is_near(self, url: str) -> bool:
        return domain_of(host_of(url)) == domain_of(self._host)

    def _is_new_gap(self, asked: Asked, url: str) -> bool:
        if asked.kind not in ("Script", *_DATA):
            return False
        place = url.partition("?")[0][:200]
        if place not in self.browsing.missed:
            self.browsing.missed.append(place)
        return place not in self._known_gaps

    def _note_denial(self, asked: Asked, url: str, words: str) -> None:
        if self._is_near(url) and self._is_new_gap(asked, url):
            self.denial = self.denial or f"it {words} {url.partition('?')[0][:200]}"

    def _note_fault(self, asked: Asked, url: str, failure: Failure) -> None:
        self._note_hindrance(asked, url, failure.text)
        is_near = self._is_near(url) and failure.kind != FailureKind.TIMEOUT
        if self._is_new_gap(asked, url) and (not self.fault or is_near > self.is_fault_near):
            self.fault = Failure(failure.kind, f"browser: the page needs {url.partition('?')[0][:200]}: {failure.text}")
            self.is_fault_near = is_near

    async def _answer(self, asked: Asked, url: str) -> Answer:
        key = url, self._is_signed(url)
        is_static = asked.kind in _STATIC and asked.method == "GET"
        request = self._as_sent(asked, url) if is_static else {}
        if is_static and (cached := self._cache.get(key, request)):
            self.last_news = time.monotonic()
            if cached.status == 404:
                self._note_denial(asked, url, "gets HTTP 404 for")
            return cached
        self._check(asked, url)
        response = await self._download(asked, url)
        self._keep(asked, url, response)
        answer = Answer.of(response, self._context.settings.requests.content_limit)
        if self._context.client.access.names(url):
            answer = answer.with_confined_cookies(url)
        if is_static and answer.status in (200, 301, 308, 404) and not self.browsing.turned_away:
            # So that the tab mostly does not even ask again. But it cannot tell variants by what the slot adds.
            keep = "no-store" if varies_by(answer) else "max-age=86400"
            answer = answer.with_header("cache-control", keep, without=("set-cookie", "pragma"))
            self._cache.put(key, request, answer)
        return answer

    async def answer(self, asked: Asked) -> Answer | None:
        """None refuses it."""
        try:
            url = normalize(asked.url)
        except ValueError:
            return None
        if self._context.settings.scope.assets and asked.kind in (*_STATIC, *_SHOWN):
            self.browsing.assets.append(url)
        if asked.kind in _SHOWN or (asked.kind == "Other" and asked.headers.get("Accept", "").startswith("image/")):
            return None
        try:
            return await self._answer(asked, url)
        except FetchError as error:
            self._note_fault(asked, url, error.failure)
        except (_RefusalError, RefusedError, ValueError) as reason:
            if asked.kind in ("Script", *_DATA):
                self.refusal = self.refusal or f"it may not load {url.partition('?')[0][:200]}: {reason}"
        return None

    def leads_to(self, url: str) -> None:
        """The page tries to go elsewhere, which counts as a link."""
        with suppress(ValueError):
            if normalize(url) and len(self.browsing.led_to) < 10 and url not in self.browsing.led_to:
                self.browsing.led_to.append(url)
