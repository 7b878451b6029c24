"""HDFS through Airflow's provider, which is an extra: import this module only when it is needed."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlsplit

from crawltune.errors import CrawlError

try:
    from airflow.providers.apache.hdfs.hooks.webhdfs import AirflowWebHDFSHookException, WebHDFSHook
    from airflow.providers.apache.hdfs.sensors.web_hdfs import WebHdfsSensor
except ImportError:
    raise CrawlError("HDFS under Airflow needs the provider: install crawltune with its extra `hdfs`.") from None

from crawltune.airflow.connections import CONNECTED_HDFS
from crawltune.airflow.session import Session


def through_connection(path: str, connection_id: str) -> str:
    """An hdfs:/// path as a URL with the connection's user and NameNodes, the active one first."""
    hook = WebHDFSHook(connection_id)
    try:
        active = urlsplit(hook.get_conn().url)
    except (AirflowWebHDFSHookException, OSError):
        raise CrawlError(f"No NameNode of the connection {connection_id} answers. Check its host and port.") from None
    connection = hook.get_connection(connection_id)
    hosts = dict.fromkeys([active.hostname, *(host.strip() for host in str(connection.host).split(","))])
    user = f"{quote(connection.login, safe='')}@" if connection.login else ""
    scheme = "swebhdfs" if active.scheme == "https" else "webhdfs"
    return f"{scheme}://{user}{','.join(f'{host}:{active.port}' for host in hosts)}/{path.removeprefix(CONNECTED_HDFS)}"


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
        self.webhdfs_conn_id = session.settings["hadoop.webhdfs.connection"]
        return super().poke(context)
