"""Takes a response through its parser, the user's fields and their steps.

Only the fast parsers, on a body of usual size, run in the task's own process.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from crawltune.config import Settings
from crawltune.config.code import Code
from crawltune.config.selectors import content_settings, selectors_for
from crawltune.model.document import Content, Document, Response, Wanted
from crawltune.parse import own_code
from crawltune.parse.built_in import OFFICE, SITEMAP, HtmlParser, parser_for
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.formats.plain import plain_markdown
from crawltune.parse.reading import HTML_TYPES, PDF, is_json, is_office, within_tag_limit
from crawltune.parse.sandbox import ExhaustedError, Sandbox, SandboxError, deadline, lasting_sandbox
from crawltune.plugins import Parser, PluginError, loaded
from crawltune.urls.normalize import host_of

USUAL_BYTES = 2 << 20
T = TypeVar("T")
_Reader = Callable[[bytes], T]


@dataclass(slots=True)
class Parsed:
    response: Response
    document: Document
    content: Content  # without the parts that are made on demand,
    is_own: bool = False  # unless the user's code has made them. Then they must be stored
    failure: PluginError | None = None
    has_failed: bool = False  # as a whole. The extractor's failure costs only its fields


def check_content_settings(settings: Settings) -> None:
    for name, selector in content_settings(settings.given).items():
        from crawltune.parse.extract.main.selection import check_selector

        check_selector(name, selector)


def with_markdown(content: Content) -> Content:
    """A page that has no structure to keep gets its main text."""
    return replace(content, markdown=content.markdown or plain_markdown(content.main_text) or None)


class Pipeline:
    """A task that a document has killed or stalled is tried again with `sandbox_all`.

    A worker's sandbox serves its later tasks too, unless the user's code may leave something behind in it.
    """

    def __init__(self, settings: Settings, *, sandbox_all: bool, in_worker: bool = False) -> None:
        self._given = settings.given
        self._seconds = settings.parsing.timeout
        self._html = HtmlParser(settings.parsing.html == "soup", settings.scope.obeys_nofollow)
        self._selectors, self._links = settings.selectors, settings.parsing.links
        self._parsers, self._steps = settings.code("parser.plugins"), settings.code("parser.steps")
        self._extractors = settings.code("parser.extractor")
        self._keeps_sandbox = in_worker and not settings.parsing.has_own_code
        self._sandbox = (lasting_sandbox if self._keeps_sandbox else Sandbox)(self._seconds)
        self._sandboxes_all = sandbox_all or self._html.with_soup
        for code in (*self._parsers, *self._steps, *self._extractors):
            loaded(code)  # one that this worker lacks fails the job, and not each page

    def _run(self, body: bytes, function: Callable[..., T], *arguments: Any, is_risky: bool = False) -> T:
        if is_risky or self._sandboxes_all or len(body) > USUAL_BYTES:
            return self._sandbox.call(function, *arguments)
        with deadline(self._seconds):
            return function(*arguments)

    def _run_own(self, function: Callable[..., T], code: Code, *arguments: Any) -> T:
        try:
            return self._sandbox.call(function, code, *arguments)
        except SandboxError as error:
            raise PluginError(f"{code.label} failed", str(error)) from None

    def _read_office(self, body: bytes, whole: Callable[[], T], cells: _Reader[T], start: _Reader[T]) -> T:
        """A file that is too large for one way of reading it gets the next, which gives less."""
        from crawltune.parse.formats.large_office import is_heavy_workbook

        is_heavy = is_heavy_workbook(body)
        readers: list[Callable[[], T]] = [whole, partial(cells, body), partial(start, body)]
        first, *others = readers[is_heavy:]
        try:
            return self._sandbox.call(first)
        except SandboxError as error:
            for reader in others if isinstance(error, ExhaustedError) or is_heavy else ():
                with suppress(SandboxError):
                    return self._sandbox.call(reader)
            raise

    def _document(self, parser: Parser | None, response: Response) -> Document:
        if parser is OFFICE:
            from crawltune.parse.formats.large_office import parse_start, parse_workbook

            return self._read_office(response.body, partial(OFFICE.parse, response), parse_workbook, parse_start)
        if parser is None:
            return Document()
        return self._run(response.body, parser.parse, response, is_risky=response.media_type == PDF)

    def _select(self, parsed: Parsed) -> None:
        response = parsed.response
        is_html = response.media_type in HTML_TYPES
        is_readable = is_html or (is_json(response.media_type) and parsed.document.text is not None)
        if is_readable and (self._selectors or self._links):
            from crawltune.parse.extract.fields import select

            fields, links = self._run(response.body, select, response, self._selectors, self._links)
            parsed.content.fields |= fields
            parsed.document.links[:0] = [(href, "") for href in links if href]  # first, so that no limit cuts them off
        for code in self._extractors if is_html else ():
            try:
                parsed.content.fields |= self._run_own(own_code.extract, code, response)
            except PluginError as failure:
                parsed.failure = failure

    def _apply_steps(self, parsed: Parsed) -> None:
        response, content = parsed.response, parsed.content
        if not parsed.is_own:
            selectors = selectors_for(self._given, host_of(response.url))
            wanted = Wanted(markdown=True, structured=True, url=response.url, selectors=selectors)
            content = self.completed(content, response, wanted)
        content = with_markdown(content)
        before = (content.main_text, content.markdown, content.structured)
        for code in self._steps:
            content = self._run_own(own_code.apply_step, code, content, response)
        parsed.content = content
        parsed.is_own |= before != (content.main_text, content.markdown, content.structured)

    def read(self, response: Response, *, is_named_sitemap: bool = False, is_asset: bool = False) -> Parsed:
        """Raises PluginError if the user's parser or one of their steps fails."""
        parser = parser_for(response, self._html, is_named_sitemap=is_named_sitemap)
        is_page = parser is not SITEMAP and not is_asset
        if is_page and (code := own_code.parser_among(self._parsers, response)):
            parsed = Parsed(response, *self._run_own(own_code.parse, code, response), is_own=True)
        else:
            document = self._document(parser, response)
            content = Content(title=document.title, text=document.text, language=document.language)
            parsed = Parsed(response, document, content)
        self._select(parsed)
        if is_page and self._steps:
            self._apply_steps(parsed)
        return parsed

    def completed(self, content: Content, response: Response, wanted: Wanted) -> Content:
        """With the parts that are made on demand. A page that defeats extraction gives its whole text."""
        from crawltune.parse.extract.main.extraction import main_content

        try:
            if is_office(response.body):
                from crawltune.parse.formats.large_office import start_content, workbook_content

                cells, start = (partial(each, wanted=wanted) for each in (workbook_content, start_content))
                main = self._read_office(response.body, partial(main_content, response, wanted), cells, start)
            else:
                main = self._run(response.body, main_content, response, wanted)
        except SandboxError:
            main = Content()
        text = content.text if main.text is None else main.text
        whole = replace(main, title=content.title, text=text, language=content.language, fields=content.fields)
        return with_markdown(whole) if wanted.markdown else whole

    def guarded(self, function: Callable[..., T], response: Response, *arguments: Any) -> T:
        """Any other work on a response, under the same limits. It may raise SandboxError."""
        return self._run(response.body, function, response, *arguments)

    def on_markup(self, function: Callable[[bytes], T], markup: bytes) -> T:
        return self._run(markup, function, markup)

    def difference(self, old: Content, new: Content, *, is_json: bool) -> str | None:
        from crawltune.parse.diff.compare import difference

        is_long = len(old.markdown or "") + len(new.markdown or "") > USUAL_BYTES
        return self._run(b"", difference, old, new, is_json, is_risky=is_long)

    def assets(self, response: Response, kind: str) -> list[str]:
        """Of an HTML page or a style sheet."""
        from crawltune.parse.extract import assets

        body, content_type = response.body, response.content_type
        if kind in HTML_TYPES:
            return self._run(body, assets.in_page, within_tag_limit(to_utf8(body, content_type)[0]))
        if kind != "text/css":
            return []
        return assets.in_style(to_utf8(body[:USUAL_BYTES], content_type, is_html=False)[0].decode(errors="replace"))

    def routes(self, rendered: bytes) -> list[tuple[str, str]]:
        from crawltune.parse.extract.routes import route_links

        return self.on_markup(route_links, within_tag_limit(rendered))

    def close(self) -> None:
        if not self._keeps_sandbox:
            self._sandbox.close()
