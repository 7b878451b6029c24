"""Reading a file on HDFS by ranges, and appending to one."""

from __future__ import annotations

import errno
import io
import os
import threading
from typing import Any

from crawltune.errors import CrawlError
from crawltune.storage.files.webhdfs_client import WebHdfsClient


class RangeReader(io.RawIOBase):
    """The file as long as it was when opened. Each read is a request, so put a buffer in front."""

    def __init__(self, client: WebHdfsClient, path: str, size: int) -> None:
        self._client = client
        self._path = path
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Cannot seek before the start", self._path)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, limit: int) -> bytes:
        length = min(limit, self._size - self._position)
        if length <= 0:  # to WebHDFS, an offset at the end is an error
            return b""
        data = self._client.transfer("GET", "OPEN", self._path, offset=self._position, length=length)
        if len(data) != length:
            raise OSError(errno.EIO, f"Asked for {length} bytes and got {len(data)}", self._client.absolute(self._path))
        self._position += length
        return data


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
