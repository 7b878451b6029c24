"""Turns one try, as the fetch journalled it, into a row of the round's parse table."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import IO

import ada_url
from msgspec import to_builtins
from msgspec.structs import replace

from crawltune.fetch.robots import product_token
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.parsed import Note, ParsedPage
from crawltune.parse import listings
from crawltune.parse.compression import decompress
from crawltune.parse.document import Document
from crawltune.parse.html import refresh_target
from crawltune.parse.parsers import Parsers
from crawltune.parse.reading import HTML_TYPES, body_limit, media_type, robots_directives
from crawltune.policy.opic import cash_to_pass
from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.policy.transitions import is_unchanged
from crawltune.settings import Settings
from crawltune.storage import warc
from crawltune.urls.normalize import normalize
from crawltune.urls.outlinks import MAX_SLOW_LINKS, LinkResolver

_VALIDATOR = re.compile(r"[ -~]{1,1024}")  # it goes back into a header
_CANONICAL = re.compile(r"""<([^<>]*)>[^,<]*;\s*rel\s*=\s*"?canonical""", re.IGNORECASE)


def _add_note(page: ParsedPage, note: Note) -> None:
    page.notes = page.notes or []
    page.notes.append(json.dumps(to_builtins(note)))


def _validator(value: str) -> str | None:
    return value if _VALIDATOR.fullmatch(value) else None


def _unread(attempt: Attempt, warc_file: str) -> ParsedPage:
    return ParsedPage(
        url=attempt.url,
        host=attempt.host,
        seed=attempt.seed,
        hops=attempt.hops,
        refetch=attempt.refetch,
        outcome=attempt.outcome,
        time=attempt.time,
        http_status=attempt.http_status,
        error=attempt.error,
        failure_kind=attempt.failure_kind,
        truncated=attempt.truncated,
        not_before=attempt.not_before,
        sitemap=attempt.sitemap,
        warc_file=warc_file,
        warc_offset=attempt.warc_offset,
    )


