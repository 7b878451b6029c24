"""Whole crawls on a real Hadoop. A job costs seconds there, so each test shows several things."""

import os
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
import requests

from crawltune import api
from crawltune.storage.fs import open_files
from dev.dag_runner import run_chain
from dev.web import page, serve
from dev.web.sites import wide_sites
from tests.crawl.test_content import near_duplicates, near_site
from tests.crawl.test_new_pages import news
from tests.crawl.test_one_content import NEW, Site
from tests.crawl.test_plugins import OWN as OWN_PLUGINS
from tests.crawl.test_plugins import note
from tests.crawl.test_scope import numbered, own_functions
from tests.crawling import COMMAND, NO_DELAY, Folder, comparable, json_lines, run, short, wait_until
from tests.stories import words

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

ON_HADOOP = ("--engine", "hadoop")
YARN, HISTORY = "http://127.0.0.1:8088/ws/v1/cluster", "http://127.0.0.1:19888/ws/v1/history/mapreduce/jobs"


@pytest.fixture(autouse=True)
def own_metadata_store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def task_processes(location):
    """The Python processes of this crawl's tasks."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if b"crawltune.engines.hadoop.task" in words and location.rpartition("/")[2].encode() in b" ".join(words):
            yield int(path.parent.name)


def running_applications(location):
    """Those of this crawl, whose name they bear. The scheduler's tests may be using the cluster too."""
    answer = requests.get(f"{YARN}/apps", params={"states": "SUBMITTED,ACCEPTED,RUNNING"}).json()
    return [each["id"] for each in answer["apps"].get("app", []) if location.rpartition("/")[2] in each["name"]]


def test_a_crawl_equals_the_local_one_although_a_fetch_task_is_killed(hdfs_folder, folder, tmp_path):
    sites, delay = wide_sites(4, 40), 0.4
    with serve(sites) as web:
        seeds = [web.url(host=host) for host in sites]
        expected = comparable(folder.crawl(*seeds, depth=2).values())
        fetched = sorted((hit.host, hit.path) for hit in web.log if hit.path != "/robots.txt")
        web.clear()
        (tmp_path / "seeds").write_text("\n".join(seeds))
        options = [f"-Dfetcher.server.delay={delay}", "-Dmapreduce.job.reduces=2", "-Dhadoop.queue=crawls", "--depth=2"]
        command = [COMMAND, "crawl", tmp_path / "seeds", "--dir", hdfs_folder, *ON_HADOOP, *options]
        with subprocess.Popen([*command, "-Dmapreduce.task.io.sort.mb=37"]) as crawl:
            # Late enough for the journal on HDFS to hold a part of the list.
            wait_until(lambda: min(len(web.paths(host)) for host in sites) >= 17 or crawl.poll(), 400)
            os.kill(next(task_processes(hdfs_folder)), signal.SIGKILL)
    assert crawl.returncode == 0
    assert comparable(json_lines("export", "--dir", hdfs_folder)) == expected
    assert sorted({(host, path) for host in sites for path in web.paths(host)}) == fetched
    assert min(gap for host in sites for gap in web.gaps(host)) >= delay

    jobs = {each["job"]: each for each in json_lines("profiles", "--dir", hdfs_folder, "--json")}
    assert jobs["Fetch"]["counters"]["resumed_records"] > 0
    update = jobs["UpdateDB"]
    assert update["details"]["counters"]["REDUCE_INPUT_RECORDS"] == update["counters"]["shuffle_records"]
    job_id = update["details"]["application_id"].replace("application", "job")
    conf = {each["name"]: each["value"] for each in requests.get(f"{HISTORY}/{job_id}/conf").json()["conf"]["property"]}
    assert (str(conf["mapreduce.task.io.sort.mb"]), conf["mapreduce.job.queuename"]) == ("37", "crawls")


