"""How long a fetch list takes. Hosts run side by side, so the slowest decides, unless slots or cores run out."""

from __future__ import annotations

import numpy as np

from crawltune.model.profile import HostGroups, Workload

JITTER = 0.4  # the standard deviation of the logarithm of one answer's time, about its host's mean


def _columns(hosts: HostGroups) -> np.ndarray:
    return np.array(hosts, float).reshape(-1, 6).T


def _spread(latency: np.ndarray, hosts: np.ndarray) -> tuple[float, float]:
    """The mean and variance of the logarithms."""
    logarithms = np.log(np.maximum(latency, 1e-4))
    mean = float(np.average(logarithms, weights=hosts))
    return mean, float(np.average((logarithms - mean) ** 2, weights=hosts))


def _steadied(latency: np.ndarray, hosts: np.ndarray, found: HostGroups) -> np.ndarray:
    """A host's stored latency follows its last few answers, so the slowest is partly just the unluckiest.

    The latencies are drawn together until they differ as much as the hosts did over a whole round.
    """
    counts, urls, _, means, _, _ = _columns(found)
    if not hosts.sum() or not counts.sum():
        return latency
    centre, variance = _spread(latency, hosts)
    lasting = _spread(means, counts)[1] - JITTER**2 * np.average(1 / np.maximum(1, urls), weights=counts)
    lasting = max(0.0, lasting, variance - JITTER**2)  # no more than jitter can explain: the hosts may be others
    if lasting >= variance:
        return latency
    drawn = np.exp(centre) * (latency / np.exp(centre)) ** np.sqrt(lasting / variance)
    return np.asarray(drawn * (hosts @ latency) / max(1e-9, hosts @ drawn))


class FetchHosts:
    """A round's hosts, from the workload's `hosts`. `found` is the hosts as the last fetch found them."""

    def __init__(self, workload: Workload, found: HostGroups = ()) -> None:
        self._hosts, self._urls, plain, self._latency, self._delay, self._robots = _columns(workload["hosts"])
        known = self._robots == 0
        self._latency[known] = _steadied(self._latency[known], self._hosts[known], found)
        self._total = workload["records"]
        self._is_exact = workload.get("exact", False)
        self._has_choice = workload.get("due", np.inf) > self._total
        self._plain = plain * self._total / max(1.0, float(self._hosts @ plain))
        self._levelled: dict[float, np.ndarray] = {}
        self.count = int(self._hosts.sum())

    def _level(self, least: float) -> np.ndarray:
        """Each host's URLs when all stop at the earliest time that fills the round."""
        cost = np.maximum(self._latency + self._delay, 1e-4)
        low, high = 0.0, float(cost.max() * self._total)
        for _ in range(40):
            middle = (low + high) / 2
            if self._hosts @ np.maximum(1, middle // cost) >= self._total:
                high = middle
            else:
                low = middle
        counts = np.maximum(1, high // cost)
        return np.asarray(np.maximum(counts, np.minimum(self._plain, least // cost)))

    def _counts(self, quota_seconds: float) -> np.ndarray:
        if self._is_exact:
            return np.asarray(self._urls)
        if not quota_seconds or not self._has_choice:
            return np.asarray(self._plain)
        if quota_seconds not in self._levelled:
            self._levelled[quota_seconds] = self._level(quota_seconds)
        return self._levelled[quota_seconds]

    def waiting_seconds(self, quota_seconds: float, slots: int) -> float:
        """The time that the hosts' delays and latencies, and the limit on open requests, allow at best."""
        counts = self._counts(quota_seconds)
        requests = np.where(counts > 0, counts + self._robots, 0)
        slowest = (requests * self._latency + np.maximum(requests - 1, 0) * self._delay).max(initial=0.0)
        return float(max(slowest, self._hosts @ (requests * self._latency) / slots))
