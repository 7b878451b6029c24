"""The interface of a file system. Paths are relative to one root, with forward slashes."""

from __future__ import annotations

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple, Protocol

WORK = "work"  # the folder for files that no commit will name, and that need not be durable


class Entry(NamedTuple):
    name: str
    size: int
    is_folder: bool


class Appender(Protocol):
    """A growing file. One other thread may call `sync` while this one writes."""

    sync_seconds: float  # how often to sync, given what a sync costs

    def write(self, data: bytes) -> None: ...
    def sync(self) -> None: ...
    def close(self) -> None: ...


@contextmanager
def spooled(upload: Callable[[IO[bytes]], None]) -> Iterator[IO[bytes]]:
    """`Files.create` for a store that takes a file in one piece. Nothing is uploaded if the writer fails."""
    with tempfile.NamedTemporaryFile(prefix="crawltune-") as spool:
        # A handle of its own, because some writers close the file that they are given.
        with open(spool.name, "wb") as file:
            yield file
        upload(spool)


class Files(ABC):
    """Failures are OSErrors. Writing makes parent folders, and what was written is durable when the call ends."""

    location: str  # opens the same files from any other process

    @abstractmethod
    def list(self, folder: str) -> list[Entry]:
        """Sorted by name; empty if the folder is missing."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]:
        """For reading, with seeks."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Write a file, over any of that name. Others may see it half written."""

    @abstractmethod
    def append(self, path: str) -> Appender:
        """Start a new file, which others can list at once."""

    @abstractmethod
    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        """Make a file appear whole. Raises FileExistsError if it is there, unless `replace`."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Atomic, within one folder, over any file named `target`."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """A file, or a folder with all in it. A missing one is no error."""

    def close_as(self, appender: Appender, path: str, target: str) -> None:
        """End the growing file `path`, and give it another name."""
        appender.close()
        self.rename(path, target)

    def erase_versions(self, folders: Iterable[str]) -> None:  # noqa: B027 - most stores keep none
        """Erase what the store still keeps of files in these folders that were deleted or replaced."""

    def local_path(self, path: str) -> str | None:
        """The operating system's name for a path, if it has one."""
        return None

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def names(self, folder: str) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.list(folder))
