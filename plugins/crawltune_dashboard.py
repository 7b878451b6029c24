"""Adds crawltune's dashboard to Airflow's web UI. An installed crawltune does that without this file."""

from crawltune.airflow.plugin import CrawltunePlugin  # noqa: F401
