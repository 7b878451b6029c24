"""The `check` table. It holds the last run's link checks, apart from `webpage`, so that none is taken for a page."""

from __future__ import annotations

from crawltune.model.check import Check
from crawltune.model.files import BucketFile
from crawltune.storage.records import to_records
from crawltune.storage.schemas import CHECK, bucket_of
from crawltune.storage.tables.buckets import BucketTable
from crawltune.urls.normalize import host_of


class CheckTable(BucketTable[BucketFile]):
    name = "check"
    schema = CHECK

    def get(self, url: str) -> Check | None:
        listed = self.files_of(bucket_of(host_of(url), self.bucket_count))
        return next((row for file in listed for row in to_records(Check, self._look_in(file, url, CHECK))), None)
