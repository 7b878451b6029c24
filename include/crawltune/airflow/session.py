"""Opens the crawl of a DAG run for one task."""

from __future__ import annotations

import hashlib
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawltune.airflow import form, metrics
from crawltune.airflow.connections import located, with_metadata_store
from crawltune.airflow.definitions import read_definition
from crawltune.airflow.params import RoundParams, defaults
from crawltune.airflow.section import site_settings
from crawltune.airflow.sites import grant_sites
from crawltune.airflow.watch import while_wanted
from crawltune.config import Settings, load_settings
from crawltune.config.resolver import Config, Given, resolve
from crawltune.config.stored import Options
from crawltune.deliver.notices.ending import tell
from crawltune.errors import CrawlError
from crawltune.model.run import RunResult
from crawltune.model.run_note import Phase
from crawltune.model.values import Conf, Json
from crawltune.storage.catalog import folder, lease
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.fs import Files, open_files
from crawltune.storage.history.run_log import RunLog

if TYPE_CHECKING:
    from crawltune.crawl import Crawl
    from crawltune.engines.context import Observer
    from crawltune.seeds.seedlist import SeedList


def chain_name(crawl_id: str, *identity: object) -> str:
    """The digest keeps the run ids made from it short, and Airflow allows only a few characters in them."""
    plain = re.sub(r"[^\w.-]|\.(?=\.)", "_", crawl_id, flags=re.ASCII)
    return f"{plain}__{hashlib.sha256(repr(identity).encode()).hexdigest()[:10]}"


def run_log(files: Files, dag_id: str, run_id: str) -> RunLog:
    return RunLog(files, chain_name("run", dag_id, run_id), dag_id, run_id)


class Session:
    """`from_code` comes from a DAG's author. Unlike what a form gives it is trusted, and it wins."""

    def __init__(self, task_instance: Any, from_form: Mapping[str, Any], from_code: Json | None = None) -> None:
        self._task = task_instance
        site = site_settings()
        self._folders = form.Folders.of(site, task_instance)
        self.from_form = {name: from_form.get(name, default) for name, default in defaults().items()}
        trusted = dict(from_code or {})
        settings = load_settings(None, trusted.pop("settings", None)).given
        if path := self.from_form["definition"]:
            path, self.from_form["definition"] = self._folders.definition(path)
            definition = read_definition(Path(path))
            trusted = definition.params | trusted
            settings = definition.settings | settings
        self.params = params = RoundParams(**self.from_form | trusted)
        self.params = params = replace(params, named=[*(params.named or ()), *trusted])
        self._has_trusted_seeds = "seeds" in trusted
        asked = form.form_settings(params.as_settings, self._folders.inputs)
        asked |= form.form_settings(params.settings or {}, self._folders.inputs)
        unset = form.form_unset(params.unset or []) if "unset" not in trusted else params.unset or []
        self._given = Given(asked | settings, params.as_options, unset, site=site.given, is_definition=bool(path))
        self._own_settings = Settings(site.given | asked | settings)
        self.chain = params.chain or chain_name(params.crawl_id, self._task.dag_id, self._task.run_id)

    @property
    def location(self) -> str:
        return folder.locate(None, self.params.crawl_id, self._own_settings)

    @property
    def connections(self) -> Json:
        """The settings that name the connections to `location`."""
        return {name: value for name, value in self._own_settings.given.items() if name.endswith(".connection")}

    @cached_property
    def files(self) -> Files:
        return open_files(located(self.location, self._own_settings))

    @cached_property
    def config(self) -> Config[Files]:
        return resolve(self.files, self._given)

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def options(self) -> Options:
        return self.config.options

    @property
    def seeds(self) -> str | list[str]:
        given = self.params.seeds or []
        return given if self._has_trusted_seeds else form.form_seeds(given, self._folders.inputs)

    def seed_list(self) -> SeedList:
        from crawltune.seeds.seedlist import SeedList
        from crawltune.seeds.stored import StoredSeeds

        if not self.params.has_seeds:
            return StoredSeeds(self.files, self.config.stored)
        seeds = self.seeds
        return SeedList(located(seeds, self.settings) if isinstance(seeds, str) else seeds)

    def rounds_done(self, manifest: Manifest) -> int:
        """Those of an interrupted run, if this one takes it up."""
        if not (run := manifest.run) or run.finished:
            return 0
        request = self.config.request(self.params.asked, None if self.params.has_seeds else run)
        return run.rounds_done if request.is_that_of(run) else 0

    def _job_conf(self) -> dict[str, Conf] | None:
        if previous := self.params.previous_run_id:
            conf: dict[str, Conf] | None = self._task.xcom_pull(task_ids="tune", key="job_conf", run_id=previous)
            return conf
        return None

    def require_folder(self) -> None:
        if folder.latest(self.files) is None:
            raise CrawlError(
                f"The worker {socket.gethostname()} cannot see the crawl that an earlier task made in "
                f"{self.files.location}. CRAWLTUNE_ROOT must name a folder that all workers share, or HDFS or S3."
            )

    @contextmanager
    def open(self, observer: Observer, stage: str, seeds: SeedList | None = None) -> Iterator[Crawl]:
        """With `seeds`, this begins the chain's run."""
        from crawltune.airflow.engine import engine_for

        params = self.params
        files = self.files  # before the workers start, which inherit what its connection grants
        grant_sites(self.settings)
        if seeds is None or params.parent:
            self.require_folder()
        # The engine first: its workers load their libraries while this process loads its own, and none can be forked
        # beside the thread that watches. The parent's own tasks are stopped by Airflow.
        is_round = params.parent != [self._task.dag_id, self._task.run_id]
        with (
            closing(engine_for(stage, self.options.engine, files, self.settings)) as engine,
            while_wanted(self._task, params.parent if is_round else None, self.chain),
        ):
            from crawltune.crawl import open_crawl
            from crawltune.support.batches import keep_pandas_out

            keep_pandas_out()
            with open_crawl(
                files,
                with_metadata_store(self.settings),
                engine,
                observer,
                seeds=seeds,
                tune=self.options.tune,
                holder=self.chain,
                keep_lease=bool(params.parent),  # the parent has work to do after the last round
                job_conf=self._job_conf(),
            ) as crawl:
                if seeds is None:
                    crawl.expect_run(self.chain)
                    if not params.parent:  # a failed task may have been cleared
                        self.log.enter(Phase.ROUNDS)
                else:
                    crawl.start_run(self.config, seeds, params.asked._replace(name=self.chain), self.log)
                with metrics.measured(params.crawl_id, stage, crawl):
                    yield crawl

    @property
    def log(self) -> RunLog:
        """Rounds without a parent are each a DAG run of their own, and share only their chain."""
        if self.params.parent:
            return run_log(self.files, *self.params.parent)
        return RunLog(self.files, chain_name("chain", self.chain), self._task.dag_id, self._task.run_id)

    def result(self) -> RunResult:
        from crawltune.stages.finish import run_result
        from crawltune.support.batches import keep_pandas_out

        keep_pandas_out()
        return run_result(folder.snapshot(self.files))

    def tell_failure(self, reason: str, say: Callable[[str], None]) -> None:
        if self.settings.notices.url:
            run = manifest.run if (manifest := folder.latest(self.files)) else None
            has_ended = run and run.name == self.chain and run.finished
            tell(self.files, self.settings, say, self.result() if has_ended else None, reason)

    def keep_lease(self) -> None:
        lease.extend(self.files, self.chain, self.settings.storage.lease_period)

    def release(self) -> None:
        """Free the crawl for other writers, once this chain cannot go on."""
        lease.extend(self.files, self.chain, 0)
