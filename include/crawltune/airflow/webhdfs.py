"""HDFS through Airflow's provider, which is an extra."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

from crawltune.errors import CrawlError

CONNECTED_HDFS = "hdfs:///"  # a path that leaves the NameNode to a connection


@contextmanager
def provider() -> Iterator[None]:
    """Goes around an import from the provider."""
    try:
        yield
    except ImportError:
        raise CrawlError("HDFS under Airflow needs the provider: install crawltune with its extra `hdfs`.") from None


def through_connection(path: str, connection_id: str) -> str:
    """An hdfs:/// path as a URL with the connection's user and NameNodes, the active one first."""
    with provider():
        from airflow.providers.apache.hdfs.hooks.webhdfs import AirflowWebHDFSHookException, WebHDFSHook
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
