"""Airflow as companies run it: Celery, two workers with homes of their own, the root on S3, metrics and lineage."""

import json
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import psycopg2
import pytest

from crawltune.airflow.deferring import NO_TRIGGERER
from dev.airflow_client import Client
from dev.airflow_server import running
from dev.celery_workers import Worker, broker
from dev.dag_runner import ROOT
from dev.minio import BUCKET
from dev.postgres import free_port
from dev.web import page, serve
from tests.airflow_dags import listeners
from tests.crawling import wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(1200)]

NEWS, PAST, OTHER = (f"127.42.0.{n}" for n in range(1, 4))
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
STORIES = 24
GATES = ("start_rounds", "fetch", "follow_rounds", "index", "sync", "publish")
# In each of these DAGs, one task needs a place in a pool that a test may close.
GATED_DAGS = """
from crawltune.airflow import crawl_dag, round_dag  # Airflow DAGs

dags = [round_dag("gated_round")]
dags[0].get_task("fetch").pool = "gate"
for task in %r:
    dags.append(crawl_dag(f"gated_{task}", round_dag_id="gated_round" if task == "fetch" else "crawl_round"))
    if task != "fetch":
        dags[-1].get_task(task).pool = "gate"
"""


def ask_until(condition, seconds=400):
    return wait_until(condition, seconds, pause=1)


def write_project(project, web):
    for name in ("dags", "plugins"):
        shutil.copytree(ROOT / name, project / name)
    (project / "dags/gated.py").write_text(GATED_DAGS % (GATES,))
    (project / "site.toml").write_text("engine.local.workers = 1")
    (definitions := project / "include/crawls").mkdir(parents=True)
    days = f"start_date = {TODAY - timedelta(9):%Y-%m-%d}\nend_date = {TODAY - timedelta(4):%Y-%m-%d}"
    stories = [web.url(f"/{n}", NEWS) for n in range(STORIES)] + [web.url("/missing", NEWS)]
    for name, seeds, keys in (("news", stories, 'schedule = "52w"'), ("past", [web.url("/", PAST)], days)):
        keys += '\nschedule = "@daily"' * (name == "past")
        settings = 'fetcher.server.delay = 0.3\nsync.connection = "warehouse"\ndb.fetch.interval.default = 1'
        (definitions / f"{name}.toml").write_text(f"seeds = {seeds}\nrounds = 1\n{keys}\n[settings]\n{settings}")


