"""A growing file where files cannot grow: on S3, and in HDFS's erasure-coded folders.

The file stays empty, and each sync adds a numbered chunk to the folder `NAME.chunks`. Closing writes the file whole,
and deletes the chunks. So a reader that finds an empty file looks for chunks.
"""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

from crawltune.storage.fs.base import Files

SUFFIX = ".chunks"


def read_chunks(files: Files, path: str) -> IO[bytes]:
    """What an empty file has so far."""
    joined = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115 - the caller closes it
    for number, name in enumerate(name for name in files.names(path + SUFFIX) if name.isdecimal()):
        if int(name) != number:
            break
        joined.write(files.read(f"{path}{SUFFIX}/{name}"))
    joined.seek(0)
    return joined


class ChunkedAppender:
    """The empty file must be there. `create`, by default that of `files`, must not show a file half written."""

    def __init__(
        self,
        files: Files,
        path: str,
        sync_seconds: float,
        create: Callable[[str], AbstractContextManager[IO[bytes]]] | None = None,
    ) -> None:
        self._create = create or files.create
        self.sync_seconds = sync_seconds
        self._files = files
        self._path = path
        self._spool = tempfile.TemporaryFile(prefix="crawltune-")  # noqa: SIM115 - closed by `close`
        self._spooling = threading.Lock()
        self._sending = threading.Lock()  # keeps chunks in order without making `write` wait for them
        self._sent = 0
        self._chunks = 0

    def write(self, data: bytes) -> None:
        with self._spooling:
            self._spool.write(data)

    def sync(self) -> None:
        with self._sending:
            with self._spooling:
                self._spool.seek(self._sent)
                data = self._spool.read()
            if data:
                self._files.publish(f"{self._path}{SUFFIX}/{self._chunks:08d}", data, replace=True)
                self._sent += len(data)
                self._chunks += 1

    def discard(self) -> None:
        """Instead of `close`: leaves the store as it is."""
        self._spool.close()

    def close(self, target: str = "") -> None:
        """With a `target`, the whole file goes there, and the empty one stays."""
        with self._sending:
            if self._spool.closed:
                return
            with self._spool, self._create(target or self._path) as file:
                self._spool.seek(0)
                shutil.copyfileobj(self._spool, file)
            if self._chunks:
                self._files.delete(self._path + SUFFIX)
