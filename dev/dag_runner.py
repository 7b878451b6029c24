"""Runs the real round DAG, depth after depth, without Airflow's daemons.

`dag.test()` runs one DAG run in this process. The run that its last task triggers stays queued, since there is no
scheduler, so this takes that run's conf and tests the DAG again with it. Each finished run is printed as a JSON line.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DAG_ID = "crawl_round"


def environment(home: Path) -> dict[str, str]:
    """An Airflow of its own in `home`, whatever other Airflow the user has."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def run_chain(
    home: Path, conf: dict[str, Any], *, only_one: bool = False, env: dict[str, str] | None = None
) -> Iterator[dict[str, Any]]:
    """Yields each run as it ends. Airflow's output goes to `home/runs.log`."""
    home.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any] = {"env": environment(home) | (env or {}), "cwd": ROOT}
    with (home / "runs.log").open("a") as log:
        if not (home / "migrated").exists():
            subprocess.run(
                [sys.executable, "-m", "airflow", "db", "migrate"], stdout=log, stderr=log, check=True, **options
            )
            (home / "migrated").touch()
        command = [sys.executable, "-m", "dev.dag_runner", json.dumps(conf), "one" if only_one else "all"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as child:
            assert child.stdout
            yield from map(json.loads, child.stdout)
    if child.returncode:
        raise RuntimeError(f"Airflow failed; see {home / 'runs.log'}")


def _take_queued_conf() -> dict[str, Any] | None:
    from airflow.models import DagRun
    from airflow.utils.session import create_session
    from sqlalchemy import select

    with create_session() as session:
        run = session.scalar(select(DagRun).where(DagRun.dag_id == DAG_ID, DagRun.state == "queued"))
        if run is None:
            return None
        session.delete(run)
        return dict(run.conf)


def _xcom(run_id: str, task: str, key: str) -> Any:
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    with create_session() as session:
        found = session.scalar(XComModel.get_many(run_id=run_id, key=key, task_ids=task, dag_ids=DAG_ID))
        return found and XComModel.deserialize_value(found)


def main() -> None:
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Airflow logs to standard output
    from airflow.dag_processing.dagbag import DagBag

    dag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"]).dags[DAG_ID]
    conf = json.loads(sys.argv[1])
    while conf is not None:
        run = dag.test(run_conf=conf)
        tasks = {task.task_id: task.state for task in run.get_task_instances()}
        summary = {
            "run_id": run.run_id,
            "state": run.state,
            "tasks": tasks,
            "job_conf": _xcom(run.run_id, "tune", "job_conf"),
        }
        summary["fetch_link"] = _xcom(run.run_id, "fetch", "_link_TrackingLink")
        conf = _take_queued_conf()
        print(json.dumps(summary | {"next_conf": conf}), file=results)
        if sys.argv[2] == "one":
            break


if __name__ == "__main__":
    main()
