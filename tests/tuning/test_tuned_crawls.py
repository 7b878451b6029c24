import json

import pytest

from crawltune.config.table import QUOTA_SECONDS
from crawltune.errors import JobError
from crawltune.tuning import guards, tuner
from dev.web import Response, page, serve
from tests.crawling import run

SLOW, DELAY = "127.20.0.1", {"fetcher.server.delay": 0.02}
ROUNDS = {"top_n": 40, "depth": 3}


@pytest.fixture(scope="module")
def web():
    """By score, rounds would hold little but the slow host."""
    sites = {f"127.20.0.{n}": lambda request: page("Quick") for n in range(2, 10)}
    with serve(sites | {SLOW: lambda request: Response("slow", wait=0.1)}) as running:
        running.seeds = [running.url(f"/{n}", host) for host in sites for n in range(40)]
        running.seeds += [
            f"{running.url(f'/{n}', SLOW)}\tnutch.score={3 if n < 15 else 0.9 + n % 2}" for n in range(99)
        ]
        running.seeds += [f"{running.url('/', host)}\tnutch.score=4" for host in sites]
        yield running


def fetches(folder):
    return [each for each in folder.history()[0] if each["job"] == "Fetch"]


def actions(folder):
    return [each["action"] for each in folder.history()[1] if each["job"] == "Fetch"]


@pytest.mark.slow
def test_quotas_come_on_keep_the_round_full_and_are_explained(folder, web, tmp_path):
    web.clear()
    folder.crawl(*web.seeds, settings=DELAY, tune="continuous", **ROUNDS)
    assert [each["counters"]["success"] for each in fetches(folder)] == [40] * 3
    assert [bool(each["conf"][QUOTA_SECONDS]) for each in fetches(folder)] == [False, True, True]
    assert 2 <= len(web.paths(SLOW)) - 32 < 16  # 32 in the first round, and a few in each later one
    assert min(web.gaps(SLOW)) >= 0.02
    profiles = folder.history()[0]
    assert all(each["predicted_seconds"] for each in profiles)
    assert sum(each["details"].get("score_put_off", 0) for each in profiles) > 0
    assert "metadata.optuna.db" in folder.files.names("")

    run("report", "--dir", folder.location, "--output", tmp_path / "report.html")
    assert QUOTA_SECONDS in (tmp_path / "report.html").read_text()
    assert "finish together" in run("profiles", "--dir", folder.location, "--decisions").stdout
    small, large = (
        json.loads(run("whatif", "--dir", folder.location, "--json", *more).stdout)
        for more in ([], ["--scale=10", "--nodes=8"])
    )
    assert (small["extrapolates"], large["urls"]) == ([], 400)
    assert large["jobs"][2]["predicted_seconds"] > 3 * small["jobs"][2]["predicted_seconds"]
    assert "This extrapolates" in run("whatif", "--dir", folder.location, "--scale=10").stdout

    for mode, has_quotas in (("continuous", True), ("off", False)):
        folder.crawl(*web.seeds, settings=DELAY, tune=mode, top_n=9, depth=1)
        assert bool(fetches(folder)[-1]["conf"][QUOTA_SECONDS]) == has_quotas


@pytest.mark.slow
def test_a_users_value_is_out_of_reach_and_interval_profiles_every_kth_round(folder, web):
    settings = DELAY | {QUOTA_SECONDS: 0, "tuning.interval": 2}
    folder.crawl(*web.seeds, settings=settings, tune="interval", top_n=12, depth=3)
    assert [each["conf"][QUOTA_SECONDS] for each in fetches(folder)] == [0] * 3
    assert [bool(each["tasks"]) for each in fetches(folder)] == [True, False, True]


@pytest.mark.slow
def test_a_slower_run_is_rolled_back_and_not_proposed_again(folder, web, monkeypatch):
    engine_run = folder.engine.run

    def slow_with_quotas(submission, watcher):
        if submission.job.name == "Fetch" and submission.conf[QUOTA_SECONDS]:
            clock[0] += 60
        return engine_run(submission, watcher)

    clock, real = [0.0], tuner.time.perf_counter
    monkeypatch.setattr("time.perf_counter", lambda: real() + clock[0])
    monkeypatch.setattr(folder.engine, "run", slow_with_quotas)
    folder.crawl(*web.seeds, settings=DELAY, tune="continuous", **ROUNDS)
    assert actions(folder) == ["change", "rollback"]
    assert not fetches(folder)[-1]["conf"][QUOTA_SECONDS]


@pytest.mark.slow
def test_a_job_that_fails_on_a_tuned_conf_runs_again_on_the_last_good_one(folder, web, monkeypatch):
    engine_run = folder.engine.run

    def failing_with_quotas(submission, watcher):
        if submission.job.name == "Fetch" and submission.conf[QUOTA_SECONDS]:
            raise JobError("out of memory")
        return engine_run(submission, watcher)

    monkeypatch.setattr(folder.engine, "run", failing_with_quotas)
    folder.crawl(*web.seeds, settings=DELAY, tune="continuous", **ROUNDS)
    assert actions(folder) == ["change", "fallback"]
    assert folder.manifest.statuses["fetched"] == 120


@pytest.mark.slow
@pytest.mark.parametrize(("reason", "failures"), [("No space left on device", 1), ("The NameNode is down", 2)])
def test_a_failure_that_the_tuned_conf_did_not_cause_bans_nothing(folder, web, monkeypatch, reason, failures):
    engine_run, failed = folder.engine.run, []

    def failing(submission, watcher):
        if submission.job.name == "Fetch" and (failed or submission.conf[QUOTA_SECONDS]):
            failed.append(submission)
            raise JobError(reason)
        return engine_run(submission, watcher)

    monkeypatch.setattr(folder.engine, "run", failing)
    with pytest.raises(JobError):
        folder.crawl(*web.seeds, settings=DELAY, tune="continuous", **ROUNDS)
    with folder.open() as crawl:
        crawl.store_profiles()
    assert (actions(folder), len(failed)) == (["change"], failures)


def test_a_broken_tuner_costs_a_warning(folder, web, monkeypatch):
    monkeypatch.setattr(tuner.Planner, "plan", lambda *_: 1 / 0)
    folder.crawl(*web.seeds, tune="continuous", top_n=5, depth=2)
    assert folder.manifest.statuses["fetched"] == 10
    assert sum("the tuner failed" in line for line in folder.said) == 1


@pytest.mark.parametrize(("before", "after", "worth"), [(10, 8, True), (10, 9.2, False), (0.05, 0.01, False)])
def test_a_gain_must_be_above_the_noise(before, after, worth):
    assert guards.is_worth_it(before, after, noise_share=0.1) == worth
