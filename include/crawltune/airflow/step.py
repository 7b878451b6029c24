"""What the tasks of a whole crawl share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow.sdk.exceptions import AirflowException

from crawltune.airflow.operators import CrawlOperator
from crawltune.airflow.params import of_run
from crawltune.airflow.session import Session
from crawltune.airflow.watch import TURN_TASK, free_if_abandoned
from crawltune.model.values import Json
from crawltune.report.progress import LineObserver

FIRST_DEPTH = "first_depth"  # an XCom of the turn's task


def first_depth(task_instance: Any) -> int:
    """A chain that takes up an interrupted run goes on counting its rounds."""
    return int(task_instance.xcom_pull(task_ids=TURN_TASK, key=FIRST_DEPTH) or 1)


def _interval(context: Any) -> list[float] | None:
    """A manual run fetches what is due now, whatever logical date its form gave it."""
    if context["dag_run"].run_type not in ("scheduled", "backfill"):
        return None
    return [context[f"data_interval_{edge}"].timestamp() for edge in ("start", "end")]


class Step(CrawlOperator):
    def __init__(self, *, definition: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition = definition

    def speaks_for_run(self, session: Session) -> bool:
        return True

    @contextmanager
    def session(self, context: Any) -> Iterator[tuple[Session, LineObserver]]:
        """Every step renews the turn, even one that has nothing to do, since the next may be queued for long."""
        with super().session(context) as (session, observer):
            if session.params.chain:
                session.keep_lease()
            try:
                yield session, observer
            except AirflowException:  # such as that of a task whose run was marked as failed, which gets no callback
                with suppress(Exception):
                    free_if_abandoned(context["ti"], session.files)
                raise

    def make_session(self, context: Any) -> Session:
        task = context["ti"]
        link: Json = {"definition": self.definition, "interval": _interval(context)}
        link["parent"] = [task.dag_id, task.run_id]
        link |= {"chain": task.xcom_pull(task_ids=TURN_TASK), "step": 1, "previous_run_id": None}
        return Session(task, ({} if self.definition else of_run(context)) | link)
