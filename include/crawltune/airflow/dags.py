"""Builds the DAGs."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, chain

from crawltune.airflow.operators import STAGES, NextOperator, StageOperator, release_crawl
from crawltune.airflow.params import chain_params, crawl_params


def round_dag(dag_id: str = "crawl_round", *, wait_for_seeds: timedelta | None = None, **dag_arguments: Any) -> DAG:
    """The DAG that runs one depth of a crawl and triggers itself for the next.

    With `wait_for_seeds`, a sensor first waits that long for a seed file on HDFS. `dag_arguments` go to `DAG`.
    """
    task_defaults = {"retries": 2, "retry_delay": timedelta(seconds=10), "on_failure_callback": release_crawl}
    arguments: dict[str, Any] = {
        "description": "One depth of a crawl. Its last task starts the next depth.",
        "schedule": None,
        "is_paused_upon_creation": False,  # it has no schedule, and a paused DAG would stall its own chain
        "tags": ["crawltune"],
        **dag_arguments,
        "default_args": task_defaults | dag_arguments.get("default_args", {}),
    }
    with DAG(dag_id, params=crawl_params() | chain_params(), **arguments) as dag:
        stages = [StageOperator(task_id=stage, stage=stage) for stage in STAGES]
        chain(*stages, NextOperator(task_id="next", trigger_dag_id=dag_id))
        if wait_for_seeds:
            from crawltune.airflow.hdfs import SeedSensor

            sensor = SeedSensor(task_id="wait_for_seeds", timeout=wait_for_seeds, mode="reschedule", poke_interval=30)
            chain(sensor, stages[0])
    return dag
