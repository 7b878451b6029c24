"""Which URLs a response leads to, and what it tells of them."""

from __future__ import annotations

import json
from contextlib import suppress

import ada_url
from msgspec import to_builtins

from crawltune.config import Settings
from crawltune.model.document import Document, Sitemap
from crawltune.model.fetching import Attempt
from crawltune.model.parsed import Note, ParsedPage
from crawltune.parse.extract.controls import controls_in
from crawltune.parse.formats import sitemaps
from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.urls.actions import ACTS, link_acts
from crawltune.urls.domains import twin_of
from crawltune.urls.homes import has_moved, home_of, whole_site
from crawltune.urls.normalize import host_of
from crawltune.urls.outlinks import CACHE_ENTRIES, MAX_SLOW_LINKS, LinkResolver
from crawltune.urls.routes import route_of, without_route

MAX_FEEDS = 100  # of one page
MAX_ASSETS = 10_000
_PAGE_SAYS_NOFOLLOW = "its page says nofollow (on a host of your own: parser.robots.meta.ignored)"


def add_note(page: ParsedPage, note: Note) -> None:
    page.notes = page.notes or []
    page.notes.append(json.dumps(to_builtins(note)))


class LinkReader:
    def __init__(self, settings: Settings, resolver: LinkResolver) -> None:
        self._scope = settings.scope
        self._resolver = resolver
        self._noted = set[str]()  # assets, which a site's pages mostly share

    def _resolved(self, base: str, href: str, *, anywhere: bool = False, filtered: bool = True) -> str | None:
        if self._resolver.slow_links >= MAX_SLOW_LINKS:
            return None
        try:
            return self._resolver.resolve(base, href, anywhere=anywhere, filtered=filtered)
        except ValueError as reason:
            self._resolver.leave_out(href, reason)
            return None

    def read_redirect(self, page: ParsedPage, attempt: Attempt) -> None:
        location = attempt.location or ""
        redirects = (attempt.redirects or 0) + 1
        if attempt.asset:
            page.redirect_to = self._resolver.asset(page.url, location) or location[:4096]
            self.note_assets(page, page.url, [location] if redirects <= MAX_REDIRECTS else [], redirects)
            return
        is_sitemap = bool(page.sitemap) and not attempt.feed
        try:
            target = self._resolver.resolve(
                page.url, location, anywhere=True, filtered=not is_sitemap, is_seed=page.seed
            )
            is_twin = host_of(target) == twin_of(page.host) and self._resolver.is_in_scope(page.host)
            # A seed may lead anywhere, and so may a sitemap, which often lies on a storage host.
            if not (page.seed or is_sitemap or is_twin):
                target = self._resolver.resolve(page.url, target)
        except ValueError as reason:
            page.redirect_to = location[:4096]
            page.error = f"redirect not followed: {reason}"
            return
        page.redirect_to = target
        if target == page.url:
            page.error = "redirect not followed: it leads to itself"
        elif redirects > MAX_REDIRECTS:
            page.error = f"redirect not followed: more than {MAX_REDIRECTS} in a row"
        else:
            page.outlinks, page.anchors = [target], [""]
            page.cash_passed = attempt.cash
            note = Note(target, page.sitemap, redirects, feed=attempt.feed or None, look_again=page.seed or None)
            note.in_scope = (is_twin and not is_sitemap) or None
            note.home = self._home(page, attempt, target) if page.seed else None
            add_note(page, note)

    def _home(self, page: ParsedPage, attempt: Attempt, target: str) -> str | None:
        """A site that has moved with its paths is opened as its old name was."""
        if whole_site(target) == whole_site(page.url):
            return home_of(target) if self._resolver.is_confined(page.url) else None
        is_new_name = not attempt.redirects and has_moved(page.url, target)
        return whole_site(target) if is_new_name or page.sitemap else home_of(target)

    def note_sitemaps(self, page: ParsedPage, hrefs: list[str]) -> None:
        """Those that robots.txt names. They may lie anywhere, but only pages within the scope are taken from them."""
        for href in hrefs if self._scope.sitemaps and self._resolver.is_in_scope(page.host) else ():
            if url := self._resolved(page.url, href, anywhere=True, filtered=False):
                add_note(page, Note(url, sitemap=1))

    def note_assets(self, page: ParsedPage, base: str, hrefs: list[str], redirects: int | None = None) -> None:
        """They are no outlinks, and so take none of the page's score."""
        found = dict.fromkeys(url for href in hrefs[:MAX_ASSETS] if (url := self._resolver.asset(base, href)))
        page.assets = [url for url in found if url != page.url]
        for url in page.assets:
            if url not in self._noted:
                add_note(page, Note(url, redirects=redirects, asset=True))
        self._noted = set() if len(self._noted) > CACHE_ENTRIES else self._noted
        self._noted.update(page.assets)

    def listed_links(self, page: ParsedPage, sitemap: Sitemap) -> dict[str, str]:
        """Filters say which pages are wanted, so an index's sitemaps pass them by."""
        level = page.sitemap = page.sitemap or 1
        links: dict[str, str] = {}
        is_index = sitemap.is_index
        if is_index and level >= sitemaps.MAX_NESTING:
            page.error = f"not followed: sitemaps nest at most {sitemaps.MAX_NESTING} deep"
            return links
        if len(sitemap.entries) >= sitemaps.MAX_URLS:
            page.error = f"only its first {sitemaps.MAX_URLS:,} URLs are read"
        for entry in sitemap.entries:
            url = self._resolved(page.url, entry.href, anywhere=is_index, filtered=not is_index)
            if url and url != page.url and url not in links:
                links[url] = entry.title
                if is_index or entry.modified is not None:
                    add_note(page, Note(url, level + 1 if is_index else None, modified=entry.modified))
        return links

    def _outlinks(self, page: ParsedPage, base: str, document: Document) -> dict[str, str]:
        """A seed most of whose links go to its `www.` twin shows that to be the site's name."""
        limit = self._scope.max_outlinks
        twin = twin_of(page.host)
        if page.seed and self._resolver.is_confined(page.url):  # this round's redirects may have led further
            wider = self._resolver.with_home(home_of(page.url))
            links = wider.outlinks(page.url, base, document.links, limit)
            self._resolver.left_out += wider.left_out
            return links
        if page.seed and not self._resolver.is_in_scope(twin):
            named = f"//{twin}"
            if named in base or any(named in href for href, _ in document.links):
                wider = self._resolver.with_host(twin)
                links = wider.outlinks(page.url, base, document.links, limit)
                hosts = list(map(host_of, links))
                if hosts.count(twin) > hosts.count(page.host):
                    add_note(page, Note(list(links)[hosts.index(twin)], in_scope=True))
                    self._resolver.left_out += wider.left_out
                    return links
        return self._resolver.outlinks(page.url, base, document.links, limit)

    def _add_routes(self, page: ParsedPage, base: str, routes: list[tuple[str, str]], links: dict[str, str]) -> None:
        for href, anchor in routes:
            if url := self._resolved(base, href):  # a command without --render drops the route, and must not
                url = without_route(url) + route_of(ada_url.join_url(base, href))
            if url and url != page.url and not 0 <= self._scope.max_outlinks <= len(links):
                links.setdefault(url, anchor)

    def _drop_actions(self, page: ParsedPage, base: str, markup: bytes, links: dict[str, str]) -> None:
        """A plain link vouches for its URL: a record's Delete button often has the address of the record's page."""
        buttons, plain = set[str](), set[str]()
        for href, labels, is_button in controls_in(markup) if markup else ():
            for url in links.keys() & self._resolver.outlinks(page.url, base, [(href, "")], -1):
                if is_button or any(link_acts(url, label) for label in labels):
                    buttons.add(url)
                elif labels:
                    plain.add(url)
        for url in [url for url in links if url not in plain and (url in buttons or link_acts(url, links[url]))]:
            self._resolver.leave_out(url, ACTS)
            del links[url]

    def links(
        self,
        page: ParsedPage,
        attempt: Attempt,
        document: Document,
        base: str,
        routes: list[tuple[str, str]],
        *,
        follows: bool,
    ) -> dict[str, str]:
        """`routes` are links whose fragments count."""
        page.sitemap = None
        if href := document.canonical:
            document.links.append((href, ""))
            with suppress(ValueError):
                canonical = self._resolver.resolve(base, href, anywhere=True, filtered=False)
                page.canonical = None if canonical == page.url else canonical
        if document.nofollow or not follows:
            barred = document.nofollow + ([] if follows else document.links)
            reason = "rel=nofollow (parser.obey.nofollow)" if follows else _PAGE_SAYS_NOFOLLOW
            for target in self._resolver.outlinks(page.url, base, barred, -1):
                self._resolver.leave_out(target, reason)
        if not follows:
            return {}
        if self._scope.hreflang:
            document.links += [(href, "") for href in document.translations]
        links = self._outlinks(page, base, document)
        self._add_routes(page, base, routes, links)
        if attempt.signed_in:
            self._drop_actions(page, base, document.markup, links)
        for href in document.feeds[:MAX_FEEDS] if self._scope.sitemaps else ():
            if url := self._resolved(base, href):
                add_note(page, Note(url, sitemap=1, feed=True))
        return links
