"""Appends to a file on HDFS."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

from crawltune.errors import CrawlError
from crawltune.storage.fs.base import Files
from crawltune.storage.fs.chunks import ChunkedAppender
from crawltune.storage.fs.hdfs.client import WebHdfsClient


class BufferedAppender:
    """Holds what is written until `sync`.

    An append that reached no DataNode is sent to another. After any other failure, nobody knows how much arrived, and
    the dead writer's lease keeps the file shut. So the file starts again from a local copy, in chunks. That also serves
    where HDFS takes no appends: in erasure-coded folders, and with fewer live DataNodes than replicas.
    """

    sync_seconds = 5.0
    MAX_HELD_BYTES = 64 << 20  # beyond this, the writer waits for HDFS

    def __init__(
        self,
        files: Files,
        client: WebHdfsClient,
        path: str,
        create_whole: Callable[[str], AbstractContextManager[IO[bytes]]],
    ) -> None:
        self._files = files
        self._client = client
        self._path = path
        self._chunks = ChunkedAppender(files, path, self.sync_seconds, create_whole)
        self._is_chunked = False
        self._buffered = bytearray()
        self._holding = threading.Lock()
        self._sending = threading.Lock()  # keeps appends in order without making `write` wait for them
        self._failure = ""
        self._closed = False

    def write(self, data: bytes) -> None:
        if self._closed:
            raise ValueError("write to closed file")
        self._check()
        with self._holding:
            self._chunks.write(data)
            self._buffered += data
            full = len(self._buffered) > self.MAX_HELD_BYTES
        if full:
            self.sync()

    def sync(self) -> None:
        with self._sending:
            self._check()
            with self._holding:
                buffered = self._buffered
                self._buffered = bytearray()
            try:
                if buffered:
                    self._send(bytes(buffered))
            except BaseException as error:
                self._failure = str(error) or type(error).__name__
                self._chunks.discard()
                raise

    def _send(self, data: bytes) -> None:
        if not self._is_chunked:
            try:
                self._client.transfer("POST", "APPEND", self._path, data, once=True)
                return
            except (OSError, CrawlError):
                pass  # what is not the append's fault fails again below
        self._client.status(self._path)  # a file that a later attempt has taken away must stay away
        self._chunks.sync()
        if not self._is_chunked:
            self._files.publish(self._path, b"", replace=True)
            self._is_chunked = True

    def close(self) -> None:
        self._closed = True
        self.sync()
        if self._is_chunked:
            self._chunks.close()
        else:
            self._chunks.discard()

    def _check(self) -> None:
        if self._failure:
            raise CrawlError(f"Cannot add to {self._client.absolute(self._path)} since this failure: {self._failure}")
