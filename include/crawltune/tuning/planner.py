"""Chooses the next round's confs. Pure, apart from the time that a search takes."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from crawltune.model.profile import Workload
from crawltune.model.values import Conf
from crawltune.tuning import guards, search
from crawltune.tuning.forecast import ROUND_JOBS
from crawltune.tuning.space import Space
from crawltune.tuning.tunables import Numbers
from crawltune.tuning.whatif import Model


@dataclass(frozen=True)
class Change:
    job: str
    values: Conf  # only the settings that change
    reasons: dict[str, str]
    predicted_before: float
    predicted_after: float


@dataclass(frozen=True)
class Problem:
    """One job's next run."""

    model: Model
    job: str
    workload: Workload
    conf: Conf
    fixed: Collection[str]
    banned: list[Conf]

    @property
    def space(self) -> Space:
        return Space(self.model, self.job, self.workload, self.conf, self.fixed)

    def cost(self, conf: Numbers | None) -> float:
        # Nearly the same values would do no better, so it is changing those settings together that is barred.
        if conf is None or any(ban and all(conf.get(k, v) != v for k, v in ban.items()) for ban in self.banned):
            return math.inf
        return self.model.predict(self.job, self.workload, conf).seconds


class Planner:
    def __init__(self, sampler: str) -> None:
        self._sampler = sampler
        self._has_searched = False  # the first search pays for loading Optuna

    def plan(
        self, problems: list[Problem], rounds_ahead: int, round_seconds: float, seed: int
    ) -> tuple[list[Change], str]:
        """The changes to make, and a sentence on what was done."""
        promising = []
        gain = 0.0
        for problem in problems:
            space = problem.space
            noise = guards.noise(problem.model.profiles(problem.job))
            probed = search.probe(space, problem.cost)
            before, after = problem.cost(space.current), problem.cost(probed)
            if guards.is_worth_it(before, after, noise):
                promising.append((problem, space, probed))
                gain += (before - after) * (rounds_ahead if problem.job in ROUND_JOBS else 1)
        if not promising:
            return [], "No search: no setting is predicted to gain more than the noise."
        budget = guards.search_budget(round_seconds)
        price = budget + (0.0 if self._has_searched else guards.IMPORT_SECONDS)
        if gain <= price:
            return [], f"No search: it would cost {price:.1f} s to gain about {gain:.1f} s."
        self._has_searched = True
        changes = []
        for problem, space, probed in promising:
            found = search.search(space, problem.cost, budget / len(promising), self._sampler, seed)
            conf, reasons = search.explain(space, problem.cost, min(probed, found, key=problem.cost))
            values: Conf = {name: conf[name] for name in reasons}
            if values:
                changes.append(Change(problem.job, values, reasons, problem.cost(space.current), problem.cost(conf)))
        return changes, f"Searched {', '.join(each.job for each, _, _ in promising)} for up to {budget:.2f} s."
