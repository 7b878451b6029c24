"""What a reader holds: a crawl as it was at one commit."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from crawltune.config.table import PART_ROWS
from crawltune.model.files import TableFiles
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.fs import Files

if TYPE_CHECKING:
    from crawltune.storage.archive.texts import TextStore
    from crawltune.storage.tables.checks import CheckTable
    from crawltune.storage.tables.hosts import HostTable
    from crawltune.storage.tables.links import LinkTable
    from crawltune.storage.tables.pages import PageTable
    from crawltune.storage.tables.templates import TemplateTable


class Tables:
    """Each is imported when it is first used, so that reading a manifest does not load Arrow."""

    def __init__(self, files: Files, listed: TableFiles, bucket_count: int, part_rows: int = PART_ROWS) -> None:
        """`part_rows` is the most that a part of `webpage` is written with."""
        self.files = files
        self._listed = listed
        self._bucket_count = bucket_count
        self._part_rows = part_rows

    @cached_property
    def pages(self) -> PageTable:
        from crawltune.storage.tables.pages import PageTable

        return PageTable(self.files, self._listed.webpage, self._bucket_count, self._part_rows)

    @cached_property
    def hosts(self) -> HostTable:
        from crawltune.storage.tables.hosts import HostTable

        return HostTable(self.files, self._listed.host, self._bucket_count)

    @cached_property
    def links(self) -> LinkTable:
        from crawltune.storage.tables.links import LinkTable

        return LinkTable(self.files, self._listed.link, self._bucket_count, self._part_rows)

    @cached_property
    def templates(self) -> TemplateTable:
        from crawltune.storage.tables.templates import TemplateTable

        return TemplateTable(self.files, self._listed.template, self._bucket_count, self._listed.templates_until)

    @cached_property
    def checks(self) -> CheckTable:
        from crawltune.storage.tables.checks import CheckTable

        return CheckTable(self.files, self._listed.check, self._bucket_count)

    @cached_property
    def texts(self) -> TextStore:
        from crawltune.storage.archive.texts import TextStore

        return TextStore(self.files)


class Snapshot(Tables):
    def __init__(self, files: Files, manifest: Manifest, part_rows: int = PART_ROWS) -> None:
        super().__init__(files, manifest.tables, manifest.buckets, part_rows)
        self.manifest = manifest
