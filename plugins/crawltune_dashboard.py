"""Adds crawltune's dashboard to Airflow's web UI."""

from crawltune.airflow.plugin import CrawltunePlugin  # noqa: F401
