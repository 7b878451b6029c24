"""One writer at a time.

On a disk, an OS lock keeps processes apart, and is free the moment its holder dies. A lease does the same where there
is no such lock, and holds a crawl between the tasks of an Airflow run. Leases are numbered files: taking one creates
the next number, which only one contender can.

A lease with a `parent` is that DAG run's turn. Its next task may wait in a queue with nobody to renew the lease, so it
lasts several periods. Whoever can ask Airflow about the parent may end it sooner.
"""

from __future__ import annotations

import fcntl
import os
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from crawltune.errors import BusyError, CrawlError
from crawltune.storage.fs import Files

LEASES, LOCK = "leases", "lock"
QUEUED_PERIODS = 10
_SKEW = 600.0  # seconds by which the clocks and periods of two writers may differ


class Record(msgspec.Struct, omit_defaults=True):
    holder: str
    machine: str
    pid: int
    expires: float
    number: int = 0
    parent: list[str] | None = None  # a DAG's id and its run's
    works_until: float = 0  # until then, a process of the holder counts as working

    def span(self, period: float) -> float:
        return period * QUEUED_PERIODS if self.parent else period


def _newest(files: Files) -> int:
    return max((int(name[:-5]) for name in files.names(LEASES) if name[:-5].isdigit()), default=0)


def _path(number: int) -> str:
    return f"{LEASES}/{number:010d}.json"


def is_alive(record: Record) -> bool:
    if record.expires <= time.time():
        return False
    if record.holder or record.machine != socket.gethostname():
        return True
    try:
        os.kill(record.pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _read(files: Files, number: int) -> Record | None:
    try:
        return msgspec.json.decode(files.read(_path(number)), type=Record)
    except (FileNotFoundError, ValueError):
        return None


def newest(files: Files) -> Record | None:
    record = _read(files, number := _newest(files))
    return record and msgspec.structs.replace(record, number=number)


def current_holder(files: Files) -> str | None:
    """Who is writing to the crawl, in words."""
    record = newest(files)
    return _describe(record) if record and is_alive(record) else None


def extend(files: Files, holder: str, period: float) -> None:
    """Renew a run's lease, unless one of its processes is doing that, or with a `period` of 0 end it."""
    record = newest(files)
    if record and record.holder == holder and record.expires and not (period and record.works_until > time.time()):
        record.expires = time.time() + record.span(period) if period else 0
        files.publish(_path(record.number), msgspec.json.encode(record), replace=True)


def _describe(record: Record) -> str:
    return f"the run {record.holder}" if record.holder else f"process {record.pid} on {record.machine}"


class Lease:
    """`holder` names a run that spans processes, each of which takes the lease, and its parent, from the one before."""

    def __init__(self, files: Files, period: float, holder: str = "", parent: list[str] | None = None) -> None:
        self._files = files
        self._period = period
        self._holder = holder
        self._parent = parent
        self._stop = threading.Event()
        with ExitStack() as stack:
            self._take(locked=self._lock(stack))
            self._held = stack.pop_all()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def _busy(self, who: str, hint: str = "") -> BusyError:
        return BusyError(f"{self._files.location} is locked by another writer: {who}. Try again when it ends.{hint}")

    def _lock(self, stack: ExitStack) -> bool:
        path = self._files.local_path(LOCK)
        if path is None:
            return False
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self._busy(current_holder(self._files) or "another process") from None
        except OSError as error:
            raise CrawlError(
                f"Cannot write to {self._files.location}: {error.strerror}. It can still be read."
            ) from None
        return True

    def _take(self, *, locked: bool) -> None:
        last = _newest(self._files)
        record = _read(self._files, last)
        # One that lasts far longer than a period was written before the clock was set back.
        if record and is_alive(record) and record.expires < time.time() + record.span(self._period) + _SKEW:
            # With the OS lock in hand, a lease that belonged to a single process is known to be dead.
            free = record.holder == self._holder if record.holder else locked
            if not free:
                left = record.expires - time.time()
                raise self._busy(_describe(record), f" If it has died, its lease ends in {left:.0f} s.")
        if record and record.holder == self._holder:
            self._parent = self._parent or record.parent
        self._number = last + 1
        try:
            self._write(replace=False)
        except FileExistsError:
            raise self._busy("one that started at the same moment") from None
        self.check()
        for name in self._files.names(LEASES):
            if name[:-5].isdigit() and int(name[:-5]) < self._number:
                self._files.delete(f"{LEASES}/{name}")

    def _write(self, *, holds: bool = True, works: bool = True, replace: bool = True) -> None:
        record = Record(self._holder, socket.gethostname(), os.getpid(), 0, parent=self._parent)
        record.expires = time.time() + record.span(self._period) if holds else 0
        record.works_until = time.time() + self._period if works else 0
        self._files.publish(_path(self._number), msgspec.json.encode(record), replace=replace)

    def _renew(self) -> None:
        while not self._stop.wait(self._period / 4):
            with suppress(OSError, CrawlError):  # the next attempt may pass, and a commit checks the lease anyway
                self.check()
                self._write()

    def check(self) -> None:
        if _newest(self._files) != self._number:
            raise BusyError(f"Another writer has taken over {self._files.location}; this one's work is dropped.")

    def close(self, *, keep: bool = False) -> None:
        """With `keep`, the lease stays with its holder."""
        self._stop.set()
        self._renewer.join()
        with self._held, suppress(OSError, CrawlError):
            self.check()
            self._write(holds=keep, works=False)
