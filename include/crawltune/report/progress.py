"""Progress as plain lines, for logs."""

from __future__ import annotations

import time
from collections.abc import Callable

LINE_SECONDS = 10.0


class LineObserver:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self.begin("", 0, None)

    def begin(self, job: str, round_number: int, total: int | None) -> None:
        self._label = f"round {round_number}: {job}"
        self._total = total
        self._done = 0
        self._last_line = time.monotonic()

    def advance(self, units: int) -> None:
        self._done += units
        if self._total and time.monotonic() - self._last_line >= LINE_SECONDS:
            self._last_line = time.monotonic()
            self._write(f"{self._label} at {min(self._done, self._total):,} of {self._total:,}")

    def say(self, message: str) -> None:
        self._write(message)

    def track(self, url: str) -> None:
        """The engine says the address too."""
