"""Gives a job's tasks to the workers."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from crawltune.engines.contract import IN_BROWSER, Watcher
from crawltune.engines.processes import Fork, Worker
from crawltune.errors import JobError
from crawltune.model.values import Json

ATTEMPTS = 3


class Pool:
    def __init__(self, size: int, *, warm: int | None = None, preload: Sequence[str] = (), forks: bool = False) -> None:
        self._size = size
        self._idle = [(Fork if forks else Worker)(preload) for _ in range(size)[:warm]]
        self._busy: dict[Connection, tuple[Worker, Json]] = {}
        self._with_browser = set[Worker]()

    def run(self, orders: list[Json], watcher: Watcher, *, all_at_once: bool) -> list[Any]:
        """Each order's result. An order whose worker dies is given to another.

        The first orders go to the workers that keep a browser, so that no other need start one.
        """
        self._idle.sort(key=self._with_browser.__contains__)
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
        worker = self._idle.pop() if self._idle else Worker()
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
            if value[0].timers.get(IN_BROWSER):
                self._with_browser.add(worker)
            self._idle.append(self._busy.pop(connection)[0])

    def _stop_busy(self) -> None:
        while self._busy:
            self._busy.popitem()[1][0].stop()

    def close(self) -> None:
        self._stop_busy()
        while self._idle:
            self._idle.pop().stop()
