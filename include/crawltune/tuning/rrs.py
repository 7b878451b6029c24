"""Recursive Random Search (Ye and Kalyanaraman, SIGMETRICS 2003) as an Optuna sampler.

The search runs in a unit cube, with one axis for each parameter. It explores with uniform draws. From a draw that is
among the best it exploits: it draws from a box that follows every improvement and shrinks when there is none.
"""

from __future__ import annotations

import math
import random
from collections.abc import Generator, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

_CONFIDENCE = 0.99  # the paper's p and q
_FIRST_BOX = 0.1  # r: the share of the space that counts as promising
_LAST_BOX = 0.001  # st
_SHRINK = 0.5  # c
_EXPECTED_GAIN = 0.8  # v
BATCH = math.ceil(math.log(1 - _CONFIDENCE) / math.log(1 - _FIRST_BOX))  # n: so many draws hit the best tenth
_MISSES = math.ceil(math.log(1 - _CONFIDENCE) / math.log(1 - _EXPECTED_GAIN))  # l

_Point = list[float]
_Search = Generator[_Point, float, None]  # yields a point, and is sent its cost


class RecursiveRandomSampler(BaseSampler):
    """Suits an objective that is cheap, such as a model. A trial takes constant time, however many came before.

    The search is sequential: tell each trial before asking for the next. A trial that is asked for while another is
    open gets a uniform draw. Neither such a trial nor an enqueued one steers the search. A failed or pruned trial
    counts as infinitely costly. An instance serves one study, with one objective, on one thread.
    """

    def __init__(self, search_space: dict[str, BaseDistribution], seed: int | None = None) -> None:
        self._space = {name: distribution for name, distribution in search_space.items() if not distribution.single()}
        self._chance = random.Random(seed)
        self._search = self._explore()
        self._point = next(self._search)
        self._open: tuple[int, dict[str, Any]] | None = None  # the trial that tries the point, and its parameters

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._space

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if self._open or not self._space:
            return {}
        params = {name: _value(kind, at) for (name, kind), at in zip(self._space.items(), self._point, strict=True)}
        self._open = (trial.number, params)
        return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return _value(param_distribution, self._chance.random())

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        if self._open is None or self._open[0] != trial.number:
            return
        proposed = self._open[1]
        self._open = None
        if any(trial.params.get(name, value) != value for name, value in proposed.items()):
            return  # partly enqueued, so the point is still untried
        cost = math.inf
        if state == TrialState.COMPLETE and values:
            cost = -values[0] if study.direction == StudyDirection.MAXIMIZE else values[0]
        self._point = self._search.send(cost)

    def _explore(self) -> _Search:
        first = []
        for _ in range(BATCH):
            point = self._anywhere()
            first.append(((yield point), point))
        cost, point = min(first)
        # The threshold is the mean of the batches' minima. A batch in which every trial failed has none.
        threshold = cost
        batches = int(math.isfinite(cost))
        if cost < math.inf:
            yield from self._exploit(point, cost)
        while True:
            least = math.inf
            for _ in range(BATCH):
                point = self._anywhere()
                cost = yield point
                least = min(least, cost)
                if cost < threshold:
                    yield from self._exploit(point, cost)
            if math.isfinite(least):
                threshold = (threshold * batches + least) / (batches + 1) if batches else least
                batches += 1

    def _exploit(self, centre: _Point, least: float) -> _Search:
        box = _FIRST_BOX
        misses = 0
        while box > _LAST_BOX:
            reach = box ** (1 / len(centre)) / 2
            point = [self._chance.uniform(max(0.0, at - reach), min(1.0, at + reach)) for at in centre]
            cost = yield point
            if cost < least:
                centre = point
                least = cost
                misses = 0
            else:
                misses += 1
            if misses == _MISSES:
                box = box * _SHRINK
                misses = 0

    def _anywhere(self) -> _Point:
        return [self._chance.random() for _ in self._space]


def _value(distribution: BaseDistribution, at: float) -> Any:
    """The value that lies at a place from 0 to 1 on the distribution's axis."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[_cell(at, len(distribution.choices))]
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        raise TypeError(f"Recursive Random Search cannot draw from {distribution!r}.")
    low = distribution.low
    high = distribution.high
    step = distribution.step
    if distribution.log and step:  # whole numbers: each gets the stretch that rounds to it
        value: float = round((low - 0.5) * ((high + 0.5) / (low - 0.5)) ** at)
    elif distribution.log:
        value = low * (high / low) ** at
    elif step:
        value = low + step * _cell(at, round((high - low) / step) + 1)
    else:
        value = low + (high - low) * at
    return min(max(value, low), high)


def _cell(at: float, cells: int) -> int:
    return min(int(at * cells), cells - 1)
