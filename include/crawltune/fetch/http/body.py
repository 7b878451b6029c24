"""A body on its way in. A large one waits on disk, so that memory does not grow with the downloads under way."""

from __future__ import annotations

import asyncio
import tempfile
from typing import IO

from crawltune.errors import CrawlError, describe

IN_MEMORY_BYTES = 256 << 10


class Spool:
    """Where one task's large bodies wait."""

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder
        self.lock = asyncio.Lock()


class Body:
    """Takes chunks until it has more than `limit` bytes (negative: no limit)."""

    def __init__(self, limit: int, spool: Spool) -> None:
        self.limit = limit
        self._spool = spool
        self._size = 0
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None

    @property
    def is_full(self) -> bool:
        return 0 <= self.limit < self._size

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._chunks.append(chunk)
        if self._size > IN_MEMORY_BYTES:
            try:
                self._file = self._file or tempfile.TemporaryFile(dir=self._spool.folder)  # noqa: SIM115
                self._file.writelines(self._chunks)
                self._file.flush()
            except OSError as error:  # this machine's fault, for which no URL should be charged
                raise CrawlError(f"Cannot keep a download: {describe(error)}.") from None
            self._chunks = []

    async def whole(self) -> bytes:
        if not self._file:
            return b"".join(self._chunks)
        # One for each turn of the event loop: storing many in a row would make other hosts' reads time out.
        async with self._spool.lock:
            await asyncio.sleep(0)
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        if self._file:
            self._file.close()
