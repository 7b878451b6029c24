"""GenerateA's choice among the URLs that are due: by score, within topN, the host cap and host quotas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune.model.profile import HostGroup, Pace
from crawltune.policy import quotas
from crawltune.stages.generate.threshold import Threshold
from crawltune.storage.schemas import FETCH_LIST
from crawltune.support import batches
from crawltune.support.columns import mask

SHORTLIST_ROWS = 200_000  # a longer one would cost more to compare with than it saves
# Equal scores go by hash: in the order of their URLs, a round would hold few hosts, and wait on them.
ORDER = ("rank", "url_hash", "url")
# `rank` is minus the score. `room` is what is left of the host's budget, for a URL that counts against it.
# `latency`, `delay` and `needs_robots` describe the host. `is_revisit` is set only for what `--revisit` counts.
# fmt: off
CANDIDATE = pa.schema([
    ("group", pa.int32()), ("rank", pa.float64()), ("url_hash", pa.int64()), *FETCH_LIST, ("room", pa.int64()),
    ("needs_room", pa.bool_()), ("latency", pa.float64()), ("delay", pa.float64()), ("needs_robots", pa.bool_()),
    ("is_revisit", pa.bool_()),
])
# fmt: on
RANKED = CANDIDATE.append(pa.field("late", pa.float64()))
TALLIED = ("host", "rank", "turn", "latency", "delay", "needs_robots")


@dataclass(frozen=True)
class Limits:
    top_n: int
    host_cap: int  # below 1: none
    quota_seconds: float  # 0: no quotas
    has_budget: bool = False
    room: int | None = None  # for new pages in the whole crawl
    revisits: int | None = None  # the most of a round

    @property
    def of_revisits(self) -> Limits:
        """They are chosen among themselves first, by their worth alone."""
        return Limits(min(self.top_n, self.revisits or 0), self.host_cap, 0.0)

    @property
    def of_others(self) -> Limits:
        return replace(self, revisits=None)

    @property
    def go_by_rank(self) -> bool:
        """Then nothing but better URLs keeps one out of a round."""
        return not (self.are_by_host or self.quota_seconds)

    @property
    def are_by_host(self) -> bool:
        return self.host_cap > 0 or self.has_budget


def _host_ranks(candidates: pa.Table, seen: Counter[str]) -> NDArray[np.int64]:
    """Each row's place among its host's, counting on from `seen`, which is updated."""
    hosts = candidates["host"].combine_chunks().dictionary_encode()
    codes = hosts.indices.to_numpy()
    names = hosts.dictionary.to_pylist()
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes, minlength=len(names))
    before = np.array([seen[host] for host in names], np.int64)
    seen.update(dict(zip(names, sizes.tolist(), strict=True)))
    host_ranks = np.empty(len(codes), np.int64)
    host_ranks[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes - before, sizes)
    return host_ranks


def _within_budget(candidates: pa.Table, seen: Counter[str]) -> pa.Table:
    is_charged = pc.is_valid(candidates["room"]).to_numpy(zero_copy_only=False)
    charged = candidates.filter(is_charged)
    kept = ~is_charged
    kept[is_charged] = _host_ranks(charged, seen) < charged["room"].to_numpy()
    return candidates.filter(kept)


def _within_cap(candidates: pa.Table, seen: Counter[str], charged: Counter[str], limits: Limits) -> pa.Table:
    """Sorted candidates with their host_ranks and their lateness, less those beyond their host's budget or cap."""
    if limits.has_budget:
        candidates = _within_budget(candidates, charged)
    host_ranks = _host_ranks(candidates, seen)
    costs = pc.add(candidates["latency"], candidates["delay"]).to_numpy()
    late = quotas.lateness(host_ranks, costs, limits.quota_seconds or np.inf)
    others = [name for name in candidates.schema.names if name != "turn"]
    table = candidates.select(others).append_column("turn", [host_ranks]).append_column("late", [late])
    return table.filter(host_ranks < limits.host_cap) if limits.host_cap > 0 else table


def _within_room(candidates: Iterable[pa.Table], room: int) -> Iterator[pa.Table]:
    for table in candidates:
        needs = table["needs_room"].to_numpy(zero_copy_only=False)
        yield table.filter(~needs | (np.cumsum(needs) <= room))
        room -= int(needs.sum())


def _within_revisits(candidates: Iterable[pa.Table], limits: Limits) -> Iterator[pa.Table]:
    left = limits.top_n
    seen = Counter[str]()
    for table in candidates:
        is_revisit = mask(table["is_revisit"])
        places = np.flatnonzero(is_revisit)
        if limits.host_cap > 0:
            places = places[_host_ranks(table.take(places), seen) < limits.host_cap]
        kept = ~is_revisit
        kept[places[:left]] = True
        left -= len(places[:left])
        if kept.any():
            yield table.filter(kept)


def keep_best(candidates: pa.Table, limits: Limits) -> pa.Table:
    """Drop those of some candidates that cannot be chosen, whatever the others are."""
    if limits.revisits is not None:
        is_revisit = candidates["is_revisit"]
        if pc.all(is_revisit).as_py():
            return keep_best(candidates, limits.of_revisits)
        kinds = ((is_revisit, limits.of_revisits), (pc.invert(is_revisit), limits.of_others))
        best = (keep_best(candidates.filter(own), each) for own, each in kinds)
        both = pa.concat_tables(each.select(candidates.schema.names) for each in best)
        return keep_best(both, limits.of_others) if limits.go_by_rank else both
    top_n = limits.top_n
    if not len(candidates) or (not limits.are_by_host and len(candidates) <= top_n):
        return candidates
    if limits.go_by_rank:
        # Finding the cutoff by numbers alone spares sorting the many URLs below it.
        rank = candidates["rank"].to_numpy()
        tie = candidates["url_hash"].to_numpy()
        cutoff = np.partition(rank, top_n - 1)[top_n - 1]
        left = top_n - int((rank < cutoff).sum())
        last_tie = np.partition(tie[rank == cutoff], left - 1)[left - 1]
        return candidates.filter((rank < cutoff) | ((rank == cutoff) & (tie <= last_tie)))
    allowed = _within_cap(batches.sort(candidates, ORDER), Counter(), Counter(), limits)
    # The best by score stay too, to tell how much the quotas deferred.
    kept = np.arange(len(allowed)) < top_n
    kept[np.argsort(allowed["late"].to_numpy(), kind="stable")[:top_n]] = True
    return allowed.filter(kept)


