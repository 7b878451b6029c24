"""Stops a round's task, and frees its crawl, when the run that started it has been failed, cleared or deleted."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

from crawltune.airflow.rounds import is_going
from crawltune.storage.catalog import lease
from crawltune.storage.fs import Files

TURN_TASK = "take_turn"  # clearing it makes a new chain
POLL_SECONDS = 2.0
_STOPPED = "The run that started this round was failed or cleared, so its rounds stop."


def is_wanted(task_instance: Any, parent: list[str], chain: str) -> bool:
    dag_id, run_id = parent
    if not is_going(task_instance, dag_id, run_id):
        return False
    if not task_instance.get_ti_count(dag_id, task_ids=[TURN_TASK], run_ids=[run_id], states=["success"]):
        return False
    return bool(task_instance.xcom_pull(dag_id=dag_id, run_id=run_id, task_ids=TURN_TASK) == chain)


def is_abandoned(task_instance: Any, record: lease.Record, asker: list[str] | None = None) -> bool:
    """Whether the lease is a turn that its run will not use. `asker` is a run that is about to take a new one."""
    if not (record.parent and record.expires) or record.works_until > time.time():
        return False
    if record.parent == asker:
        return True
    dag_id, run_id = record.parent
    # A run has the lease a moment before Airflow knows of it.
    is_taking = task_instance.get_ti_count(dag_id, task_ids=[TURN_TASK], run_ids=[run_id], states=["running"])
    return not (is_taking or is_wanted(task_instance, record.parent, record.holder))


def free_if_abandoned(task_instance: Any, files: Files, asker: list[str] | None = None) -> None:
    """A run that is stopped between two tasks has no task left that could give up its lease."""
    if (record := lease.newest(files)) and is_abandoned(task_instance, record, asker):
        lease.extend(files, record.holder, 0)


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
