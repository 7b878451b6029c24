"""A run's beginning and end, and its way through the steps."""

from __future__ import annotations

import time
from contextlib import nullcontext

from msgspec import structs

from crawltune.config.resolver import Asked, Config, require_index_proxy
from crawltune.config.selectors import content_settings
from crawltune.crawl.steps import Steps
from crawltune.deliver.notices.ending import DeliveryError, reason_of
from crawltune.errors import BusyError, CrawlError
from crawltune.maintenance import prune
from crawltune.model.run import STEP_BY_STEP, Request, Run, RunResult
from crawltune.model.run_note import Phase
from crawltune.model.values import Value
from crawltune.policy.next_run import next_run, seed_count
from crawltune.policy.quotas import SMALL_ROUND
from crawltune.report.summary import summary
from crawltune.seeds.seedlist import SeedList
from crawltune.seeds.stored import StoredSeeds
from crawltune.stages import finish, reschedule
from crawltune.storage.catalog.segment_lists import close_rounds
from crawltune.storage.fs import Files
from crawltune.storage.history.run_log import RunLog
from crawltune.storage.parquet import DamageError
from crawltune.support.words import counted
from crawltune.tuning.history import load_store_early

# A run keeps these, since `frontier` is not given the crawl's settings.
_LIMITS: tuple[str, ...] = (
    "fetcher.server.delay",
    "fetcher.host.budget",
    "db.max.hops",
    "generate.max.count",
    "fetcher.retry.delay",
)
_LIMITS += (
    "db.max.same.content",
    "db.fetch.outage.grace",
    "fetcher.max.pages",
    "fetcher.assets",
    "fetcher.check.links",
)


class Crawl(Steps):
    def _next_run(self, request: Request, limits: dict[str, Value]) -> Run:
        """Once the last one has taught what it can."""
        committed = self.manifest.time
        self._keep_history()
        self._learn(without_revisits=request.name != STEP_BY_STEP)
        tables = self.manifest.tables
        run = next_run(request, self.manifest.run, tables, self.context.settings, limits, (committed, time.time()))
        if run.budget and run.budget.most and not run.budget.seeds_first:
            self._say(
                f"Warning: --revisit {run.budget.most:,} is less than the crawl's "
                f"{counted(seed_count(tables), 'seed')}, so not every seed is looked at, and new pages may be found "
                "late. The budget goes to the pages that are worth most."
            )
        return run

    def begin_run(self, request: Request, *, resume: bool = True) -> None:
        old = self.manifest.run
        settings = self.context.settings
        limits = {name: settings[name] for name in _LIMITS} | reschedule.schedule_values(settings)
        if resume and old and not old.finished and request.is_that_of(old):
            reschedule.reschedule(self.context, old)
            self._say(f"Continuing run {old.number} after {counted(old.rounds_done, 'round')}.")
            if (old.name, old.limits) != (request.name, limits):
                with self._writer.commit() as draft:
                    draft.run = structs.replace(old, name=request.name, limits=limits)
            return
        run = self._next_run(request, limits)
        reschedule.reschedule(self.context, run)
        with self._writer.commit() as draft:
            draft.run = run
            # What an interrupted run has found would otherwise be in no run's changes.
            is_cut_off = old and not old.finished and (old.name != STEP_BY_STEP or draft.open_segment)
            if old and (is_cut_off or (request.interval and old.interval == request.interval)):
                run.changes_from = old.changes_since
            if draft.open_segment:
                draft.open_segment.run = run.number
            if not run.checks_links or (draft.open_segment and draft.open_segment.is_check):
                draft.tables.check = []
        self._expire()
        close_rounds(self._writer)

    def _expire(self) -> None:
        try:
            if last := prune.expire(self._writer, self.context.settings.storage.keep_runs):
                self._say(f"Deleted the changes and superseded copies of the runs up to {last} (storage.keep.runs).")
        except DamageError as error:
            self._say(f"Warning: old runs stay, in spite of storage.keep.runs. {error}")

    def expect_run(self, name: str) -> None:
        if not self.manifest.run or self.run.name != name:
            raise BusyError(f"The run {name} has lost {self._writer.files.location} to another writer.")

    def end_run(self) -> RunResult:
        """Every run ends here, whatever started it."""
        if self.manifest.run and not self.run.finished:
            self._confirm()
            self._learn()
        self.invertlinks()
        result = finish.finish(self._writer)
        if content_settings(self.context.settings.given):
            from crawltune.report.selectors import emptied, unmatched

            result.unmatched = unmatched(self._writer.snapshot, self.context.settings, result.number)
            result.emptied = emptied(self._writer.snapshot, self.context.settings)
        if self.run.checks_links:
            from crawltune.report.failures import check_counts

            result.links = check_counts(self._writer.snapshot, result)
        self._tuner.finish(self.manifest.last_round)
        self._say(summary(result))
        return result

    def start_run(self, config: Config[Files], seeds: SeedList, asked: Asked, log: RunLog) -> None:
        request = config.request(asked, self.manifest.run if isinstance(seeds, StoredSeeds) else None)
        if config.options.revisit is not None and request.revisit is None:
            self._say("The stored --revisit does not limit a run that refetches.")
        self.remember(config)
        self.begin_run(request)
        log.begin(self.run.number)

    def _deliver(self, result: RunResult, log: RunLog, *, index: bool) -> None:
        own = self.context.settings.sync
        try:
            if index:
                log.enter(Phase.INDEX)
                self.index()
            if own.url and (result.pages or not result.failure):
                log.enter(Phase.SYNC)
                self.sync()
        except CrawlError as error:
            raise DeliveryError(error, result) from None
        if own.connection and not own.url:
            self._say("Warning: nothing was synced, since sync.connection is for Airflow. Run `crawltune sync URL`.")

    def _run_round(self, *, is_small: bool) -> None:
        """What a kill would lose of a small round is in its journal, and is made again in a moment."""
        load_store_early()
        with self._writer.in_one_commit() if is_small and self.context.engine.name == "local" else nullcontext():
            self.fetch()
            self.parse()
            self.updatedb()
        self.tune(goes_on=True)

    def run_to_end(self, config: Config[Files], seeds: SeedList, asked: Asked, log: RunLog | None = None) -> RunResult:
        """The record is closed while the lease is held, so that no reader takes the run for a killed one."""
        log = log or RunLog(self._writer.files)
        if index := config.options.index:
            require_index_proxy(config)
        self.start_run(config, seeds, asked, log)
        try:
            self.prepare(seeds)
            while segment := self.generate():
                self._run_round(is_small=segment.urls <= SMALL_ROUND)
            result = self.end_run()
            self._deliver(result, log, index=index)
        except BusyError:  # the other writer's run is the one that counts
            raise
        except BaseException as error:
            log.stop(reason_of(error) if isinstance(error, Exception) else None)
            raise
        log.close()
        return result
