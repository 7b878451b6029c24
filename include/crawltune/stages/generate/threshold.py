"""What a URL must beat to be chosen, going by the candidates that a map has seen. Others can only raise it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune.policy import quotas


@dataclass(frozen=True)
class Threshold:
    """A URL cannot be chosen if its rank and hash come after those that are given for its host."""

    hosts: pa.Array
    ranks: NDArray[np.float64]  # for each of those hosts, and last for all others
    hashes: NDArray[np.int64]

    @classmethod
    def of(cls, allowed: pa.Table, top_n: int, host_cap: int, quota_seconds: float) -> Threshold:
        """`allowed` are candidates within their hosts' caps and budgets, by score, with their lateness.

        A URL behind all of its host's is at least as late as the host's next URL. If topN others come before
        that, both by lateness and by score alone, it is out.
        """
        none = len(allowed)  # the place of a threshold that every URL passes
        hosts = allowed["host"].combine_chunks().dictionary_encode()
        codes = hosts.indices.to_numpy()
        sizes = np.bincount(codes, minlength=len(hosts.dictionary))
        worst = np.zeros(len(sizes), np.int64)
        np.maximum.at(worst, codes, np.arange(len(allowed)))
        places = np.full(len(sizes) + 1, none)
        if len(allowed) >= top_n:
            late = allowed["late"].to_numpy()
            last = np.argsort(late, kind="stable")[top_n - 1]
            costs = pc.add(allowed["latency"], allowed["delay"]).to_numpy()[worst]
            next_late = quotas.lateness(sizes, costs, quota_seconds or math.inf)
            behind = np.maximum(worst, np.where(next_late == late[last], max(last, top_n - 1), top_n - 1))
            places[:-1] = np.where(next_late >= late[last], behind, none)
            if late[last] == 0:
                places = np.minimum(places, last)
        if host_cap > 0:
            places[:-1] = np.minimum(places[:-1], np.where(sizes >= host_cap, worst, none))
        ranks, hashes = np.append(allowed["rank"].to_numpy(), math.inf), np.append(allowed["url_hash"].to_numpy(), 0)
        return cls(hosts.dictionary, ranks[places], hashes[places])

    @classmethod
    def for_all_hosts(cls, best: pa.Table, top_n: int) -> Threshold:
        """Without caps, budgets and quotas, it is the last of the topN best, which needs no sort."""
        ranks, hashes = best["rank"].to_numpy(), best["url_hash"].to_numpy()
        last = (ranks.max(), hashes[ranks == ranks.max()].max()) if len(best) >= top_n else (math.inf, 0)
        return cls(pa.array([], pa.string()), np.array(last[:1]), np.array(last[1:]))

    def stops(self, best: tuple[float, int]) -> bool:
        """Whether no URL passes, of any host, that has this rank and hash or worse."""
        return best > (float(self.ranks[-1]), int(self.hashes[-1]))

    def passes(
        self, hosts: pa.DictionaryArray, ranks: NDArray[np.float64], hashes: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        known = pc.fill_null(pc.index_in(self.hosts, hosts.dictionary), -1).to_numpy()
        places = np.full(len(hosts.dictionary), len(self.hosts))
        places[known[known >= 0]] = np.flatnonzero(known >= 0)
        own = places[hosts.indices.to_numpy()]
        return np.asarray((ranks < self.ranks[own]) | ((ranks == self.ranks[own]) & (hashes <= self.hashes[own])))
