"""What a page's earlier copy means for its new row: whether it has changed, and what is delivered for it."""

from __future__ import annotations

import json

import msgspec

from crawltune.config import Settings
from crawltune.config.selectors import selectors_for
from crawltune.model.document import Wanted
from crawltune.model.fetching import Attempt
from crawltune.model.parsed import KeptContent, ParsedPage
from crawltune.parse.comparison import Comparison, Copy, compare, kept_in, made_with
from crawltune.parse.pipeline import USUAL_BYTES, Parsed, Pipeline
from crawltune.parse.reading import HTML_TYPES
from crawltune.storage.catalog.manifest import round_of
from crawltune.storage.catalog.snapshot import Tables

_CARRIED = ("url", "kept_content", "template_round", "chunk_cuts", "content_type", "encoding")
_READ = ("title", "text", "language", "fields", "own_content")


class Earlier:
    def __init__(self, tables: Tables, settings: Settings, pipeline: Pipeline) -> None:
        self._tables = tables
        self._given = settings.given
        self._chunk_size = settings.sync.chunk_size
        self._pipeline = pipeline

    def _row(self, attempt: Attempt, columns: tuple[str, ...] = _CARRIED) -> ParsedPage:
        row = self._tables.texts.row(attempt.text_file, attempt.text_row, columns) or ParsedPage(attempt.url)
        if path := attempt.text_file or attempt.copy_file:
            row.template_round = row.template_round or round_of(path)
        return row

    def _wanted(self, page: ParsedPage, round_number: int) -> Wanted:
        template = self._tables.templates.lines(page.host, round_number)
        return Wanted(url=page.url, template=template, selectors=selectors_for(self._given, page.host))

    def was_declared_otherwise(self, attempt: Attempt, parsed: Parsed) -> bool:
        """With another type or charset, the same bytes say something else."""
        row = self._row(attempt)
        return bool(row.content_type) and (row.content_type, row.encoding) != (
            parsed.response.media_type,
            parsed.document.encoding,
        )

    def compare(self, page: ParsedPage, attempt: Attempt, old: Parsed, new: Parsed) -> Comparison:
        """For another body. It notes the outcome in `page`."""
        row = self._row(attempt)
        before, now = (self._wanted(page, each or 0) for each in (row.template_round, round_of(page.warc_file or "")))
        found = compare(self._pipeline, Copy(old, before, kept_in(row, now.selectors)), Copy(new, now))
        page.diff, page.same_content = found.diff, found.diff is None
        page.same_reading = page.same_content
        page.old_fields = json.dumps(old.content.fields) if old.content.fields and not page.same_content else None
        # A host's first template is learned after the run, and must not reach a page that has not changed.
        may_get_template = new.response.media_type in HTML_TYPES and not self._tables.templates.of(page.host)
        if page.same_content and (delivered := found.delivered) and (may_get_template or not found.is_identical):
            page.title = delivered.title
            said = (delivered.lines, None if delivered.lines else delivered.text, delivered.markdown)
            kept = KeptContent(made_with(now.selectors), page.title, *said, found.chosen)
            page.kept_content = msgspec.json.encode(kept).decode()
        page.chunk_cuts = row.chunk_cuts if page.same_content else self._cuts(found, row)
        return found

    def _cuts(self, found: Comparison, row: ParsedPage) -> list[int] | None:
        old, new = ((each and each.markdown) or "" for each in (found.delivered, found.content))
        if not self._chunk_size < max(len(old), len(new)) <= USUAL_BYTES:
            return None
        from crawltune.deliver.chunks.cuts import settled_cuts

        return settled_cuts(old, row.chunk_cuts, new, self._chunk_size)

    def carry_over(self, page: ParsedPage, attempt: Attempt, *, is_again: bool) -> None:
        """For the same body, which has come again or is parsed again."""
        row = self._row(attempt, (*_CARRIED, *_READ) if is_again else _CARRIED)
        page.template_round, page.chunk_cuts = row.template_round, row.chunk_cuts
        is_made_anew = is_again and row.own_content != page.own_content
        if not is_made_anew and (kept := kept_in(row, selectors_for(self._given, page.host))):
            page.kept_content, page.title = row.kept_content, kept.title
        if is_again:
            page.same_reading = all(getattr(row, name) == getattr(page, name) for name in _READ)
