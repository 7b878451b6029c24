"""Files on HDFS, through its REST interface."""

from __future__ import annotations

import errno
import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from crawltune.errors import CrawlError
from crawltune.storage.files.base import Appender, Entry, Files
from crawltune.storage.files.hdfs_location import parse_location
from crawltune.storage.files.ranges import open_ranges
from crawltune.storage.files.webhdfs_client import RepeatedNotFoundError, WebHdfsClient
from crawltune.storage.files.webhdfs_streams import BufferedAppender


class WebHdfsFiles(Files):
    """A cluster that cannot be reached, or that denies permission, is a CrawlError."""

    def __init__(self, url: str) -> None:
        self.where = parse_location(url)
        self.location = str(self.where)
        self.client = WebHdfsClient(self.where)

    def _status(self, path: str) -> Any:
        return self.client.ask_json("GET", "GETFILESTATUS", path)["FileStatus"]

    def _error(self, number: int, path: str) -> OSError:
        return OSError(number, os.strerror(number), self.client.absolute(path))

    def _upload(self, path: str, body: bytes | IO[bytes]) -> None:
        self.client.transfer("PUT", "CREATE", path, body, overwrite="true")

    def _move(self, source: str, target: str, replace: bool) -> None:
        # Without renameoptions, a rename reports failure as success, and moves a file into a folder of that name.
        options = "OVERWRITE" if replace else "NONE"
        self.client.ask("PUT", "RENAME", source, destination=self.client.absolute(target), renameoptions=options)

    def list(self, folder: str) -> list[Entry]:
        try:
            found = self.client.ask_json("GET", "LISTSTATUS", folder)["FileStatuses"]["FileStatus"]
        except FileNotFoundError:
            return []
        if any(not item["pathSuffix"] for item in found):
            raise self._error(errno.ENOTDIR, folder)
        return sorted(Entry(item["pathSuffix"], item["length"], item["type"] == "DIRECTORY") for item in found)

    def open(self, path: str) -> IO[bytes]:
        status = self._status(path)
        if status["type"] == "DIRECTORY":
            raise self._error(errno.EISDIR, path)

        def get(offset: int, length: int) -> bytes:
            return self.client.transfer("GET", "OPEN", path, offset=offset, length=length)

        return open_ranges(self.client.absolute(path), status["length"], get)

    def read(self, path: str) -> bytes:
        """In one request, so that a file which is being replaced is not read to the length of the one before."""
        return self.client.transfer("GET", "OPEN", path)

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.NamedTemporaryFile(prefix="crawltune-") as spool:
            # A handle of its own, because some writers close the file that they are given.
            with open(spool.name, "wb") as file:
                yield file
            self._upload(path, spool if os.path.getsize(spool.name) else b"")

    def append(self, path: str) -> Appender:
        self.publish(path, b"")
        return BufferedAppender(self.client, path)

    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        draft = posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.tmp")
        self._upload(draft, data)
        try:
            self._move(draft, path, replace)
        except RepeatedNotFoundError:
            # The first request took the draft, unless someone deleted it and published a file of their own.
            if self.read(path) != data and not replace:
                raise self._error(errno.EEXIST, path) from None
        except OSError as error:
            with suppress(OSError, CrawlError):
                self.delete(draft)
            raise OSError(error.errno, error.strerror, self.client.absolute(path)) from None

    def rename(self, source: str, target: str) -> None:
        identity = self._status(source)["fileId"]
        try:
            if source != target:
                self._move(source, target, replace=True)
        except RepeatedNotFoundError:
            if self._status(target)["fileId"] != identity:
                raise

    def make_private(self, folder: str) -> None:
        """Makes a new folder that only its owner may enter."""
        self.client.ask_json("PUT", "MKDIRS", posixpath.dirname(folder))  # or it would get that permission too
        self.client.ask_json("PUT", "MKDIRS", folder, permission="700")

    def delete(self, path: str) -> None:
        self.client.ask_json("DELETE", "DELETE", path, recursive="true")
