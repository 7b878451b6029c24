"""Writes a task's failure into its log and into its run's record."""

from __future__ import annotations

import textwrap
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from airflow.sdk.exceptions import AirflowException

from crawltune.airflow.connections import located
from crawltune.airflow.section import site_settings
from crawltune.airflow.session import Session, run_log
from crawltune.errors import CrawlError
from crawltune.model.run_note import AirflowTask
from crawltune.storage.catalog import folder
from crawltune.storage.fs import open_files
from crawltune.storage.history.run_log import LONGEST_ERROR, RunLog, without_secrets

LOG_COLUMNS = 72  # what Airflow's log shows of a line in a window of 1,280 pixels


def log_legibly(operator: Any, reason: str) -> None:
    """Airflow does not wrap an exception's message. An address stays whole, so that it can be a link."""
    for paragraph in reason[:LONGEST_ERROR].splitlines():
        for line in textwrap.wrap(paragraph, LOG_COLUMNS, break_long_words=False, break_on_hyphens=False):
            operator.log.error("%s", line)


def _log_without_session(context: Any) -> RunLog:
    """The run's settings are what is wrong, so its crawl is looked for where the site keeps them."""
    definition, site = getattr(context["task"], "definition", None), site_settings()
    crawl_id = PurePath(definition).stem if definition else str(context["params"].get("crawl_id"))
    files = open_files(located(folder.locate(None, crawl_id, site), site))
    return run_log(files, *(context["params"].get("parent") or (context["ti"].dag_id, context["ti"].run_id)))


def _is_superseded(session: Session) -> bool:
    """The run was cleared and has started over, or a later one has followed it."""
    run = manifest.run if (manifest := folder.latest(session.files)) else None
    return not (run and run.name == session.chain and session.log.read().number)


def reason_in(context: Any) -> str:
    """For a task's failure callback. A library's message could hold a secret."""
    error = context.get("exception")
    kind = f" with {type(error).__name__}" if isinstance(error, Exception) else ""
    told = without_secrets(str(error)) if isinstance(error, AirflowException) else ""
    return told or f"The task {context['task'].task_id} has failed{kind}."


def record_failure(context: Any) -> None:
    task, instance = context["task"], context["ti"]
    with suppress(CrawlError, OSError):
        try:
            session = task.make_session(context)
        except CrawlError:
            log = _log_without_session(context)
        else:
            if (task.follows_rounds or not task.speaks_for_run(session)) and _is_superseded(session):
                return
            log = session.log
        log.stop(reason_in(context), AirflowTask(instance.dag_id, instance.run_id, task.task_id))
