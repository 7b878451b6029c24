"""How a task waits without holding a worker, also in an Airflow whose triggerer does not do its part."""

from __future__ import annotations

import time
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseOperator, conf
from airflow.sdk.exceptions import AirflowRuntimeError, TaskDeferralError, TaskDeferralTimeout, TaskDeferred

from crawltune.airflow.triggers import Look

# Seconds. A trigger must answer by the end of each nap, which shows whether a triggerer runs at all.
FIRST_NAP, LONG_NAP, GRACE = 60.0, 1800.0, 60.0
_SINCE = "waiting_since"  # an XCom, since a deferral that times out loses its arguments
NO_TRIGGERER = (
    "No triggerer has answered, so this task looks for itself about once a minute. Start one with `airflow triggerer`."
)
BROKEN_TRIGGERER = (
    "The triggerer could not run this task's trigger, so the task looks for itself about once a minute. "
    "Install crawltune where the triggerer runs, and restart it."
)


class Deferring(BaseOperator):
    def look(self, context: Any) -> Any:
        """The task's result, or else a `Look` that will tell when to look again."""
        raise NotImplementedError

    def waiting_since(self, context: Any) -> float:
        task = context["ti"]
        if not (since := task.xcom_pull(task_ids=self.task_id, key=_SINCE)):
            task.xcom_push(key=_SINCE, value=(since := time.time()))
        return float(since)

    def _look_or_nap(self, context: Any, nap: float | None) -> Any:
        """Without `nap`, our triggers cannot be relied on."""
        try:
            found = self.look(context)
        except AirflowRuntimeError as error:
            self.log.warning("Airflow did not answer, so this task looks again: %s", error)
            found = Look(latest=0)
        if not isinstance(found, Look):
            return found
        if nap is None:
            from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

            timer = TimeDeltaTrigger(timedelta(seconds=GRACE / 2))
            raise TaskDeferred(trigger=timer, method_name="start", timeout=timedelta(seconds=GRACE))
        # After a task ends, its supervisor may linger for a heartbeat, and would then fail a look that came too soon.
        found.earliest = time.time() + 2 + 2 * conf.getint("workers", "min_heartbeat_interval")
        found.latest = min(found.latest, time.time() + nap)
        raise TaskDeferred(trigger=found, method_name="wake", timeout=timedelta(seconds=nap + GRACE))

    def execute(self, context: Any) -> Any:
        return self.start(context)

    def start(self, context: Any, event: Any = None) -> Any:
        return self._look_or_nap(context, FIRST_NAP)

    def wake(self, context: Any, event: Any = None) -> Any:
        return self._look_or_nap(context, LONG_NAP)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Any) -> Any:
        try:  # a sensor's own method would take the time-out for that of its whole wait
            return BaseOperator.resume_execution(self, next_method, next_kwargs, context)
        except (TaskDeferralTimeout, TaskDeferralError) as error:
            self.log.warning(NO_TRIGGERER if isinstance(error, TaskDeferralTimeout) else BROKEN_TRIGGERER)
        return self._look_or_nap(context, None)
