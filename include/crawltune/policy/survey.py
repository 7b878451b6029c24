"""What a host's pages teach about each other: the prior of each folder, and what its hints are worth."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from crawltune.model.host import Host
from crawltune.model.page import Hint
from crawltune.model.run import Run
from crawltune.policy import hints, lists, rates
from crawltune.policy.hints import Findings
from crawltune.policy.schedule import Schedule
from crawltune.policy.visits import is_learned
from crawltune.support import batches
from crawltune.support.columns import Mask, Numbers, is_set, mask, numbers, replaced
from crawltune.urls.pagination import FOLDER, PAGINATED

SET = ("url", "next_fetch_time", "fetch_interval", "changes_seen", "time_watched", "prior_rate", "hint", "doubt")
_READ = (*SET, *rates.COLUMNS, *lists.COLUMNS, "host", "run", "expected", "change_time")
COLUMNS = tuple(dict.fromkeys((*_READ, "fixed_interval", "sitemap", "rejected")))
_MOVED = 1.5  # a prior is stored anew when it is off by this factor


def is_visited(pages: pa.Table, run: Run) -> Mask:
    """In this run, and so that it was seen whether the page had changed."""
    return np.asarray(is_set(pages["expected"]) & (numbers(pages["run"], 0.0) == run.number))


def has_changed(pages: pa.Table) -> Mask:
    """At its last visit."""
    return np.asarray(numbers(pages["change_time"], 0.0) >= numbers(pages["fetch_time"], 0.0))


def _folders(pages: pa.Table) -> pa.ChunkedArray:
    folders = pc.struct_field(pc.extract_regex(pages["url"], FOLDER), "folder")
    return pc.binary_join_element_wise(pages["host"], pc.fill_null(folders, ""), " ")


def _is_item(pages: pa.Table) -> Mask:
    """A list changes whenever its site grows, which says nothing of the site's other pages."""
    is_front = mask(pages["seed"]) & mask(pc.match_substring_regex(pages["url"], "^[^/]*//[^/]*/$"))
    is_further = mask(pc.match_substring_regex(pages["url"], PAGINATED))
    return ~(is_set(pages["watch_until"]) | is_front | is_further)


@dataclass
class Lesson:
    """For one host."""

    precision: float  # of its dates
    edited: float | None = None  # the new doubt in its pages that were not visited,
    is_new_edit: bool = False  # and whether that is for all of them, or for those that are in doubt already
    is_excused: bool = False  # the changes that were found do not count towards their pages' rates
    probes: int = hints.PROBES


