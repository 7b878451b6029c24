"""Whether a page has changed: its new copy's content against what has been delivered for it."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import NamedTuple

import msgspec

from crawltune.model.document import Content, Selectors, Wanted
from crawltune.model.parsed import KeptContent, ParsedPage
from crawltune.parse.pipeline import Parsed, Pipeline, with_markdown
from crawltune.parse.reading import is_json

EXTRACTOR = 2  # raised by each release that gives other content for the same response


def made_with(selectors: Selectors) -> int:
    return zlib.crc32(repr((EXTRACTOR, *selectors)).encode())


def kept_in(copy: ParsedPage, selectors: Selectors) -> KeptContent | None:
    """Unless other selectors or a better extractor have made it void."""
    kept = msgspec.json.decode(copy.kept_content, type=KeptContent) if copy.kept_content else None
    return kept if kept and kept.made_with == made_with(selectors) else None


class Copy(NamedTuple):
    parsed: Parsed
    wanted: Wanted  # with its template and selectors
    kept: KeptContent | None = None


class Comparison(NamedTuple):
    diff: str | None  # None if the page has not changed. It may be empty
    content: Content | None = None  # of the new copy by itself
    delivered: Content | None = None
    chosen: list[int] | None = None  # the new copy's lines that say what is delivered

    @property
    def is_identical(self) -> bool:
        """Whether the new copy by itself gives what has been delivered, byte for byte."""
        one, other = (
            (each.title, each.lines, each.markdown) if each else None for each in (self.content, self.delivered)
        )
        return one == other


def _content(pipeline: Pipeline, copy: Copy, chosen: list[int] | None = None) -> Content:
    if copy.parsed.is_own:
        return with_markdown(copy.parsed.content)
    wanted = replace(copy.wanted, markdown=True, choice=True, chosen=chosen)
    return pipeline.completed(copy.parsed.content, copy.parsed.response, wanted)


def _by_content(pipeline: Pipeline, old: Copy, new: Copy) -> Comparison:
    from crawltune.parse.diff.compare import steadied

    are_json = all(is_json(each.parsed.response.media_type) and not each.parsed.is_own for each in (old, new))
    now = _content(pipeline, new)
    before = None if old.kept else _content(pipeline, old)
    delivered = (
        Content(old.kept.lines, old.kept.title, old.kept.text, markdown=old.kept.markdown) if old.kept else before
    )
    assert delivered is not None
    diff = pipeline.difference(delivered, now, is_json=are_json)
    if diff is not None and now.choice:
        before = before or _content(pipeline, old, old.kept.chosen if old.kept else None)
        chosen = steadied(before.choice, now.choice) if before.choice else now.choice.chosen
        if (
            chosen != now.choice.chosen
            and pipeline.difference(delivered, _content(pipeline, new, chosen), is_json=False) is None
        ):
            return Comparison(None, now, delivered, chosen)
    return Comparison(diff, now, delivered, now.choice.chosen if now.choice else None)


def compare(pipeline: Pipeline, old: Copy, new: Copy) -> Comparison:
    """For two bodies that differ."""
    one, other = old.parsed, new.parsed
    if one.document.sitemap or other.document.sitemap:
        return Comparison(None if one.document.sitemap == other.document.sitemap else "")
    found = _by_content(pipeline, old, new)
    # Of a file that gives no text, or not all of it, only the bytes are known.
    has_words = one.content.text or one.content.title or (found.content and found.content.lines)
    is_known = has_words and not (one.document.is_truncated or other.document.is_truncated)
    is_same = is_known and one.content.fields == other.content.fields
    return found if is_same else found._replace(diff=found.diff or "")
