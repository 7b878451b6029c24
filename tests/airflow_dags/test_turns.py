"""The operators, called one by one. A stand-in answers what they would ask Airflow."""

from types import SimpleNamespace

import pytest

from crawltune.airflow.operators import STAGES, StageOperator
from crawltune.airflow.params import defaults
from crawltune.airflow.waits import TakeTurn
from tests.stories import article

pytestmark = pytest.mark.slow


class Task:
    """Of a run of the DAG `crawl`. `turns` has the chain of each such run that is still going."""

    dag_id, try_number = "crawl", 1

    def __init__(self, run_id, turns):
        self.id, self.run_id, self.turns = run_id, run_id, turns
        self.bundle_instance = SimpleNamespace(path="/nowhere", name="dags", version=None)

    def get_dr_count(self, *_, run_ids, **__):
        return int(run_ids[0] in self.turns)

    get_ti_count = get_dr_count

    def xcom_pull(self, run_id=None, **_):
        return self.turns.get(run_id or self.run_id)

    def xcom_push(self, **_):
        pass


class Run:
    def __init__(self, run_id, turns, **conf):
        self.task, self.conf = Task(run_id, turns), conf

    def context(self, **link):
        run = SimpleNamespace(run_type="manual", conf=self.conf | link)
        return {"ti": self.task, "dag_run": run, "params": defaults() | run.conf}

    def takes_turn(self):
        if turn := TakeTurn(task_id="take_turn").poke(self.context()):
            self.task.turns[self.task.run_id] = turn.xcom_value
        return bool(turn)

    def crawl_a_round(self):
        context = self.context(chain=self.task.xcom_pull(), parent=["crawl", self.task.run_id])
        for stage in (*STAGES, "finish"):
            StageOperator(task_id=stage, stage=stage).execute(context)


@pytest.fixture
def runs(story, tmp_path, monkeypatch):
    """Two, of which the first has done its last round, but has not published."""
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(tmp_path / "root"))
    story.pages = {"/": article("/", "/deeper"), "/deeper": article("/deeper")}
    turns = {}
    first, second = (Run(name, turns, seeds=[story.web.url()], depth=1, delay=0, tune="off") for name in "ab")
    assert first.takes_turn()
    first.crawl_a_round()
    assert story.asked == ["/"]
    return first, second


def test_a_run_waits_for_another_unless_that_was_stopped_after_its_last_round(runs):
    first, second = runs
    assert not second.takes_turn()
    del first.task.turns["a"]
    assert second.takes_turn()


def test_the_next_run_goes_no_deeper(runs, story):
    first, second = runs
    StageOperator(task_id="any", stage="finish").make_session(first.context(chain=first.task.xcom_pull())).release()
    assert second.takes_turn()
    second.crawl_a_round()
    assert story.asked == ["/"]
