"""Searches the what-if model for a job's best conf."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crawltune.tuning.space import Knob, Space
from crawltune.tuning.tunables import Numbers

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Cost = Callable[[Numbers | None], float]  # predicted seconds; infinite for None, or for a conf that is ruled out
MOST_TRIALS = 2000
TRIALS_WITHOUT_GAIN = 40  # for each knob, before a search ends early
WORTH_A_CHANGE = 0.01  # the share of a job's time that each changed setting must save


def probe(space: Space, cost: Cost) -> Numbers:
    """Try each knob at its ends, keeping what helps. It needs no Optuna, so it tells whether a search could pay."""
    best, least = space.current, cost(space.current)
    for _ in range(2):
        start = least
        for knob in space.knobs:
            for value in knob.probes:
                conf = space.with_values(best | {knob.name: value})
                if conf and conf != best and (seconds := cost(conf)) < least:
                    best, least = conf, seconds
        if least == start:
            break
    return best


def distribution(knob: Knob) -> BaseDistribution:
    from optuna import distributions

    if knob.choices:
        return distributions.CategoricalDistribution(knob.choices)
    if isinstance(knob.low, int):
        return distributions.IntDistribution(knob.low, int(knob.high), log=True)
    return distributions.FloatDistribution(knob.low, knob.high)


def search(space: Space, cost: Cost, seconds: float, sampler: str, seed: int) -> Numbers:
    """The best conf that an in-memory study finds in the time."""
    import optuna

    from crawltune.tuning.rrs import RecursiveRandomSampler

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {knob.name: distribution(knob) for knob in space.knobs}
    samplers: dict[str, Callable[[], optuna.samplers.BaseSampler]] = {
        "rrs": lambda: RecursiveRandomSampler(distributions, seed),
        "tpe": lambda: optuna.samplers.TPESampler(seed=seed),
        "random": lambda: optuna.samplers.RandomSampler(seed),
    }
    study = optuna.create_study(sampler=samplers[sampler]())
    best = space.current
    least = math.inf
    last_gain = 0
    deadline = time.monotonic() + seconds
    worst = 10 * cost(space.current)
    for number in range(MOST_TRIALS):
        if time.monotonic() > deadline or number - last_gain > TRIALS_WITHOUT_GAIN * len(space.knobs):
            break
        trial = study.ask(distributions)
        conf = space.with_values({k: round(v, 2) if isinstance(v, float) else v for k, v in trial.params.items()})
        study.tell(trial, min(value := cost(conf), worst))
        if conf and value < least:
            best = conf
            least = value
            last_gain = number
    return best


def explain(space: Space, cost: Cost, found: Numbers) -> tuple[Numbers, dict[str, str]]:
    """Undo each change that saves next to nothing, and say what each of the others saves."""
    limit = cost(found) + WORTH_A_CHANGE * cost(space.current)
    changed = [knob for knob in space.knobs if found[knob.name] != space.current[knob.name]]
    for knob in changed * 2:  # undoing one can free another
        undone = found | {knob.name: space.current[knob.name]}
        if space.with_values(undone) == undone and cost(undone) <= limit:
            found = undone
    reasons = {}
    for knob in changed:
        undone = found | {knob.name: space.current[knob.name]}
        if undone != found:
            saved = cost(undone) - cost(found) if space.with_values(undone) == undone else math.inf
            gain = f"predicted to save {saved:.2f} s" if math.isfinite(saved) else "the other changes need it"
            reasons[knob.name] = f"{knob.why}; {gain}."
    return found, reasons
