"""One worker's Chromium, and the tabs in it. It ends when its worker does, since its pipes then close."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from typing import TypeVar

import psutil
from playwright.async_api import Browser, BrowserContext, Error, Playwright, async_playwright

from crawltune.config import Settings
from crawltune.config.headers import read_headers
from crawltune.errors import CrawlError
from crawltune.fetch.browser.cache import Cache
from crawltune.fetch.browser.messages import TabError
from crawltune.fetch.browser.tab import Tab

T = TypeVar("T")
PAGES_OF_TAB = 200  # then it is replaced, with whatever they have left in its process
START_SECONDS = 60
CLOSE_SECONDS = 5
# No name resolves, not even an address. So what the crawler does not answer for the browser reaches nothing.
_SHUT_OFF = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
# This list replaces Playwright's. The second line's features draw a window's bars, and the third's renew processes.
_UNUSED = (
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "OptimizationHints", "PaintHolding"),
    *("InitialWebUI", "WebUIReloadButton", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "LensOverlay", "AimEnabled"),
    *("SpareRendererForSitePerProcess", "RenderDocument", "ProactivelySwapBrowsingInstance", "BackForwardCache"),
)
LEAN = ("--disable-gpu", "--disable-software-rasterizer", f"--disable-features={','.join(_UNUSED)}")


def _environment() -> dict[str, str | float | bool]:
    """Chromium puts a socket into TMPDIR, and a YARN container's is too long a path for one."""
    is_long = len(os.environ.get("TMPDIR", "")) > 50
    return {name: value for name, value in os.environ.items() if name != "TMPDIR" or not is_long}


def _cause(error: Error) -> str:
    """Playwright's first line says only that the browser has closed. The reason is in its log."""
    fatal = re.findall(r"\[err\].*(?:FATAL[^\]]*\] |(?=error while loading))(.*)", error.message)
    cause = fatal[0] if fatal else error.message.partition("\n")[0]
    lacks_sandbox = os.geteuid() != 0 and "sandbox" in error.message.lower()
    return (
        f"{cause[:300].rstrip('.')}."
        + " Its sandbox needs user namespaces, or Debian's chromium-sandbox." * lacks_sandbox
    )


def _locale(settings: Settings) -> str | None:
    """Scripts choose their language by `navigator.language`, which should agree with the header."""
    languages = read_headers(settings.requests.headers).get("Accept-Language", "")
    first = re.match(r"(?i)[a-z]{2,3}(?:-[a-z]{4})?(?:-[a-z]{2})?\b", languages)
    return first[0] if first else None


class Chromium:
    """Starts when the first page needs it, and again after a crash."""

    def __init__(self, path: str, settings: Settings, user_agent: str) -> None:
        self._path = path
        self._settings = settings
        self._user_agent = user_agent
        self._places = asyncio.Semaphore(settings.rendering.tabs)
        self._starting = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._context: BrowserContext | None = None
        self._idle: list[Tab] = []
        self.cache = Cache()

    @property
    def _is_up(self) -> bool:
        return bool(self._browser and self._browser.is_connected())

    async def _start(self) -> BrowserContext:
        await self.close()
        try:
            self._playwright = await async_playwright().start()
            self._browser = await self._playwright.chromium.launch(
                executable_path=self._path,
                args=[*_SHUT_OFF, *LEAN],
                env=_environment(),
                ignore_default_args=["--disable-popup-blocking"],
                chromium_sandbox=os.geteuid() != 0,  # Chromium has none for root
                timeout=1000 * START_SECONDS,
            )
            context = await self._browser.new_context(
                user_agent=self._user_agent,
                locale=_locale(self._settings),
                service_workers="block",
                accept_downloads=False,
            )
            await context.add_init_script(files(__package__).joinpath("page.js").read_text())
        except Error as error:
            raise CrawlError(f"Cannot start {self._path} (render.browser): {_cause(error)}") from None
        return context

    async def _take_tab(self, host: str) -> Tab:
        """The host's last one if it is free, since its process has the site's scripts compiled."""
        async with self._starting:
            if not (self._context and self._is_up):
                self._context = await self._start()
        self._idle = [tab for tab in self._idle if tab.is_usable]
        if self._idle:
            tab = next((each for each in self._idle if each.host == host), self._idle[0])
            self._idle.remove(tab)
            return tab
        async with asyncio.timeout(START_SECONDS):
            return await Tab.open(self._context)

    async def _put_back(self, tab: Tab) -> None:
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                if tab.is_usable and tab.pages < PAGES_OF_TAB:
                    await tab.rest()
                    self._idle.append(tab)
                    return
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await tab.close()

    @asynccontextmanager
    async def _tab(self, host: str) -> AsyncIterator[Tab]:
        async with self._places:
            tab = await self._take_tab(host)
            tab.host = host
            watching = asyncio.create_task(self._watch_memory())
            try:
                yield tab
            finally:
                await self._put_back(tab)
                watching.cancel()

    async def in_tab(self, host: str, work: Callable[[Tab], Awaitable[T]]) -> T:
        """A page gets a second chance if it was the whole browser that failed, which may be another page's doing."""
        for is_last in (False, True):
            try:
                async with self._tab(host) as tab:
                    return await work(tab)
            except TabError:
                if is_last or self._is_up:
                    raise
            except (Error, TimeoutError):
                await self.close()
        raise TabError("the browser stopped answering")

    async def _watch_memory(self) -> None:
        """A limit on the script's heap would miss its buffers."""
        while True:
            await asyncio.sleep(0.5)
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    is_page = "--type=renderer" in " ".join(process.cmdline())
                    if is_page and process.memory_info().rss > self._settings.rendering.memory << 20:
                        process.kill()

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in psutil.Process().children(recursive=True) if self._browser else ():
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    async def close(self) -> None:
        playwright, self._playwright = self._playwright, None
        self._browser = self._context = None
        self._idle = []
        if playwright:
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await playwright.stop()