class PageReader:
    def __init__(self, settings: Settings, resolver: LinkResolver, parsers: Parsers) -> None:
        self._settings = settings
        self._resolver = resolver
        self._parsers = parsers
        self._agent = product_token(settings.politeness.agent_name)
        longest = settings.scope.max_anchor_length
        self._tidy = lru_cache(4096)(lambda anchor: " ".join(anchor.split())[:longest])  # menus repeat their anchors

    def _read_redirect(self, page: ParsedPage, attempt: Attempt) -> None:
        location = attempt.location or ""
        redirects = (attempt.redirects or 0) + 1
        try:
            # A seed's own redirect, such as to www., takes the crawl's scope along.
            target = self._resolver.resolve(page.url, location, anywhere=page.seed, filtered=not page.sitemap)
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
            _add_note(page, Note(target, page.sitemap, redirects))

    def _resolved(self, base: str, href: str, *, filtered: bool = True) -> str | None:
        if self._resolver.slow_links >= MAX_SLOW_LINKS:
            return None
        try:
            return self._resolver.resolve(base, href, filtered=filtered)
        except ValueError:
            return None

    def _note_sitemaps(self, page: ParsedPage, base: str, hrefs: list[str], *, filtered: bool) -> None:
        for href in hrefs if self._settings.scope.sitemaps else ():
            if url := self._resolved(base, href, filtered=filtered):
                _add_note(page, Note(url, sitemap=1))

    def _listed_links(self, page: ParsedPage, listing: listings.Listing) -> dict[str, str]:
        """Filters say which pages are wanted, so an index's sitemaps pass them by."""
        level = page.sitemap = page.sitemap or 1
        links: dict[str, str] = {}
        if listing.is_index and level >= listings.MAX_NESTING:
            page.error = f"not followed: sitemaps nest at most {listings.MAX_NESTING} deep"
            return links
        for entry in listing.entries:
            url = self._resolved(page.url, entry.href, filtered=not listing.is_index)
            if url and url != page.url and url not in links:
                links[url] = entry.title
                if listing.is_index or entry.modified is not None:
                    _add_note(page, Note(url, level + 1 if listing.is_index else None, modified=entry.modified))
        return links

    def _links(self, page: ParsedPage, document: Document, headers: dict[str, str], follows: bool) -> dict[str, str]:
        page.sitemap = None
        base = page.url
        if document.base:
            with suppress(ValueError):
                base = normalize(ada_url.join_url(base, document.base))
        if "refresh" in headers and (href := refresh_target(headers["refresh"])):
            document.links.append((href, ""))
        in_header = _CANONICAL.search(headers["link"]) if "link" in headers else None
        if href := in_header[1] if in_header else document.canonical:
            document.links.append((href, ""))
            with suppress(ValueError):
                canonical = self._resolver.resolve(base, href, anywhere=True, filtered=False)
                page.canonical = None if canonical == page.url else canonical
        if not follows:
            return {}
        links = self._resolver.outlinks(page.url, base, document.links, self._settings.scope.max_outlinks)
        self._note_sitemaps(page, base, document.feeds[:100], filtered=True)
        return links

    def _with_content(self, page: ParsedPage, attempt: Attempt, head: bytes, sent: bytes, digest: str) -> ParsedPage:
        lines = list(warc.header_lines(head))
        headers = dict(lines)
        body, cut = decompress(sent, headers.get("content-encoding", ""), body_limit(self._settings, page.sitemap))
        content_type = headers.get("content-type", "")
        is_sitemap = bool(page.sitemap) or "sitemap" in page.url.rpartition("/")[2].lower()
        page.content_type = media_type(content_type, body)
        document = self._parsers.document(body, content_type, page.content_type, is_sitemap)
        directives = robots_directives(
            document, [value for name, value in lines if name == "x-robots-tag"], self._agent
        )
        if document.listing:
            links = self._listed_links(page, document.listing)
        else:
            links = self._links(page, document, headers, "nofollow" not in directives)
        if self._parsers.has_fields and page.content_type in HTML_TYPES:
            page.fields, failure = self._parsers.fields(body, content_type)
            page.error = failure or page.error
        page.title = document.title
        page.text = document.text
        page.encoding = document.encoding
        page.language = document.language
        page.noindex = "noindex" in directives
        page.truncated |= cut or document.is_cut
        page.signature = digest if body == sent else warc.digest(body)
        page.etag = _validator(headers.get("etag", ""))
        page.last_modified = _validator(headers.get("last-modified", ""))
        page.outlinks = list(links)
        page.anchors = list(map(self._tidy, links.values()))
        page.cash_passed = cash_to_pass(attempt.cash, len(links), is_unchanged(attempt.old_signature, page.signature))
        return page

    def _with_response(self, page: ParsedPage, attempt: Attempt, file: IO[bytes]) -> ParsedPage:
        file.seek(attempt.warc_offset or 0)
        if not (response := warc.split_response(file.read(attempt.warc_length or 0))):
            return replace(page, outcome=Outcome.RETRY, error=f"its response is damaged in {page.warc_file}")
        try:
            return self._with_content(copy(page), attempt, *response)
        except Exception as error:  # whatever a page does to a parser, it costs only that page
            reason = f"cannot be parsed: {error!s:.200}".encode(errors="replace").decode()
            # An earlier copy is better than this one, so it stays and the page is asked for again.
            return replace(page, error=reason, outcome=Outcome.RETRY if page.refetch else page.outcome)

    def read(self, attempt: Attempt, warc_file: str, file: IO[bytes]) -> ParsedPage:
        self._resolver.slow_links = 0
        page = _unread(attempt, warc_file)
        if attempt.outcome == Outcome.REDIRECT:
            self._read_redirect(page, attempt)
        elif attempt.outcome == Outcome.SUCCESS:
            page = self._with_response(page, attempt, file)
        if self._resolver.slow_links and not page.error:
            page.error = "links were dropped: a rule's pattern takes too long on them"
        if attempt.sitemaps:
            self._note_sitemaps(page, page.url, attempt.sitemaps, filtered=False)
        return page
