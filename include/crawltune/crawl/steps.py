"""The steps of a crawl, from inject to sync."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import structs

from crawltune.config.resolver import Config
from crawltune.config.selectors import hosts_read_otherwise
from crawltune.config.stored import StoredConfig, read_stored, write_stored
from crawltune.config.trust import reading_now, reads_otherwise, storable, vouch_for
from crawltune.deliver.sync.target import Target, target_of
from crawltune.engines.context import JOB_TYPES, Context
from crawltune.errors import BadInputError
from crawltune.maintenance import respell
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Run
from crawltune.model.values import Conf
from crawltune.seeds.seedlist import SeedList
from crawltune.stages import confirm, dedup, inject, invertlinks, orphans, refilter, shorten
from crawltune.stages.fetch.job import fetch
from crawltune.stages.generate import rounds
from crawltune.stages.learn.leads import follow_leads
from crawltune.stages.learn.rates import learn_rates
from crawltune.stages.parse.again import reparse
from crawltune.stages.parse.ahead import parsing_ahead
from crawltune.stages.parse.job import parse
from crawltune.stages.updatedb import job as updatedb
from crawltune.storage.catalog.manifest import Manifest, Segment, Stage
from crawltune.storage.catalog.segment_lists import reopen_rounds
from crawltune.storage.fs import Files
from crawltune.storage.history.changes import keep_changes
from crawltune.storage.parquet import DamageError
from crawltune.support.words import counted, outcomes_in_words
from crawltune.tuning.tuner import Outlook, Tuner

_NEXT_COMMAND = {Stage.GENERATED: "fetch", Stage.FETCHED: "parse", Stage.PARSED: "updatedb"}


class Steps:
    """Every step is safe to repeat."""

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

    def _keep_history(self) -> None:
        with suppress(DamageError):  # a crawl can go on without its history
            keep_changes(self._writer.snapshot)

    def _keep_templates(self) -> None:
        """Before a stored page changes, since readers have learned the templates of earlier runs from those pages."""
        manifest = self.manifest
        until = manifest.tables.templates_until
        is_over = manifest.run is None or manifest.run.finished
        earlier = (
            each for each in manifest.segments if each.round > until and (is_over or each.run != self.run.number)
        )
        if until < manifest.last_listed_apart or any(each.outcomes.get(Outcome.SUCCESS) for each in earlier):
            self.store_templates()

    def _confirm(self) -> bool:
        return confirm.confirm(self.context, self._keep_templates)

    def store_templates(self) -> None:
        if self.manifest.last_round > self.manifest.tables.templates_until:
            from crawltune.stages.templates import store_templates

            store_templates(self.context)

    def apply_rules(self) -> None:
        """Brings the stored URLs under today's scope and URL rules."""
        manifest = self.manifest
        if manifest.has_other_rules(self.context.rules.digest) or any(f.respelled for f in manifest.tables.webpage):
            self._keep_templates()
        refilter.refilter(self.context, lambda: dedup.dedup(self.context, self.manifest.last_round))
        respell.respell(self.context)

    def inject(self, seeds: SeedList, *, replacing: bool = False) -> None:
        """The seeds are stored beside the earlier ones, or in their place."""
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
        has_room = self._confirm() and self.context.settings.scope.max_pages > 0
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
        segment = self.manifest.segment(segment.round)
        fetch(self.context, segment, parsing_ahead(self.context, segment))
        done = self.manifest.segment(segment.round)
        # Only Parse can tell whether a page that was sent again has changed.
        words = counted(sum(done.outcomes.values()), "answer") if done.resent else outcomes_in_words(done.outcomes)
        self._say(f"round {segment.round}: {words} in {time.monotonic() - start:.1f} s")

    def parse(self, batch: int | None = None) -> None:
        if segment := self._segment_for("parse", batch):
            if segment.may_change_pages:
                self._keep_templates()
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
        self._keep_templates()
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
            if segment.may_change_pages:
                self._keep_templates()
            new = updatedb.updatedb(self.context, segment)
            self._say(f"round {segment.round}: {counted(new, 'new URL')}, {self.manifest.statuses.total():,} known")
            if not self.run.has_rounds_left:
                self._confirm()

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

    def tune(self, *, explain: bool = False, goes_on: bool = False) -> dict[str, Conf]:
        """Store the round's profiles, and return each job type's conf for the next round."""
        verdict = self._tuner.review(self._outlook(), self.context.conf, goes_on=goes_on)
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