def connections(postgres, aws):
    """S3's keys are in a connection only, where the triggerer must find them too."""
    s3 = {"conn_type": "aws", "login": aws["AWS_ACCESS_KEY_ID"], "password": aws["AWS_SECRET_ACCESS_KEY"]}
    s3["extra"] = {"endpoint_url": aws["AWS_ENDPOINT_URL"], "region_name": aws["AWS_REGION"]}
    nowhere_else = ("AWS_EC2_METADATA_DISABLED", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")
    found = {"AIRFLOW_CONN_AWS_DEFAULT": json.dumps(s3), "AIRFLOW_CONN_WAREHOUSE": postgres}
    return found | {name: aws[name] for name in nowhere_else}


@contextmanager
def cluster(project, postgres, aws):
    news = {f"/{n}": page(f"Story {n}", text=f"The text of story {n}.") for n in range(STORIES)}
    past = {"/": page("Front", "/a"), "/a": page("A", "/b"), "/b": page("B")}
    with ExitStack() as stack:
        web = stack.enter_context(serve({NEWS: news, PAST: past, OTHER: lambda request: page(request.path)}))
        write_project(project, web)
        stats, for_stats = stack.enter_context(listeners.statsd())
        events, for_lineage = stack.enter_context(listeners.openlineage())
        env = stack.enter_context(broker(project / "redis")) | connections(postgres, aws) | for_stats
        env |= {
            "CRAWLTUNE_ROOT": f"s3://{BUCKET}/celery",
            "CRAWLTUNE_CONFIG": str(project / "site.toml"),
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
            "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "2",
        }
        airflow = stack.enter_context(running(project / "home", free_port(), postgres, project, **env))
        workers = []
        for name in ("one", "two"):
            workers.append(Worker(airflow, project / name, slots=1, **for_lineage))
            stack.callback(workers[-1].kill)
        for worker in workers:
            worker.wait_until_ready()
        secrets = [urlsplit(postgres).password, aws["AWS_SECRET_ACCESS_KEY"]]
        yield SimpleNamespace(
            api=Client(airflow),
            airflow=airflow,
            workers=workers,
            web=web,
            news=news,
            stats=stats,
            events=events,
            postgres=postgres,
            secrets=secrets,
            project=project,
        )


@pytest.fixture(scope="module")
def world(tmp_path_factory, postgres, minio_variables):
    with cluster(tmp_path_factory.mktemp("project"), postgres, minio_variables) as started:
        yield started


def query(world, statement, *values):
    with psycopg2.connect(world.postgres) as database, database.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall()


def synced(world, crawl):
    return dict(query(world, "SELECT title, markdown FROM crawl_pages WHERE crawl = %s", crawl))


def starts(world, dag, run, task):
    """How many processes the task has had."""
    statement = "SELECT count(*) FROM log WHERE (dag_id, run_id, task_id, event) = (%s, %s, %s, 'running')"
    return query(world, statement, dag, run, task)[0][0]


def recrawl_with_a_kill(world):
    api = world.api
    api.call("PATCH", "dags", "recrawl_news", body={"is_paused": False})
    wait_until(lambda: len(world.web.paths(NEWS)) > STORIES // 2, 400)
    (run,), (round_run,) = api.runs("recrawl_news"), api.runs("crawl_round", "news__")
    fetch = api.tasks("crawl_round", round_run["dag_run_id"])["fetch"]
    (victim,) = (each for each in world.workers if fetch["pid"] in (process.pid for process in each.processes))
    victim.kill()
    asked = len(world.web.paths(NEWS))
    victim.start()
    ask_until(lambda: api.tasks("recrawl_news", run["dag_run_id"])["follow_rounds"]["state"] == "deferred")
    triggers = api.tasks("recrawl_news", run["dag_run_id"])["follow_rounds"]["trigger"]
    state = api.end_of("recrawl_news", run["dag_run_id"])
    victim.wait_until_ready()
    return SimpleNamespace(
        run=run["dag_run_id"], round=round_run["dag_run_id"], state=state, asked=asked, trigger=triggers
    )


@pytest.fixture(scope="module")
def first(world):
    """The scheduled run of `news`, whose worker is killed in the fetch."""
    return recrawl_with_a_kill(world)


def test_a_worker_that_is_killed_in_a_fetch_costs_no_page(world, first):
    assert (first.state, first.asked < STORIES) == ("success", True)
    assert world.api.tasks("crawl_round", first.round)["fetch"]["try_number"] == 2
    assert (paths := world.web.paths(NEWS)).count(paths[0]) == 1  # S3 holds all but the last seconds of a fetch
    assert synced(world, "news") == {f"Story {n}": f"The text of story {n}." for n in range(STORIES)}


def test_a_waiting_task_is_deferred_and_starts_no_process_to_look(world, first):
    assert first.trigger["classpath"].endswith("RoundsEnd")
    assert 2 <= starts(world, "recrawl_news", first.run, "follow_rounds") <= 3


def test_metrics_count_each_page_once_and_time_each_stage(world, first):
    def sent(name, kind):
        return world.stats[f"airflow.crawltune.crawl.news.{name}", kind]

    counts = {name: sent(name, "c")[0] for name in ("pages", "failures", "changes.new", "changes.changed")}
    assert counts == {"pages": STORIES, "failures": 1, "changes.new": STORIES, "changes.changed": 0}
    assert sent("bytes", "c")[0] > 100 * STORIES
    assert sent("outages", "g")[0] == 0
    assert all(sent(f"stage.{each}", "ms") for each in ("inject", "generate", "fetch", "parse", "updatedb", "sync"))
    assert STORIES in world.stats["airflow.crawltune.pages", "c"]


def test_lineage_leads_from_the_site_through_the_crawl_to_the_table(world, first):
    def flow(task):
        event = next(
            each
            for each in world.events
            if (each["job"]["name"], each["eventType"]) == (f"recrawl_news.{task}", "COMPLETE")
        )
        return [[(each["namespace"], each["name"]) for each in event[side]] for side in ("inputs", "outputs")]

    site, crawl = (world.web.url("", NEWS), "/"), (f"s3://{BUCKET}", "celery/news")
    table = (f"postgres://127.0.0.1:{urlsplit(world.postgres).port}", "postgres.public.crawl_pages")
    assert (flow("follow_rounds"), flow("sync")) == ([[site], [crawl]], [[crawl], [table]])
    assert not [each for each in world.secrets if each in json.dumps(world.events)]


def test_a_backfill_ends_green_on_both_workers(world):
    world.api.call("PATCH", "dags", "recrawl_past", body={"is_paused": False})
    dates = {"from_date": (TODAY - timedelta(7)).isoformat(), "to_date": (TODAY - timedelta(6)).isoformat()}
    world.api.call("POST", "backfills", body={"dag_id": "recrawl_past", "max_active_runs": 2, **dates})
    runs = [run["dag_run_id"] for run in world.api.runs("recrawl_past", "backfill")]
    assert [world.api.end_of("recrawl_past", run) for run in runs] == ["success"] * 2
    assert set(synced(world, "past")) == {"Front", "A"}
    assert all("task_id=" in (each.home / "worker.log").read_text() for each in world.workers)


@pytest.mark.trial
def test_the_next_run_brings_the_table_up_to_date(world, first):
    world.news["/1"] = page("Story 1", text="It has been corrected.")
    assert world.api.end_of("recrawl_news", world.api.trigger("recrawl_news")) == "success"
    assert (len(rows := synced(world, "news")), rows["Story 1"]) == (STORIES, "It has been corrected.")
    assert world.stats["airflow.crawltune.crawl.news.changes.changed", "c"] == [0, 1]


def set_gate(world, slots):
    pool = {"name": "gate", "slots": slots, "include_deferred": False}
    action = {"action": "create", "entities": [pool], "action_on_existence": "overwrite"}
    world.api.call("PATCH", "pools", body={"actions": [action]})


def held_at_gates(world, tasks, name):
    """For each task, starts a crawl in which it finds no free place, and a rival. Returns the pairs of runs."""
    api = world.api
    set_gate(world, 0)
    confs = {task: {"crawl_id": f"{name}-{task}", "seeds": [world.web.url("/", OTHER)], "rounds": 1} for task in tasks}
    runs = {task: api.trigger(f"gated_{task}", **conf) for task, conf in confs.items()}
    waiting = "SELECT 1 FROM task_instance WHERE pool = 'gate' AND state = 'scheduled'"
    ask_until(lambda: len(query(world, waiting)) == len(tasks), 900)
    rivals = {task: api.trigger("crawl", **conf) for task, conf in confs.items()}
    ask_until(lambda: all(api.tasks("crawl", each)["take_turn"]["state"] == "deferred" for each in rivals.values()))
    return {task: (runs[task], rivals[task]) for task in tasks}


@pytest.mark.trial
@pytest.mark.parametrize(("tasks", "period"), [(("start_rounds", "publish"), 30)])
def test_a_turn_holds_in_a_busy_queue_and_across_a_restart_of_the_triggerer(world, tasks, period):
    """Five periods are ten minutes by default."""
    api = world.api
    (world.project / "site.toml").write_text(f"engine.local.workers = 1\nstorage.lease.period = {period}")
    pairs = held_at_gates(world, tasks, f"busy{period}")
    time.sleep(period)
    world.airflow.daemons[2].kill()
    time.sleep(4 * period)
    for _, rival in pairs.values():
        assert api.tasks("crawl", rival)["take_turn"]["state"] == "deferred"
        assert starts(world, "crawl", rival, "take_turn") <= 3
    set_gate(world, 8)
    for task, (run, rival) in pairs.items():
        assert api.end_of(f"gated_{task}", run) == "success"
        ask_until(lambda rival=rival: api.tasks("crawl", rival)["take_turn"]["state"] == "success")
        api.call("PATCH", "dags", "crawl", "dagRuns", rival, body={"state": "failed"})


@pytest.mark.trial
def test_a_run_that_is_deleted_in_the_queue_frees_its_crawl(world):
    ((run, rival),) = held_at_gates(world, ["start_rounds"], "deleted").values()
    world.api.call("PATCH", "dags", "gated_start_rounds", "dagRuns", run, body={"state": "failed"})
    world.api.call("DELETE", "dags", "gated_start_rounds", "dagRuns", run)
    ask_until(lambda: world.api.tasks("crawl", rival)["take_turn"]["state"] == "success", 100)
    assert world.api.end_of("crawl", rival) == "success"


@pytest.mark.trial
def test_without_a_triggerer_a_crawl_ends_late_and_says_why(world):
    triggerer = psutil.Process(world.airflow.daemons[2].pid)
    triggerer.send_signal(signal.SIGSTOP)
    try:
        run = world.api.trigger("crawl", crawl_id="alone", seeds=[world.web.url("/alone", OTHER)], rounds=1)
        assert world.api.end_of("crawl", run) == "success"
    finally:
        triggerer.send_signal(signal.SIGCONT)
    assert NO_TRIGGERER in world.api.log("crawl", run, "follow_rounds")
