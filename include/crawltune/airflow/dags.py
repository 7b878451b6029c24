"""Builds the DAGs. Every builder passes its other arguments to `DAG`."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, CronDataIntervalTimetable, DeltaDataIntervalTimetable, chain

from crawltune.airflow import controller, waits
from crawltune.airflow.definitions import definition_files, read_definition
from crawltune.airflow.operators import STAGES, NextOperator, StageOperator
from crawltune.airflow.params import chain_params, crawl_params
from crawltune.airflow.watch import TURN_TASK
from crawltune.errors import BadInputError

ROUND_DAG = "crawl_round"
# A DAG without a schedule does nothing by being on, and a paused one would stall its runs. Runs that wait for one
# crawl must not use up the places of others.
_SHARED = {"schedule": None, "is_paused_upon_creation": False, "max_active_runs": 1024}


def _dag(dag_id: str, given: dict[str, Any], **own: Any) -> DAG:
    task_defaults = {"retries": 2, "retry_delay": timedelta(seconds=10)} | given.get("default_args", {})
    return DAG(
        dag_id,
        **{"tags": ["crawltune"], "doc_md": controller.HOW_TO_STOP, **own, **given, "default_args": task_defaults},
    )


def round_dag(dag_id: str = ROUND_DAG, *, wait_for_seeds: timedelta | None = None, **dag_arguments: Any) -> DAG:
    """The DAG that runs one depth of a crawl and triggers itself for the next.

    With `wait_for_seeds`, a sensor first waits that long for a seed file on HDFS.
    """
    description = "One depth of a crawl. Its last task starts the next depth."
    with _dag(dag_id, dag_arguments, description=description, params=crawl_params() | chain_params(), **_SHARED) as dag:
        stages = [StageOperator(task_id=stage, stage=stage) for stage in STAGES]
        chain(*stages, NextOperator(task_id="next", trigger_dag_id=dag_id))
        if wait_for_seeds:
            from crawltune.airflow.seed_sensor import SeedSensor

            sensor = SeedSensor(task_id="wait_for_seeds", timeout=wait_for_seeds)
            chain(sensor, stages[0])
    return dag


def _add_crawl_tasks(round_dag_id: str, path: Path | None = None) -> None:
    common: dict[str, Any] = {"definition": path and str(path)}
    chain(
        controller.CheckInput(task_id="check_input", **common),
        waits.TakeTurn(task_id=TURN_TASK, **common),
        controller.StartRounds(task_id="start_rounds", trigger_dag_id=round_dag_id, **common),
        waits.FollowRounds(task_id="follow_rounds", round_dag_id=round_dag_id, **common),
        controller.Index(task_id="index", **common),
        controller.Sync(task_id="sync", **common),
        controller.Publish(task_id="publish", crawl_id=path.stem if path else None, **common),
    )


def crawl_dag(dag_id: str = "crawl", *, round_dag_id: str = ROUND_DAG, **dag_arguments: Any) -> DAG:
    """The DAG with a form, whose run lasts as long as the whole crawl."""
    description = "Crawl the sites that you name. Trigger it to get the form. To stop a crawl, mark its run as failed."
    with _dag(dag_id, dag_arguments, description=description, params=crawl_params(), **_SHARED) as dag:
        _add_crawl_tasks(round_dag_id)
    return dag


def recrawl_dag(file: str | Path, *, round_dag_id: str = ROUND_DAG, **dag_arguments: Any) -> DAG:
    """The DAG `recrawl_NAME`, from the crawl definition `NAME.toml`."""
    path = Path(file).absolute()
    definition = read_definition(path)
    schedule: Any = definition.schedule
    # A plain cron schedule would give every run an interval of no length.
    if isinstance(schedule, timedelta):
        schedule = DeltaDataIntervalTimetable(schedule)
    else:
        schedule = CronDataIntervalTimetable(schedule, definition.timezone)
    own = {"schedule": schedule, "start_date": definition.start_date, "end_date": definition.end_date}
    with _dag(
        f"recrawl_{definition.name}", dag_arguments, description=f"Recrawls {path.name}.", catchup=False, **own
    ) as dag:
        _add_crawl_tasks(round_dag_id, path)
    return dag


def recrawl_dags(folder: str | Path, **arguments: Any) -> list[DAG]:
    """A DAG for each valid definition in the folder. `check_definitions` reports the others."""
    dags = []
    for path in definition_files(folder):
        with suppress(BadInputError):
            dags.append(recrawl_dag(path, **arguments))
    return dags


def check_definitions(folder: str | Path) -> None:
    """Raises an error that names each broken definition. Call it in a DAG file of its own, which then shows it.

    Airflow stops all the DAGs of a file that has an import error.
    """
    faults = []
    for path in definition_files(folder):
        try:
            read_definition(path)
        except BadInputError as error:
            faults.append(str(error))
    if faults:
        raise BadInputError("\n".join(faults))