@dataclass
class Survey:
    """Of one bucket. Its live pages pass through `add`, its hosts through `conclude`, and the pages through `apply`."""

    run: Run
    schedule: Schedule
    since: float  # earlier visits have been surveyed
    _pools: dict[str, Numbers] = field(default_factory=lambda: defaultdict(lambda: np.zeros(4)))
    _findings: dict[str, dict[str | None, Findings]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Findings))
    )
    _lessons: dict[str, Lesson] = field(default_factory=dict)
    _priors: dict[str, float] = field(default_factory=dict)

    @property
    def hosts(self) -> list[str]:
        """Those with visits to learn from."""
        return list(self._findings)

    def _is_recent(self, pages: pa.Table) -> Mask:
        return is_visited(pages, self.run) & (numbers(pages["fetch_time"], 0.0) >= self.since)

    def _excused(self, pages: pa.Table) -> Numbers:
        """What a site-wide edit would take back from each page's `changes_seen`."""
        is_found = self._is_recent(pages) & has_changed(pages) & ~is_set(pages["hint"])
        return np.where(is_found, 1 - numbers(pages["expected"], 0.0), 0.0)

    def add(self, pages: pa.Table) -> None:
        is_item = _is_item(pages)
        known = rates.estimates(pages, self.schedule)
        seen, weight = rates.pooled(known)
        is_recent = self._is_recent(pages)
        earlier = weight * (~is_recent | is_set(pages["prior_rate"]))
        sums = {"seen": seen, "weight": weight, "excused": self._excused(pages) / known.weight, "earlier": earlier}
        pools = pa.table({"folder": _folders(pages), **{name: each * is_item for name, each in sums.items()}})
        for folder, *values in batches.rows(
            pools.group_by("folder", use_threads=False).aggregate([(n, "sum") for n in sums])
        ):
            self._pools[folder] += values
        for host in pages["host"].filter(is_recent).unique().to_pylist():
            self._findings[host]
        visits = pages.select(["host", "hint", "expected"]).append_column("found", [has_changed(pages)])
        groups = visits.filter(is_recent & (is_item | is_set(pages["hint"]))).group_by(
            ["host", "hint"], use_threads=False
        )
        for host, hint, count, predicted, found in batches.rows(
            groups.aggregate([("found", "count"), ("expected", "sum"), ("found", "sum")])
        ):
            own = self._findings[host][hint]
            own.visits, own.predicted, own.found = own.visits + count, own.predicted + predicted, own.found + found

    def _learn(self, host: Host, is_known: bool) -> Host:
        """The first visits of a host, and edits that recur, show its rate. Pages that the user chose are no sample."""
        findings = self._findings[host.host]
        host = hints.after_dates(host, findings[Hint.DATE])
        lesson = self._lessons[host.host] = Lesson(hints.date_precision(host.dates_checked, host.dates_true))
        if is_known and not self.run.refetch and (share := hints.edited_share(findings[None])):
            lesson.edited, lesson.is_new_edit = share, True
            lesson.is_excused = self.run.present - (host.edit_time or 0.0) > self.schedule.longest
            return replace(host, edit_time=self.run.present)
        lesson.edited = hints.edited_share_left(findings[Hint.EDIT])
        return host

    def conclude(self, hosts: list[Host]) -> list[Host]:
        """Returns the hosts as they are now."""
        totals = defaultdict[str, Numbers](lambda: np.zeros(4))
        for folder, sums in self._pools.items():
            totals[folder.partition(" ")[0]] += sums
        hosts = [self._learn(host, totals[host.host][3] > 0) for host in hosts]
        for folder, sums in self._pools.items():
            if lesson := self._lessons.get(name := folder.partition(" ")[0]):
                prior = rates.usual_rate(self.schedule)
                for seen, weight, excused, _ in (totals[name], sums):
                    prior = rates.prior_of(seen - excused * lesson.is_excused, weight, prior)
                self._priors[folder] = prior
        return hosts

    def _with_hints(self, pages: pa.Table, own: Mask, lesson: Lesson) -> pa.Table:
        waits = own & (numbers(pages["run"], 0.0) != self.run.number) & lists.is_healthy(pages)
        doubt, due = numbers(pages["doubt"], 0.0), numbers(pages["next_fetch_time"])
        is_date, is_edit = (
            waits & (doubt > 0) & mask(pc.equal(pages["hint"], h.value)) for h in (Hint.DATE, Hint.EDIT)
        )
        pages = replaced(pages, is_date, doubt=lesson.precision)
        wakes = np.zeros(len(pages), bool)
        wakes[
            np.flatnonzero(is_date & (due > self.run.clock))[: None if lesson.precision >= hints.SAY else lesson.probes]
        ] = True
        lesson.probes = max(0, lesson.probes - int(wakes.sum()))
        if lesson.edited is not None:
            doubted = is_edit | (waits & lesson.is_new_edit & (doubt < lesson.edited))
            pages = replaced(pages, doubted, hint=Hint.EDIT.value, doubt=lesson.edited)
            wakes |= doubted & lesson.is_new_edit & is_learned(pages, self.schedule)
        if lesson.is_excused:
            seen = np.maximum(numbers(pages["changes_seen"], 0.0) - (excused := self._excused(pages)), 0.0)
            pages = replaced(pages, own & (excused > 0), changes_seen=seen)
        return replaced(pages, wakes, next_fetch_time=np.minimum(due, self.run.due_from))

    def _with_priors(self, pages: pa.Table) -> pa.Table:
        folders = _folders(pages).combine_chunks().dictionary_encode()
        priors = np.array([self._priors.get(each, np.nan) for each in folders.dictionary.to_pylist()])
        prior = priors[folders.indices.to_numpy()]
        known = rates.estimates(pages, self.schedule)
        moves = abs(np.log(prior / known.prior)) > np.log(_MOVED)
        return replaced(pages, moves, prior_rate=prior, changes_seen=known.seen, time_watched=known.watched)

    def _with_intervals(self, before: pa.Table, pages: pa.Table, is_changed: Mask) -> pa.Table:
        """Only a visit lengthens an interval, or else taking back what it has shortened."""
        known = rates.estimates(pages, self.schedule)
        old, due = numbers(pages["fetch_interval"]), numbers(pages["next_fetch_time"])
        is_excused = known.seen < rates.estimates(before, self.schedule).seen
        new = rates.intervals(
            pages["url"], known.rate, np.maximum(old, self.schedule.usual * is_excused), self.schedule
        )
        moves = is_changed & is_learned(pages, self.schedule) & lists.is_healthy(pages) & (new != old)
        own = np.minimum(self.schedule.revisit(known.visit, new), lists.next_look(pages, known.visit, self.schedule))
        return replaced(
            pages, moves, fetch_interval=new, next_fetch_time=np.where(is_excused, own, np.minimum(due, own))
        )

    def apply(self, before: pa.Table) -> tuple[pa.Table, Mask]:
        """The pages as they are now, and which of them have changed."""
        pages = before
        has_hints = is_set(before["doubt"]).any()
        for host in before["host"].unique().to_pylist():
            if (lesson := self._lessons.get(host)) and (has_hints or lesson.is_new_edit):
                pages = self._with_hints(pages, mask(pc.equal(before["host"], host)), lesson)
        pages = self._with_priors(pages)
        is_changed = np.zeros(len(pages), bool)
        for name in ("next_fetch_time", "changes_seen", "prior_rate", "doubt"):
            is_changed |= numbers(pages[name], -1.0) != numbers(before[name], -1.0)
        return (self._with_intervals(before, pages, is_changed) if is_changed.any() else pages), is_changed
