"""Turns one attempt, as the fetch journalled it, into a row of the round's parse table."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from msgspec import to_builtins
from msgspec.structs import replace

from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.fetch.politeness.robots import product_token
from crawltune.model.document import Content, Document
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.host import Host
from crawltune.model.parsed import Note, OwnContent, ParsedPage
from crawltune.parse.decode.volatile import without_volatile
from crawltune.parse.extract.shells import LONG_TEXT, looks_empty
from crawltune.parse.formats.headers import add_header_links
from crawltune.parse.formats.html import whole_words
from crawltune.parse.pipeline import Parsed, Pipeline
from crawltune.parse.reading import HTML_TYPES, body_limit, is_json, response_of, robots_directives
from crawltune.plugins import PluginError
from crawltune.policy.fingerprints import NOTICE_BYTES, WordChange, stands_in, words_of
from crawltune.policy.notices import is_notice
from crawltune.policy.opic import cash_to_pass
from crawltune.policy.outages import leads_into_outage, outage_reason
from crawltune.policy.transitions import is_unchanged
from crawltune.policy.traps import FAR, gist_of, own_images, own_words
from crawltune.stages.parse.earlier import Earlier
from crawltune.stages.parse.links import LinkReader, add_note
from crawltune.storage.archive import warc
from crawltune.storage.archive.texts import StoredResponse
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.schemas import text_hash
from crawltune.support.words import printable
from crawltune.urls.domains import host_names
from crawltune.urls.outlinks import LinkResolver, base_of
from crawltune.urls.patterns import counts_on, is_generated, leads_further
from crawltune.urls.routes import without_route

if TYPE_CHECKING:
    from crawltune.stages.parse.other_links import OtherLinks

_VALIDATOR = re.compile(r"[ -~]{1,1024}")  # it goes back into a header
_FRUITLESS = (Outcome.REDIRECT, Outcome.GONE, Outcome.BLOCKED)
_NOTICE = "a notice was sent in place of the page"
_KEPT_RENDERED = "its rendered copy is kept, and was not checked, since rendering is off (--render auto)"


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
        step=attempt.step or None,
    )


def _reason(error: Exception) -> str:
    return f"{error!s:.200}".encode(errors="replace").decode() or type(error).__name__


def _tidy(anchor: str, longest: int) -> str:
    anchor = whole_words(anchor)
    plain = " ".join(anchor.split())
    return (plain if plain.isprintable() else " ".join(printable(anchor).split()))[:longest]


def _json(value: object) -> str | None:
    return json.dumps(value) if value else None


def _store_content(page: ParsedPage, parsed: Parsed) -> None:
    content = parsed.content
    page.title, page.text, page.language = content.title, content.text, content.language
    page.encoding = parsed.document.encoding
    page.fields = _json(content.fields)
    page.fields_hash = text_hash(page.fields) if page.fields else None
    page.error = str(parsed.failure or "") or parsed.document.error or page.error
    if parsed.is_own:
        page.own_content = json.dumps(to_builtins(OwnContent(content.lines, content.markdown, content.structured)))


class PageReader:
    def __init__(
        self,
        settings: Settings,
        resolver: LinkResolver,
        pipeline: Pipeline,
        tables: Tables,
        troubled: dict[str, Host],
        warn: Callable[[str, str], None],
        *,
        is_again: bool,
    ) -> None:
        self._troubled = {name: host for name, host in troubled.items() if not host.outage_believed}
        self._is_first = not is_again
        self._settings = settings
        self._resolver = resolver
        self._links = LinkReader(settings, resolver)
        self._pipeline = pipeline
        self._warn = warn
        self._texts = tables.texts
        self._earlier = Earlier(tables, settings, pipeline)
        self._agent = product_token(settings.politeness.agent_name)
        self._own_hosts = host_names(settings.scope.own_hosts)
        # Menus repeat their anchors.
        self._tidy = lru_cache(4096)(partial(_tidy, longest=settings.scope.max_anchor_length))
        self._others: OtherLinks | None = None
        if settings.scope.checks_links:
            from crawltune.stages.parse import other_links

            self._others = other_links.OtherLinks(resolver, pipeline, self._tidy)

    def _parsed(self, attempt: Attempt, stored: StoredResponse) -> Parsed:
        response = response_of(attempt.url, stored.body, dict(stored.headers))
        is_sitemap = bool(attempt.sitemap) or "sitemap" in attempt.url.rpartition("/")[2].lower()
        try:
            return self._pipeline.read(response, is_named_sitemap=is_sitemap, is_asset=bool(attempt.asset))
        except PluginError as failure:
            # Stored without content, the copy is parsed again as soon as the plug-in has been mended.
            return Parsed(
                response, Document(error=str(failure)), Content(), is_own=True, failure=failure, has_failed=True
            )

    def _compare(self, page: ParsedPage, attempt: Attempt, parsed: Parsed) -> bool:
        """Returns whether the answer is a notice in the page's place.

        The stored copy is read anew, so that a change of parser or settings is no change of the page.
        """
        limit = body_limit(self._settings, attempt.sitemap)
        if not (response := self._texts.response(attempt.copy_file, attempt.copy_offset, limit)):
            return False  # it is lost, and this one takes its place
        try:
            found = self._earlier.compare(page, attempt, self._parsed(attempt, response), parsed)
        except CrawlError:
            raise
        except Exception as error:  # the new copy may be the good one, so it is stored
            page.error = f"counts as changed, since it cannot be compared with its earlier copy: {_reason(error)}"
            return False
        return bool(found.diff and found.delivered and found.content and is_notice(found.delivered, found.content))

    def _directives(self, page: ParsedPage, document: Document, lines: list[tuple[str, str]]) -> set[str]:
        if page.host in self._own_hosts:
            return set()
        return robots_directives(document, lines, self._agent)

    def _would_empty(self, attempt: Attempt, body: bytes) -> bool:
        if not looks_empty(body):
            return False
        stored = self._texts.record(attempt.copy_file, attempt.copy_offset)
        return stored is not None and stored.rendered is not None

    def _read_links(self, page: ParsedPage, attempt: Attempt, parsed: Parsed, *, follows: bool) -> dict[str, str]:
        document, response = parsed.document, parsed.response
        if document.sitemap and not attempt.asset:
            return self._links.listed_links(page, document.sitemap)
        base = base_of(attempt.shown_url or without_route(attempt.url), document.base)
        if self._settings.scope.assets:
            is_style = attempt.asset and response.media_type == "text/plain" and ".css" in attempt.url
            kind = "text/css" if is_style else response.media_type
            named = self._pipeline.assets(response, kind)
            # A server may answer for any missing file with a page, whose relative paths would lead on and on.
            is_stand_in = attempt.asset and response.media_type in HTML_TYPES
            self._links.note_assets(page, base, [] if is_stand_in else [*named, *(attempt.loaded or ())])
        if attempt.asset:
            return {}
        routes = self._pipeline.routes(response.body) if page.rendered else []
        routes += [(url, "") for url in attempt.led_to or ()]
        links = self._links.links(page, attempt, document, base, routes, follows=follows)
        if self._others:
            self._others.note(page, base, parsed, links)
        return links

    def _stands_in(self, attempt: Attempt, body: bytes, host: Host, is_other_body: bool) -> bool:
        if len(body) >= NOTICE_BYTES or (attempt.old_signature and not is_other_body):
            return False
        old = self._texts.response(attempt.copy_file, attempt.copy_offset, NOTICE_BYTES)
        page = WordChange(attempt.url, words_of(old.body if old else b""), words_of(body))
        return stands_in(page, host.outage_notice)

    def _may_be_trapped(self, page: ParsedPage, attempt: Attempt) -> bool:
        """Most pages cannot be, and are spared the work."""
        is_page = self._settings.scope.most_alike and not (page.sitemap or attempt.asset)
        url, links = page.url, page.outlinks or ()
        return bool(
            is_page and (page.hops >= FAR or is_generated(url) or counts_on(url, links) or leads_further(url, links))
        )

    def _keeping_copy(
        self, page: ParsedPage, attempt: Attempt, parsed: Parsed, is_other_body: bool
    ) -> ParsedPage | None:
        """What the attempt counts as, if the stored copy is better than this one."""
        if parsed.failure:
            self._warn(parsed.failure.summary, f"{page.url} ({parsed.failure.detail})")
        if parsed.has_failed and (attempt.old_signature or not self._is_first):
            # The site has answered well, so asking again would not help, and it is no sign of an outage.
            outcome = Outcome.NOTMODIFIED if self._is_first else Outcome.RETRY
            return replace(page, outcome=outcome, error=parsed.document.error)
        is_page = parsed.response.media_type in HTML_TYPES and parsed.document.text
        if is_other_body and attempt.sitemap and not attempt.feed and is_page:
            return replace(page, outcome=Outcome.RETRY, error="a page was sent in place of the sitemap")
        if is_other_body and not attempt.was_in_browser and self._would_empty(attempt, parsed.response.body):
            return replace(page, outcome=Outcome.NOTMODIFIED, error=_KEPT_RENDERED)
        return None

    def _check_selectors(self, page: ParsedPage) -> None:
        """A seed that is JSON shows what the user's selectors were meant for."""
        if page.seed and is_json(page.content_type or ""):
            named = {f"fields.{name}": each for name, each in self._settings.selectors.items()}
            for name, selector in (named | {"parser.links": self._settings.parsing.links}).items():
                if selector[:1] not in "$":
                    self._warn(f"{name} lacks the $ that starts a JSONPath, and so found nothing", page.url)

    def _with_content(self, page: ParsedPage, attempt: Attempt, stored: warc.Capture) -> ParsedPage:
        lines, body, cut = response = StoredResponse.of(stored, body_limit(self._settings, page.sitemap))
        headers = dict(lines)
        signature = stored.digest if body == stored.body else warc.digest(body)
        page.rendered = stored.rendered is not None or None
        is_other_body = bool(attempt.old_signature) and not is_unchanged(attempt.old_signature, signature)
        if (host := self._troubled.get(page.host)) and self._stands_in(attempt, body, host, is_other_body):
            outcome = Outcome.RETRY if host.outage_partial else Outcome.DEFERRED
            return replace(page, outcome=outcome, error=outage_reason(host), failure_kind=FailureKind.NOTICE)
        if is_other_body and len(body) < 100 and not body.strip():
            return replace(page, outcome=Outcome.RETRY, error=f"HTTP {page.http_status} with an empty body")
        parsed = self._parsed(attempt, response)
        if kept := self._keeping_copy(page, attempt, parsed, is_other_body):
            return kept
        document, kind = parsed.document, parsed.response.media_type
        unread = copy(page)
        _store_content(page, parsed)
        page.same_content = bool(attempt.old_signature) and not is_other_body
        is_compared = is_other_body or (page.same_content and self._earlier.was_declared_otherwise(attempt, parsed))
        if is_compared and self._compare(page, attempt, parsed):
            return replace(unread, outcome=Outcome.RETRY, error=_NOTICE, failure_kind=FailureKind.NOTICE)
        if not is_compared and (attempt.old_signature or not self._is_first):
            self._earlier.carry_over(page, attempt, is_again=not self._is_first)
        if "link" in headers or "refresh" in headers:
            add_header_links(document, lines)
        directives = self._directives(page, document, lines)
        links = self._read_links(page, attempt, parsed, follows="nofollow" not in directives)
        if len(document.text or "") < LONG_TEXT and kind in HTML_TYPES and not attempt.was_in_browser:
            page.shell = (not attempt.asset and looks_empty(body)) or None
        page.content_type = kind
        self._check_selectors(page)
        page.noindex = "noindex" in directives
        page.truncated |= cut or document.is_truncated
        page.signature = signature
        page.etag = _validator(headers.get("etag", ""))
        page.last_modified = _validator(headers.get("last-modified", ""))
        page.outlinks = list(links)
        page.anchors = list(map(self._tidy, links.values()))
        page.cash_passed = cash_to_pass(attempt.cash, len(links), page.same_content)
        if self._may_be_trapped(page, attempt):
            said = f"{page.title or ''} {page.text or f'{len(body)}B'}"
            words, images = own_words(page.url, said, without_volatile), own_images(page.url, document.markup, links)
            gist = gist_of(page.url, words, images, document.markup)
            page.word_set_hash, page.words, page.images, page.wording_hash, page.numbers = gist
        if attempt.refetch and not attempt.old_signature and self._is_first:  # it is back, so its links may be too
            for url in links:
                add_note(page, Note(url, look_again=True))
        return page

    def _with_response(self, page: ParsedPage, attempt: Attempt, stored: warc.Capture | None) -> ParsedPage:
        if not stored:
            return replace(page, outcome=Outcome.RETRY, error=f"its response is damaged in {page.warc_file}")
        try:
            return self._with_content(copy(page), attempt, stored)
        except CrawlError:  # a plug-in cannot be loaded, which is not this page's fault
            raise
        except Exception as error:  # whatever a page does to a parser, it costs only that page
            reason = f"cannot be parsed: {_reason(error)}"
            # An earlier copy is better than this one, so it stays and the page is asked for again.
            return replace(page, error=reason, outcome=Outcome.RETRY if page.refetch else page.outcome)

    def read(self, attempt: Attempt, warc_file: str, stored: warc.Capture | None) -> ParsedPage:
        self._resolver.slow_links = 0
        page = _unread(attempt, warc_file)
        if attempt.outcome == Outcome.REDIRECT or (attempt.outcome == Outcome.DEFERRED and attempt.location):
            self._links.read_redirect(page, attempt)
            if (host := self._troubled.get(page.host)) and leads_into_outage(attempt, host) and not host.signs_on:
                page = replace(
                    page, outlinks=None, anchors=None, notes=None, cash_passed=0.0, error=outage_reason(host)
                )
        elif attempt.outcome == Outcome.SUCCESS:
            page = self._with_response(page, attempt, stored)
        if page.outcome in _FRUITLESS and is_generated(page.url) and self._may_be_trapped(page, attempt):
            gist = gist_of(page.url, [page.outcome, (page.redirect_to or "").partition("?")[0]])
            page.word_set_hash, page.words = gist.word_set_hash, gist.words
        if self._resolver.slow_links and not page.error:
            page.error = "links were dropped: a rule's pattern takes too long on them"
        if attempt.sitemaps:
            self._links.note_sitemaps(page, attempt.sitemaps)
        page.left_out, self._resolver.left_out = self._resolver.left_out or None, []
        return page
