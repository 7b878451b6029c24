"""From the links as a page spells them to the URLs that the crawl takes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass

import ada_url

from crawltune.urls.domains import twin_of
from crawltune.urls.homes import Homes, lies_at, whole_site
from crawltune.urls.normalize import host_of, normalize, origin_of
from crawltune.urls.queries import without_visitor_ids
from crawltune.urls.rules import SlowRuleError, UrlRules

_Cache = dict[str, str]  # from a link as spelled to its stored form, or to nothing if it is rejected

MAX_SLOW_LINKS = 4  # a page gives no more new links after this many on which a rule timed out
MAX_LEFT_OUT = 10_000  # links of one page that are noted for the summary
CACHE_ENTRIES = 100_000
_CACHED_LENGTH = 300
_SPACE = "".join(map(chr, range(33)))
_PLAIN_PATH = re.compile(r"(/|(?:\.\./)*+)((?:[\w-][\w.-]*+/?)++)", re.ASCII)


def _join_plain(base: str, href: str) -> str | None:
    """Most links are plain paths on their own site, which need no parser and come out normalised. Else None."""
    root = base.index("/", 8)
    if "//" in href:
        site = base[base.index("/") if href[0] == "/" else 0 : root + 1]
        if not href.startswith(site):
            return None
        href = href[len(site) - 1 :]
    if not (plain := _PLAIN_PATH.fullmatch(href)):
        return None
    if (start := plain[1]) == "/":
        return base[:root] + href
    end = base.partition("?")[0].rindex("/")
    for _ in range(len(start) // 3):
        end = max(root, base.rindex("/", 0, end))
    return f"{base[:end]}/{plain[2]}"


@dataclass(frozen=True)
class _Wider:
    scope: Callable[[str], bool]
    also: str

    def __contains__(self, host: object) -> bool:
        return host == self.also or self.scope(str(host))


def base_of(url: str, declared: str | None) -> str:
    """From where a page's relative links start. `declared` is the address in its `base` element."""
    if declared:
        with suppress(ValueError):
            return normalize(ada_url.join_url(url, declared))
    return url


