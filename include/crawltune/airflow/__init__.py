"""crawltune's DAGs, operators and pages. No other part of the package imports Airflow."""

from crawltune.airflow.assets import crawl_asset
from crawltune.airflow.dags import check_definitions, crawl_dag, recrawl_dag, recrawl_dags, round_dag
from crawltune.airflow.operators import StageOperator

__all__ = ["StageOperator", "check_definitions", "crawl_asset", "crawl_dag", "recrawl_dag", "recrawl_dags", "round_dag"]
