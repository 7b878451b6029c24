"""Worker processes that live as long as the engine, and never longer than its process.

They are fresh interpreters: a fork would inherit the crawl's lock and the caller's threads, and multiprocessing's spawn
re-imports the main script, which breaks inside an Airflow task. Only the command line forks its first ones, before it
has opened anything, so that the libraries are loaded once.
"""

from __future__ import annotations

import importlib
import os
import signal
import subprocess
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from crawltune.engines.contract import Watcher
from crawltune.errors import JobError
from crawltune.model.values import Json
from crawltune.support.processes import fork, python_command

ATTEMPTS = 3


class _Worker:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        self.connection, theirs = Pipe()
        command, environment = python_command("crawltune.engines.worker", str(theirs.fileno()), *preload)
        with theirs:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,  # never written: its closing tells the worker that this process is gone
                pass_fds=[theirs.fileno()],
                env=environment,
            )

    def stop(self) -> int:
        self.process.kill()
        self.process.communicate()
        self.connection.close()
        return self.process.returncode


class _Fork(_Worker):
    def __init__(self, preload: Sequence[str]) -> None:
        from crawltune.engines import worker
        from crawltune.support.batches import keep_pandas_out

        keep_pandas_out()
        for module in preload:
            importlib.import_module(module)
        self.connection, theirs = Pipe()
        with theirs:
            self._pid = fork(partial(worker.serve, theirs))

    def stop(self) -> int:
        os.kill(self._pid, signal.SIGKILL)
        self.connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


class Pool:
    def __init__(self, size: int, *, warm: bool = True, preload: Sequence[str] = (), forks: bool = False) -> None:
        self._size = size
        self._idle = [(_Fork if forks else _Worker)(preload) for _ in range(size if warm else 0)]
        self._busy: dict[Connection, tuple[_Worker, Json]] = {}

    def run(self, orders: list[Json], watcher: Watcher, *, all_at_once: bool) -> list[Any]:
        """Each order's result. An order whose worker dies is given to another."""
        waiting = deque({**order, "attempt": 0} for order in orders)
        slots = len(orders) if all_at_once else self._size
        results: dict[int, Any] = {}
        try:
            while waiting or self._busy:
                while waiting and len(self._busy) < slots:
                    self._start(waiting.popleft())
                for ready in wait(list(self._busy)):
                    assert isinstance(ready, Connection)
                    self._receive(ready, watcher, waiting, results)
        finally:
            self._stop_busy()
        return [results[order["index"]] for order in orders]

    def _start(self, order: Json) -> None:
        worker = self._idle.pop() if self._idle else _Worker()
        self._busy[worker.connection] = worker, order
        with suppress(ConnectionError):  # it died while idle, which the next read shows
            worker.connection.send(order)

    def _receive(self, connection: Connection, watcher: Watcher, waiting: deque[Json], results: dict[int, Any]) -> None:
        worker, order = self._busy[connection]
        task = f"{order['job'].partition(':')[2]} {order['kind']} task {order['index']}"
        try:
            kind, value = connection.recv()
        except (EOFError, OSError):
            del self._busy[connection]
            death = f"The process of {task} died with status {worker.stop()}"
            if order["attempt"] + 1 == ATTEMPTS:
                raise JobError(f"{death}, {ATTEMPTS} times in a row. Is the machine short of memory?") from None
            watcher.say(f"{death}; trying it again.")
            waiting.appendleft({**order, "attempt": order["attempt"] + 1})
            return
        if kind == "advance":
            watcher.advance(value)
        elif kind == "failed":
            raise JobError(f"{task} failed: {value}")
        else:
            results[order["index"]] = value
            self._idle.append(self._busy.pop(connection)[0])

    def _stop_busy(self) -> None:
        while self._busy:
            self._busy.popitem()[1][0].stop()

    def close(self) -> None:
        self._stop_busy()
        while self._idle:
            self._idle.pop().stop()
