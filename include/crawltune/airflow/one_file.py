"""All the DAGs, for an Airflow that has one DAG file for them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from crawltune.airflow.dags import check_definitions, crawl_dag, recrawl_dags, round_dag
from crawltune.airflow.section import definitions_folder, usual_definitions_folder
from crawltune.errors import BadInputError

ERRORS_DAG = "crawltune_errors"


class ReportFaults(BaseOperator):
    def __init__(self, *, faults: str, **kwargs: Any) -> None:
        super().__init__(retries=0, **kwargs)
        self.faults = faults

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.faults)


def _errors_dag(faults: str, given: dict[str, Any]) -> DAG:
    """An import error would stop the file's other DAGs too."""
    own = {
        "description": faults[:2000],
        "doc_md": "\n\n".join(f"    {line}" for line in faults.splitlines()),
        "schedule": "@hourly",
        "catchup": False,
        "is_paused_upon_creation": False,
    }
    with DAG(ERRORS_DAG, **{"tags": ["crawltune"], **given, **own}) as dag:
        ReportFaults(task_id="broken_definitions", faults=faults)
    return dag


def all_dags(folder: str | Path | None = None, **dag_arguments: Any) -> list[DAG]:
    """`crawl`, `crawl_round`, and a DAG for each definition in the folder, by default that of Airflow's configuration.

    While a definition is broken there is one more, `crawltune_errors`, which fails with the reason.
    """
    path = Path(folder) if folder else definitions_folder()
    dags = [crawl_dag(**dag_arguments), round_dag(**dag_arguments), *recrawl_dags(path, **dag_arguments)]
    try:
        check_definitions(path)
        if not path.is_dir() and path != usual_definitions_folder():
            raise BadInputError(f"The folder of crawl definitions, {path}, does not exist.")
    except BadInputError as error:
        dags.append(_errors_dag(str(error), dag_arguments))
    return dags
