"""The released DAG ids, task ids, params, routes and Python names."""

import runpy
from datetime import timedelta

import pytest
from airflow.sdk import DAG

from crawltune import airflow as ours
from dev.dag_runner import ROOT

CRAWL_TASKS = ["check_input", "take_turn", "start_rounds", "follow_rounds", "index", "sync", "publish"]
ROUND_TASKS = ["inject", "generate", "fetch", "parse", "updatedb", "tune", "next"]
FORM = {"crawl_id", "seeds", "depth", "top_n", "scope", "delay", "engine", "tune", "index", "settings"}
DEFINITION = """
seeds = ["http://a.test/"]
schedule = "@daily"
timezone = "Europe/Paris"
start_date = 2026-01-01
end_date = 2027-01-01T06:00:00
depth = 2
top_n = 10
engine = "local"
tune = "off"
index = true
fields.name = "h1"
settings.http.timeout = 5
"""


def tasks(dag):
    return [task.task_id for task in dag.topological_sort()]


def test_the_shipped_dags():
    def found(values):
        for value in values:
            yield from [value] if isinstance(value, DAG) else found(value) if isinstance(value, list) else ()

    files = (ROOT / "dags").glob("*.py")
    dags = {dag.dag_id: dag for path in files for dag in found(runpy.run_path(str(path)).values())}
    expected = {"crawl": CRAWL_TASKS, "crawl_round": ROUND_TASKS, "recrawl_example": CRAWL_TASKS}
    assert {name: tasks(dag) for name, dag in dags.items()} == expected
    assert set(dags["crawl"].params) >= FORM
    assert set(dags["crawl_round"].params) >= FORM


def test_the_builders_keep_their_arguments(tmp_path):
    (file := tmp_path / "news.toml").write_text(DEFINITION)
    ours.check_definitions(folder=tmp_path)
    dags = [
        ours.crawl_dag(dag_id="mine", round_dag_id="rounds", tags=["own"]),
        ours.recrawl_dag(file=file, round_dag_id="rounds", tags=["own"]),
        *ours.recrawl_dags(folder=tmp_path, round_dag_id="rounds", tags=["own"]),
    ]
    assert [dag.dag_id for dag in dags] == ["mine", "recrawl_news", "recrawl_news"]
    assert all((dag.get_task("start_rounds").trigger_dag_id, set(dag.tags)) == ("rounds", {"own"}) for dag in dags)
    assert tasks(ours.round_dag(dag_id="rounds", wait_for_seeds=timedelta(hours=1))) == ["wait_for_seeds", *ROUND_TASKS]
    asset = ours.crawl_asset(crawl_id="news")
    assert asset.uri == "crawltune://crawls/news"
    assert dags[1].get_task("publish").outlets == [asset]


@pytest.mark.parametrize("stage", [*ROUND_TASKS[:-1], "finish"])
def test_a_stage_is_an_operator(stage):
    assert ours.StageOperator(task_id="own", stage=stage, crawl=dict.fromkeys(FORM)).stage == stage


def test_the_routes():
    (mounted,) = runpy.run_path(str(ROOT / "plugins/crawltune_dashboard.py"))["CrawltunePlugin"].fastapi_apps
    assert mounted["url_prefix"] == "/crawltune"
    from crawltune.airflow.dashboard import app

    assert {"/", "/crawls/{crawl_id}"} <= {route.path for route in app.routes}
