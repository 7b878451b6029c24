"""What the triggerer runs while a task waits. A trigger only wakes its task, which then decides for itself.

Arguments are stored in Airflow's database, so they name connections and never hold what is in them.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from crawltune.airflow.connections import located
from crawltune.airflow.rounds import is_going, round_run_id
from crawltune.airflow.watch import free_if_abandoned, is_abandoned
from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.model.values import Json
from crawltune.storage.catalog import lease
from crawltune.storage.fs import Files, open_files

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 15.0  # seconds between looks
_THREADS = ThreadPoolExecutor(16, "crawltune")  # a store that hangs must not use up those of other triggers


def _airflow() -> Any:
    """Answers the questions that a task would put to its task instance."""
    from airflow.sdk.bases.xcom import BaseXCom
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
    from airflow.sdk.execution_time.xcom import XCom

    class Asker:
        get_dr_count = staticmethod(RuntimeTaskInstance.get_dr_count)
        get_ti_count = staticmethod(RuntimeTaskInstance.get_ti_count)

        def xcom_pull(self, *, task_ids: str, **run: str) -> Any:
            return XCom.get_one(key=BaseXCom.XCOM_RETURN_KEY, task_id=task_ids, **run)

    return Asker()


async def _aside(call: Callable[[], Any]) -> Any:
    """All triggers share one channel to Airflow, so a question must not be cancelled before its answer is read."""
    return await asyncio.shield(sync_to_async(call, thread_sensitive=False, executor=_THREADS)())


class Look(BaseTrigger):
    """Wakes its task once `is_over`, but not before `earliest`, and at `latest` in any case."""

    def __init__(self, *, earliest: float = 0.0, latest: float = math.inf, **given: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.earliest, self.latest, self.given = earliest, latest, given

    def serialize(self) -> tuple[str, Json]:
        times = {"earliest": self.earliest, "latest": self.latest}
        return f"{type(self).__module__}.{type(self).__name__}", times | self.given

    @cached_property
    def airflow(self) -> Any:
        return _airflow()

    def is_over(self) -> bool:
        """It runs in a thread, and so may block."""
        raise NotImplementedError

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await asyncio.sleep(self.earliest - time.time())
        while (left := self.latest - time.time()) > 0:
            try:
                if await asyncio.wait_for(_aside(self.is_over), left):
                    break
            except Exception as error:
                if time.time() < self.latest:
                    self.log.warning("This look failed, and another follows: %s", error)
            pause = min(LONGEST_PAUSE, SHORTEST_PAUSE + (time.time() - self.earliest) / 60)
            await asyncio.sleep(min(pause, self.latest - time.time()))
        yield TriggerEvent(True)  # type: ignore[no-untyped-call]


class OlderRunEnds(Look):
    """Given `run`, which counts while it is queued only until `patient_until`."""

    def is_over(self) -> bool:
        dag_id, run_id = self.given["run"]
        states = ["running", "queued"] if time.time() < self.given["patient_until"] else ["running"]
        return not self.airflow.get_dr_count(dag_id, run_ids=[run_id], states=states)


class _LookAtLease(Look):
    """Given the crawl's `location`, the names of its `connections`, and the `lease` as the task has left it."""

    @cached_property
    def known(self) -> lease.Record:
        return msgspec.convert(self.given["lease"], lease.Record)

    @cached_property
    def files(self) -> Files:
        return open_files(located(self.given["location"], Settings(self.given["connections"])))

    def seen(self) -> lease.Record | None:
        """None if the folder is out of reach: it may lie on the workers' disk, or need what only they have."""
        with suppress(CrawlError, OSError):
            if (record := lease.newest(self.files)) and record.number >= self.known.number:
                return record
        return None


class TurnComes(_LookAtLease):
    def is_over(self) -> bool:
        record = self.seen() or msgspec.structs.replace(self.known, works_until=0)
        return not lease.is_alive(record) or is_abandoned(self.airflow, record)


class RoundsEnd(_LookAtLease):
    """Given `dag_id`, `chain`, the `depth` that is going, and the lease's `period`. It renews the lease."""

    _renewed = 0.0

    def _keeps_lease(self) -> bool:
        """If it cannot, the task must do that in good time."""
        period = self.given["period"]
        if time.time() - self._renewed >= period and self.seen():
            with suppress(CrawlError, OSError):
                lease.extend(self.files, self.given["chain"], period)
                self._renewed = time.time()
        return bool(time.time() - max(self._renewed, self.earliest) < period * lease.QUEUED_PERIODS / 4)

    def is_over(self) -> bool:
        dag_id, chain = self.given["dag_id"], self.given["chain"]
        if not self._keeps_lease():
            return True
        while not is_going(self.airflow, dag_id, round_run_id(chain, self.given["depth"])):
            following = round_run_id(chain, self.given["depth"] + 1)  # a round starts the next before it ends
            if not self.airflow.get_dr_count(dag_id, run_ids=[following]):
                return True
            self.given["depth"] += 1
            self.log.info("Waiting for %s.", following)
        return False

    async def on_kill(self) -> None:
        """Between two tasks of a round, nothing else would notice that the run was stopped."""
        if await _aside(self.seen):
            await _aside(lambda: free_if_abandoned(self.airflow, self.files))


class FileAppears(Look):
    """Given the `path` on HDFS, and its `connection`."""

    def is_over(self) -> bool:
        from airflow.providers.apache.hdfs.hooks.webhdfs import WebHDFSHook

        return bool(WebHDFSHook(self.given["connection"]).check_for_path(self.given["path"]))
