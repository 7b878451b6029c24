"""Opens the crawl of a DAG run for one task."""

from __future__ import annotations

import hashlib
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawltune.airflow import form
from crawltune.airflow.connections import located, with_metadata_store
from crawltune.airflow.definitions import read_definition
from crawltune.airflow.params import SCOPES, defaults
from crawltune.errors import CrawlError
from crawltune.files import Files, open_files
from crawltune.settings import Settings, load_settings
from crawltune.store import folder, lease

if TYPE_CHECKING:
    from crawltune.crawl import Crawl
    from crawltune.jobs.context import Observer
    from crawltune.jobs.seedlist import SeedList


def site_settings() -> Settings:
    """What holds for every crawl of this Airflow."""
    return load_settings(os.environ.get("CRAWLTUNE_CONFIG"))


def chain_name(crawl_id: str, *identity: object) -> str:
    """The digest keeps the run ids made from it short and plain."""
    return f"{crawl_id}__{hashlib.sha256(repr(identity).encode()).hexdigest()[:10]}"


class Session:
    """`typed` came from a form. `coded` comes from a DAG's author, is trusted, and wins."""

    def __init__(self, task_instance: Any, typed: Mapping[str, Any], coded: Mapping[str, Any] | None = None) -> None:
        self._task, self._site, coded = task_instance, site_settings(), dict(coded or {})
        self.typed = {name: typed.get(name, default) for name, default in defaults().items()}
        settings = load_settings(None, coded.pop("settings", None)).given
        if path := self.typed["definition"]:
            folders = [*form.input_folders(self._site), str(form.dags_folder())]
            definition = read_definition(Path(form.confined(path, folders)))
            coded, settings = definition.params | coded, definition.settings | settings
        self.params, self._has_coded_seeds = self.typed | coded, "seeds" in coded
        delay = {} if self.params["delay"] is None else {"fetcher.server.delay": self.params["delay"]}
        asked = form.typed_settings(SCOPES[self.params["scope"]] | delay, self._site)
        asked |= form.typed_settings(self.typed["settings"] or {}, self._site)
        self.settings = Settings(self._site.given | asked | settings)
        self.chain: str = self.params["chain"] or chain_name(
            self.params["crawl_id"], self._task.dag_id, self._task.run_id
        )

    @cached_property
    def files(self) -> Files:
        return open_files(located(folder.locate(None, self.params["crawl_id"], self.settings), self.settings))

    @property
    def seeds(self) -> str | list[str]:
        given: str | list[str] = self.params["seeds"]
        return given if self._has_coded_seeds else form.typed_seeds(given, self._site)

    def seed_list(self) -> SeedList:
        from crawltune.jobs.seedlist import SeedList

        seeds = self.seeds
        return SeedList(located(seeds, self.settings) if isinstance(seeds, str) else seeds)

    def _job_conf(self) -> dict[str, Any] | None:
        if previous := self.params["previous_run_id"]:
            conf: dict[str, Any] | None = self._task.xcom_pull(task_ids="tune", key="job_conf", run_id=previous)
            return conf
        return None

    def require_folder(self) -> None:
        if folder.latest(self.files) is None:
            raise CrawlError(
                f"The worker {socket.gethostname()} cannot see the crawl that an earlier task made in "
                f"{self.files.location}. CRAWLTUNE_ROOT must name a folder that all workers share, or one on HDFS."
            )

    @contextmanager
    def open(self, observer: Observer, seeds: SeedList | None = None, *, has_jobs: bool = True) -> Iterator[Crawl]:
        """With `seeds`, this begins the chain's run."""
        from crawltune.jobs.engine import start_engine

        params = self.params
        if seeds is None or params["parent"]:
            self.require_folder()
        # The engine first: its workers load their libraries while this process loads its own.
        with closing(start_engine(params["engine"], self.settings, warm=has_jobs)) as engine:
            from crawltune.batches import keep_pandas_out
            from crawltune.crawl import Request, open_crawl

            keep_pandas_out()
            options = {"seeds": seeds, "holder": self.chain, "job_conf": self._job_conf(), "tune": params["tune"]}
            options["keep_lease"] = bool(params["parent"])  # the parent has work to do after the last round
            with open_crawl(self.files, with_metadata_store(self.settings), engine, observer, **options) as crawl:
                if seeds is None:
                    crawl.expect_run(self.chain)
                else:
                    crawl.begin_run(
                        Request(params["depth"], params["top_n"], name=self.chain, interval=params["interval"])
                    )
                yield crawl

    def keep_lease(self) -> None:
        lease.extend(self.files, self.chain, self.settings["storage.lease.period"])

    def release(self) -> None:
        """Free the crawl for other writers, once this chain cannot go on."""
        lease.extend(self.files, self.chain, 0)
