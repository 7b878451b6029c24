"""HDFS through Airflow's provider, which is an extra."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from crawltune.errors import CrawlError, describe
from crawltune.storage.fs.grants import Grant, grant
from crawltune.support.extras import how_to_install

CONNECTED_HDFS = "hdfs:///"  # a path that leaves the NameNode to a connection


@contextmanager
def provider() -> Iterator[None]:
    """Goes around an import from the provider."""
    try:
        yield
    except ImportError:
        raise CrawlError(f"HDFS under Airflow needs its provider. Run {how_to_install('hdfs')}.") from None


def _text(path: object, connection_id: str) -> str:
    try:
        return Path(str(path)).read_text("ascii", "ignore") + "\n"
    except OSError as error:
        raise CrawlError(f"Cannot read {describe(error)}, which the connection {connection_id} names.") from None


def trusting(verify: object, connection_id: str) -> Grant:
    """A connection's `verify` is a truth value, or the path of an authority's certificate."""
    word = str(verify).lower()
    is_path = word not in ("true", "false", "none", "")
    return Grant(authorities=_text(verify, connection_id) if is_path else "", verifies=word != "false")


def _grant_of(connection: Any) -> Grant:
    extra = connection.extra_dejson
    access = trusting(extra.get("verify"), connection.conn_id)
    paths = [extra[name] for name in ("cert", "key") if extra.get("cert") and extra.get(name)]
    access.client_certificate = "".join(_text(path, connection.conn_id) for path in paths)
    access.gateway = connection.schema or ""
    access.headers = {str(name): str(value) for name, value in (extra.get("headers") or {}).items()}
    if cookies := extra.get("cookies"):
        access.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
    if connection.password:
        pair = f"{connection.login or ''}:{connection.password}"
        access.headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    return access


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
    addresses = [f"{host}:{active.port}" for host in hosts]
    grant(dict.fromkeys(addresses, _grant_of(connection)))
    return f"{scheme}://{user}{','.join(addresses)}/{path.removeprefix(CONNECTED_HDFS)}"
