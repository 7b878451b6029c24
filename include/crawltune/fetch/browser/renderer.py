"""Decides whether one host's pages need the browser, and what its result is worth."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import SelectolaxError

from crawltune.fetch.browser.gate import Gate
from crawltune.fetch.browser.kept import KeptBrowser
from crawltune.fetch.browser.messages import Answer, Shown, TabError
from crawltune.fetch.context import FetchContext
from crawltune.fetch.entries import Browsing, Queued, Result
from crawltune.fetch.login import Login
from crawltune.fetch.politeness.slot import HostSlot, HostSlots
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.values import Json
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.extract.growth import offers_more
from crawltune.parse.extract.shells import LITTLE_TEXT, has_script, looks_empty
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.html import parse_html
from crawltune.parse.reading import HTML_TYPES, media_type, within_tag_limit
from crawltune.policy.rendering import Experience, has_gained, has_lost
from crawltune.storage.archive.attempts import missed_by
from crawltune.storage.archive.texts import StoredResponse
from crawltune.storage.archive.warc import Capture
from crawltune.urls.normalize import normalize, origin_of
from crawltune.urls.routes import without_route

if TYPE_CHECKING:
    from crawltune.fetch.browser.tab import Tab

LONGEST = 16 << 20  # characters of a rendered page, if http.content.limit allows more
_NEXT_TO_NO_TEXT = 30
_REST = "rest"  # among what a page has missed: it never settled
_END = "end"  # likewise: it may have had more
_LOOKED_AT = 2 << 20  # bytes, for decisions that hold up the task's other hosts


class _Words(NamedTuple):
    text: str
    links: set[str]

    @classmethod
    def of(cls, utf8: bytes) -> _Words:
        document = parse_html(within_tag_limit(utf8[:_LOOKED_AT]))
        return cls(document.text or "", {href for href, _ in document.links})


def _html(body: bytes, content_type: str) -> bytes | None:
    is_html = media_type(content_type, body) in HTML_TYPES
    return to_utf8(body[:_LOOKED_AT], content_type)[0] if is_html else None


def _lacks(html: bytes, selector: str) -> bool:
    try:
        return bool(selector) and not plain_tree(html).css_first(selector)
    except SelectolaxError:  # the browser knows more selectors, and judges this one
        return True


def _missed(shown: Shown) -> list[str]:
    return [_REST] * (not shown.is_settled) + [_END] * bool(shown.cut)


class Renderer:
    def __init__(
        self, slot: HostSlot, slots: HostSlots, context: FetchContext, login: Login | None, browser: KeptBrowser
    ) -> None:
        self._browser = browser
        self._slot = slot
        self._slots = slots
        self._context = context
        self._login = login
        self._rendering = context.settings.rendering
        self._is_always = self._rendering.mode == "always"
        self._limit = context.settings.requests.content_limit
        self._experience = Experience(slot.host.renders)

    def wants_again(self, stored: Capture) -> bool:
        """Whether a stored page is rendered even if its HTML has not changed."""
        if stored.rendered is not None:
            return True
        try:
            response = StoredResponse.of(stored, _LOOKED_AT)
        except ValueError:
            return False
        html = _html(response.body, dict(response.headers).get("content-type", ""))
        return html is not None and (self._is_always or looks_empty(html) or self._offers_more(html))

    def _offers_more(self, html: bytes) -> bool:
        return bool(self._rendering.expand_steps) and has_script(html) and offers_more(html)

    def _seems_unfinished(self, html: bytes, is_empty: bool) -> bool:
        return is_empty or _lacks(html, self._rendering.selector) or self._offers_more(html)

    def _cookies(self, url: str) -> list[Json]:
        """Only those that scripts may read. The slot sends the others."""
        return [
            {"url": origin_of(url), "name": each.name, "path": each.path, "value": each.value, "secure": each.secure}
            for each in self._slot.cookies.for_scripts(url)
        ]

    def _take_cookies(self, url: str, shown: Shown) -> None:
        """Those that its script has set."""
        known = self._slot.cookies.header(url).split("; ")
        for cookie in (each for each in shown.cookies.split("; ") if each not in known):
            self._slot.cookies.take(url, f"{cookie}; path=/")

    async def _show(self, url: str, document: Answer, gaps: list[str]) -> tuple[Shown, Gate]:
        browser = await self._browser.chromium()
        longest = min(self._limit, LONGEST) if self._limit >= 0 else LONGEST

        async def show(tab: Tab) -> tuple[Shown, Gate]:
            gate = Gate(without_route(url), self._slots, self._context, self._login, browser.cache, gaps)
            return await tab.show(url, document, self._cookies(url), gate, self._rendering, longest), gate

        return await browser.in_tab(self._slot.host.host, show)

    def _is_wanted(self, url: str, html: bytes, is_empty: bool, stored: Capture | None) -> bool:
        if self._is_always or "#" in url:
            return True
        if not has_script(html):
            return False
        if stored and stored.rendered is not None:
            return True
        is_empty = self._seems_unfinished(html, is_empty)
        is_bare = is_empty and len(_Words.of(html).text) < LITTLE_TEXT
        return self._experience.wants_browser(url, looks_empty=is_empty, is_bare=is_bare)

    def _shortfall(
        self, entry: Queued, shown: Shown, gate: Gate, is_empty: bool, stored: Capture | None
    ) -> Failure | None:
        """A page whose data did not come is asked for again, and replaces a copy only once that has lasted."""
        rendered = shown.html.encode()
        if not (stored and stored.rendered is not None):
            is_worth_a_try = entry.tries < self._context.schedule.tries and gate.is_fault_near
            return gate.fault if is_worth_a_try or looks_empty(rendered) else None
        is_newly_short = bool(set(_missed(shown)) - set(missed_by(stored)))
        is_hindered = is_empty or gate.is_fault_near or gate.denial or is_newly_short
        if not (is_hindered or gate.fault):
            return None
        old, new = (_Words.of(each).text for each in (stored.rendered, rendered))
        if not (has_lost(old, new) if is_hindered else 2 * len(new) < len(old)):
            return None
        if gate.fault:
            return gate.fault
        # What the site itself answers may be meant. A run that failed in this way before shows that it has lasted.
        otherwise = "it stays empty" if shown.is_settled else "it did not settle"
        reason = gate.denial or shown.cut or gate.refusal or otherwise
        failure = Failure.of(FailureKind.BROWSER, f"the stored page is kept, since {reason}")
        return None if entry.failed_runs and not is_empty else failure

    def _note(self, shown: Shown, gate: Gate, rendered: bytes) -> str | None:
        """What the user should know of a page that is kept all the same."""
        if looks_empty(rendered) and (reason := gate.denial or gate.refusal):
            return f"browser: the page stays empty, since {reason}"
        if shown.cut:
            return f"browser: the page may have more than was stored, since {shown.cut}"
        if not shown.is_settled:
            waited_for = "show render.selector" if self._rendering.selector else "settle"
            return f"browser: the page did not {waited_for} within render.timeout, and was taken as it was"
        if looks_empty(rendered) and len(_Words.of(rendered).text) < _NEXT_TO_NO_TEXT and not gate.browsing.led_to:
            return "browser: the page stays empty. If its content comes late, name that in render.selector"
        return None

    async def finish(self, entry: Queued, result: Result, stored: Capture | None) -> None:
        """Renders the page of a good response if it needs that, and puts what came of it into the result."""
        response = result.response
        assert response
        content_type = response.header(b"content-type")
        html = _html(response.plain(_LOOKED_AT), content_type)
        if html is None or not self._is_wanted(entry.url, html, is_empty := looks_empty(html), stored):
            return
        gaps = missed_by(stored) if stored else []
        start = time.monotonic()
        try:
            document = Answer.of(response, self._limit)._replace(status=200)
            if self._context.client.access.names(entry.url):
                document = document.with_confined_cookies(entry.url)
            kind = f"{media_type(content_type, document.body)}; charset={to_utf8(document.body, content_type)[1]}"
            shown, gate = await self._show(entry.url, document.with_header("content-type", kind), gaps)
        except (TabError, ValueError) as error:
            result.browsing = Browsing(time.monotonic() - start)
            failure = Failure.of(FailureKind.BROWSER, f"the page was not rendered, since {error}")
            result.error = failure.text
            if is_empty or "#" in entry.url or (stored and stored.rendered is not None):
                result.outcome = Outcome.RETRY
                result.kind = failure.kind
            return
        browsing = result.browsing = gate.browsing
        browsing.seconds = time.monotonic() - start
        browsing.is_done = True
        browsing.missed += _missed(shown)
        rendered = shown.html.encode()
        gained = shown.has_grown or has_gained(*_Words.of(html), *_Words.of(rendered))
        if any(without_route(url) == without_route(entry.url) for url in browsing.led_to):
            self._take_cookies(without_route(entry.url), shown)
            browsing.reloads = bool(shown.cookies) and gate.keeps_cookies
        stays_empty = not gained and (is_empty or "#" in entry.url) and not browsing.led_to
        if shortfall := self._shortfall(entry, shown, gate, stays_empty, stored):
            result.outcome = Outcome.RETRY
            result.kind, result.error = shortfall
            return
        result.error = self._note(shown, gate, rendered)
        if shown.url.startswith(origin_of(entry.url) + "/") and normalize(shown.url) != without_route(entry.url):
            browsing.shown_url = normalize(shown.url)
        self._experience.learn(entry.url, looks_empty=self._seems_unfinished(html, is_empty), has_gained=gained)
        self._slot.host.renders = self._experience.dump()
        if gained or self._is_always or browsing.led_to or "#" in entry.url:
            response.rendered = rendered
