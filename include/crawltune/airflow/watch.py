"""Stops a round's task when the run that started its chain has been failed, cleared or deleted."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

TURN_TASK = "take_turn"  # clearing it makes a new chain
POLL_SECONDS = 2.0
_STOPPED = "The run that started this round was failed or cleared, so its rounds stop."


def is_wanted(task_instance: Any, parent: list[str], chain: str) -> bool:
    dag_id, run_id = parent
    if not task_instance.get_dr_count(dag_id, run_ids=[run_id], states=["running", "queued"]):
        return False
    if not task_instance.get_ti_count(dag_id, task_ids=[TURN_TASK], run_ids=[run_id], states=["success"]):
        return False
    return bool(task_instance.xcom_pull(dag_id=dag_id, run_id=run_id, task_ids=TURN_TASK) == chain)


@contextmanager
def while_wanted(task_instance: Any, parent: list[str] | None, chain: str) -> Iterator[None]:
    if not parent:
        yield
        return
    if not is_wanted(task_instance, parent, chain):
        raise AirflowFailException(_STOPPED)
    ended = threading.Event()
    dropped = threading.Event()

    def watch() -> None:
        while not (dropped.is_set() or ended.wait(POLL_SECONDS)):
            with suppress(Exception):  # an API server that is briefly away must not stop a fetch
                if not is_wanted(task_instance, parent, chain) and not ended.is_set():
                    dropped.set()
                    os.kill(os.getpid(), signal.SIGTERM)  # the operator's `on_kill` unwinds the main thread

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        if dropped.is_set():
            raise AirflowFailException(_STOPPED) from None
