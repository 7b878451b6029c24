"""Runs the parsers on a body. Only the fast one, on a body of usual size, runs in the task's own process."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from crawltune.config import Settings
from crawltune.config.user_code import shipped_function, with_optional
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.document import Document, MainContent, Wanted
from crawltune.parse.reading import HTML_TYPES, PDF, is_office, parse_document, within_tag_limit
from crawltune.parse.sandbox import ExhaustedError, Sandbox, SandboxError, deadline

USUAL_BYTES = 2 << 20
EXTRACTOR = "parser.extractor"
T = TypeVar("T")
_Reader = Callable[[bytes], T]


def _extract(name: str, source: str, utf8: bytes, url: str) -> str:
    from crawltune.parse.formats.soup import make_soup

    fields = with_optional(shipped_function(EXTRACTOR, name, source), "url")(make_soup(utf8), url)
    if not isinstance(fields, dict | None):
        raise TypeError(f"it must return a dict, not {type(fields).__name__}")
    return json.dumps(fields or {}, default=str, allow_nan=False)


class Parsers:
    """A task that a document has killed or stalled is tried again with `sandbox_all`."""

    def __init__(self, settings: Settings, *, sandbox_all: bool) -> None:
        self._seconds = settings.parsing.timeout
        self._parser = settings.parsing.html
        self._obeys_nofollow = settings.scope.obeys_nofollow
        self._selectors = settings.selectors
        self._extractor = settings.parsing.extractor, settings.source(EXTRACTOR)
        self._sandbox = Sandbox(self._seconds)
        self._sandboxes_all = sandbox_all or self._parser != "fast"
        self.has_fields = bool(self._selectors or settings.parsing.extractor)
        if settings.parsing.extractor:
            shipped_function(EXTRACTOR, *self._extractor)  # one that this worker lacks fails the job, and not each page

    def _run(self, is_risky: bool, function: Callable[..., T], body: bytes, *arguments: Any) -> T:
        if is_risky or self._sandboxes_all or len(body) > USUAL_BYTES:
            return self._sandbox.call(function, body, *arguments)
        with deadline(self._seconds):
            return function(body, *arguments)

    def _read_office(self, body: bytes, whole: _Reader[T], cells: _Reader[T], start: _Reader[T]) -> T:
        """A file that is too large for one way of reading it gets the next, which gives less."""
        from crawltune.parse.formats.large_office import is_heavy_workbook

        first, *others = (cells, start) if is_heavy_workbook(body) else (whole, cells, start)
        try:
            return self._sandbox.call(first, body)
        except SandboxError as error:
            for reader in others if isinstance(error, ExhaustedError) or first is cells else ():
                with suppress(SandboxError):
                    return self._sandbox.call(reader, body)
            raise

    def document(self, body: bytes, content_type: str, kind: str, is_sitemap: bool) -> Document:
        if is_office(body):
            from crawltune.parse.formats.large_office import parse_start, parse_workbook

            whole = partial(parse_document, content_type=content_type)
            return self._read_office(body, whole, parse_workbook, parse_start)
        return self._run(
            kind == PDF, parse_document, body, content_type, is_sitemap, self._parser, self._obeys_nofollow
        )

    def main(self, body: bytes, content_type: str, wanted: Wanted) -> MainContent:
        """It is empty for a page that defeats extraction."""
        from crawltune.parse.extract.main.extraction import main_content

        try:
            if not is_office(body):
                return self._run(False, main_content, body, content_type, wanted)
            from crawltune.parse.formats.large_office import start_content, workbook_content

            readers = partial(main_content, content_type=content_type), workbook_content, start_content
            return self._read_office(body, *(partial(each, wanted=wanted) for each in readers))
        except SandboxError:
            return MainContent()

    def fields(self, body: bytes, content_type: str, url: str) -> tuple[str, str | None]:
        """The user's fields as JSON, and why their function failed, if it did."""
        from crawltune.parse.extract.fields import select_fields

        utf8 = within_tag_limit(to_utf8(body, content_type)[0])
        found = self._run(False, select_fields, utf8, self._selectors) if self._selectors else {}
        if self._extractor[0]:
            try:
                found |= json.loads(self._sandbox.call(_extract, *self._extractor, utf8, url))
            except SandboxError as error:
                return json.dumps(found), f"{EXTRACTOR} failed: {error!s:.200}".encode(errors="replace").decode()
        return json.dumps(found), None

    def assets(self, body: bytes, content_type: str, kind: str) -> list[str]:
        """Of an HTML page or a style sheet."""
        from crawltune.parse.extract import assets

        if kind in HTML_TYPES:
            return self._run(False, assets.in_page, within_tag_limit(to_utf8(body, content_type)[0]))
        if kind != "text/css":
            return []
        return assets.in_style(to_utf8(body[:USUAL_BYTES], content_type, is_html=False)[0].decode(errors="replace"))

    def routes(self, rendered: bytes) -> list[tuple[str, str]]:
        from crawltune.parse.extract.routes import route_links

        return self._run(False, route_links, within_tag_limit(rendered))

    def close(self) -> None:
        self._sandbox.close()
