"""For the link check: where a page leads beyond its outlinks, and which of all its links may act."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import ada_url

from crawltune.model.parsed import ParsedPage
from crawltune.parse.extract.embedded import embedded_and_controls
from crawltune.parse.pipeline import Parsed, Pipeline
from crawltune.parse.reading import HTML_TYPES
from crawltune.urls.actions import link_acts, names_action
from crawltune.urls.normalize import normalize
from crawltune.urls.outlinks import LinkResolver

MOST_OTHERS = 10_000  # of one page
_LONGEST_URL = 8192


class OtherLinks:
    def __init__(self, resolver: LinkResolver, pipeline: Pipeline, tidy: Callable[[str], str]) -> None:
        self._resolver = resolver
        self._pipeline = pipeline
        self._tidy = tidy
        # A site's pages share most of their links.
        self._link_acts = lru_cache(4096)(link_acts)
        self._names_action = lru_cache(4096)(names_action)

    def _url(self, page: ParsedPage, base: str, href: str, taken: set[str]) -> str | None:
        """As the crawl has taken it, or else with all its parameters, as a browser would ask for it."""
        for url in taken.intersection(self._resolver.outlinks(page.url, base, [(href, "")], -1)):
            return url
        try:
            url = normalize(ada_url.join_url(base, href))
        except ValueError:
            return None
        return url if url != page.url and len(url) <= _LONGEST_URL else None

    def note(self, page: ParsedPage, base: str, parsed: Parsed, outlinks: dict[str, str]) -> None:
        document, response = parsed.document, parsed.response
        is_html = response.media_type in HTML_TYPES
        files, controls = self._pipeline.guarded(embedded_and_controls, response) if is_html else ({}, [])
        named = [(href, "") for href in (*document.feeds, *document.translations)]
        taken = {*outlinks, *(page.assets or ())}
        noted = len(self._resolver.left_out)
        url_of = lru_cache(None)(lambda href: self._url(page, base, href, taken))
        found: dict[str, str] = {}
        acting = set[str]()
        for href, text in (*document.links, *document.nofollow):
            if url := url_of(href):
                found[url] = found.get(url) or text
                acting.update([url] if self._link_acts(url, text) else ())
        for href, labels, is_button in controls:
            if (url := url_of(href)) and (is_button or any(self._link_acts(url, label) for label in labels)):
                acting.add(url)
        for href, text in (*files.items(), *named):
            if url := url_of(href):
                found[url] = found.get(url) or text
                acting.update([url] if self._names_action(url) else ())
        acting.update(url for url in taken - found.keys() if self._names_action(url))  # as scripts have led there
        del self._resolver.left_out[noted:]  # an image was never meant to be a page
        others = [url for url in found if url not in taken]
        for url in others[MOST_OTHERS:]:
            self._resolver.leave_out(url, f"not checked: its page has over {MOST_OTHERS:,} such links")
        page.other_links = others[:MOST_OTHERS]
        page.other_anchors = [self._tidy(found[url]) for url in page.other_links]
        page.acting_links = sorted(acting) or None