def test_stopping_or_killing_the_command_leaves_no_second_fetch(hdfs_folder):
    leaves = [f"/{n}" for n in range(400)]
    with serve({"127.0.0.1": lambda request: page("Any")}) as web:
        where = ("--dir", hdfs_folder)
        open_files(hdfs_folder + "-seeds").publish("seeds.txt", "\n".join(map(web.url, leaves)).encode())
        run("inject", hdfs_folder + "-seeds", *where)
        open_files(hdfs_folder + "-seeds").delete("")
        run("generate", *where)
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with subprocess.Popen([COMMAND, "fetch", *where, *ON_HADOOP, "-Dfetcher.server.delay=0.5"]) as fetch:
                wait_until(lambda seen=len(web.log): len(web.log) > seen + 2, 120)  # noqa: B008
                assert "locked by another writer" in run("fetch", *where, expect=1).stderr
                fetch.send_signal(stop)
            assert len(running_applications(hdfs_folder)) == (stop == signal.SIGKILL)
        assert "which an earlier run left" in run("fetch", *where, *ON_HADOOP, *NO_DELAY).stderr
    assert set(web.paths()) == set(leaves)
    assert min(web.gaps("127.0.0.1")) >= 0
    assert list(task_processes(hdfs_folder)) == []


def test_the_dag_waits_for_seeds_and_finds_hdfs_and_postgres_through_connections(hdfs_folder, postgres, tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/waiting.py").write_text(
        "from datetime import timedelta\nfrom crawltune.airflow import round_dag\n"
        "dag = round_dag(wait_for_seeds=timedelta(minutes=5))\n"
    )
    env = {
        "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "dags"),
        "AIRFLOW_CONN_WEBHDFS_DEFAULT": f"webhdfs://{os.environ['HADOOP_USER_NAME']}@127.0.0.1:9870",
        "AIRFLOW_CONN_CRAWLTUNE_METADATA": postgres,
    }
    root, log = "hdfs:///" + hdfs_folder.split("/", 3)[3], tmp_path / "airflow/runs.log"
    with serve({"127.0.0.1": {"/": page("Home", "/a")}}) as web:

        def deliver_seeds():
            wait_until(lambda: log.exists() and "Poking for file" in log.read_text(), 200, pause=0.5)
            open_files(hdfs_folder).publish("seeds.txt", web.url().encode())

        threading.Thread(target=deliver_seeds, daemon=True).start()
        # Uber mode only makes the test shorter. On a busy machine the tuner would choose sizes that rule it out.
        settings = {"mapreduce.job.ubertask.enable": True, "mapreduce.job.reduces": 1}
        settings |= {"mapreduce.map.memory.mb": 1024, "mapreduce.reduce.memory.mb": 1024}
        conf = {
            "crawl_id": "site",
            "seeds": [f"{root}/seeds.txt"],
            "depth": 1,
            "engine": "hadoop",
            "settings": settings,
        }
        env |= {"CRAWLTUNE_ROOT": root, "CRAWLTUNE_INPUT_FOLDERS": root}
        (only,) = run_chain(tmp_path / "airflow", conf, env=env)
    assert only["state"] == only["tasks"]["wait_for_seeds"] == "success"
    where = ("--dir", f"{hdfs_folder}/site")
    assert [each["title"] for each in json_lines("export", *where)] == ["Home", None]
    assert json_lines("profiles", *where, "--json") == []
    jobs = {
        each["job"]: each["details"] for each in json_lines("profiles", *where, "--json", f"-Dmetadata.url={postgres}")
    }
    assert only["fetch_link"] == jobs["Fetch"]["tracking_url"]
    assert (jobs["Parse"]["uberized"], jobs["Fetch"]["uberized"]) == (True, False)


@pytest.mark.trial
def test_own_fields_are_extracted_and_pages_are_indexed(hdfs_folder, tmp_path):
    (tmp_path / "own.py").write_text("def extract(soup):\n    return {'letters': len(soup.title.string)}\n")
    (config := tmp_path / "crawl.toml").write_text('parser.extractor = "own.py:extract"\n[fields]\nname = "title"\n')
    where = ("--dir", hdfs_folder, "--config", config)
    with serve({"127.0.0.1": {"/": page("Herons")}}) as web:
        run("inject", web.url(), *where)
        run("generate", *where)
        run("fetch", *where, *NO_DELAY)
    for stage in (("parse", *ON_HADOOP), ("updatedb",), ("invertlinks",), ("index", *ON_HADOOP)):
        run(*stage, *where)
    assert [each["fields"] for each in json_lines("export", *where)] == [{"name": "Herons", "letters": 6}]
    assert web.url() in run("search", "heron", *where).stdout


