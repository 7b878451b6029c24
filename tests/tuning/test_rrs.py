import statistics

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from crawltune.tuning.rrs import BATCH, RecursiveRandomSampler

MIXED = {
    "share": FloatDistribution(0.2, 0.9),
    "tenths": FloatDistribution(0.1, 0.7, step=0.1),
    "rate": FloatDistribution(0.001, 10, log=True),
    "megabytes": IntDistribution(16, 64, step=16),
    "tasks": IntDistribution(1, 8, log=True),
    "codec": CategoricalDistribution([None, "lz4", "gzip"]),
    "fixed": IntDistribution(3, 3),
}
CUBE = {name: FloatDistribution(-5, 5) for name in "abcd"}


def bowl(params):
    return sum((value - 1.5) ** 2 for value in params.values())


def search(sampler, space, cost, trials, direction="minimize"):
    study = optuna.create_study(sampler=sampler, direction=direction)
    for _ in range(trials):
        trial = study.ask(space)
        study.tell(trial, cost(trial.params))
    return study


def mixed_draws(seed):
    study = search(RecursiveRandomSampler(MIXED, seed), MIXED, lambda params: params["share"] - params["tasks"], 200)
    return [trial.params for trial in study.trials]


def test_draws_stay_within_bounds_and_reach_every_discrete_value():
    draws = mixed_draws(1)
    seen = {name: {params[name] for params in draws} for name in MIXED}
    assert all(0.2 <= share <= 0.9 for share in seen["share"])
    assert all(0.001 <= rate <= 10 for rate in seen["rate"])
    assert {round(tenths, 9) for tenths in seen["tenths"]} == {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7}
    assert seen["megabytes"] == {16, 32, 48, 64}
    assert seen["tasks"] == set(range(1, 9))
    assert seen["codec"] == {None, "lz4", "gzip"}
    assert seen["fixed"] == {3}


def test_a_log_axis_is_explored_by_magnitude():
    assert 0.01 < statistics.median(params["rate"] for params in mixed_draws(1)[:BATCH]) < 1


def test_the_seed_decides_the_search():
    assert mixed_draws(7) == mixed_draws(7) != mixed_draws(8)


def test_it_beats_random_search_on_a_smooth_function():
    ours = [search(RecursiveRandomSampler(CUBE, seed), CUBE, bowl, 150).best_value for seed in range(15)]
    theirs = [search(optuna.samplers.RandomSampler(seed), CUBE, bowl, 150).best_value for seed in range(15)]
    assert statistics.median(ours) < statistics.median(theirs) / 3


def test_maximizing_mirrors_minimizing():
    down = search(RecursiveRandomSampler(CUBE, 1), CUBE, bowl, 80)
    up = search(RecursiveRandomSampler(CUBE, 1), CUBE, lambda params: -bowl(params), 80, "maximize")
    assert up.best_params == down.best_params


def test_it_recovers_from_a_whole_batch_of_failures():
    study = optuna.create_study(sampler=RecursiveRandomSampler(CUBE, 1))
    for _ in range(BATCH):
        study.tell(study.ask(CUBE), state=TrialState.FAIL)
    for _ in range(200):
        trial = study.ask(CUBE)
        study.tell(trial, bowl(trial.params))
    assert study.best_value < 1


@pytest.mark.parametrize("fixed", [{"a": 0.0}, dict.fromkeys(CUBE, 0.0)])
def test_an_enqueued_trial_does_not_use_up_a_point(fixed):
    plain = optuna.create_study(sampler=RecursiveRandomSampler(CUBE, 1))
    study = optuna.create_study(sampler=RecursiveRandomSampler(CUBE, 1))
    study.enqueue_trial(fixed)
    study.tell(study.ask(CUBE), 0)
    assert study.ask(CUBE).params == plain.ask(CUBE).params


def test_open_trials_get_different_points():
    study = optuna.create_study(sampler=RecursiveRandomSampler(CUBE, 1))
    assert study.ask(CUBE).params != study.ask(CUBE).params


def test_a_space_without_choice():
    space = {"fixed": IntDistribution(3, 3)}
    assert search(RecursiveRandomSampler(space), space, bowl, BATCH + 5).best_params == {"fixed": 3}
