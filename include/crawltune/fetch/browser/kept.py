"""Keeps a worker's browser from one round of a run to the next, with the event loop that it belongs to."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop

from crawltune.config import Settings
from crawltune.fetch.browser.chromium import Chromium
from crawltune.fetch.http.client import user_agent

_kept: dict[float, tuple[asyncio.Runner, Chromium]] = {}  # by the start of its run


def _close() -> None:
    while _kept:
        runner, browser = _kept.popitem()[1]
        with runner:
            runner.run(browser.close())


def with_browser(work: Callable[[Chromium], Coroutine[Any, Any, None]], settings: Settings, run: float) -> float:
    """Returns the CPU seconds that the browser has taken for it."""
    if run not in _kept:
        _close()
        _kept[run] = asyncio.Runner(loop_factory=uvloop.new_event_loop), Chromium(settings, user_agent(settings))
    runner, browser = _kept[run]
    before = browser.cpu_seconds()
    try:
        runner.run(work(browser))
    except BaseException:
        _close()
        raise
    return max(0.0, browser.cpu_seconds() - before)
