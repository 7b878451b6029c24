"""Shows broken crawl definitions as an Airflow import error, in a file that has no DAG to lose by it."""

from pathlib import Path

from crawltune.airflow import check_definitions

check_definitions(Path(__file__).parents[1] / "include" / "crawls")
