"""Reads a list's journal while another process writes it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from msgspec import Struct

from crawltune.model.fetching import Attempt
from crawltune.storage.archive import warc
from crawltune.storage.archive.attempts import attempts_in
from crawltune.storage.archive.journal import OPEN, SEALED, stem_of
from crawltune.storage.fs import Files


class Stretch(Struct):
    """The first attempts of a part, by its sealed name."""

    path: str
    attempts: int = 0
    end: int = 0


class Tail:
    def __init__(self, files: Files, folder: str, list_number: int) -> None:
        self._files = files
        self._place = folder, list_number
        self._part = 0
        self.stretches: dict[int, Stretch] = {}  # what it has given of each part
        self.has_ended = False

    def _opened(self, name: str) -> IO[bytes] | None:
        with suppress(FileNotFoundError):
            return self._files.open(name)
        return None

    def read(self) -> Iterator[tuple[Attempt, str, warc.Capture | None]]:
        """What has come since the last call, each attempt with its part's sealed name."""
        while not self.has_ended:
            stem = stem_of(*self._place, self._part)
            growing = self._opened(stem + OPEN)
            if not (file := growing or self._opened(stem + SEALED)):
                self.has_ended = self._part > 0
                return
            stretch = self.stretches.setdefault(self._part, Stretch(stem + SEALED))
            with file:
                file.seek(stretch.end)
                for attempt, records in attempts_in(file, whole=True):
                    stretch.attempts += 1
                    stretch.end = (attempt.warc_offset or 0) + (attempt.warc_length or 0)
                    yield attempt, stretch.path, warc.capture_in(inflated for _, inflated in records)
            if growing:
                return
            self._part += 1
