"""Renames on HDFS, by a NameNode or through HttpFS.

A NameNode renames over a file in one step. HttpFS ignores `renameoptions`: it never overwrites, and answers
{"boolean": false} whatever the reason. There a file is replaced in three steps, each of them atomic:

    1. the new file becomes the target's stand-in, `.NAME.new`
    2. the target is deleted
    3. the stand-in takes its name

Readers take a stand-in for its missing target. So they never see a gap, even if the writer dies in it.
"""

from __future__ import annotations

import errno
import os
import posixpath
import time
from contextlib import suppress
from typing import Any

from crawltune.storage.fs.hdfs.client import RepeatedNotFoundError, WebHdfsClient

STAND_IN_SECONDS = 10.0  # a stand-in that stays for this long has lost its writer
PAUSE_SECONDS = 0.05


def stand_in(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f".{name}.new")


def stands_for(name: str) -> str | None:
    return name[1:-4] if name.startswith(".") and name.endswith(".new") else None


class Mover:
    def __init__(self, client: WebHdfsClient) -> None:
        self._client = client
        self.overwrites = False  # until the server has shown that it does

    def move(self, source: str, target: str, *, replace: bool) -> None:
        """RepeatedNotFoundError means that the source is gone, perhaps by this very move."""
        if self.overwrites:
            is_moved = self._rename(source, target, replace=replace)
        elif self._status(stand_in(target)):
            is_moved = False
        else:
            is_moved = self._rename(source, target, replace=replace)
            if is_moved and not replace and not self.overwrites:
                self._check_not_in_a_gap(target)
        if is_moved:
            return
        if not replace:
            raise self._error(errno.EEXIST, target)
        self._replace(source, target)

    def _check_not_in_a_gap(self, target: str) -> None:
        """The name may have been free only between another writer's second and third step, and will be theirs."""
        if self._status(stand_in(target)):
            raise self._error(errno.EEXIST, target)

    def _replace(self, source: str, target: str) -> None:
        deadline = time.monotonic() + STAND_IN_SECONDS
        try:
            while not self._rename(source, stand_in(target)):
                if time.monotonic() > deadline:
                    self._finish(target)
                    deadline = time.monotonic() + STAND_IN_SECONDS
                time.sleep(PAUSE_SECONDS)
        except RepeatedNotFoundError:
            if not self._status(stand_in(target)):
                raise
        self._finish(target)

    def _finish(self, target: str) -> None:
        with suppress(FileNotFoundError):  # a lost answer: the stand-in has gone to its place
            while self._status(stand_in(target)):
                self._client.ask_json("DELETE", "DELETE", target)
                if self._rename(stand_in(target), target):
                    return

    def _rename(self, source: str, target: str, *, replace: bool = False) -> bool:
        """False if the target was in the way."""
        # Without renameoptions, a NameNode too reports failure as success, and moves a file into a folder of that name.
        options = "OVERWRITE" if replace else "NONE"
        destination = self._client.absolute(target)
        try:
            response = self._client.ask("PUT", "RENAME", source, destination=destination, renameoptions=options)
        except FileExistsError:
            return False
        if not response.content:
            self.overwrites = True
            return True
        if self._client.json_of(response, "RENAME")["boolean"]:
            return True
        if not self._status(source):
            raise RepeatedNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._client.absolute(source))
        if not self._status(posixpath.dirname(target)):
            raise self._error(errno.ENOENT, target)
        return False

    def _status(self, path: str) -> Any:
        try:
            return self._client.status(path)
        except FileNotFoundError:
            return None

    def _error(self, number: int, path: str) -> OSError:
        return OSError(number, os.strerror(number), self._client.absolute(path))
