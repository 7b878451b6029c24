"""What the user's selectors do to the pages. One that fits none, or takes all, would otherwise go unnoticed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.config.selectors import content_settings, host_in, keep_setting
from crawltune.deliver.content import Contents
from crawltune.deliver.responses import Responses
from crawltune.deliver.templates import IS_HTML_PAGE
from crawltune.model.page import Page
from crawltune.model.values import Json
from crawltune.parse.extract.main.extraction import is_matched
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.storage.schemas import WEBPAGE
from crawltune.support import batches
from crawltune.support.words import counted

MOST_TRIED = 2000  # pages for each setting
_FEW = 10
_PLACE = ("host", "url", "warc_file", "warc_offset")


def unmatched(snapshot: Snapshot, settings: Settings, run: int) -> dict[str, int]:
    """Each with the number of pages that were tried: the run's, or the stored ones if it has none."""
    left = {name: value for name, value in content_settings(settings.given).items() if name.endswith("keep") and value}
    tried = Counter[str]()
    with closing(Responses(snapshot.texts, settings, sandboxed=True)) as responses:
        for is_its_own in (pc.field("run") == run, pc.field("run") != run):
            open_names = left.keys() - tried.keys()
            columns = (*_PLACE, "run", "status", "content_type", "sitemap", "asset")
            for rows in snapshot.pages.tried(columns) if open_names else ():
                for host, *place in batches.rows(rows.filter(IS_HTML_PAGE & is_its_own).select(_PLACE)):
                    name = keep_setting(settings.given, host)
                    if name in open_names and name in left and tried[name] < MOST_TRIED:
                        tried[name] += 1
                        if responses.of_html(is_matched, responses.at(*place), left[name]):
                            del left[name]
    return {name: tried[name] for name in left}


def emptied(snapshot: Snapshot, settings: Settings) -> list[str]:
    """The `drop` settings under which each of the first few pages has no content."""
    names = [name for name, value in content_settings(settings.given).items() if name.endswith("drop") and value]
    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:

        def leaves_nothing(host: str) -> bool:
            is_ours = IS_HTML_PAGE & (pc.field("host") == host) if host else IS_HTML_PAGE
            tables = snapshot.pages.tried(WEBPAGE.names, snapshot.pages.buckets_for([host]) if host else None)
            firsts = (rows.filter(is_ours).slice(0, _FEW) for rows in tables)
            pages = list(islice((page for rows in firsts for page in to_records(Page, rows)), _FEW))
            return bool(pages) and not any(contents.of(page).lines for page in pages)

        return [name for name in names if leaves_nothing(host_in(name))]


def choice_in_words(extraction: Json) -> Iterator[str]:
    """For that part of a page's record."""
    for name in (name for name in ("keep", "drop") if extraction[name]):
        count = extraction[f"{name}_matches"]
        usual = ", so the page is extracted as usual" * (name == "keep" and not count)
        yield f"content.{name} = {extraction[name]!r} matches {counted(count, 'element')}{usual}."
    yield from (f"Left out as its site's template: {line:.200}" for line in extraction["template"])
