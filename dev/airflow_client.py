"""The few calls to Airflow's REST API that tests and benchmarks make."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import quote

import requests

from dev.airflow_server import Airflow


class Client:
    def __init__(self, airflow: Airflow) -> None:
        self.airflow, self.http = airflow, requests.Session()
        self.http.trust_env = False
        login = self.http.post(f"{airflow.url}/auth/token", json={"username": "admin", "password": airflow.password})
        self.http.headers.update({"Authorization": f"Bearer {login.json()['access_token']}", "Connection": "close"})

    def call(self, method: str, *path: str, body: Any = None, **query: Any) -> Any:
        url = f"{self.airflow.url}/api/v2/{'/'.join(quote(part, safe='') for part in path)}"
        answer = self.http.request(method, url, json=body, params=query, headers={"Accept": "application/json"})
        assert answer.ok, answer.text
        return answer.json() if answer.content else None

    def trigger(self, dag: str, **conf: Any) -> str:
        return self.call("POST", "dags", dag, "dagRuns", body={"logical_date": None, "conf": conf})["dag_run_id"]

    def runs(self, dag: str, prefix: str = "") -> list[dict[str, Any]]:
        found = self.call("GET", "dags", dag, "dagRuns", order_by="-id", limit=100)["dag_runs"]
        return [run for run in reversed(found) if run["dag_run_id"].startswith(prefix)]

    def tasks(self, dag: str, run: str) -> dict[str, dict[str, Any]]:
        found = self.call("GET", "dags", dag, "dagRuns", run, "taskInstances")["task_instances"]
        return {task["task_id"]: task for task in found}

    def log(self, dag: str, run: str, task: str) -> str:
        number = str(self.tasks(dag, run)[task]["try_number"])
        return str(self.call("GET", "dags", dag, "dagRuns", run, "taskInstances", task, "logs", number)["content"])

    def end_of(self, dag: str, run: str, seconds: float = 600) -> str:
        """The state in which a run ends."""
        deadline = time.monotonic() + seconds
        while (state := self.call("GET", "dags", dag, "dagRuns", run)["state"]) in ("queued", "running"):
            assert time.monotonic() < deadline, f"{run} is still {state}"
            time.sleep(1)
        return state
