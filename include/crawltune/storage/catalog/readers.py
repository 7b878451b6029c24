"""Lets a reader keep the files of its commit from being deleted, without ever making the writer wait.

On a disk it holds a shared lock on the manifest, which needs no right to write and ends with its process. Elsewhere it
leaves a mark that it renews.
"""

from __future__ import annotations

import fcntl
import os
import threading
import time
import uuid
import weakref
from contextlib import suppress
from copy import copy

from crawltune.errors import CrawlError
from crawltune.storage.fs import Files

READERS = "readers"
MARK_SECONDS = 600  # how long a dead reader's mark lasts


class _Registration:
    def __init__(self, files: Files, manifest: str) -> None:
        self._files = files
        self._path = f"{READERS}/{manifest.rpartition('/')[2]}-{uuid.uuid4().hex}"
        self._stop = threading.Event()
        self._write()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def _write(self) -> None:
        with suppress(OSError, CrawlError):  # a reader that may not write has only storage.grace.period
            self._files.publish(self._path, str(time.time() + MARK_SECONDS).encode(), replace=True)

    def _renew(self) -> None:
        while not self._stop.wait(MARK_SECONDS / 4):
            self._write()

    def end(self) -> None:
        self._stop.set()
        with suppress(OSError, CrawlError):
            self._files.delete(self._path)


def holding(files: Files, manifest: str) -> Files:
    """The same files. Those that the manifest names stay for as long as the returned object does."""
    registered = copy(files)
    if path := files.local_path(manifest):
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(registered, os.close, descriptor)
        with suppress(OSError):  # some mounts have no locks
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.stat(path)  # a writer may have deleted it meanwhile
    else:
        weakref.finalize(registered, _Registration(files, manifest).end)
    return registered


def _is_marked(files: Files, manifest: str) -> bool:
    for name in files.names(READERS):
        if name.startswith(manifest.rpartition("/")[2]):
            with suppress(FileNotFoundError):
                if float(files.read(f"{READERS}/{name}")) > time.time():
                    return True
                files.delete(f"{READERS}/{name}")
    return False


def delete_unless_read(files: Files, manifest: str) -> bool:
    """Whether it is gone."""
    if not (path := files.local_path(manifest)):
        if is_free := not _is_marked(files, manifest):
            files.delete(manifest)
        return is_free
    with suppress(FileNotFoundError), open(path, "rb+" if os.access(path, os.W_OK) else "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            pass  # some mounts have no locks, and only the grace period
        files.delete(manifest)
    return True
