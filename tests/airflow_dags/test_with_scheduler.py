"""The whole path, under a real scheduler on PostgreSQL."""

import json
import os
import re
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import psutil
import psycopg2
import pyarrow.parquet as pq
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from dev.airflow_client import Client
from dev.airflow_server import running
from dev.dag_runner import ROOT
from dev.postgres import free_port
from dev.web import Response, page, redirect, serve
from dev.web.sites import with_validators
from tests.crawling import json_lines, wait_until
from tests.deliver.test_notices import listening
from tests.test_manual import DOCS, blocks

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

FORM, CHANGING, ALONE, TOGETHER, SLOW, CLUSTER, MOODY, CLOSED, DEEP, GUIDE = (f"127.40.0.{n}" for n in range(1, 11))
SCRIPT = "<script>document.body.remove()</script>"
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
OWN_DAG = """
from airflow.sdk import DAG, chain
from crawltune.airflow import StageOperator

crawl = {"crawl_id": "own", "seeds": ["%s"], "settings": {"fetcher.server.delay": 0}}
with DAG("own", is_paused_upon_creation=False):
    stages = ("inject", "generate", "fetch", "parse", "updatedb", "finish")
    chain(*(StageOperator(task_id=stage, stage=stage, crawl=crawl) for stage in stages))
"""
# Each task is a fork of the scheduler, and would import this anew.
PRELOAD = """
import sys

if "scheduler" in sys.argv:
    import airflow.providers.git.bundles.git
"""
# Airflow runs this early in each of its processes, which make many objects as they start and free few.
RARE_COLLECTIONS = "import gc; gc.set_threshold(50_000)"

expect.set_options(timeout=30_000)


def ask_until(condition, seconds=60):
    """For a condition that costs Airflow a request."""
    return wait_until(condition, seconds, pause=1)


def frugal(project):
    """Spares the processor, which is what these tests wait for. Returns the variables that do their part."""
    (project / "plugins/preload.py").write_text(PRELOAD)
    (project / "home/config").mkdir(parents=True)
    (project / "home/config/airflow_local_settings.py").write_text(RARE_COLLECTIONS)
    (project / "site.toml").write_text("engine.local.workers = 1")
    return {
        "CRAWLTUNE_CONFIG": str(project / "site.toml"),
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
        "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "2",
    }


def levels(wait=0.0):
    site = {"/": page("0", "/1a", "/1b"), "/1a": page("1a", "/2"), "/1b": page("1b"), "/2": page("2", "/3")}
    return {path: Response(each.body, wait=wait) for path, each in (site | {"/3": page("3")}).items()}


GIT_DAGS = """
from pathlib import Path
from crawltune.airflow import recrawl_dags, round_dag  # Airflow DAGs

dags = [round_dag("git_round"), *recrawl_dags(Path(__file__).parents[1] / "include/crawls", round_dag_id="git_round")]
"""


