"""What Airflow's connections add to a crawl's settings."""

from __future__ import annotations

from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from crawltune.airflow.webhdfs import CONNECTED_HDFS, through_connection, trusting
from crawltune.config import Settings
from crawltune.errors import BadInputError, CrawlError
from crawltune.storage.fs.grants import grant
from crawltune.storage.fs.s3 import aws

METADATA_CONNECTION = "crawltune_metadata"
_FOR_HOOKS = ("cursor", "client", "sqlalchemy_scheme", "sqlalchemy_query", "placeholder")  # and not for drivers


def _connection(name: str) -> Connection | None:
    try:
        found: Connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    return found


def _database_url(found: Connection, scheme: str) -> str:
    if scheme == "sqlite":
        return f"sqlite:///{found.host or found.schema or ''}"
    user = ":".join(quote(each, safe="") for each in (found.login or "", found.password or "")).rstrip(":")
    place = f"{found.host or ''}{f':{found.port}' if found.port else ''}/{quote(found.schema or '')}"
    options = {name: value for name, value in found.extra_dejson.items() if name not in _FOR_HOOKS}
    return f"{scheme}://{user}{'@' if user else ''}{place}?{urlencode(options)}".removesuffix("?")


def with_metadata_store(settings: Settings) -> Settings:
    found = None if settings.storage.metadata_url else _connection(METADATA_CONNECTION)
    return Settings({**settings.given, "metadata.url": _database_url(found, "postgresql")}) if found else settings


def sync_url(settings: Settings) -> str:
    """Empty if the crawl is not synced. It needs no provider."""
    if not (name := settings.sync.connection):
        return settings.sync.url
    if not (found := _connection(name)):
        raise BadInputError(f"Airflow has no connection {name} (sync.connection).")
    return _database_url(found, found.conn_type or "postgresql")


def _grant_s3(path: str, settings: Settings) -> None:
    """Reads the fields of the Amazon provider's connections, and needs no provider."""
    name = settings.airflow.s3_connection
    if not (found := _connection(name)):
        if "airflow.s3.connection" in settings.given:
            raise CrawlError(f"Airflow has no connection {name} (airflow.s3.connection).")
        return
    extra = found.extra_dejson
    if unread := extra.keys() & {"role_arn", "profile_name"}:
        raise CrawlError(
            f"The connection {name} has {min(unread)}, which is not read. Give it keys, or use AWS_PROFILE without it."
        )
    values = {
        aws.KEY: found.login or extra.get("aws_access_key_id"),
        aws.SECRET: found.password or extra.get("aws_secret_access_key"),
        aws.TOKEN: extra.get("aws_session_token"),
        aws.REGION: extra.get("region_name"),
        aws.ENDPOINT: extra.get("service_config", {}).get("s3", {}).get("endpoint_url") or extra.get("endpoint_url"),
    }
    access = trusting(extra.get("verify"), name)
    access.aws = {variable: str(value) for variable, value in values.items() if value}
    grant({f"s3://{path.split('/')[2]}": access})


def located(path: str, settings: Settings) -> str:
    """The path as any process of this task can open it."""
    if path.startswith("s3://"):
        _grant_s3(path, settings)
        return path
    name = settings.airflow.webhdfs_connection
    # Without the connection, Hadoop's own configuration may still name the NameNode.
    if not path.startswith(CONNECTED_HDFS) or not ("hadoop.webhdfs.connection" in settings.given or _connection(name)):
        return path
    return through_connection(path, name)
