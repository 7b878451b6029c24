"""The operators and their triggers, called one by one. A stand-in answers what they would ask Airflow."""

import asyncio
import json
import threading
import time
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowException, TaskDeferred

from crawltune.airflow import controller, deferring, triggers, waits, watch
from crawltune.airflow.operators import STAGES, StageOperator
from crawltune.airflow.params import defaults
from crawltune.airflow.step import first_depth
from crawltune.errors import BusyError
from crawltune.storage.catalog import lease
from crawltune.storage.fs import open_files
from tests.stories import article

pytestmark = pytest.mark.slow

MINUTE = 60


class Airflow:
    """It has the state of each run and of its `take_turn`, and a clock that a test moves."""

    def __init__(self):
        self.runs, self.turns, self.xcoms, self.skipped = {}, {}, {}, 0.0

    def time(self):
        return time.time() + self.skipped

    def get_dr_count(self, *_, run_ids, states=None):
        return int(run_ids[0] in self.runs and (not states or self.runs[run_ids[0]] in states))

    def get_ti_count(self, *_, run_ids, states, **__):
        return int(self.turns.get(run_ids[0]) in states)

    def xcom_pull(self, run_id, key="return_value", **_):
        return self.xcoms.get((run_id, key))


class Task:
    dag_id, try_number = "crawl", 1

    def __init__(self, run_id, airflow):
        self.id, self.run_id, self.airflow = run_id, run_id, airflow
        self.bundle_instance = SimpleNamespace(path="/nowhere", name="dags", version=None)
        self.get_dr_count, self.get_ti_count = airflow.get_dr_count, airflow.get_ti_count

    def get_dagrun_state(self, _, run_id):
        return self.airflow.runs[run_id]

    def xcom_pull(self, run_id=None, **which):
        return self.airflow.xcom_pull(run_id or self.run_id, **which)

    def xcom_push(self, key, value):
        self.airflow.xcoms[self.run_id, key] = value


class Run:
    """Of the DAG `crawl`. `trigger` is what its last task has deferred to, as a restarted triggerer would load it."""

    def __init__(self, run_id, airflow, **conf):
        self.id, self.airflow, self.task, self.conf = run_id, airflow, Task(run_id, airflow), conf
        airflow.runs[run_id] = "running"

    def context(self, **link):
        run = SimpleNamespace(run_type="manual", conf=self.conf | link)
        return {"ti": self.task, "dag_run": run, "params": defaults() | run.conf}

    def result_of(self, operator):
        try:
            return operator.start(self.context())
        except TaskDeferred as deferred:
            self.stored = json.dumps(deferred.trigger.serialize()[1])
            self.trigger = type(deferred.trigger)(**json.loads(self.stored))
            self.trigger.airflow = self.airflow

    def takes_turn(self):
        self.airflow.xcoms.pop((self.id, "return_value"), None)
        self.airflow.turns[self.id] = "running"
        chain = self.result_of(waits.TakeTurn(task_id="take_turn"))
        self.task.xcom_push("return_value", chain)
        self.airflow.turns[self.id] = "success" if chain else "deferred"
        return bool(chain)

    def round_id(self, depth):
        return f"{self.task.xcom_pull()}__depth_{depth}"

    def follows(self):
        self.airflow.runs[self.round_id(1)] = "running"
        self.result_of(waits.FollowRounds(task_id="follow_rounds", round_dag_id="crawl_round"))
        return self.trigger

    def does(self, *stages):
        context = self.context(chain=self.task.xcom_pull(), parent=["crawl", self.id])
        for stage in stages:
            StageOperator(task_id=stage, stage=stage).execute(context)


@pytest.fixture
def airflow(monkeypatch):
    stand_in = Airflow()
    for module in (lease, watch, triggers, deferring):
        monkeypatch.setattr(module, "time", stand_in)
    monkeypatch.setattr("crawltune.airflow.connections._connection", lambda name: None)
    return stand_in


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(tmp_path / "root"))
    return open_files(str(tmp_path / "root/crawl"))


@pytest.fixture
def runs(story, airflow, files):
    """Two, of which the first has taken its turn."""
    story.pages = {"/": article("/", "/deeper"), "/deeper": article("/deeper")}
    first, second = (Run(name, airflow, seeds=[story.web.url()], depth=1, delay=0, tune="off") for name in "ab")
    assert first.takes_turn()
    return first, second


def blind(trigger):
    """As in a triggerer on a machine that lacks the workers' disk."""
    trigger.given["location"] += "-elsewhere"
    return trigger


def test_a_turn_holds_through_ten_minutes_before_each_task(runs, airflow, files, story):
    first, second = runs
    steps = [lambda stage=stage: first.does(stage) for stage in (*STAGES, "finish")]
    for kind in (controller.Index, controller.Sync):  # which have nothing to do
        steps.append(lambda kind=kind: kind(task_id="any").execute(first.context()))
    for step in [*steps, lambda: None]:
        airflow.skipped += 10 * MINUTE
        assert not second.takes_turn()
        assert not second.trigger.is_over()
        with pytest.raises(BusyError, match="the run crawl__"):
            lease.Lease(files, 120)
        step()
    assert story.asked == ["/"]


@pytest.mark.parametrize("sees", [True, False])
@pytest.mark.parametrize("end", ["failed", "cleared", "deleted", "dead"])
def test_a_run_that_will_not_use_its_turn_frees_it(runs, airflow, end, sees):
    _, second = runs
    assert not second.takes_turn()
    trigger = second.trigger if sees else blind(second.trigger)
    assert not trigger.is_over()
    if end == "failed":
        airflow.runs["a"] = "failed"
    elif end == "cleared":
        airflow.turns["a"] = None
    elif end == "deleted":
        del airflow.runs["a"], airflow.turns["a"]
    else:
        airflow.skipped += 20 * MINUTE
    assert trigger.is_over()
    assert second.takes_turn()


