"""Appends to a file on HDFS."""

from __future__ import annotations

import threading

from crawltune.errors import CrawlError
from crawltune.storage.files.webhdfs_client import WebHdfsClient


class BufferedAppender:
    """Holds what is written until `sync`.

    After a failed append nobody knows how much arrived, so the file is given up: to send those bytes again could
    double them, and to send later ones could leave a hole. What it holds is always a prefix of what was written.
    """

    sync_seconds = 5.0
    MAX_HELD_BYTES = 64 << 20  # beyond this, the writer waits for HDFS

    def __init__(self, client: WebHdfsClient, path: str) -> None:
        self._client = client
        self._path = path
        self._held = bytearray()
        self._holding = threading.Lock()
        self._sending = threading.Lock()  # keeps appends in order without making `write` wait for them
        self._failure = ""
        self._closed = False

    def write(self, data: bytes) -> None:
        if self._closed:
            raise ValueError("write to closed file")
        self._check()
        with self._holding:
            self._held += data
            full = len(self._held) > self.MAX_HELD_BYTES
        if full:
            self.sync()

    def sync(self) -> None:
        with self._sending:
            self._check()
            with self._holding:
                held = self._held
                self._held = bytearray()
            try:
                if held:
                    self._client.transfer("POST", "APPEND", self._path, bytes(held), once=True)
            except BaseException as error:
                self._failure = str(error) or type(error).__name__
                raise

    def close(self) -> None:
        self._closed = True
        self.sync()

    def _check(self) -> None:
        if self._failure:
            raise CrawlError(f"Cannot add to {self._client.absolute(self._path)} since this failure: {self._failure}")
