"""Waits for seeds on HDFS. It needs Airflow's provider, so import this module only when it is used."""

from __future__ import annotations

from time import time
from typing import Any

from airflow.sdk.exceptions import AirflowSensorTimeout

from crawltune.airflow.deferring import Deferring
from crawltune.airflow.session import Session
from crawltune.airflow.triggers import FileAppears
from crawltune.airflow.webhdfs import CONNECTED_HDFS, provider

with provider():
    from airflow.providers.apache.hdfs.sensors.web_hdfs import WebHdfsSensor


class SeedSensor(Deferring, WebHdfsSensor):
    """Waits for the run's seeds, if they are a path on HDFS."""

    template_fields = ()  # what a user typed must not pass through Jinja

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(filepath="", **kwargs)

    def look(self, context: Any) -> FileAppears | None:
        session = Session(context["ti"], context["params"])
        seeds = session.seeds
        if not isinstance(seeds, str) or not seeds.startswith(CONNECTED_HDFS):
            return None
        self.filepath = "/" + seeds.removeprefix(CONNECTED_HDFS)
        self.webhdfs_conn_id = session.settings.airflow.webhdfs_connection
        if self.poke(context):
            return None
        if (deadline := self.waiting_since(context) + self.timeout) <= time():
            raise AirflowSensorTimeout(f"The seeds {seeds} have not appeared within {self.timeout:.0f} s.")
        return FileAppears(path=self.filepath, connection=self.webhdfs_conn_id, latest=deadline)
