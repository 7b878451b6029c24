"""Keeps a worker's browser from one round of a run to the next, with the event loop that it belongs to."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import uvloop

from crawltune.config import Settings
from crawltune.fetch.browser.installed import find_browser
from crawltune.fetch.http.client import user_agent

if TYPE_CHECKING:
    from crawltune.fetch.browser.chromium import Chromium


class KeptBrowser:
    """Playwright is slow to import, so that waits until a page needs it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self._chromium: Chromium | None = None

    async def chromium(self) -> Chromium:
        if not self._chromium:
            path = find_browser(self._settings)  # before the import, since it tells what a cluster's worker lacks
            # In a thread, or the other hosts' answers would wait for it, and their hosts be taken for slow.
            module = await asyncio.to_thread(importlib.import_module, "crawltune.fetch.browser.chromium")
            self._chromium = self._chromium or module.Chromium(path, self._settings, user_agent(self._settings))
        return self._chromium

    def _cpu_seconds(self) -> float:
        return self._chromium.cpu_seconds() if self._chromium else 0.0

    def run(self, work: Coroutine[Any, Any, None]) -> float:
        before = self._cpu_seconds()
        self._runner.run(work)
        return max(0.0, self._cpu_seconds() - before)

    def close(self) -> None:
        with self._runner:
            if self._chromium:
                self._runner.run(self._chromium.close())


_kept: dict[float, KeptBrowser] = {}  # by the start of its run


def _close() -> None:
    while _kept:
        _kept.popitem()[1].close()


def with_browser(work: Callable[[KeptBrowser], Coroutine[Any, Any, None]], settings: Settings, run: float) -> float:
    """Returns the CPU seconds that the browser has taken for it."""
    if run not in _kept:
        _close()
        _kept[run] = KeptBrowser(settings)
    try:
        return _kept[run].run(work(_kept[run]))
    except BaseException:
        _close()
        raise
