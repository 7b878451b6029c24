"""An Airflow DAG for each crawl definition in include/crawls."""

from pathlib import Path

from crawltune.airflow import recrawl_dags

dags = recrawl_dags(Path(__file__).parents[1] / "include" / "crawls")
