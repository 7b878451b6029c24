"""The journal of one fetch list, which is also its WARC output.

Every try gets one record, with its outcome in a WARC field, so a file alone says what was fetched. A part is named
`*.open` while it grows. Sealing writes its index and then renames it `*.warc.gz`. An attempt that finds an open part
seals its intact records, and goes on from there.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from crawltune.files import Files
from crawltune.files.base import Appender
from crawltune.store import parquet, warc
from crawltune.store.manifest import FileEntry
from crawltune.store.schemas import FETCHED

PART_BYTES = 256 << 20
PART_RECORDS = 20_000  # a part's index is held in memory
_FIELD = "Crawltune-Fetch"
_OPEN, _SEALED, _INDEX = ".open", ".warc.gz", ".parquet"

Row = dict[str, Any]


class Journal:
    def __init__(self, files: Files, folder: str, list_number: int, software: str) -> None:
        self._files, self._folder, self._software = files, folder, software
        self._prefix = f"{list_number:04d}-"
        for stem in self._stems(_OPEN):
            self._recover(stem)
        self._earlier = self._stems(_SEALED)
        self._count = len(self._earlier)
        self._start_part()  # before the first request, so that a later attempt knows that this one may have made it

    @property
    def resumed(self) -> bool:
        return bool(self._earlier)

    def earlier_rows(self) -> Iterator[Row]:
        for stem in self._earlier:
            yield from parquet.read_rows(self._files, stem + _INDEX, FETCHED)

    def _stems(self, suffix: str) -> list[str]:
        names = (name for name in self._files.names(self._folder) if name.startswith(self._prefix))
        return [f"{self._folder}/{name.removesuffix(suffix)}" for name in names if name.endswith(suffix)]

    def _info(self) -> bytes:
        block = f"software: {self._software}\r\nformat: WARC File Format 1.1\r\n".encode()
        return warc.record("warcinfo", "application/warc-fields", time.time(), {}, block)

    def _recover(self, stem: str) -> None:
        if stem not in self._stems(_SEALED):
            rows = []
            with self._files.open(stem + _OPEN) as torn, self._files.create(stem + ".copy") as copy:
                copy.write(self._info())
                for member, fields in warc.intact_records(torn):
                    if note := fields.get(_FIELD.lower()):
                        place = {"warc_offset": copy.tell(), "warc_length": len(member)}
                        rows.append({**json.loads(note), "url": fields["warc-target-uri"], **place})
                        copy.write(member)
            self._seal(stem, ".copy", rows)
        self._files.delete(stem + _OPEN)

    def _seal(self, stem: str, suffix: str, rows: list[Row]) -> None:
        parquet.write(self._files, stem + _INDEX, FETCHED, [pa.Table.from_pylist(rows, FETCHED)])
        self._files.rename(stem + suffix, stem + _SEALED)

    def _start_part(self) -> None:
        self._stem = f"{self._folder}/{self._prefix}{self._count:04d}"
        self._count += 1
        self.appender: Appender = self._files.append(self._stem + _OPEN)
        info = self._info()
        self.appender.write(info)
        self._size = len(info)
        self._rows: list[Row] = []

    def add(self, row: Row, head: bytes, body: bytes) -> None:
        """Record a try's outcome, with its response if there was one."""
        note = {name: value for name, value in row.items() if value is not None and name != "url"}
        fields = {"WARC-Target-URI": row["url"], _FIELD: json.dumps(note, separators=(",", ":"))}
        if head:
            if row["truncated"]:
                fields["WARC-Truncated"] = "length"
            member = warc.record("response", "application/http; msgtype=response", row["time"], fields, head, body)
        else:
            block = f"outcome: {row['outcome']}\r\n".encode()
            member = warc.record("metadata", "application/warc-fields", row["time"], fields, block)
        self.appender.write(member)
        self._rows.append({**row, "warc_offset": self._size, "warc_length": len(member)})
        self._size += len(member)

    @property
    def is_full(self) -> bool:
        return self._size >= PART_BYTES or len(self._rows) >= PART_RECORDS

    def _end_part(self) -> None:
        self.appender.close()
        self._seal(self._stem, _OPEN, self._rows)

    def roll(self) -> None:
        self._end_part()
        self._start_part()

    def close(self) -> list[FileEntry]:
        """All the parts of the list, from every attempt."""
        self._end_part()
        sizes = {f"{self._folder}/{entry.name}": entry.size for entry in self._files.list(self._folder)}
        stems = self._stems(_SEALED)
        return [{"path": stem + _SEALED, "index": stem + _INDEX, "bytes": sizes[stem + _SEALED]} for stem in stems]
