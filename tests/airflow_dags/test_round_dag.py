"""The real DAG on a real Airflow, without its daemons."""

import pytest

from crawltune.engines.context import JOB_TYPES
from dev.dag_runner import run_chain
from dev.web import serve
from dev.web.sites import sample_site
from tests.crawling import comparable, json_lines

pytestmark = pytest.mark.slow

TASKS = {"inject", "generate", "fetch", "parse", "updatedb", "tune", "next"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest.fixture(scope="module")
def web():
    with serve({"127.0.0.1": sample_site()}) as running:
        yield running


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(tmp_path))


def conf(web, **settings):
    return {
        "crawl_id": "site",
        "seeds": ["", f" {web.url()}#{{{{not.a.template}}}} "],
        "delay": 0,
        "settings": settings,
    }


def test_the_dag_exports_what_the_command_does(home, web, tmp_path, folder):
    runs = list(run_chain(home, conf(web)))
    assert all(run["tasks"] == dict.fromkeys(TASKS, "success") for run in runs)
    assert all(set(run["job_conf"]) == set(JOB_TYPES) for run in runs)
    assert comparable(json_lines("export", "--dir", tmp_path / "site")) == comparable(folder.crawl(web.url()).values())
    (state,) = json_lines("status", "--dir", tmp_path / "site", "--json")
    assert (state["rounds"], state["writer"], state["run"]["finished"]) == (len(runs), None, True)
    assert state["links"] == len(folder.table("link"))


def test_a_conf_pushed_at_one_depth_reaches_the_jobs_of_the_next(home, web, tmp_path):
    (first,) = run_chain(home, conf(web, **{"mapreduce.job.reduces": 7}) | {"depth": 2}, only_one=True)
    # Now the second depth can have this value from nowhere but XCom.
    del first["next_conf"]["settings"]["mapreduce.job.reduces"]
    (second,) = run_chain(home, first["next_conf"], only_one=True)
    assert first["job_conf"]["UpdateDB"]["mapreduce.job.reduces"] == 7
    assert second["next_conf"] is None
    jobs = [each for each in json_lines("profiles", "--dir", tmp_path / "site", "--json") if each["round"] == 2]
    assert {each["job"]: each["conf"] for each in jobs} == {job: first["job_conf"][job] for job in JOB_TYPES[2:]}


def test_bad_seeds_fail_the_first_task_with_the_reason(home, tmp_path):
    (run,) = run_chain(home, {"seeds": ["ftp://site.test/", "?"]})
    assert (run["state"], run["tasks"]["inject"]) == ("failed", "failed")
    assert "holds no valid URL" in (home / "runs.log").read_text()
    assert [each.name for each in tmp_path.glob("*/*")] == ["starting"]  # only the record of the failed run
