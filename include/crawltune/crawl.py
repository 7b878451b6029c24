"""The steps of a crawl. The command line and the DAG's tasks both call these, and nothing below them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from msgspec import structs

from crawltune import plugins
from crawltune.config import Settings
from crawltune.config.resolver import Asked, Config, require_index_proxy
from crawltune.config.selectors import content_settings, hosts_read_otherwise
from crawltune.config.stored import StoredConfig, read_stored, write_stored
from crawltune.config.trust import reading_now, reads_otherwise, storable, vouch_for
from crawltune.deliver.index.destinations import check_index_settings
from crawltune.deliver.notices.ending import DeliveryError
from crawltune.deliver.sync.target import Target, target_of
from crawltune.engines.context import JOB_TYPES, Context, Observer
from crawltune.engines.contract import Engine
from crawltune.errors import BadInputError, BusyError, CrawlError
from crawltune.fetch.auth.access import Access
from crawltune.fetch.browser.installed import find_browser
from crawltune.maintenance import prune, respell, rewind
from crawltune.model.page import LIVE, Status
from crawltune.model.run import STEP_BY_STEP, Request, Run, RunResult
from crawltune.model.values import Conf
from crawltune.parse.pipeline import check_content_settings
from crawltune.policy.next_run import next_run, seed_count
from crawltune.report.summary import summary
from crawltune.seeds.seedlist import SeedList
from crawltune.seeds.stored import StoredSeeds
from crawltune.stages import confirm, dedup, fetch, finish, inject, invertlinks, orphans, refilter, reschedule, shorten
from crawltune.stages.generate import rounds
from crawltune.stages.learn.leads import follow_leads
from crawltune.stages.learn.rates import learn_rates
from crawltune.stages.parse.again import reparse
from crawltune.stages.parse.job import parse
from crawltune.stages.updatedb import job as updatedb
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.catalog.manifest import Manifest, Segment, Stage
from crawltune.storage.catalog.removals import read_removal
from crawltune.storage.catalog.segment_lists import close_rounds, reopen_rounds
from crawltune.storage.fs import Files
from crawltune.storage.history.changes import keep_changes
from crawltune.storage.parquet import DamageError
from crawltune.support.certificates import check_bundles
from crawltune.support.words import counted, outcomes_in_words
from crawltune.tuning.history import History, kept_profiles, load_store_early
from crawltune.tuning.tuner import Outlook, Tuner
from crawltune.urls.rules import UrlRules

_NEXT_COMMAND = {Stage.GENERATED: "fetch", Stage.FETCHED: "parse", Stage.PARSED: "updatedb"}
# A run keeps these, since `frontier` is not given the crawl's settings.
_LIMITS: tuple[str, ...] = (
    "fetcher.server.delay",
    "fetcher.host.budget",
    "db.max.hops",
    "generate.max.count",
    "fetcher.retry.delay",
)
_LIMITS += ("db.max.same.content", "db.fetch.outage.grace", "fetcher.max.pages", "fetcher.assets")
_LIMITS += ("fetcher.check.links",)


class Crawl:
    """A crawl that is open for writing. Every step is safe to repeat."""

    def __init__(self, context: Context, tuner: Tuner) -> None:
        self._tuner = tuner
        self.context = context
        self._writer = context.writer
        self._say = context.observer.say

    @property
    def manifest(self) -> Manifest:
        return self._writer.manifest

    @property
    def run(self) -> Run:
        assert self.manifest.run
        return self.manifest.run

    def remember(self, config: Config[Files]) -> None:
        """Stores the settings and options, for every later command."""
        files = self._writer.files
        old = read_stored(files) or StoredConfig()
        new = structs.replace(config.stored, seeds=old.seeds, earlier_seeds=old.earlier_seeds)
        if hosts := hosts_read_otherwise(old.settings, new.settings) if self.manifest.segments else ():
            new.content_times = old.content_times | dict.fromkeys(hosts, time.time())
        vouch_for(files.location, storable(config.settings.given)[0])
        if new != old:
            write_stored(files, new)

    def begin_run(self, request: Request, *, resume: bool = True) -> None:
        old = self.manifest.run
        settings = self.context.settings
        committed = self.manifest.time
        limits = {name: settings[name] for name in _LIMITS} | reschedule.schedule_values(settings)
        if resume and old and not old.finished and request.is_that_of(old):
            reschedule.reschedule(self.context, old)
            self._say(f"Continuing run {old.number} after {counted(old.rounds_done, 'round')}.")
            if (old.name, old.limits) != (request.name, limits):
                with self._writer.commit() as draft:
                    draft.run = structs.replace(old, name=request.name, limits=limits)
            return
        self._keep_history()
        self._learn(without_revisits=request.name != STEP_BY_STEP)
        run = next_run(request, old, self.manifest.tables, settings, limits, (committed, time.time()))
        reschedule.reschedule(self.context, run)
        if run.budget and not run.budget.seeds_first and run.budget.most:
            self._say(
                f"Warning: --revisit {run.budget.most:,} is less than the crawl's "
                f"{counted(seed_count(self.manifest.tables), 'seed')}, so not every seed is looked at, and new pages "
                "may be found late. The budget goes to the pages that are worth most."
            )
        with self._writer.commit() as draft:
            draft.run = run
            # What an interrupted run has found would otherwise be in no run's changes.
            is_cut_off = old and not old.finished and (old.name != STEP_BY_STEP or draft.open_segment)
            if old and (is_cut_off or (request.interval and old.interval == request.interval)):
                draft.run.changes_from = old.changes_since
            if draft.open_segment:
                draft.open_segment.run = run.number
            if not draft.run.checks_links or (draft.open_segment and draft.open_segment.is_check):
                draft.tables.check = []
        self._expire()
        close_rounds(self._writer)

    def _expire(self) -> None:
        try:
            if last := prune.expire(self._writer, self.context.settings.storage.keep_runs):
                self._say(f"Deleted the changes and superseded copies of the runs up to {last} (storage.keep.runs).")
        except DamageError as error:
            self._say(f"Warning: old runs stay, in spite of storage.keep.runs. {error}")

    def _keep_history(self) -> None:
        with suppress(DamageError):  # a crawl can go on without its history
            keep_changes(self._writer.snapshot)
        self.store_templates()

    def store_templates(self) -> None:
        if self.manifest.last_round > self.manifest.tables.templates_until:
            from crawltune.stages.templates import store_templates

            store_templates(self.context)

    def expect_run(self, name: str) -> None:
        if not self.manifest.run or self.run.name != name:
            raise BusyError(f"The run {name} has lost {self._writer.files.location} to another writer.")

    def apply_rules(self) -> None:
        """Brings the stored URLs under today's scope and URL rules."""
        refilter.refilter(self.context, lambda: dedup.dedup(self.context, self.manifest.last_round))
        respell.respell(self.context)

    def inject(self, seeds: SeedList, *, replacing: bool = False) -> None:
        """The seeds are stored beside the earlier ones, or in their place."""
        if self.manifest.run and self.run.finished:
            self.store_templates()
        self.apply_rules()
        kept = inject.inject(self.context, seeds)
        old = read_stored(self._writer.files) or StoredConfig()
        if (new := old.with_seeds(kept, replacing=replacing)) != old:
            write_stored(self._writer.files, new)
        if self.manifest.run:
            self._tuner.start(self._outlook(), self.context.conf)

    def prepare(self, seeds: SeedList) -> None:
        """The start of a whole run. Stored pages are parsed again if they would now give other fields or more links."""
        stored = read_stored(self._writer.files) or StoredConfig()
        is_known = stored.read_with is not None
        if is_known and self.manifest.segments and reads_otherwise(stored.reading, reading_now(self.context.settings)):
            self.parse_again(None)
        self._note_reading()
        self.inject(seeds, replacing=True)

    def _note_reading(self) -> None:
        stored = read_stored(self._writer.files) or StoredConfig()
        if (reading := reading_now(self.context.settings)) != stored.read_with:
            write_stored(self._writer.files, structs.replace(stored, read_with=reading))

    def _settle(self) -> bool:
        """What waits until a run has nothing left to fetch. Returns whether that may have given it more."""
        has_room = confirm.confirm(self.context) and self.context.settings.scope.max_pages > 0
        if has_room or (self.run.depth is not None and shorten.shorten(self.context)) or follow_leads(self.context):
            return True
        if self.run.budget and not self.run.budget.is_released:
            learn_rates(self.context)  # what the first visits have shown guides the rest
        return rounds.release_budget(self.context)

    def _learn(self, *, without_revisits: bool = False) -> None:
        follow_leads(self.context, without_revisits=without_revisits)
        learn_rates(self.context)

    def _next_round(self, refiltering: rounds.Refiltering) -> Segment | None:
        if self.run.finished or not self.run.has_rounds_left:
            return None
        if not self.manifest.open_segment:
            self.apply_rules()
        while not (segment := rounds.generate(self.context, refiltering)) and self._settle():
            pass
        return segment

    def _next_checks(self) -> Segment | None:
        """Once the run has no page left to fetch, so that it is known which links it has not followed."""
        if self.run.finished or not self.run.checks_links:
            return None
        if self.manifest.open_segment:
            return self.manifest.open_segment
        from crawltune.stages.generate.checks import generate_checks
        from crawltune.stages.updatedb.checks import find_checks

        if not any(each.is_check and each.run == self.run.number for each in self.manifest.segments[-1:]):
            find_checks(self.context)
        return generate_checks(self.context)

    def generate(self, refiltering: rounds.Refiltering | None = None) -> Segment | None:
        """The round to fetch, or None if the run has nothing left to do."""
        self.apply_reparsed()
        segment = self._next_round(refiltering or rounds.Refiltering()) or self._next_checks()
        if segment:
            verb = "check" if segment.is_check else "fetch"
            self._say(f"round {segment.round}: {counted(segment.urls, 'URL')} to {verb}")
        return segment

    @property
    def next_stage(self) -> str | None:
        """What the open round, or a round that was parsed again, waits for."""
        if any(each.reparsed for each in self.manifest.segments):
            return "updatedb"
        segment = self.manifest.open_segment
        return _NEXT_COMMAND[segment.stage] if segment else None

    def batch(self, number: int | None) -> list[Segment]:
        """The round with this number, or with None all of them; but none that is in a segment list, or has expired."""
        if number is not None and not 0 < number <= self.manifest.last_round:
            raise BadInputError(
                f"There is no batch {number}: the last that generate printed is {self.manifest.last_round}."
            )
        return [each for each in self.manifest.segments if number in (None, each.round)]

    def _segment_for(self, command: str, batch: int | None) -> Segment | None:
        """The open round if `command` is its next stage; None if that stage has nothing to do."""
        segment = self.manifest.open_segment
        commands = list(_NEXT_COMMAND.values())
        if segment not in self.batch(batch) or segment is None:
            self._say(f"{command}: {'no round is open' if batch is None else f'round {batch} is done'}; nothing to do")
            return None
        needed = _NEXT_COMMAND[segment.stage]
        if commands.index(needed) < commands.index(command):
            raise BadInputError(f"Round {segment.round} is not ready for {command}: run `crawltune {needed}` first.")
        if needed != command:
            self._say(f"round {segment.round}: {command} is already done")
        return segment if needed == command else None

    def fetch(self, batch: int | None = None, tasks: int | None = None) -> None:
        if not (segment := self._segment_for("fetch", batch)):
            return
        if tasks and tasks != len(segment.lists):
            if self._writer.files.names(f"{segment.folder}/warc"):
                self._say(f"round {segment.round}: it has begun, so it stays with {len(segment.lists)} tasks")
            else:
                rounds.repartition(self.context, segment, tasks)
        start = time.monotonic()
        refilter.set_folders(self.context)
        fetch.fetch(self.context, self.manifest.segment(segment.round))
        done = self.manifest.segment(segment.round)
        # Only Parse can tell whether a page that was sent again has changed.
        words = counted(sum(done.outcomes.values()), "answer") if done.resent else outcomes_in_words(done.outcomes)
        self._say(f"round {segment.round}: {words} in {time.monotonic() - start:.1f} s")

    def parse(self, batch: int | None = None) -> None:
        if segment := self._segment_for("parse", batch):
            refilter.set_folders(self.context)
            if self.manifest.tables.template and not segment.is_check:
                from crawltune.stages.templates import learn_notices

                learn_notices(self.context, segment)
            parse(self.context, segment)
            if (done := self.manifest.segment(segment.round)).resent:
                self._say(f"round {segment.round}: {outcomes_in_words(done.verdicts)}")

    def parse_again(self, batch: int | None) -> None:
        if batch is None or 0 < batch <= self.manifest.last_listed_apart:
            reopen_rounds(self._writer)
        chosen = self.batch(batch)
        refilter.set_folders(self.context)
        if self.manifest.run and self.run.finished:
            self._keep_history()
        is_open = self.manifest.open_segment
        if is_open in chosen and is_open and (batch or is_open.stage != Stage.GENERATED):
            parse(self.context, is_open) if is_open.stage == Stage.PARSED else self.parse(batch)
        if applied := [each for each in chosen if each != is_open]:
            self.invertlinks()  # it reads the parse files that are about to be replaced
            reparse(self.context, applied)
            self._say(f"parse: parsed the stored pages of {counted(len(applied), 'round')} again")
        if batch is None:
            self._note_reading()

    def apply_reparsed(self) -> bool:
        if segments := [each for each in self.manifest.segments if each.reparsed]:
            self._say(f"updatedb: {updatedb.apply_reparsed(self.context, segments):,} new URLs from parsing again")
        return bool(segments)

    def updatedb(self, batch: int | None = None) -> None:
        self.batch(batch)
        if self.apply_reparsed() and self.next_stage != "updatedb":
            return
        if (segment := self._segment_for("updatedb", batch)) and segment.is_check:
            from crawltune.stages.updatedb.checks import update_checks

            update_checks(self.context, segment)
        elif segment:
            new = updatedb.updatedb(self.context, segment)
            self._say(f"round {segment.round}: {counted(new, 'new URL')}, {self.manifest.statuses.total():,} known")
            if not self.run.has_rounds_left:
                confirm.confirm(self.context)

    def index(self, *, everything: bool = False) -> None:
        from crawltune.stages import index

        with self._delivering():
            index.index(self.context, everything=everything)

    def sync(self, target: Target | None = None) -> None:
        from crawltune.stages import index

        with self._delivering():
            index.sync(self.context, target or target_of(self.context.settings))

    @contextmanager
    def _delivering(self) -> Iterator[None]:
        self.invertlinks()  # anchors and duplicates come from it
        self.store_templates()
        yield
        self.store_profiles()

    def store_profiles(self) -> None:
        self._tuner.history.store()

    def _outlook(self) -> Outlook:
        manifest = self.manifest
        run = self.run
        counts = self.manifest.statuses
        unfetched, live = counts[Status.UNFETCHED], sum(counts[status] for status in LIVE)
        return Outlook(
            manifest.last_round, run.rounds_left, run.top_n, unfetched, counts.total(), manifest.buckets, live
        )

    def tune(self, *, explain: bool = False) -> dict[str, Conf]:
        """Store the round's profiles, and return each job type's conf for the next round."""
        verdict = self._tuner.review(self._outlook(), self.context.conf)
        if explain:
            self._say(f"tune: {verdict}")
        return {job: self.context.conf(job) for job in JOB_TYPES}

    def may_have_more(self) -> bool:
        """Whether another round could find work, without running GenerateA."""
        if self.run.checks_links and not self.run.finished:
            from crawltune.stages.generate.checks import first_due

            is_checking = any(each.is_check for each in self.manifest.segments[-1:])
            return not is_checking or first_due(self._writer.snapshot) is not None
        if self.run.finished or not self.run.has_rounds_left:
            return False
        while not rounds.parts_with_work(self._writer.snapshot, self.run, self.context.settings, time.time()):
            if not self._settle():
                return False
        return True

    def invertlinks(self) -> None:
        if segments := [each for each in self.manifest.segments if each.stage == Stage.APPLIED]:
            dedup.dedup(self.context, segments[-1].round, segments)  # first: the next step marks the rounds as done
            invertlinks.invertlinks(self.context, segments)
            orphans.rest_orphans(self.context, segments)

    def end_run(self, *, index: bool = False, sync: bool = False) -> RunResult:
        """Every run ends here, whatever started it."""
        if self.manifest.run and not self.run.finished:
            confirm.confirm(self.context)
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
        own = self.context.settings.sync
        try:
            if index:
                self.index()
            if sync and own.url and (result.pages or not result.failure):
                self.sync()
        except CrawlError as error:
            raise DeliveryError(error, result) from None
        if sync and own.connection and not own.url:
            self._say("Warning: nothing was synced, since sync.connection is for Airflow. Run `crawltune sync URL`.")
        return result

    def start_run(self, config: Config[Files], seeds: SeedList, asked: Asked) -> None:
        request = config.request(asked, self.manifest.run if isinstance(seeds, StoredSeeds) else None)
        self.remember(config)
        self.begin_run(request)

    def run_to_end(self, config: Config[Files], seeds: SeedList, asked: Asked) -> RunResult:
        if index := config.options.index:
            require_index_proxy(config)
        self.start_run(config, seeds, asked)
        self.prepare(seeds)
        while self.generate():
            load_store_early()
            self.fetch()
            self.parse()
            self.updatedb()
            self.tune()
        return self.end_run(index=index, sync=True)


