"""Waits for seeds on HDFS. It needs Airflow's provider, so import this module only when it is used."""

from __future__ import annotations

from typing import Any

from crawltune.airflow.session import Session
from crawltune.airflow.webhdfs import CONNECTED_HDFS, provider

with provider():
    from airflow.providers.apache.hdfs.sensors.web_hdfs import WebHdfsSensor


class SeedSensor(WebHdfsSensor):
    """Waits for the run's seeds, if they are a path on HDFS."""

    template_fields = ()  # what a user typed must not pass through Jinja

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(filepath="", **kwargs)

    def poke(self, context: Any) -> bool:
        session = Session(context["ti"], context["params"])
        seeds = session.seeds
        if not isinstance(seeds, str) or not seeds.startswith(CONNECTED_HDFS):
            return True
        self.filepath = "/" + seeds.removeprefix(CONNECTED_HDFS)
        self.webhdfs_conn_id = session.settings.airflow.webhdfs_connection
        return super().poke(context)