class LinkResolver:
    """Pages of one site share most of their links, so each distinct link is resolved and filtered once."""

    def __init__(self, rules: UrlRules, scope: Container[str] | None, homes: Homes = frozenset()) -> None:
        """`scope` holds the hosts that links may lead to; None means all. They may also lead into the `homes`."""
        self._homes = defaultdict[str, list[str]](list)
        for home in sorted(homes):
            self._homes[home[: home.index("/") + 1]].append(home)
        self._rules = rules
        self._scope = scope
        self._resolved: dict[str, dict[str, str]] = {}
        self._admitted: dict[str, str] = {}
        self._entries = 0
        self.slow_links = 0  # of the page at hand, which its reader resets
        self.left_out: list[str] = []  # a reason, a tab and a URL; its reader takes them

    def resolve(
        self, base: str, href: str, *, anywhere: bool = False, filtered: bool = True, is_seed: bool = False
    ) -> str:
        """The stored form of a link, or RejectedError, which is a ValueError as is a malformed link's."""
        return self._admit(ada_url.join_url(base, href), anywhere, filtered, is_seed=is_seed)

    def asset(self, base: str, href: str) -> str | None:
        try:
            absolute = ada_url.join_url(base, href)
        except ValueError:
            return None
        try:
            return self._rules.admit_asset(absolute)
        except ValueError as reason:
            self.leave_out(absolute, reason)
            return None

    def leave_out(self, url: str, reason: object) -> None:
        if len(self.left_out) < MAX_LEFT_OUT and url.startswith(("http://", "https://")):
            self.left_out.append(f"{reason}\t{url.partition('#')[0][:_CACHED_LENGTH]}")

    def _admit(
        self, absolute: str, anywhere: bool, filtered: bool = True, is_normal: bool = False, is_seed: bool = False
    ) -> str:
        try:
            url = self._rules.admit(absolute, filtered=filtered, is_normal=is_normal, is_seed=is_seed)
        except SlowRuleError:
            self.slow_links += 1
            raise
        if anywhere or self.is_in_scope(host := host_of(url)):
            return url
        if not self.is_in_scope(twin_of(host)):
            if homes := self._homes.get(whole_site(url)):
                if any(lies_at(url, home) for home in homes):
                    return url
                raise ValueError(f"outside {homes[0]}, to which a seed redirects (a seed on that host opens all of it)")
            raise ValueError("off the seeds' hosts (--scope, db.ignore.external.links)")
        # One site under two names would be crawled twice.
        return self._admit(url.replace(host, twin_of(host), 1), anywhere, filtered, is_normal=True)

    def is_in_scope(self, host: str) -> bool:
        return self._scope is None or host in self._scope

    def with_host(self, host: str) -> LinkResolver:
        return LinkResolver(self._rules, _Wider(self.is_in_scope, host), self._all_homes())

    def _all_homes(self) -> Homes:
        return frozenset(home for homes in self._homes.values() for home in homes)

    def is_confined(self, url: str) -> bool:
        """Whether links may lead only into a part of its host."""
        return whole_site(url) in self._homes and not self.is_in_scope(host_of(url))

    def with_home(self, home: str) -> LinkResolver:
        return LinkResolver(self._rules, self._scope, self._all_homes() | {home})

    def outlinks(self, page: str, base: str, links: Sequence[tuple[str, str]], limit: int) -> dict[str, str]:
        """Each distinct accepted target but the page itself, with its first anchor text. `base` is normalised."""
        if self._entries > CACHE_ENTRIES:
            self._resolved = {}
            self._entries = 0
        if len(self._admitted) > CACHE_ENTRIES:  # it fills more slowly, since a URL has many spellings
            self._admitted = {}
        # What a link means depends on the site if it starts with a slash, and otherwise on the folder, unless it
        # has no path at all.
        by_site = self._resolved.setdefault(origin_of(base), {})
        by_folder = self._resolved.setdefault(base[: base.partition("?")[0].rindex("/") + 1], {})
        by_page: dict[str, str] = {}
        self._entries += 1
        found: dict[str, str] = {}
        for href, anchor in links if self._rules.rewrite_name else without_visitor_ids(page, links):
            # Most links are spelled just as they were cached, but for a fragment.
            path = href.partition("#")[0] if "#" in href else href
            target = by_folder.get(path) or by_site.get(path)
            if target is None:
                if self.slow_links >= MAX_SLOW_LINKS:
                    continue
                target = self._look_up(base, href.strip(_SPACE).partition("#")[0], by_site, by_folder, by_page)
            if target and target != page and not found.get(target):
                if len(found) == limit and target not in found:
                    self.leave_out(target, "its page has too many links (db.max.outlinks.per.page)")
                    if len(self.left_out) == MAX_LEFT_OUT:
                        break
                else:
                    found[target] = anchor
        return found

    def _look_up(self, base: str, href: str, by_site: _Cache, by_folder: _Cache, by_page: _Cache) -> str:
        if href[:1] == "/" or href.startswith(("http://", "https://")):
            cache = by_site
        else:
            cache = by_folder if href[:1] not in "?" and ":" not in href else by_page
        target = cache.get(href)
        if target is None:
            target = self._target(base, href)
            if len(href) < _CACHED_LENGTH and href == href.rstrip(_SPACE):
                cache[href] = target
                self._entries += 1
        return target

    def _target(self, base: str, href: str) -> str:
        plain = _join_plain(base, href)
        try:
            absolute = plain or ada_url.join_url(base, href + "#")  # the mark keeps spaces before a fragment
        except ValueError:
            return ""
        target = self._admitted.get(absolute)
        if target is None:
            try:
                target = self._admit(absolute, anywhere=False, is_normal=bool(plain))
            except ValueError as reason:
                self.leave_out(absolute, reason)
                target = ""
            if len(absolute) < _CACHED_LENGTH:
                self._admitted[absolute] = target
        return target