@contextmanager
def open_crawl(
    files: Files,
    settings: Settings,
    engine: Engine,
    observer: Observer,
    *,
    seeds: SeedList | None = None,
    tune: str = "continuous",
    holder: str = "",
    keep_lease: bool = False,
    fetches: bool = True,
    job_conf: dict[str, Conf] | None = None,
    dry_run: bool = False,
) -> Iterator[Crawl]:
    """Check all input, then take the crawl for writing. Only with `seeds` may it be a new one.

    With a `holder`, the lease outlives this block until that holder's run is finished, or with `keep_lease` even
    then. A `job_conf` takes the place of what the tuner has stored.
    """
    rules = check_input(files, settings, engine, fetches=fetches)
    if seeds is None:
        folder.require(files)
    else:
        seeds.check(rules)
        folder.latest(files)

    lease = Lease(files, settings.storage.lease_period, holder)
    crawl = None
    with ExitStack() as stack:
        stack.callback(lambda: lease.close(keep=keep_lease or _is_unfinished(crawl, holder)))
        engine.stop_strays(files, observer)
        writer = folder.Writer(files, lease, settings)
        rules = replace(rules, removed=read_removal(files))
        kept = kept_profiles(settings, writer.manifest.keeps_all_profiles)
        history = History(files, writer.manifest.id, settings, observer.say, kept)
        tuner = Tuner(tune, history, engine, settings, observer.say)
        if job_conf is None:
            tuner.resume(writer.manifest.last_round)
        else:
            tuner.chosen = job_conf
        crawl = Crawl(Context(writer, engine, settings, rules, observer, tuner), tuner)
        rewind.rewind(crawl.context)
        if not dry_run:
            writer.migrate()
        yield crawl


def check_input(files: Files, settings: Settings, engine: Engine, *, fetches: bool = True) -> UrlRules:
    """All but the seeds. Returns the rules for those."""
    engine.check(files)
    check_index_settings(settings)
    check_bundles()
    if settings.selectors or settings.parsing.links:
        from crawltune.parse.extract.fields import check_selectors

        check_selectors(settings.selectors, settings.parsing.links)
    check_content_settings(settings)
    if fetches and settings.sync.url:
        from crawltune.deliver.sync.writer import check_target

        check_target(target_of(settings))
    if fetches and engine.name == "local":  # on a cluster these may exist only on the workers
        Access(settings.access.auth_file)
        if settings.rendering.is_on:
            find_browser(settings)
    plugins.check(settings, in_tasks=engine.name == "local", in_driver=True)
    return UrlRules.from_settings(settings)


def _is_unfinished(crawl: Crawl | None, holder: str) -> bool:
    run = crawl.manifest.run if crawl else None
    return bool(holder and run and run.name == holder and not run.finished)
