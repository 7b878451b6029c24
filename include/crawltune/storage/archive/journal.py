"""The journal of one fetch list, which is also its WARC output.

Every try is recorded. A part is named `*.open` while it grows. Sealing writes its index and then renames it
`*.warc.gz`. An attempt that finds an open part seals its intact records, and goes on from there.
"""

from __future__ import annotations

from collections.abc import Iterator

from crawltune.model.fetching import Attempt
from crawltune.model.files import WarcFile
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.archive.attempts import Payload, intact_attempts, records_of
from crawltune.storage.archive.older import with_failure_kind
from crawltune.storage.fs import Files
from crawltune.storage.fs.base import Appender

PART_BYTES = 256 << 20
PART_RECORDS = 20_000  # a part's index is held in memory
OPEN, SEALED, _INDEX = ".open", ".warc.gz", ".parquet"


def stem_of(folder: str, list_number: int, part: int) -> str:
    return f"{folder}/{list_number:04d}-{part:04d}"


class Journal:
    def __init__(self, files: Files, folder: str, list_number: int) -> None:
        self._files = files
        self._folder = folder
        self._list = list_number
        for stem in self._stems(OPEN):
            self._recover(stem)
        self._earlier = self._stems(SEALED)
        self._count = len(self._earlier)
        self._start_part()  # before the first request, so that a later attempt knows that this one may have made it

    @property
    def resumed(self) -> bool:
        return bool(self._earlier)

    def earlier_attempts(self) -> Iterator[Attempt]:
        for stem in self._earlier:
            yield from map(with_failure_kind, parquet.read_records(self._files, stem + _INDEX, Attempt))

    def _stems(self, suffix: str) -> list[str]:
        names = (name for name in self._files.names(self._folder) if name.startswith(f"{self._list:04d}-"))
        return [f"{self._folder}/{name.removesuffix(suffix)}" for name in names if name.endswith(suffix)]

    def _recover(self, stem: str) -> None:
        if stem not in self._stems(SEALED):
            rows = []
            with self._files.open(stem + OPEN) as torn, self._files.create(stem + ".copy") as copy:
                copy.write(warc.info())
                for attempt, members in intact_attempts(torn):
                    attempt.warc_offset = copy.tell()
                    rows.append(attempt)
                    copy.write(members)
            parquet.write_records(self._files, stem + _INDEX, Attempt, rows)
            self._files.rename(stem + ".copy", stem + SEALED)
        self._files.delete(stem + OPEN)

    def _start_part(self) -> None:
        self._stem = stem_of(self._folder, self._list, self._count)
        self._count += 1
        self.appender: Appender = self._files.append(self._stem + OPEN)
        info = warc.info()
        self.appender.write(info)
        self._size = len(info)
        self._rows: list[Attempt] = []

    def add(self, attempt: Attempt, payload: Payload) -> None:
        member = records_of(attempt, payload)
        self.appender.write(member)
        attempt.warc_offset = self._size
        attempt.warc_length = len(member)
        self._rows.append(attempt)
        self._size += len(member)

    @property
    def is_full(self) -> bool:
        return self._size >= PART_BYTES or len(self._rows) >= PART_RECORDS

    def _end_part(self) -> None:
        parquet.write_records(self._files, self._stem + _INDEX, Attempt, self._rows)
        self._files.close_as(self.appender, self._stem + OPEN, self._stem + SEALED)

    def roll(self) -> None:
        self._end_part()
        self._start_part()

    def close(self) -> list[WarcFile]:
        """All the parts of the list, from every attempt."""
        self._end_part()
        sizes = {f"{self._folder}/{entry.name}": entry.size for entry in self._files.list(self._folder)}
        stems = self._stems(SEALED)
        return [WarcFile(stem + SEALED, stem + _INDEX, sizes[stem + SEALED]) for stem in stems]
