"""Files on a disk."""

from __future__ import annotations

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from crawltune.errors import BadInputError
from crawltune.storage.fs.base import WORK, Appender, Entry, Files
from crawltune.support.textfile import expanded


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    """A new name survives a power cut only once the folder that holds it is synced."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _put_new(draft: Path, target: Path) -> None:
    """Unlike a rename, a link never replaces its target. On a mount without links, the writer's lock must do."""
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK):
            raise
        if target.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from None
        os.replace(draft, target)


class _LocalAppender:
    sync_seconds = 1.0

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()  # from here on, only a power cut can lose it

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self.sync()


class LocalFiles(Files):
    def __init__(self, root: str) -> None:
        self._root = expanded(root).resolve()
        self.location = str(self._root)
        if any("\ud800" <= character <= "\udfff" for character in self.location):
            raise BadInputError(f"Cannot use {self.location!a}: its name is not valid UTF-8.")

    def _for_writing(self, path: str) -> Path:
        target = self._root / path
        _make_folder(target.parent)
        return target

    def list(self, folder: str) -> list[Entry]:
        entries = []
        with suppress(FileNotFoundError), os.scandir(self._root / folder) as found:
            for item in found:
                with suppress(FileNotFoundError):  # deleted since the scan
                    entries.append(Entry(item.name, item.stat().st_size, item.is_dir()))
        return sorted(entries)

    def open(self, path: str) -> IO[bytes]:
        return (self._root / path).open("rb")

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        if path.startswith(f"{WORK}/"):
            (target := self._root / path).parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                yield file
            return
        target = self._for_writing(path)
        with target.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(target.parent)

    def append(self, path: str) -> Appender:
        target = self._for_writing(path)
        appender = _LocalAppender(target)
        _sync_folder(target.parent)
        return appender

    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        target = self._for_writing(path)
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            (os.replace if replace else _put_new)(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(target.parent)

    def rename(self, source: str, target: str) -> None:
        os.replace(self._root / source, self._root / target)
        _sync_folder((self._root / target).parent)

    def delete(self, path: str) -> None:
        target = self._root / path
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)

    def local_path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.location, path))