def test_a_turn_is_not_freed_while_it_is_being_taken_or_a_task_still_works(runs, airflow, files):
    first, second = runs
    airflow.turns["a"] = "running"
    assert not second.takes_turn()
    airflow.runs["a"] = airflow.turns["a"] = "failed"
    working = lease.Lease(files, 120, first.task.xcom_pull())
    assert not second.takes_turn()
    assert not second.trigger.is_over()
    working.close(keep=True)
    assert second.trigger.is_over()


def test_a_run_does_not_wait_for_its_own_earlier_turn(runs):
    first, _ = runs
    first.task.id = "cleared"
    assert first.takes_turn()


def test_a_run_waits_for_a_command_without_waking(runs, airflow, files):
    first, second = runs
    lease.extend(files, first.task.xcom_pull(), 0)
    command = lease.Lease(files, 120)
    assert not second.takes_turn()
    assert not second.trigger.is_over()
    command.close()
    assert second.trigger.is_over()


def test_the_next_run_goes_no_deeper(runs, airflow, story):
    first, second = runs
    first.does(*STAGES, "finish")
    airflow.runs["a"] = "failed"
    assert second.takes_turn()
    second.does(*STAGES, "finish")
    assert (story.asked, first_depth(second.task)) == (["/"], 1)


@pytest.mark.parametrize(("depth", "resumed_at"), [(3, 2), (4, 1)])
def test_a_resumed_run_goes_on_counting_its_rounds(runs, airflow, depth, resumed_at):
    first, second = runs
    first.conf["depth"], second.conf["depth"] = 3, depth
    first.does(*STAGES, "generate")
    airflow.runs["a"] = "failed"
    assert second.takes_turn()
    assert first_depth(second.task) == resumed_at


@pytest.mark.parametrize("end", ["success", "failed"])
def test_one_trigger_follows_every_round_and_renews_the_turn(runs, airflow, files, end):
    first, _ = runs
    trigger = first.follows()
    for depth in (1, 2, 3):
        airflow.skipped += 15 * MINUTE
        airflow.runs |= {first.round_id(depth): "success", first.round_id(depth + 1): "queued"}
        assert not trigger.is_over()
        assert lease.current_holder(files)
    airflow.runs[first.round_id(4)] = end
    assert trigger.is_over()


def test_a_trigger_that_cannot_see_the_crawl_wakes_its_task_in_time_to_renew(runs, airflow, tmp_path):
    trigger = blind(runs[0].follows())
    airflow.skipped += 4 * MINUTE
    assert not trigger.is_over()
    airflow.skipped += 2 * MINUTE
    assert trigger.is_over()
    assert [each.name for each in (tmp_path / "root").iterdir()] == ["crawl"]


@pytest.mark.parametrize(("state", "is_held"), [("failed", False), ("running", True)])
def test_a_stopped_trigger_frees_the_crawl_only_if_its_run_was_stopped(runs, airflow, files, state, is_held):
    trigger = runs[0].follows()
    airflow.runs["a"] = state
    asyncio.run(trigger.on_kill())
    assert bool(lease.current_holder(files)) == is_held


@pytest.mark.parametrize(("state", "is_held"), [("failed", False), ("running", True)])
def test_so_does_a_step_that_is_stopped_as_it_works(runs, airflow, files, state, is_held):
    airflow.runs["a"] = state
    step = controller.Index(task_id="index")
    with pytest.raises(AirflowException, match="stopped"), step.session(runs[0].context()):
        step.on_kill()
    assert bool(lease.current_holder(files)) == is_held


def test_a_trigger_stores_no_secret(runs, tmp_path, monkeypatch):
    (site := tmp_path / "site.toml").write_text('sync.url = "postgresql://ann:sesame@127.0.0.1/pages"')
    monkeypatch.setenv("CRAWLTUNE_CONFIG", str(site))
    first, second = runs
    first.follows()
    assert not second.takes_turn()
    assert "sesame" not in first.stored + second.stored


@pytest.mark.parametrize(
    ("error", "advice"), [("Trigger timeout", "airflow triggerer"), ("Trigger failure", "Install crawltune")]
)
def test_without_a_working_triggerer_a_task_says_so_and_looks_for_itself(runs, airflow, monkeypatch, error, advice):
    said = []
    monkeypatch.setattr(waits.TakeTurn, "log", SimpleNamespace(warning=said.append, info=lambda *_: None))

    def resume():
        return waits.TakeTurn(task_id="take_turn").resume_execution("__fail__", {"error": error}, runs[1].context())

    with pytest.raises(TaskDeferred) as deferred:
        resume()
    assert (deferred.value.timeout.total_seconds(), advice in said[0]) == (MINUTE, True)
    airflow.runs["a"] = "failed"
    assert resume().startswith("crawl__")


def test_a_look_that_fails_or_hangs_blocks_neither_the_loop_nor_its_task(monkeypatch):
    monkeypatch.setattr(triggers, "SHORTEST_PAUSE", 0)
    released, looks = threading.Event(), []

    class Hanging(triggers.Look):
        def is_over(self):
            looks.append(threading.current_thread())
            if len(looks) == 1:
                raise OSError("The store is away.")
            return released.wait(60)

    async def events():
        return [event async for event in Hanging(earliest=time.time(), latest=time.time() + 1).run()]

    assert len(asyncio.run(events())) == 1
    released.set()
    assert len(looks) == 2
    assert threading.main_thread() not in looks
