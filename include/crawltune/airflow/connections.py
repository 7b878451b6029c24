"""What Airflow's connections add to a crawl's settings."""

from __future__ import annotations

from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from crawltune.airflow.webhdfs import CONNECTED_HDFS, through_connection
from crawltune.settings import Settings

METADATA_CONNECTION = "crawltune_metadata"


def _connection(name: str) -> Connection | None:
    try:
        found: Connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    return found


def with_metadata_store(settings: Settings) -> Settings:
    found = None if settings.storage.metadata_url else _connection(METADATA_CONNECTION)
    if found is None:
        return settings
    user = ":".join(quote(each, safe="") for each in (found.login or "", found.password or "")).rstrip(":")
    place = f"{found.host or ''}{f':{found.port}' if found.port else ''}/{quote(found.schema or '')}"
    url = f"postgresql://{user}{'@' if user else ''}{place}?{urlencode(found.extra_dejson)}"
    return Settings({**settings.given, "metadata.url": url.removesuffix("?")})


def located(path: str, settings: Settings) -> str:
    name = settings.airflow.webhdfs_connection
    # Without the connection, Hadoop's own configuration may still name the NameNode.
    if not path.startswith(CONNECTED_HDFS) or not ("hadoop.webhdfs.connection" in settings.given or _connection(name)):
        return path
    return through_connection(path, name)
