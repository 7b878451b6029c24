"""crawltune's DAGs and operators. No other part of the package imports Airflow."""

from crawltune.airflow.dags import round_dag

__all__ = ["round_dag"]
