"""How long a fetch list takes. Hosts run side by side, so the slowest decides, unless slots or cores run out."""

from __future__ import annotations

import numpy as np

from crawltune.model.profile import Workload


class FetchHosts:
    """A round's hosts, from the workload's `hosts`."""

    def __init__(self, workload: Workload) -> None:
        columns = np.array(workload["hosts"], float).reshape(-1, 6).T
        self._hosts, self._urls, plain, self._latency, self._delay, self._robots = columns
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
