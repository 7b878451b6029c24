"""Addresses in Airflow's UI."""

from __future__ import annotations

from urllib.parse import quote, urlsplit

from airflow.sdk import conf


def ui_root() -> str:
    """Without a slash at its end. It is empty where Airflow is not told its own address."""
    return str(conf.get("api", "base_url", fallback="") or "").rstrip("/")


def ui_path() -> str:
    return urlsplit(ui_root()).path


def run_url(dag_id: str, run_id: str) -> str:
    return f"{ui_root()}/dags/{quote(dag_id, safe='')}/runs/{quote(run_id, safe='')}"
