"""Loads one page at a time, and waits for it to settle.

It speaks the DevTools protocol, since Playwright's own routes are not told of a redirect's next request.
"""

from __future__ import annotations

import asyncio
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from playwright.async_api import BrowserContext, CDPSession, Error, Page

from crawltune.config.table import Rendering
from crawltune.errors import CrawlError
from crawltune.fetch.browser import expansion
from crawltune.fetch.browser.expansion import LAST_LOOK, PATIENCE, Expanded, Expansion
from crawltune.fetch.browser.messages import Answer, Asked, Shown, TabError
from crawltune.model.values import Json
from crawltune.urls.normalize import origin_of

_UNSEEN = 1.0  # seconds after which a request counts as over, if the browser does not say so
_AWAITED = ("Script", "Stylesheet", "XHR", "Fetch")


class Gate(expansion.Gate, Protocol):
    """Whoever decides what a page gets."""

    keeps_cookies: bool

    def begin_expansion(self) -> None: ...

    async def answer(self, asked: Asked) -> Answer | None: ...

    def leads_to(self, url: str) -> None: ...


@dataclass
class _Load:
    """One page's traffic."""

    document: Answer | None  # until it is handed over
    gate: Gate
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    expected: dict[str, float] = field(default_factory=dict)  # requests that the page has made, and until when
    requests: int = 0
    expansion: Expansion | None = None
    error: BaseException | None = None  # of this machine or of the crawler, and not of the page

    @property
    def is_busy(self) -> bool:
        return bool(self.tasks) or any(until > time.monotonic() for until in self.expected.values())


def _asked(event: Json) -> Asked:
    request = event["request"]
    data = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    return Asked(request["url"], event["resourceType"], request["method"], request["headers"], data)


