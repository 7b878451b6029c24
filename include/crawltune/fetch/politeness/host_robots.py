"""The robots.txt files of one host, one for each origin: when they are read, and which text holds."""

from __future__ import annotations

import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import ada_url
import msgspec

from crawltune.fetch.context import FetchContext
from crawltune.fetch.http.response import FetchError, Response
from crawltune.fetch.politeness.robots import MAX_BYTES, Robots, is_other_page, robots_text, sitemaps_in
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.model.values import CLOCK_SKEW, DAY
from crawltune.parse.decode.compression import decompress
from crawltune.policy.outcomes import MISSING, outcome_of
from crawltune.urls.normalize import normalize

ROBOTS_SECONDS = DAY  # RFC 9309, section 2.4
ROBOTS_REDIRECTS = 5  # section 2.3.1.2

Get = Callable[[str], Awaitable[Response]]


class RobotsText(msgspec.Struct, omit_defaults=True):
    text: str
    time: float
    doubted: float = 0.0  # since when the site has answered with something that is no robots.txt


async def _download(origin: str, get: Get) -> str | None:
    """None if the answer may be a firewall's or a notice, and says nothing of the site's rules."""
    url = f"{origin}/robots.txt"
    for _ in range(ROBOTS_REDIRECTS + 1):
        response = await get(url)
        outcome = outcome_of(response.status, bool(response.location))
        if failure := response.not_now(has_copy=False):
            raise FetchError(failure)
        if outcome == Outcome.RETRY:
            raise FetchError(Failure.of_status(response.status))
        try:
            if outcome == Outcome.SUCCESS:
                text = robots_text(decompress(response.body, response.header(b"content-encoding"), MAX_BYTES + 1)[0])
                return None if is_other_page(text) else text
        except ValueError as error:
            raise FetchError(Failure.of(FailureKind.PROTOCOL, str(error))) from None
        if outcome != Outcome.REDIRECT:
            break
        try:
            url = normalize(ada_url.join_url(url, response.location))
        except ValueError:
            break
    return "" if response.status in MISSING else None


class HostRobots:
    def __init__(self, host: Host, context: FetchContext) -> None:
        self._host = host
        self._context = context
        self._texts = msgspec.convert(json.loads(host.robots), dict[str, RobotsText])
        self._sitemaps: list[str] = []  # named by a robots.txt, and not yet journalled
        self.rules: dict[str, Robots] = {}
        self.errors: dict[str, Failure] = {}

    def take_sitemaps(self) -> list[str] | None:
        found = self._sitemaps
        self._sitemaps = []
        return found or None

    def _is_fresh(self, origin: str) -> bool:
        """A moved clock ages it too. What was read before an outage ended, or before --refetch, is read again."""
        if origin not in self._texts:
            return False
        read = self._texts[origin].time
        run = self._context.run
        if read < run.started and (self._host.outage or run.refetch is not None):
            return False
        moved = 0.0 if read >= run.started else max(0.0, run.clock - run.started)
        return read - CLOCK_SKEW <= time.time() < read + ROBOTS_SECONDS - moved

    @property
    def has_any(self) -> bool:
        return any(map(self._is_fresh, self._texts))

    def _keep(self, origin: str, text: str | None) -> None:
        """A site's rules hold until it gives others, or has given none for as long as an outage may last."""
        now = time.time()
        old = self._texts.get(origin, RobotsText("", now))
        doubted = old.doubted or now
        keeps = text is None and old.text and now - doubted < self._context.settings.failures.outage_grace
        self._texts[origin] = RobotsText(old.text, now, doubted) if keeps else RobotsText(text or "", now)

    async def load(self, origin: str, get: Get) -> bool:
        """Puts the origin's entry in `rules`, or raises FetchError. Returns whether that entry is new."""
        if not self._is_fresh(origin):
            self._keep(origin, await _download(origin, get))
            self._host.robots = json.dumps(msgspec.to_builtins(self._texts))
            self._host.errors_in_row = 0
            for href in sitemaps_in(self._texts[origin].text):
                with suppress(ValueError):
                    self._sitemaps.append(ada_url.join_url(origin, href))
        elif origin in self.rules:
            return False
        self.rules[origin] = Robots(self._texts[origin].text, self._context.settings.politeness.agent_name)
        return True
