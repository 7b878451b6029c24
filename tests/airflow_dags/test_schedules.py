"""How a definition's schedule decides which stored pages a run checks."""

import time
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowRuntimeError, TaskDeferred

from crawltune.airflow import crawl_dag
from crawltune.airflow.definitions import read_definition
from crawltune.config.resolver import Asked
from crawltune.seeds.seedlist import SeedList
from dev.web import page, serve
from dev.web.sites import with_validators

DAY = 86_400


@pytest.fixture
def scheduled(folder, tmp_path):
    """Runs the interval that ends so many periods from now, and returns the status of each answer."""

    def run(schedule, period, ticks, more=""):
        (path := tmp_path / "news.toml").write_text(f'seeds = []\nschedule = "{schedule}"\n{more}')
        web.clear()
        end = start + ticks * period
        with folder.open(seeds, read_definition(path).settings, tune="off") as crawl:
            crawl.run_to_end(folder.config(read_definition(path).settings), seeds, Asked(interval=(end - period, end)))
        return sorted(hit.status for hit in web.log if hit.path != "/robots.txt")

    with serve({"127.0.0.1": with_validators({"/": page("Home", "/a"), "/a": page("A")})}) as web:
        start, seeds = time.time(), SeedList([web.url()])
        yield run


def test_by_default_each_run_checks_every_page(scheduled, folder):
    assert [scheduled("@daily", DAY, ticks) for ticks in (0, 1, 1)] == [[200, 200], [304, 304], [304, 304]]
    assert folder.pages()["/a"]["fetch_interval"] == DAY


def test_an_adaptive_schedule_says_what_it_skipped(scheduled, folder):
    adaptive = 'settings.db.fetch.schedule.class = "adaptive"'
    assert [scheduled("@daily", DAY, ticks, adaptive) for ticks in (0, 1, 1)] == [[200, 200], [304, 304], []]
    assert "this run's clock (db.fetch.schedule.class, --refetch): 2 stored pages" in folder.summary()
    assert scheduled("@daily", DAY, 1) == [304, 304]


def test_stored_pages_follow_a_new_schedule(scheduled):
    scheduled("@daily", DAY, 0)
    assert scheduled("*/3 * * * *", 180, 1) == [304, 304]
    assert scheduled("@quarterly", 180, 2) == []


def test_waiting_costs_no_try_when_airflow_does_not_answer(monkeypatch):
    def look(_):
        raise AirflowRuntimeError(SimpleNamespace(error=SimpleNamespace(value="API_SERVER_ERROR"), detail={}))

    task = crawl_dag().get_task("take_turn")
    monkeypatch.setattr(task, "look", look)
    with pytest.raises(TaskDeferred):
        task.execute({"ti": SimpleNamespace(xcom_pull=lambda **_: None, xcom_push=lambda **_: None)})
    assert task.retries > 100
