"""Reads a remote file by ranges."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable
from typing import IO, Any

FIRST_BYTES = 128 << 10  # mostly enough for one WARC record
MOST_BYTES = 4 << 20


class _Ranges(io.RawIOBase):
    def __init__(self, name: str, size: int, get: Callable[[int, int], bytes], tail: bytes) -> None:
        self._name = name
        self._size = size
        self._get = get
        self._position = 0
        self._held = tail
        self._start = size - len(tail)  # of what is held
        self._ahead = FIRST_BYTES

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Cannot seek before the start", self._name)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(self._size), b""))

    def _take(self, limit: int) -> bytes:
        if (left := self._size - self._position) <= 0:
            return b""
        if not 0 <= self._position - self._start < len(self._held):
            # It reads ever further ahead while the reader goes straight on.
            goes_on = self._held and 0 <= self._position - self._start - len(self._held) < self._ahead
            self._ahead = min(MOST_BYTES, 4 * self._ahead) if goes_on else FIRST_BYTES
            length = min(left, max(limit, self._ahead))
            if len(data := self._get(self._position, length)) != length:
                raise OSError(errno.EIO, f"Asked for {length} bytes and got {len(data)}", self._name)
            self._start = self._position
            self._held = data
        offset = self._position - self._start
        data = self._held[offset : offset + limit]
        self._position += len(data)
        return data


def open_ranges(name: str, size: int, get: Callable[[int, int], bytes], tail: bytes = b"") -> IO[bytes]:
    """The file as long as it is now. `get` takes an offset and a length. `tail` is its end, if that is at hand."""
    return io.BufferedReader(_Ranges(name, size, get, tail))
