"""Finds the next page of a listing while it is being fetched. Whatever is in doubt is left to the next round."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from crawltune.config import Settings
from crawltune.fetch.entries import NextPage, Queued
from crawltune.fetch.http.response import Response
from crawltune.fetch.politeness.robots import product_token
from crawltune.parse.extract.next_page import may_name_next, next_href
from crawltune.parse.pipeline import USUAL_BYTES, Pipeline
from crawltune.parse.reading import HTML_TYPES, response_of, robots_directives
from crawltune.parse.sandbox import SandboxError
from crawltune.storage.archive.warc import header_lines
from crawltune.urls.normalize import host_of
from crawltune.urls.outlinks import LinkResolver, base_of
from crawltune.urls.rules import UrlRules


class Chains:
    """`is_known` may block. The URLs that it chooses join `followed`."""

    def __init__(
        self,
        settings: Settings,
        rules: UrlRules,
        is_known: Callable[[str], bool],
        followed: set[str],
        *,
        is_retry: bool,
    ) -> None:
        self._settings = settings
        self._rules = rules
        self._is_known = is_known
        self._followed = followed
        self._pipeline = Pipeline(settings, sandbox_all=is_retry)
        self._resolvers: dict[str, LinkResolver] = {}

    def _link(self, entry: Queued, sent: Response) -> NextPage | None:
        """Only one that Parse will find too."""
        if len(body := sent.plain(USUAL_BYTES)) == USUAL_BYTES or not may_name_next(body):
            return None
        lines = list(header_lines(sent.head))
        if (response := response_of(entry.url, body, dict(lines))).media_type not in HTML_TYPES:
            return None
        document = self._pipeline.read(response).document
        if "nofollow" in robots_directives(document, lines, product_token(self._settings.politeness.agent_name)):
            return None
        if not (href := self._pipeline.on_markup(next_href, document.markup)):
            return None
        if entry.host not in self._resolvers:
            self._resolvers[entry.host] = LinkResolver(self._rules, {entry.host})
        resolver = self._resolvers[entry.host]
        base = base_of(entry.url, document.base)
        url = resolver.resolve(base, href)
        links = resolver.outlinks(entry.url, base, document.links, self._settings.scope.max_outlinks)
        return NextPage(url, entry.cash / len(links)) if url in links and host_of(url) == entry.host else None

    async def next_after(self, entry: Queued, response: Response) -> NextPage | None:
        """A new URL on the same host."""
        found = None
        with suppress(ValueError, SandboxError):
            found = self._link(entry, response)
        if not found or found.url in self._followed or await asyncio.to_thread(self._is_known, found.url):
            return None
        self._followed.add(found.url)
        return found

    def close(self) -> None:
        self._pipeline.close()
