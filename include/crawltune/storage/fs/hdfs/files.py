"""Files on HDFS, through its REST interface."""

from __future__ import annotations

import errno
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO, TypeVar

from crawltune.errors import CrawlError
from crawltune.storage.fs import chunks
from crawltune.storage.fs.base import Appender, Entry, Files, spooled
from crawltune.storage.fs.hdfs.client import RepeatedNotFoundError, WebHdfsClient
from crawltune.storage.fs.hdfs.location import parse_location
from crawltune.storage.fs.hdfs.moves import Mover, stand_in, stands_for
from crawltune.storage.fs.hdfs.streams import BufferedAppender
from crawltune.storage.fs.ranges import open_ranges

_T = TypeVar("_T")


def _draft_for(path: str) -> str:
    return posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.tmp")


class WebHdfsFiles(Files):
    """A cluster that cannot be reached, or that denies permission, is a CrawlError."""

    def __init__(self, url: str) -> None:
        self.where = parse_location(url)
        self.location = str(self.where)
        self.client = WebHdfsClient(self.where)
        self._mover = Mover(self.client)

    def _error(self, number: int, path: str) -> OSError:
        return OSError(number, os.strerror(number), self.client.absolute(path))

    def _upload(self, path: str, body: bytes | IO[bytes]) -> None:
        self.client.transfer("PUT", "CREATE", path, body, overwrite="true")

    def _current(self, path: str, use: Callable[[str], _T]) -> _T:
        """Uses the file, or its stand-in while HttpFS replaces it. That may have moved on by the second look."""
        for name in (path, stand_in(path)) if path else ():
            with suppress(FileNotFoundError):
                return use(name)
        return use(path)

    def list(self, folder: str) -> list[Entry]:
        try:
            found = self.client.ask_json("GET", "LISTSTATUS", folder)["FileStatuses"]["FileStatus"]
        except FileNotFoundError:
            return []
        if any(not item["pathSuffix"] for item in found):
            raise self._error(errno.ENOTDIR, folder)
        items = {item["pathSuffix"]: item for item in found}
        for name in tuple(items):
            if target := stands_for(name):
                items.setdefault(target, items.pop(name))
        return sorted(Entry(name, item["length"], item["type"] == "DIRECTORY") for name, item in items.items())

    def open(self, path: str) -> IO[bytes]:
        status = self._current(path, self.client.status)
        if status["type"] == "DIRECTORY":
            raise self._error(errno.EISDIR, path)
        if path and not status["length"]:
            return chunks.read_chunks(self, path)

        def get(offset: int, length: int) -> bytes:
            return self._get(path, offset=offset, length=length)

        return open_ranges(self.client.absolute(path), status["length"], get)

    def _get(self, path: str, **params: int) -> bytes:
        return self._current(path, lambda name: self.client.transfer("GET", "OPEN", name, b"", once=False, **params))

    def read(self, path: str) -> bytes:
        """In one request, so that a file which is being replaced is not read to the length of the one before."""
        return self._get(path) or super().read(path)

    def create(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return spooled(lambda spool: self._upload(path, spool if os.path.getsize(spool.name) else b""))

    @contextmanager
    def _create_whole(self, path: str) -> Iterator[IO[bytes]]:
        draft = _draft_for(path)
        with self.create(draft) as file:
            yield file
        self.rename(draft, path)

    def append(self, path: str) -> Appender:
        self.publish(path, b"")
        return BufferedAppender(self, self.client, path, self._create_whole)

    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        draft = _draft_for(path)
        self._upload(draft, data)
        try:
            self._mover.move(draft, path, replace=replace)
            is_certain = self._mover.overwrites or replace
        except RepeatedNotFoundError:
            # The first request took the draft, unless someone deleted it and published a file of their own.
            is_certain = False
        except OSError as error:
            with suppress(OSError, CrawlError):
                self._delete(draft)
            raise OSError(error.errno, error.strerror, self.client.absolute(path)) from None
        if not is_certain and self._get(path) != data and not replace:
            raise self._error(errno.EEXIST, path)

    def rename(self, source: str, target: str) -> None:
        identity = self.client.status(source)["fileId"]
        try:
            if source != target:
                self._mover.move(source, target, replace=True)
        except RepeatedNotFoundError:
            if self._current(target, self.client.status)["fileId"] != identity:
                raise

    def make_private(self, folder: str) -> None:
        """Makes a new folder that only its owner may enter."""
        self.client.ask_json("PUT", "MKDIRS", posixpath.dirname(folder))  # or it would get that permission too
        self.client.ask_json("PUT", "MKDIRS", folder, permission="700")

    def delete(self, path: str) -> None:
        # What lies beside the root is not ours.
        for name in (stand_in(path), path, path + chunks.SUFFIX) if path else (path,):
            self._delete(name)

    def _delete(self, path: str) -> None:
        self.client.ask_json("DELETE", "DELETE", path, recursive="true")