def test_a_parser_and_a_closure_run_on_the_workers(hdfs_folder, tmp_path):
    (code := tmp_path / "own.py").write_text(OWN_PLUGINS)
    word = "captured"
    settings = {"parser.plugins": f"{code}:Notes", "parser.steps": lambda content: content.fields.update(word=word)}
    with serve({"127.0.0.1": {"/": note("Herons")}}) as web:
        results = api.crawl([web.url()], hdfs_folder, engine="hadoop", rounds=1, tune="off", settings=settings)
        rows = results.pages(fields=["main_text", "fields.size", "fields.word"]).read_all().to_pylist()
        assert rows == [{"main_text": "Herons", "fields.size": 6, "fields.word": word}]
        run("generate", "--dir", hdfs_folder, "--unset", "parser.steps", "--engine", "local", "--refetch")
        web.clear()
        said = run("fetch", "--dir", hdfs_folder, "-D", "parser.steps=absent:step", *ON_HADOOP, expect=1).stderr
        assert ("Cannot load absent:step (parser.steps)" in said, web.paths()) == (True, [])


def test_a_folder_on_a_disk_is_refused_before_it_is_made(hadoop, tmp_path):
    result = run("crawl", "http://127.0.0.1:1/", "--dir", tmp_path / "new", *ON_HADOOP, expect=2)
    assert "needs a folder on HDFS" in result.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.trial
def test_the_users_functions_near_duplicates_and_removal(hdfs_folder, tmp_path):
    site, expected = near_site()
    folder = Folder(hdfs_folder)
    settings = [f"-D{name}={value}" for name, value in own_functions(tmp_path).items()]
    with serve({"127.0.0.1": numbered}) as web:
        run("inject", web.url(), "--dir", hdfs_folder, *settings)
        on_hadoop = ("parse", ON_HADOOP), ("updatedb", ()), ("generate", ON_HADOOP)
        for stage, engine in (("generate", ()), ("fetch", ()), *on_hadoop, ("fetch", ())):
            run(stage, "--dir", hdfs_folder, *settings, *NO_DELAY, *engine)
    assert set(web.paths()) == {"/", "/9", "/7", "/6"}
    folder.files.delete("")
    with serve({"127.0.0.1": site}) as web:
        folder.crawl(*map(web.url, site))
    assert near_duplicates(folder, *ON_HADOOP) == expected
    run("remove", "--match", "copy", "--dir", hdfs_folder, *ON_HADOOP)
    assert len(folder.pages()) == len(site) - 5


@pytest.mark.trial
def test_a_notice_a_link_check_and_a_sync(hdfs_folder, story, tmp_path):
    story.folder, site = hdfs_folder, Site(story, 12)
    story.start()
    before = story.rows("export", "--documents")
    site.notice, site.texts["/p3"] = NEW, f'{words("edited")} <img src="/lost.png">'
    said = story.repeat("--check-links", *ON_HADOOP, "-D", f"sync.url=sqlite:///{tmp_path}/pages.db")
    assert (story.changes(), NEW in said, "pages 13 added" in said) == ({"/p3": "changed"}, True, True)
    with closing(sqlite3.connect(tmp_path / "pages.db")) as database:
        synced = {short(url): markdown for url, markdown in database.execute("SELECT url, markdown FROM crawl_pages")}
    assert {path for path, row in before.items() if row["markdown"] != synced[path]} == {"/p3"}
    assert "/lost.png" in story.run("failures", "--exit-code", expect=1).stdout


@pytest.mark.trial
def test_a_budget_chooses_the_pages_that_it_does_locally(hdfs_folder, story):
    def visits(location, *engine):
        story.folder, story.pages = location, news(20)
        story.start()
        story.pages = news(26)
        said = story.repeat("--revisit", 12, *engine, day=7)
        return sorted(story.asked), [line for line in said.splitlines() if line.startswith("Freshness")]

    local = visits(story.folder)
    assert visits(hdfs_folder, *ON_HADOOP) == local
    assert (len(set(local[0]) - {"/robots.txt"}), len(local[1])) == (12 + 6, 1)
