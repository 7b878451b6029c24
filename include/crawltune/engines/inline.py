"""The local engine without its workers, for jobs that take less time than a worker's start."""

from __future__ import annotations

from typing import Any

from crawltune.engines.contract import Watcher
from crawltune.engines.local import LocalEngine
from crawltune.engines.pool import Pool
from crawltune.engines.worker import run_order
from crawltune.model.values import Json


class _NoPool(Pool):
    def run(self, orders: list[Json], watcher: Watcher, *, all_at_once: bool) -> list[Any]:
        return [run_order({**order, "attempt": 0}, lambda message: watcher.advance(message[1])) for order in orders]


class InlineEngine(LocalEngine):
    """Runs tasks one after another in this process, and lets their errors through.

    A crash would end the process, so it is not for Fetch or Parse, which read what strangers send.
    """

    def __init__(self, workers: int = 0) -> None:
        super().__init__(workers, warm=0)
        self._pool = _NoPool(0)