def push(repository, name, text):
    (path := repository / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    for command in ("init -qb main", "add .", "-c user.name=test -c user.email=test@localhost commit -qm change"):
        subprocess.run(["git", *command.split()], cwd=repository, check=True, stderr=subprocess.DEVNULL)


def bundles(project, web):
    """The project's DAGs folder, and a Git repository with a recrawl."""
    repository = project / "repository"
    push(repository, "dags/all.py", GIT_DAGS)
    push(repository, "include/crawls/seeds.txt", web.url("/git/", DEEP))
    definition = 'seeds = "seeds.txt"\nschedule = "52w"\ndepth = 3\nsettings.fetcher.server.delay = 0'
    push(repository, "include/crawls/git.toml", definition)
    git = {"repo_url": str(repository), "tracking_ref": "main", "subdir": "dags", "refresh_interval": 3}
    local = {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}}
    return json.dumps(
        [local, {"name": "git", "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": git}]
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory, postgres, hadoop):
    project = tmp_path_factory.mktemp("project")
    changing = {"/": page("Home", "/a", "/b"), "/a": page("A"), "/b": page("B", text="old")}
    sites = {
        FORM: (form := levels() | {"/1b": page(SCRIPT, "/moved", text=SCRIPT), "/moved": redirect("/lost")}),
        CLOSED: {"/robots.txt": Response("User-agent: *\nDisallow: /", headers={"Content-Type": "text/plain"})},
        DEEP: lambda request: page(request.path, *(f"{request.path}{request.path.count('/')}{n}/" for n in range(3))),
        CHANGING: with_validators(changing),
        ALONE: levels(),
        GUIDE: (manual := {"/": page("Manual", text="It is easy.")}),
        TOGETHER: levels(wait=1),
        SLOW: lambda request: page(request.path),
        CLUSTER: levels(),
        MOODY: lambda request: page(request.path) if request.count == 1 else Response(status=403),
    }
    with serve(sites) as web, listening() as hook:
        for name in ("dags", "plugins"):
            shutil.copytree(ROOT / name, project / name)
        (project / "dags/own.py").write_text(OWN_DAG % web.url("/3", FORM))
        (definitions := project / "include/crawls").mkdir(parents=True)
        (definitions / "broken.toml").write_text('seeds = ["http://a.test/"]\nschedule = "often"')
        past = f'schedule = "@daily"\nstart_date = {TODAY - timedelta(9):%Y-%m-%d}\nrounds = 1'
        past += f"\nend_date = {TODAY - timedelta(4):%Y-%m-%d}"  # so that only backfills run
        cluster = f'storage.root = "{hadoop["CRAWLTUNE_HDFS"]}/{project.parent.name}-{web.port}"'
        for name, host, keys, settings in (
            ("changing", CHANGING, 'schedule = "45s"\ndepth = 1', ""),
            ("alone", ALONE, past, ""),
            ("together", TOGETHER, past, ""),
            ("cluster", CLUSTER, 'schedule = "52w"\ndepth = 2\nengine = "hadoop"', cluster),
        ):
            seeds = [web.url(path, host) for path in (changing if host == CHANGING else ["/"])]
            text = f"seeds = {seeds}\n{keys}\n[settings]\nfetcher.server.delay = 0.1\n{settings}"
            (definitions / f"{name}.toml").write_text(text)
        (guide,) = blocks("toml", (DOCS / "sync.md").read_text())
        guide = guide.replace("https://docs.example.org/", web.url("/", GUIDE))
        (definitions / "docs.toml").write_text(f'{guide}notify.url = "{hook.url}"')
        quiet = {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600", "CRAWLTUNE_ROOT": str(project / "crawls")}
        quiet["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = bundles(project, web)
        quiet["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH"] = str(project / "bundles")
        with running(project / "home", free_port(), postgres, project, **quiet, **frugal(project)) as airflow:
            sites = {"web": web, "changing": changing, "form": form, "manual": manual, "hook": hook}
            yield SimpleNamespace(
                api=Client(airflow), airflow=airflow, project=project, root=project / "crawls", **sites
            )


def titles(world, crawl_id):
    return {each["title"] for each in json_lines("export", "--dir", world.root / crawl_id) if each["title"]}


def set_paused(world, dag, paused):
    world.api.call("PATCH", "dags", dag, body={"is_paused": paused})


def backfill(world, dag, **more):
    set_paused(world, dag, False)
    dates = {"from_date": (TODAY - timedelta(8)).isoformat(), "to_date": (TODAY - timedelta(6)).isoformat()}
    world.api.call("POST", "backfills", body={"dag_id": dag, "max_active_runs": 3, **dates, **more})
    ask_until(lambda: len(world.api.runs(dag, "backfill")) == 3)
    return [run["dag_run_id"] for run in world.api.runs(dag, "backfill")]


def fill_in_form(world, tab, crawl_id, pasted="", ticked=(), **numbers):
    """Returns the run, once it has succeeded."""
    before = len(world.api.runs("crawl"))
    tab.goto(f"{world.airflow.url}/dags/crawl")
    tab.get_by_role("button", name="Trigger").first.click()
    tab.fill("#element_crawl_id", crawl_id)
    tab.click("#element_seeds")
    expect(tab.locator("#element_seeds")).to_have_value("")
    tab.keyboard.insert_text(pasted)
    for name, value in numbers.items():
        tab.fill(f"[name=element_{name}]", str(value))
    for name in ticked:
        tab.locator(f"label:has([name=element_{name}])").click()
    tab.get_by_role("dialog").get_by_role("button", name="Trigger").last.click()
    run = ask_until(lambda: world.api.runs("crawl")[before:])[0]["dag_run_id"]
    shown = tab.url
    tab.goto("about:blank")  # Airflow's page of a running DAG would keep a core busy
    assert world.api.end_of("crawl", run) == "success"
    tab.goto(shown)
    return run


@pytest.fixture
def tab(world):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")
        tab = browser.new_page(viewport={"width": 1300, "height": 1100})
        tab.goto(f"{world.airflow.url}/crawltune/")  # which leads to the login
        tab.fill("[name=username]", "admin")
        tab.fill("[name=password]", world.airflow.password)
        tab.click("[type=submit]")
        expect(tab.locator("[name=password]")).to_have_count(0)
        yield tab
        browser.close()


def test_a_crawl_from_the_form_shows_on_the_dashboard(world, tab):
    web = world.web
    for path in ("/crawltune/", "/crawltune/crawls/form"):
        assert requests.get(world.airflow.url + path).status_code == 401
    pasted = f"{web.url('/', FORM)}\n  {web.url('/1b', FORM)} \nftp://a.test/\n"
    run = fill_in_form(world, tab, "form", pasted, ["index"], depth=3, top_n="1,000", delay=0.1, exclude="/3\n*.pdf")
    rounds = world.api.runs("crawl_round", "form__")
    assert [each["dag_run_id"][-7:] for each in rounds] == ["depth_1", "depth_2", "depth_3"]
    assert "Depth 1: 2 fetched" in world.api.log("crawl", run, "follow_rounds")
    assert "tune: No change" in world.api.log("crawl_round", rounds[0]["dag_run_id"], "tune")
    for task in ("check_input", "publish"):
        assert "ftp://a.test/: not an http or https URL" in world.api.log("crawl", run, task)
    assert "--top-n 1000 " in world.api.log("crawl", run, "check_input")
    assert f"new: {web.url('/2', FORM)}" in world.api.log("crawl", run, "publish")
    assert titles(world, "form") == {"0", "1a", SCRIPT, "2"}
    events = world.api.call("GET", "assets", "events", source_run_id=run)["asset_events"]
    assert [(each["name"], each["extra"]["new"]) for each in events] == [("crawltune_form", 4)]

    world.form["/2"] = page("2", "/3", text="Now with news")
    fill_in_form(world, tab, "form", ticked=["refetch"])
    assert "/3" not in web.paths(FORM)

    tab.get_by_role("link", name="Crawls").click()
    dashboard = tab.frame_locator("iframe")

    def settle():
        """Once its frame has loaded, Airflow copies that address into its own, and so undoes a quicker click."""
        frame = "document.querySelector('iframe')?.contentWindow.location"
        tab.wait_for_function(f"() => location.href.endsWith({frame}?.href.slice(location.origin.length) || '#')")

    def follow(name):
        settle()
        dashboard.get_by_role("link", name=name, exact=True).first.click()

    follow("form")
    for text in (SCRIPT, web.url("/2", FORM), "Settings before and after", "Predicted against measured"):
        expect(dashboard.get_by_text(text, exact=True)).to_be_visible()
    dashboard.get_by_role("searchbox").fill("remove")
    dashboard.get_by_role("button", name="Search").click()
    follow(SCRIPT)
    expect(dashboard.locator(".content")).to_contain_text(SCRIPT)
    assert dashboard.locator("body script").count() == 0
    follow("Failures")
    entry = dashboard.locator(".entry")
    expect(entry).to_contain_text(f"redirects to {web.url('/lost', FORM)}: HTTP 404")
    expect(dashboard.get_by_role("heading", name=web.url("/1b", FORM))).to_be_visible()
    follow(web.url("/moved", FORM))
    follow(web.url("/lost", FORM))
    expect(dashboard.locator(".finding")).to_have_text("HTTP 404")
    follow("Changes")
    expect(dashboard.locator(".plus")).to_have_text("+Now with news")
    follow("Overview")
    expect(dashboard.get_by_text("Predicted against measured", exact=True)).to_be_visible()
    follow("Its run in Airflow")
    expect(tab.get_by_text("follow_rounds").first).to_be_visible()
    expect(tab.locator("iframe")).to_have_count(0)
    for _ in range(2):  # from Airflow's own page, and from a crawl's
        tab.get_by_role("link", name="Crawls").click()
        expect(dashboard.locator("h1")).to_have_text("Crawls")
        follow("form")
        expect(dashboard.locator("h1")).to_contain_text("form")
        settle()


def test_the_red_task_gives_the_reason(world, tab):
    tab.goto("about:blank")  # the dashboard would refresh itself all the while
    web = world.web
    dead = {"seeds": [f"http://{FORM}:{free_port()}/"], "settings": {"fetcher.retry.count": 0}}
    good = {"seeds": [web.url("/2", FORM)]}
    cases = [
        ({"seeds": ["ftp://a.test/", " "]}, "check_input", "not an http or https URL"),
        ({}, "check_input", "stores none"),
        (good | {"settings": {"fields.a": "p["}}, "check_input", "not a CSS selector"),
        (good | {"engine": "hadoop"}, "check_input", "needs CRAWLTUNE_ROOT on HDFS"),
        (
            {"seeds": [web.url("/", CLOSED)]},
            "follow_rounds",
            "holds no page. The commonest reason: forbidden by robots",
        ),
        ({"seeds": [web.url("/missing", FORM)]}, "follow_rounds", "HTTP 404"),
        (dead, "follow_rounds", "refused"),
    ]
    runs = [world.api.trigger("crawl", crawl_id=f"bad{n}", **conf) for n, (conf, *_) in enumerate(cases)]
    for run, (_, task, reason) in zip(runs, cases, strict=True):
        assert world.api.end_of("crawl", run) == "failed"
        assert reason in world.api.log("crawl", run, task)
    assert "/dags/crawl_round/runs/bad6__" in world.api.log("crawl", runs[6], "follow_rounds")
    tab.set_viewport_size({"width": 1280, "height": 1100})
    tab.goto(f"{world.airflow.url}/dags/crawl/runs/{quote(runs[6])}/tasks/follow_rounds")
    link = tab.get_by_role("link", name="/dags/crawl_round/runs/bad6__")
    expect(link).to_have_attribute("href", re.compile(f"^{world.airflow.url}/dags/crawl_round/runs/.*/tasks/next$"))
    box = tab.get_by_text("Every request of this run failed.").first.bounding_box()
    assert box["x"] + box["width"] < 1280
    tab.goto("about:blank")
    rows = [row for row in json_lines("list", "--dir", world.root, "--json") if row["name"].startswith("bad")]
    assert [(row["state"], row["writer"]) for row in rows] == [("failed", None)] * len(cases)
    world.form["/missing"] = page("Back")
    world.api.call("POST", "dags", "crawl", "dagRuns", runs[5], "clear", body={"dry_run": False, "only_failed": False})
    assert world.api.end_of("crawl", runs[5]) == "success"
    assert titles(world, "bad5") == {"Back"}
    (error,) = world.api.call("GET", "importErrors")["import_errors"]
    assert "broken.toml: the key schedule" in error["stack_trace"]


def test_a_stopped_crawl_completes_its_depth_whatever_its_id(world):
    conf = {"crawl_id": "bücher", "seeds": [world.web.url("/books/", DEEP)], "depth": 3, "delay": 0.5}
    first = world.api.trigger("crawl", **conf)
    wait_until(lambda: sum("books" in path for path in world.web.paths(DEEP)) > 4, 300)
    world.api.call("PATCH", "dags", "crawl", "dagRuns", first, body={"state": "failed"})
    assert world.api.end_of("crawl", world.api.trigger("crawl", **conf)) == "success"
    assert len(titles(world, "bücher")) == 13
    names = [each["dag_run_id"][-7:] for each in world.api.runs("crawl_round", "b_cher__")]
    assert names == ["depth_1", "depth_2", "depth_3", "depth_3"]


def test_a_stop_after_the_last_round_holds_up_no_later_run(world):
    conf = {"crawl_id": "late", "seeds": [world.web.url("/late/", DEEP)]}
    first = world.api.trigger("crawl", **conf, depth=1)
    wait_until(
        lambda: (
            (world.root / "late/runs").is_dir()
            and json_lines("status", "--dir", world.root / "late", "--json")[0]["run"]["finished"]
        ),
        300,
        0.05,
    )
    world.api.call("PATCH", "dags", "crawl", "dagRuns", first, body={"state": "failed"})
    assert "state failed" in world.api.http.get(f"{world.airflow.url}/crawltune/crawls/late").text.split("</h1>")[0]
    assert world.api.end_of("crawl", second := world.api.trigger("crawl", **conf)) == "success"
    assert "Waiting:" not in world.api.log("crawl", second, "take_turn")
    assert len(titles(world, "late")) == 1


def test_a_recrawl_runs_from_a_git_bundle_across_a_push(world):
    ask_until(lambda: world.api.call("GET", "dags", dag_id_pattern="recrawl_git")["dags"], 120)
    set_paused(world, "recrawl_git", False)
    ask_until(lambda: world.api.runs("git_round"), 200)
    push(world.project / "repository", "dags/all.py", GIT_DAGS + "# pushed")
    (run,) = world.api.runs("recrawl_git")
    assert world.api.end_of("recrawl_git", run["dag_run_id"]) == "success"
    assert len(titles(world, "git")) == 13
    assert len({each["bundle_version"] for each in world.api.runs("git_round")}) == 2


def test_an_outage_fails_the_crawl_and_is_told_to_its_asset(world):
    seeds = [world.web.url(path, MOODY) for path in ("/a", "/b", "/c")]
    settings = {"db.fetch.interval.default": 0, "fetcher.server.delay": 0}
    runs = []
    for state in ("success", "failed"):
        runs.append(world.api.trigger("crawl", crawl_id="moody", seeds=seeds, depth=1, settings=settings))
        assert world.api.end_of("crawl", runs[-1]) == state
    assert f"{MOODY} is in an outage (HTTP 403)" in world.api.log("crawl", runs[1], "publish")
    (event,) = world.api.call("GET", "assets", "events", source_run_id=runs[1])["asset_events"]
    assert (event["name"], event["extra"]["gone"]) == ("crawltune_moody", 0)
    assert [(each["host"], each["reason"]) for each in event["extra"]["outages"]] == [(MOODY, "HTTP 403")]


def test_stage_operators_in_a_dag_of_ones_own(world):
    assert world.api.end_of("own", world.api.trigger("own")) == "success"
    assert titles(world, "own") == {"3"}


def test_a_scheduled_run_downloads_only_what_changed(world):
    def asked():
        return [(hit.path, hit.status) for hit in world.web.log if hit.host == CHANGING and hit.path != "/robots.txt"]

    def changed():
        rows = (
            row for file in world.root.glob("changing/changes/*.parquet") for row in pq.read_table(file).to_pylist()
        )
        return [(row["url"], row["change"]) for row in rows if row["change"] != "new"]

    set_paused(world, "recrawl_changing", False)
    wait_until(lambda: len(asked()) == 3, 200)
    world.changing["/b"] = page("B", text="new")
    wait_until(lambda: len(asked()) >= 6, 300)
    assert dict(asked()[3:6]) == {"/": 304, "/a": 304, "/b": 200}
    assert wait_until(changed, 200, pause=0.5) == [(world.web.url("/b", CHANGING), "changed")]
    set_paused(world, "recrawl_changing", True)


def test_each_interval_of_a_backfill_fetches_its_own_urls_once(world):
    runs = backfill(world, "recrawl_alone")
    assert [world.api.end_of("recrawl_alone", run) for run in runs] == ["success"] * 3
    changes = [pq.read_table(file).to_pylist() for file in sorted(world.root.glob("alone/changes/*.parquet"))]
    paths = [sorted(row["url"].rpartition("/")[2] for row in rows) for rows in changes]
    assert paths == [[""], ["1a", "1b"], ["2"]]
    assert all(row["fetch_time"] > TODAY for rows in changes for row in rows)
    ask_until(lambda: world.api.call("GET", "backfills", dag_id="recrawl_alone")["backfills"][0]["completed_at"], 120)
    runs = backfill(world, "recrawl_alone", reprocess_behavior="completed")
    for run in runs:
        ask_until(lambda run=run: world.api.tasks("recrawl_alone", run)["take_turn"]["state"] == "skipped", 120)
        assert world.api.end_of("recrawl_alone", run) == "success"
    assert len(world.web.paths(ALONE)) == 4


def test_a_backfill_and_a_manual_run_take_turns(world):
    runs = [*backfill(world, "recrawl_together"), world.api.trigger("recrawl_together")]
    assert [world.api.end_of("recrawl_together", run) for run in runs] == ["success"] * 4
    assert min(world.web.gaps(TOGETHER)) >= 0.1
    assert len(world.web.paths(TOGETHER)) == len(set(world.web.paths(TOGETHER))) > 0
    spans = sorted((run["start_date"], run["end_date"]) for run in world.api.runs("crawl_round", "together__"))
    assert all(before[1] <= after[0] for before, after in pairwise(spans))


def slow_crawl(world, name, pages):
    """Starts a crawl, and waits until it is fetching. Returns its run, its round's run and the fetch task's process."""
    seeds = [world.web.url(f"/{name}/{n}", SLOW) for n in range(pages)]
    run = world.api.trigger("crawl", crawl_id=name, seeds=seeds, depth=1, delay=0.25)
    wait_until(lambda: sum(name in path for path in world.web.paths(SLOW)) > 2, 200)
    round_run = world.api.runs("crawl_round", f"{name}__")[-1]["dag_run_id"]
    return run, round_run, psutil.Process(world.api.tasks("crawl_round", round_run)["fetch"]["pid"])


def test_a_killed_fetch_task_is_retried_and_loses_no_page(world):
    run, round_run, task = slow_crawl(world, "killed", 30)
    os.kill(task.pid, signal.SIGKILL)
    assert world.api.end_of("crawl", run) == "success"
    assert world.api.tasks("crawl_round", round_run)["fetch"]["try_number"] == 2
    assert len(titles(world, "killed")) == 30
    assert sum("killed" in path for path in world.web.paths(SLOW)) <= 31


@pytest.mark.parametrize("action", ["failed", "cleared"])
def test_failing_or_clearing_a_run_stops_its_rounds(world, action):
    run, round_run, task = slow_crawl(world, action, 60)
    processes = [task, *task.children(recursive=True)]
    if action == "failed":
        world.api.call("PATCH", "dags", "crawl", "dagRuns", run, body={"state": "failed"})
    else:
        world.api.call("POST", "dags", "crawl", "dagRuns", run, "clear", body={"dry_run": False})
    assert world.api.end_of("crawl_round", round_run) == "failed"
    assert psutil.wait_procs(processes, 20)[1] == []
    if action == "failed":
        assert json_lines("status", "--dir", world.root / action, "--json")[0]["writer"] is None
        assert sum(action in path for path in world.web.paths(SLOW)) < 60
    else:
        assert world.api.end_of("crawl", run) == "success"
        assert len(titles(world, action)) == 60


@pytest.mark.trial
def test_a_scheduled_crawl_on_hadoop_is_tuned_through_xcom(world, postgres):
    set_paused(world, "recrawl_cluster", False)
    run = ask_until(lambda: world.api.runs("recrawl_cluster", "scheduled"))[0]["dag_run_id"]
    assert world.api.end_of("recrawl_cluster", run, 800) == "success"
    first = world.api.runs("crawl_round", "cluster__")[0]["dag_run_id"]
    path = ("dags", "crawl_round", "dagRuns", first, "taskInstances", "tune", "xcomEntries", "job_conf")
    tuned = world.api.call("GET", *path)["value"]["UpdateDB"]
    assert tuned["mapreduce.job.ubertask.enable"] is True  # not Hadoop's default, and not a setting of this crawl
    with psycopg2.connect(postgres) as database, database.cursor() as cursor:
        cursor.execute(
            "SELECT details FROM crawltune_profile WHERE engine = 'hadoop' AND job = 'UpdateDB' AND round = 2 "
            "ORDER BY started DESC"
        )
        job = cursor.fetchone()[0]["tracking_url"].rstrip("/").rpartition("_")
    job_id = f"job_{job[0].rpartition('_')[2]}_{job[2]}"
    conf = requests.get(f"http://127.0.0.1:19888/ws/v1/history/mapreduce/jobs/{job_id}/conf").json()["conf"]["property"]
    assert {each["name"]: str(each["value"]).lower() for each in conf}["mapreduce.job.ubertask.enable"] == "true"


def test_the_guides_corpus_stays_fresh_and_each_run_tells_of_itself(world, postgres):
    def chunks():
        with psycopg2.connect(postgres) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT crawl, text FROM crawl_pages_chunks")
            return cursor.fetchall()

    def run():
        if world.api.runs("recrawl_docs"):
            return world.api.end_of("recrawl_docs", world.api.trigger("recrawl_docs"))
        world.api.call("PATCH", "dags", "recrawl_docs", body={"is_paused": False})
        scheduled = ask_until(lambda: world.api.runs("recrawl_docs"))
        return world.api.end_of("recrawl_docs", scheduled[0]["dag_run_id"])

    assert run() == "failed"
    assert ask_until(lambda: world.hook.got)[0]["message"].endswith("Airflow has no connection rag (sync.connection).")
    place = urlsplit(postgres)
    fields = {"host": place.hostname, "port": place.port, "login": place.username, "password": place.password}
    world.api.call(
        "POST", "connections", body={"connection_id": "rag", "conn_type": "postgres", "schema": "postgres", **fields}
    )
    assert (run(), chunks()) == ("success", [("docs", "It is easy.")])
    world.manual["/"] = page("Manual", text="It is hard.")
    with (world.project / "include/crawls/docs.toml").open("a") as definition:
        definition.write("\ndb.fetch.interval.default = 1")  # as if a day had passed
    assert (run(), chunks()) == ("success", [("docs", "It is hard.")])
    assert [each["events"] for each in world.hook.got] == [["failure"], ["change"]]
    stored = b"".join(path.read_bytes() for path in (world.root / "docs").rglob("*") if path.is_file())
    assert place.password.encode() not in stored
