"""Turns one try, as the fetch journalled it, into a row of the round's parse table."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

import ada_url

from crawltune.fetch.robots import product_token
from crawltune.jobs.parsers import Parsers
from crawltune.parse import listings
from crawltune.parse.compression import decompress
from crawltune.parse.document import HTML_TYPES, body_limit, media_type, robots_directives
from crawltune.parse.html import Content, refresh_target
from crawltune.policy.opic import cash_to_pass
from crawltune.policy.outcomes import MAX_REDIRECTS, Outcome
from crawltune.policy.transitions import is_unchanged
from crawltune.settings import Settings
from crawltune.store import warc
from crawltune.urls.normalize import normalize
from crawltune.urls.outlinks import MAX_SLOW_LINKS, LinkResolver

Row = dict[str, Any]
_VALIDATOR = re.compile(r"[ -~]{1,1024}")  # it goes back into a header
_CANONICAL = re.compile(r"""<([^<>]*)>[^,<]*;\s*rel\s*=\s*"?canonical""", re.IGNORECASE)


def _note(url: str, **told: Any) -> str:
    return json.dumps({"url": url, **{name: value for name, value in told.items() if value is not None}})


def _validator(value: str) -> str | None:
    return value if _VALIDATOR.fullmatch(value) else None


class PageReader:
    def __init__(self, settings: Settings, resolver: LinkResolver, parsers: Parsers) -> None:
        self._settings, self._resolver, self._parsers = settings, resolver, parsers
        self._agent, self._follows_sitemaps = product_token(settings["http.agent.name"]), settings["sitemap.enabled"]
        self._most_links, longest = settings["db.max.outlinks.per.page"], settings["linkdb.max.anchor.length"]
        self._tidy = lru_cache(4096)(lambda anchor: " ".join(anchor.split())[:longest])  # menus repeat their anchors

    def _redirect(self, row: Row) -> Row:
        try:
            # A seed's own redirect, such as to www., takes the crawl's scope along.
            target = self._resolver.resolve(
                row["url"], row["location"], anywhere=row["seed"], filtered=not row["sitemap"]
            )
        except ValueError as reason:
            return {"redirect_to": row["location"][:4096], "error": f"redirect not followed: {reason}"}
        if target == row["url"]:
            return {"redirect_to": target, "error": "redirect not followed: it leads to itself"}
        if (redirects := (row["redirects"] or 0) + 1) > MAX_REDIRECTS:
            return {"redirect_to": target, "error": f"redirect not followed: more than {MAX_REDIRECTS} in a row"}
        found = {"redirect_to": target, "outlinks": [target], "anchors": [""], "cash_passed": row["cash"]}
        return found | {"notes": [_note(target, redirects=redirects, sitemap=row["sitemap"])]}

    def _resolved(self, base: str, href: str, *, filtered: bool = True) -> str | None:
        if self._resolver.slow_links >= MAX_SLOW_LINKS:
            return None
        try:
            return self._resolver.resolve(base, href, filtered=filtered)
        except ValueError:
            return None

    def _sitemaps(self, base: str, hrefs: list[str], *, filtered: bool) -> Iterator[str]:
        for href in hrefs if self._follows_sitemaps else ():
            if url := self._resolved(base, href, filtered=filtered):
                yield _note(url, sitemap=1)

    def _listing(self, row: Row, listing: listings.Listing) -> tuple[dict[str, str], Row]:
        """Filters say which pages are wanted, so an index's sitemaps pass them by."""
        level, links, notes = row["sitemap"] or 1, {}, []
        if listing.is_index and level >= listings.MAX_NESTING:
            return {}, {"sitemap": level, "error": f"not followed: sitemaps nest at most {listings.MAX_NESTING} deep"}
        for entry in listing.entries:
            url = self._resolved(row["url"], entry.href, filtered=not listing.is_index)
            if url and url != row["url"] and url not in links:
                links[url] = entry.title
                if listing.is_index or entry.modified is not None:
                    notes.append(_note(url, modified=entry.modified, sitemap=level + 1 if listing.is_index else None))
        return links, {"sitemap": level, "notes": notes}

    def _links(self, row: Row, content: Content, headers: dict[str, str], follows: bool) -> tuple[dict[str, str], Row]:
        base = row["url"]
        if content.base:
            with suppress(ValueError):
                base = normalize(ada_url.join_url(base, content.base))
        if "refresh" in headers and (href := refresh_target(headers["refresh"])):
            content.links.append((href, ""))
        in_header = _CANONICAL.search(headers["link"]) if "link" in headers else None
        canonical = None
        if href := in_header[1] if in_header else content.canonical:
            content.links.append((href, ""))
            with suppress(ValueError):
                canonical = self._resolver.resolve(base, href, anywhere=True, filtered=False)
        links = self._resolver.outlinks(row["url"], base, content.links if follows else (), self._most_links)
        notes = list(self._sitemaps(base, content.feeds[:100], filtered=True)) if follows else []
        return links, {"canonical": None if canonical == row["url"] else canonical, "sitemap": None, "notes": notes}

    def _page(self, row: Row, head: bytes, sent: bytes, digest: str) -> Row:
        lines = list(warc.header_lines(head))
        headers = dict(lines)
        body, cut = decompress(sent, headers.get("content-encoding", ""), body_limit(self._settings, row["sitemap"]))
        content_type = headers.get("content-type", "")
        is_sitemap = bool(row["sitemap"]) or "sitemap" in row["url"].rpartition("/")[2].lower()
        kind = media_type(content_type, body)
        content = self._parsers.content(body, content_type, kind, is_sitemap)
        directives = robots_directives(content, [value for name, value in lines if name == "x-robots-tag"], self._agent)
        if content.listing:
            links, found = self._listing(row, content.listing)
        else:
            links, found = self._links(row, content, headers, "nofollow" not in directives)
        if self._parsers.has_fields and kind in HTML_TYPES:
            found |= self._parsers.fields(body, content_type)
        signature = digest if body == sent else warc.digest(body)
        return found | {
            "title": content.title,
            "text": content.text,
            "encoding": content.encoding,
            "language": content.language,
            "content_type": kind,
            "noindex": "noindex" in directives,
            "truncated": row["truncated"] or cut or content.is_cut,
            "signature": signature,
            "etag": _validator(headers.get("etag", "")),
            "last_modified": _validator(headers.get("last-modified", "")),
            "outlinks": list(links),
            "anchors": list(map(self._tidy, links.values())),
            "cash_passed": cash_to_pass(row["cash"], len(links), is_unchanged(row["old_signature"], signature)),
        }

    def _content(self, row: Row, file: IO[bytes]) -> Row:
        if row["outcome"] == Outcome.REDIRECT:
            return self._redirect(row)
        if row["outcome"] != Outcome.SUCCESS:
            return {}
        file.seek(row["warc_offset"])
        if not (response := warc.split_response(file.read(row["warc_length"]))):
            return {"outcome": Outcome.RETRY.value, "error": f"its response is damaged in {row['warc_file']}"}
        try:
            return self._page(row, *response)
        except Exception as error:  # whatever a page does to a parser, it costs only that page
            failure = {"error": f"cannot be parsed: {error!s:.200}".encode(errors="replace").decode()}
            # An earlier copy is better than this one, so it stays and the page is asked for again.
            return failure | ({"outcome": Outcome.RETRY.value} if row["refetch"] else {})

    def read(self, row: Row, file: IO[bytes]) -> Row:
        self._resolver.slow_links = 0
        parsed = {**row, "cash_passed": 0.0, **self._content(row, file)}
        if self._resolver.slow_links and not parsed["error"]:
            parsed["error"] = "links were dropped: a rule's pattern takes too long on them"
        if row["sitemaps"]:
            parsed["notes"] = [*parsed.get("notes", ()), *self._sitemaps(row["url"], row["sitemaps"], filtered=False)]
        return parsed