class Tab:
    def __init__(self, page: Page, session: CDPSession, frame: str) -> None:
        self._page = page
        self._session = session
        self._frame = frame
        self._load: _Load | None = None
        self._lost = asyncio.Event()
        self._is_spoiled = False
        self._url = ""
        self.host = ""
        self.pages = 0
        page.on("crash", lambda _: self._lost.set())
        page.on("close", lambda _: self._lost.set())
        session.on("Fetch.requestPaused", self._on_paused)
        session.on("Network.requestWillBeSent", self._on_sent)
        session.on("Network.loadingFinished", self._on_over)
        session.on("Network.loadingFailed", self._on_over)

    @classmethod
    async def open(cls, context: BrowserContext) -> Tab:
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        tree = await session.send("Page.getFrameTree")
        await session.send("Fetch.enable")
        await session.send("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
        return cls(page, session, tree["frameTree"]["frame"]["id"])

    @property
    def is_usable(self) -> bool:
        return not (self._lost.is_set() or self._is_spoiled)

    def _on_sent(self, event: Json) -> None:
        """This comes in order with the answers of the page's scripts, which a paused request does not."""
        if self._load and event.get("type") in _AWAITED:
            self._load.requests += 1
            self._load.expected[event["requestId"]] = time.monotonic() + _UNSEEN

    def _on_over(self, event: Json) -> None:
        if self._load:
            self._load.expected.pop(event["requestId"], None)

    def _on_paused(self, event: Json) -> None:
        if load := self._load:  # otherwise it stays paused, and goes with its page
            load.tasks.add(task := asyncio.create_task(self._serve(load, event)))
            task.add_done_callback(load.tasks.discard)

    async def _reply(self, request: str, answer: Answer | None) -> None:
        if answer:
            headers = [{"name": name, "value": value} for name, value in answer.headers]
            reply = {"responseCode": answer.status, "responsePhrase": "-", "responseHeaders": headers}
            with suppress(Error):  # it refuses a head that is not valid
                body = b64encode(answer.body).decode()
                await self._session.send("Fetch.fulfillRequest", reply | {"requestId": request, "body": body})
                return
        with suppress(Error):  # the page no longer waits for it
            await self._session.send("Fetch.failRequest", {"requestId": request, "errorReason": "Aborted"})

    async def _serve(self, load: _Load, event: Json) -> None:
        answer = None
        if event["resourceType"] != "Document" or event["frameId"] != self._frame:
            try:
                answer = None if load.document else await load.gate.answer(_asked(event))  # or it is the last page's
            except Exception as error:
                load.error = error
            if answer and load.expansion:
                with suppress(Error, TabError):
                    await load.expansion.note()
        elif load.document:
            answer, load.document = load.document, None
        elif event["request"]["method"] == "GET" and not load.expansion:
            load.gate.leads_to(event["request"]["url"] + event["request"].get("urlFragment", ""))
        if event.get("networkId") in load.expected:
            load.expected[event["networkId"]] = time.monotonic() + _UNSEEN
        await self._reply(event["requestId"], answer)

    async def _call(self, function: str, *arguments: object) -> Any:
        return await self._evaluate(f"__crawltune.{function}(...{json.dumps(arguments)})", *arguments[:1])

    async def _evaluate(self, expression: str, selector: object = "") -> Any:
        options = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        reply = await self._session.send("Runtime.evaluate", options)
        if details := reply.get("exceptionDetails"):
            text = details.get("exception", {}).get("description", "").partition("\n")[0]
            if "is not a valid selector" in text:
                raise CrawlError(f"render.selector is not a valid CSS selector: {selector}")
            raise TabError("the browser cannot show it")
        return reply["result"].get("value")

    async def _settle(self, load: _Load, selector: str, longest: int) -> Json:
        while True:
            while load.is_busy:
                await asyncio.sleep(0.005)
            before = load.requests
            is_patient = time.monotonic() - load.gate.last_news < PATIENCE
            state: Json | None = await self._call("look", selector, is_patient, longest)
            if state and not (is_patient and load.requests > before) and not load.is_busy:
                return state

    async def _read(self, load: _Load, url: str, rendering: Rendering, longest: int) -> Shown:
        with suppress(TimeoutError):
            async with asyncio.timeout(rendering.timeout):
                if reason := (await self._session.send("Page.navigate", {"url": url})).get("errorText"):
                    raise TabError(f"the browser cannot show it ({reason})")
                load.gate.last_news = time.monotonic()
                state = await self._settle(load, rendering.selector, longest)
                return Shown(str(state["html"]), str(state["url"]), str(state["cookies"]), is_settled=True)
        try:
            async with asyncio.timeout(LAST_LOOK):
                state = await self._call("take", longest)
        except TimeoutError:
            raise TabError("its script hangs (render.timeout)") from None
        return Shown(str(state["html"]), str(state["url"]), str(state["cookies"]), is_settled=False)

    async def _read_all(self, load: _Load, url: str, rendering: Rendering, longest: int) -> Shown:
        shown = await self._read(load, url, rendering, longest)
        if not (shown.is_settled and rendering.expand_steps):
            return shown
        load.gate.begin_expansion()
        load.expansion = Expansion(self._evaluate, load, load.gate, rendering)
        try:
            more = await load.expansion.run(longest)
        except (TimeoutError, TabError):
            self._is_spoiled = True
            more = Expanded(
                cut="it hung or broke when it was scrolled or pressed (render.expand.steps=0 spares it that)"
            )
        return shown._replace(html=more.html or shown.html, has_grown=bool(more.html), cut=more.cut)

    async def show(
        self, url: str, document: Answer, cookies: Sequence[Json], gate: Gate, rendering: Rendering, longest: int
    ) -> Shown:
        """Raises TabError, after which the tab is of no more use."""
        self.pages += 1
        await asyncio.wait_for(self._wake(url), rendering.timeout + LAST_LOOK)
        load = self._load = _Load(document, gate)
        if not gate.keeps_cookies:
            await self._forget_cookies(url)
        for cookie in cookies:
            with suppress(Error):  # it refuses some that a server may set
                await self._session.send("Network.setCookie", cookie)
        reading = asyncio.create_task(self._read_all(load, url, rendering, longest))
        losing = asyncio.create_task(self._lost.wait())
        try:
            await asyncio.wait([reading, losing], return_when=asyncio.FIRST_COMPLETED)
            if load.error:
                raise load.error
            if not reading.done() or isinstance(reading.exception(), Error):
                raise TabError("it crashed, or took more than render.memory")
            return reading.result()
        except TabError:
            self._lost.set()
            raise
        finally:
            self._load = None
            for task in (tasks := [reading, losing, *load.tasks]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _forget_cookies(self, url: str) -> None:
        """Those that earlier pages have left for this one's scripts. Other tabs share the jar, so it is not emptied."""
        for cookie in (await self._session.send("Network.getCookies", {"urls": [url]}))["cookies"]:
            await self._session.send("Network.deleteCookies", {key: cookie[key] for key in ("name", "domain", "path")})

    async def rest(self) -> None:
        """Stops the page's scripts, which takes half the time of leaving it."""
        # Its timers would wake with the tab, and their requests pass for the next page's.
        await self._session.send("Runtime.evaluate", {"expression": "__crawltune.stop()"})
        await self._session.send("Emulation.setScriptExecutionDisabled", {"value": True})

    async def _wake(self, url: str) -> None:
        """Another `#/` route would not load the page afresh, and another site must not hear from this one."""
        last, self._url = self._url, url
        if last and (origin_of(last) != origin_of(url) or "#" in url):
            async with self._page.expect_event("framenavigated", lambda frame: frame.url == "about:blank"):
                await self._session.send("Page.navigate", {"url": "about:blank"})
        if last:
            await self._session.send("Emulation.setScriptExecutionDisabled", {"value": False})

    async def close(self) -> None:
        await self._page.close()