class Shortlist:
    """Lets through only what is among the best so far, so that a map builds whole records for few of its URLs."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._best: pa.Table | None = None
        self._threshold: Threshold | None = None

    @property
    def threshold(self) -> Threshold | None:
        limits = self._limits
        if self._threshold is None and self._best and limits.go_by_rank:
            self._threshold = Threshold.for_all_hosts(self._best, limits.top_n)
        elif self._threshold is None and self._best:
            allowed = _within_cap(batches.sort(self._best, ORDER), Counter(), Counter(), limits)
            self._threshold = Threshold.of(allowed, limits.top_n, limits.host_cap, limits.quota_seconds)
        return self._threshold

    def add(self, contenders: pa.Table) -> pa.Table:
        """The rows that survive. Their column `row` must be 0 or more."""
        pool = contenders if self._best is None else pa.concat_tables([self._best, contenders])
        kept = keep_best(pool, self._limits).select(contenders.schema.names)
        if len(kept) <= SHORTLIST_ROWS:
            self._threshold = None
            self._best = kept.set_column(kept.schema.get_field_index("row"), "row", pa.repeat(-1, len(kept)))
        return kept.filter(pc.greater_equal(kept["row"], 0))


@dataclass
class Tally:
    urls: Counter[str] = field(default_factory=Counter)
    score: float = 0.0

    def take(self, table: pa.Table, top_n: int) -> pa.Table:
        """As many of the first rows as still fit."""
        taken = table.slice(0, top_n - self.urls.total())
        self.urls.update(batches.counts(taken["host"]))
        self.score -= pc.sum(taken["rank"]).as_py() or 0.0
        return taken


class Selection:
    def __init__(self, limits: Limits, scratch: str | None) -> None:
        self._limits = limits
        self._scratch = scratch
        self.chosen = Tally()
        self.by_score = Tally()
        self.revisits = 0
        self._growing = set[str]()  # hosts with a new URL
        self._hosts: dict[str, tuple[float, float, bool]] = {}

    def _note_hosts(self, taken: pa.Table) -> pa.Table:
        firsts = taken.filter(pc.equal(taken["turn"], 0)).select(["host", "latency", "delay", "needs_robots"])
        self._hosts.update({host: (a, b, c) for host, a, b, c in batches.rows(firsts)})
        return taken

    def take(self, rows: pa.Table) -> pa.Table:
        return self._note_hosts(self.chosen.take(rows, self._limits.top_n))

    def take_by_score(self, rows: pa.Table) -> pa.Table:
        """What would be taken without quotas."""
        return self._note_hosts(self.by_score.take(rows, self._limits.top_n))

    def _allowed(self, candidates: Iterable[pa.Table], by_score: Callable[[pa.Table], object]) -> Iterator[pa.Table]:
        seen = Counter[str]()
        charged = Counter[str]()
        for table in candidates:
            if self._limits.quota_seconds or self.by_score.urls.total() < self._limits.top_n:
                allowed = _within_cap(table, seen, charged, self._limits)
                by_score(self.take_by_score(allowed))
                yield allowed

    def choose(
        self, candidates: Iterable[pa.Table], by_score: Callable[[pa.Table], object] = lambda _: None
    ) -> Iterator[pa.Table]:
        """`candidates` come in ORDER. `by_score` is given those that would be chosen without quotas."""
        if self._limits.revisits is not None:
            candidates = _within_revisits(candidates, self._limits.of_revisits)
        allowed = self._allowed(candidates, by_score)
        if self._limits.quota_seconds:
            allowed = batches.sort_stream(allowed, ("late", *ORDER), self._scratch)
        for table in allowed if self._limits.room is None else _within_room(allowed, self._limits.room):
            yield (taken := self.take(table))
            self.revisits += pc.sum(taken["is_revisit"]).as_py() or 0
            self._growing.update(taken["host"].filter(taken["is_new"]).unique().to_pylist())

    def even_out(self, pace: Pace, rounds_done: int) -> None:
        """Lowers the counts of the chosen URLs. A host keeps its first ones."""
        hosts = list(self.chosen.urls)
        urls = np.array(list(self.chosen.urls.values()), np.int64)
        latencies, delays = np.array([self._hosts[host][:2] for host in hosts], float).reshape(-1, 2).T
        costs = quotas.steadied(latencies, rounds_done) + delays
        may_grow = np.array([host in self._growing for host in hosts], bool)
        kept = quotas.even_quotas(urls, costs, may_grow, pace, rounds_done)
        self.chosen.urls = Counter(dict(zip(hosts, kept.tolist(), strict=True)))

    @property
    def latencies(self) -> dict[str, float]:
        return {host: latency for host, (latency, _, _) in self._hosts.items()}

    def host_groups(self) -> list[HostGroup]:
        chosen = self.chosen.urls
        plain = self.by_score.urls
        return quotas.host_groups((chosen[host], plain[host], *figures) for host, figures in self._hosts.items())
