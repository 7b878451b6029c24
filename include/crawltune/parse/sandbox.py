"""A process for work that may crash, hang or eat memory, so that a document costs only itself."""

from __future__ import annotations

import gc
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from crawltune.plugins import PluginError
from crawltune.support.processes import end_with_parent, python_command

MEMORY_BYTES = 1 << 30
_LIMITS = ("MemoryError", "ResourceLimitError")
T = TypeVar("T")


class SandboxError(Exception):
    pass


class ExhaustedError(SandboxError):
    """The work was too much for the time or the memory, or for a limit of its parser."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Ends this whole process if the block takes longer. Nothing gentler stops a loop in C."""
    signal.setitimer(signal.ITIMER_REAL, seconds if seconds >= 0.1 else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Sandbox:
    """Its process starts with the first call, and again after each loss."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            command, environment = python_command(__name__, str(theirs.fileno()), str(os.getpid()))
            # On Hadoop the standard streams are the shuffle.
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()], env=environment
            ), ours

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._running and self._running[0].poll() is not None:  # it died while idle, by no fault of this work
            self.close()
        _, connection = self._running = self._running or self._start()
        try:
            connection.send((function, arguments, self._seconds))
            failure, value = connection.recv()
        except (EOFError, OSError):
            timed_out = self.close() == -signal.SIGALRM
            raise ExhaustedError(
                "it takes longer than parser.timeout" if timed_out else "it crashed its parser"
            ) from None
        except BaseException:  # its reply must not be taken for the next call's
            self.close()
            raise
        if isinstance(value, PluginError):
            raise value
        if failure:
            raise (ExhaustedError if failure.startswith(_LIMITS) else SandboxError)(failure)
        return value  # type: ignore[no-any-return]

    def close(self) -> int | None:
        if self._running is None:
            return None
        (process, connection), self._running = self._running, None
        connection.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
        return process.wait()


@cache
def lasting_sandbox(seconds: float) -> Sandbox:
    """One that a worker keeps until it ends, since a start costs more than the rest of a small round."""
    return Sandbox(seconds)


def main() -> None:
    end_with_parent(int(sys.argv[2]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the limit is already lower
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    gc.set_threshold(50_000, 20, 100)
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments, seconds = connection.recv()
            try:
                with deadline(seconds):
                    reply = "", function(*arguments)
            except PluginError as error:
                reply = "", error
            except Exception as error:
                reply = f"{type(error).__name__}: {error}".removesuffix(": "), None
            connection.send(reply)


if __name__ == "__main__":
    main()
