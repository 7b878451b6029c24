"""Spare workers, for tasks that run beside a job until it ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from crawltune.engines.contract import TaskReport
from crawltune.engines.processes import Fork, Worker
from crawltune.model.values import Json


def _report(worker: Worker, order: Json) -> TaskReport | None:
    """A worker that has not begun is not waited for. It finds the end announced, and skips the order."""
    connection = worker.connection
    while connection.poll():
        if connection.recv() == ("begun", order["id"]):
            kind, value = connection.recv()
            return value[0] if kind == "done" else None
    return None


class Spares:
    """Those that are no forks start when they are first needed."""

    def __init__(self, forks: int = 0) -> None:
        self._workers: dict[int, Worker] = {number: Fork(()) for number in range(forks)}

    def _send(self, number: int, message: Json | None) -> None:
        with suppress(ConnectionError):  # it has died, which the next read shows
            self._workers[number].connection.send(message)

    @contextmanager
    def running(self, orders: list[Json]) -> Iterator[list[TaskReport]]:
        """The list is filled when the block ends."""
        reports: list[TaskReport] = []
        try:
            for number, order in enumerate(orders):
                if number not in self._workers:
                    self._workers[number] = Worker([order["job"].partition(":")[0]])
                self._send(number, {**order, "attempt": 0, "is_beside": True})
            yield reports
            for number in range(len(orders)):
                self._send(number, None)
            for number, order in enumerate(orders):
                try:
                    reports += filter(None, [_report(self._workers[number], order)])
                except (EOFError, OSError):
                    self._workers.pop(number).stop()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].stop()
