"""Opens the crawl of a DAG run for one task."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from sqlalchemy import URL

from crawltune.airflow.params import CONNECTED_HDFS, seeds_of
from crawltune.batches import keep_pandas_out
from crawltune.crawl import Crawl, Request, open_crawl
from crawltune.files import open_files
from crawltune.jobs.context import Observer
from crawltune.jobs.engine import start_engine
from crawltune.jobs.seedlist import SeedList
from crawltune.settings import Settings, load_settings
from crawltune.store import folder
from crawltune.store.lease import Lease

METADATA_CONNECTION = "crawltune_metadata"


def _connection(name: str) -> Connection | None:
    try:
        found: Connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    return found


def _metadata_url() -> str | None:
    found = _connection(METADATA_CONNECTION)
    if found is None:
        return None
    query = {name: str(value) for name, value in found.extra_dejson.items()}
    url = URL.create("postgresql", found.login, found.password, found.host, found.port, found.schema, query)
    return url.render_as_string(hide_password=False)


class Session:
    def __init__(self, context: Any) -> None:
        self.params, self._task = dict(context["params"]), context["ti"]
        self.run_id: str = context["run_id"]
        # The first run gives the chain its name. The digest keeps the run ids made from it short and plain.
        digest = hashlib.sha256(f"{self._task.dag_id}/{self.run_id}".encode()).hexdigest()[:10]
        self.chain: str = self.params["chain"] or f"{self.params['crawl_id']}__{digest}"
        self.settings = load_settings(None, self.params["settings"])
        self.files = open_files(self._located(folder.locate(None, self.params["crawl_id"], self.settings)))

    @property
    def request(self) -> Request:
        return Request(self.params["depth"], self.params["top_n"], name=self.chain)

    def _located(self, path: str) -> str:
        name = self.settings["hadoop.webhdfs.connection"]
        # Without the connection, Hadoop's own configuration may still name the NameNode.
        if not path.startswith(CONNECTED_HDFS) or not (
            _connection(name) or "hadoop.webhdfs.connection" in self.settings.given
        ):
            return path
        from crawltune.airflow.hdfs import through_connection

        return through_connection(path, name)

    def seed_list(self) -> SeedList:
        seeds = seeds_of(self.params)
        return SeedList(self._located(seeds) if isinstance(seeds, str) else seeds)

    def _job_conf(self) -> dict[str, Any] | None:
        if previous := self.params["previous_run_id"]:
            conf: dict[str, Any] | None = self._task.xcom_pull(task_ids="tune", key="job_conf", run_id=previous)
            return conf
        return None

    @contextmanager
    def open(self, observer: Observer, seeds: SeedList | None = None) -> Iterator[Crawl]:
        """With `seeds`, this begins the chain's run."""
        keep_pandas_out()
        settings = self.settings
        if "metadata.url" not in settings.given and (url := _metadata_url()):
            settings = Settings({**settings.given, "metadata.url": url})
        engine = start_engine(self.params["engine"], settings)
        options: dict[str, Any] = {"seeds": seeds, "holder": self.chain, "job_conf": self._job_conf()}
        options["tune"] = self.params["tune"]
        with closing(engine), open_crawl(self.files, settings, engine, observer, **options) as crawl:
            if seeds is None:
                crawl.expect_run(self.chain)
            else:
                crawl.begin_run(self.request)
            yield crawl

    def release(self) -> None:
        """Free the crawl for other writers, once this chain cannot go on."""
        manifest = folder.latest(self.files)
        if manifest and manifest.run and manifest.run.name == self.chain:
            Lease(self.files, self.settings["storage.lease.period"], self.chain).close()
