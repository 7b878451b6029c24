import json
import os
import pty
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest

from crawltune.engines.context import JOB_TYPES
from dev.postgres import free_port
from dev.web import Response, page, serve
from dev.web.sites import sample_site
from tests.crawling import COMMAND, NO_DELAY, comparable, heed_interrupts, json_lines, launch, run, snapshot, wait_until

HOME = "127.0.0.1"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def web():
    with serve({HOME: sample_site()}) as running:
        yield running


@pytest.fixture(scope="module")
def crawled(web, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "a crawl é"
    return folder, launch("crawl", web.url(), "--dir", folder, *NO_DELAY)


def test_the_summary_says_what_was_fetched_what_failed_and_what_to_type(crawled):
    folder, result = crawled
    statuses = Counter(each["status"] for each in json_lines("export", "--dir", folder))
    assert result.stdout == ""
    assert f"{statuses['fetched']} fetched" in result.stderr
    assert "HTTP 404" in result.stderr
    assert f"crawltune export --dir '{folder}'" in result.stderr
    assert +Counter(json_lines("status", "--dir", folder, "--json")[0]["statuses"]) == statuses
    assert f"{statuses.total()} URLs on 1 host" in run("status", "--dir", folder).stdout


def test_profiles_cover_every_job_type(crawled):
    profiles = json_lines("profiles", "--dir", crawled[0], "--json")
    assert {each["job"] for each in profiles} == set(JOB_TYPES)
    assert all(each["round"] >= 1 and each["seconds"] > 0 and each["conf"] for each in profiles)
    assert "UpdateDB" in run("profiles", "--dir", crawled[0]).stdout


def test_the_stages_one_by_one_equal_crawl(web, crawled, tmp_path):
    where = ("-crawlId", "steps", "-D", f"storage.root={tmp_path}", *NO_DELAY)
    run("inject", web.url(), *where)
    assert run("generate", *where).stdout == run("generate", *where).stdout == "1\n"
    assert "run `crawltune fetch` first" in run("updatedb", *where, expect=2).stderr
    for stage in ("fetch", "fetch", "parse", "updatedb", "updatedb", "invertlinks"):
        run(stage, *where)
    assert json_lines("status", *where, "--json")[0]["statuses"]["fetched"] == 1
    run("crawl", web.url(), *where)
    assert comparable(json_lines("export", *where)) == comparable(json_lines("export", "--dir", crawled[0]))


def test_the_query_in_the_docs_runs(crawled, monkeypatch):
    monkeypatch.chdir(crawled[0])
    sql = re.search(r"```sql\n(.*?)```", (DOCS / "storage.md").read_text(), re.DOTALL)[1]
    best = max(json_lines("export", "--dir", "."), key=lambda each: each["score"])
    assert duckdb.connect().sql(sql).fetchall()[0][:2] == (best["url"], best["title"])


def test_the_settings_page_is_current():
    assert run("settings").stdout == (DOCS / "settings.md").read_text(), "run `make docs`"


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        (None, [], "does not exist"),
        ("\n# only a note\n", [], "is empty"),
        ("\nmailto:x\nhttp://[\n", [], "seeds.txt line 3: http://[: not a valid URL"),
        ("http://127.0.0.1:1/", ["-D", "fetcher.server.dealy=1"], "Did you mean fetcher.server.delay?"),
        ("http://127.0.0.1:1/", ["-D", "http.timeout=soon"], "must be a whole number (ms), not 'soon'"),
        ("http://127.0.0.1:1/", ["-D", "urlfilter.regex.file=nowhere.txt"], "nowhere.txt"),
        ("http://127.0.0.1:1/", ["--depth", "0"], "--depth"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(crawled, tmp_path, seeds, options, message):
    if seeds is not None:
        (tmp_path / "seeds.txt").write_text(seeds)
    before = snapshot(crawled[0])
    for folder in (crawled[0], tmp_path / "new"):
        assert message in run("crawl", tmp_path / "seeds.txt", "--dir", folder, *options, expect=2).stderr
    assert snapshot(crawled[0]) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("notes.txt", "mine", "is not a crawl folder"), ("manifests/0000000001.json", '{"format": 99}', "newer")],
)
def test_a_folder_that_cannot_be_read_is_left_alone(web, tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    for command in (("crawl", web.url()), ("generate",), ("export",)):
        assert message in run(*command, "--dir", tmp_path, expect=2).stderr
    assert list(snapshot(tmp_path)) == [tmp_path / name]


def test_a_crawl_id_cannot_leave_the_root():
    assert "cannot be a crawl id" in run("status", "-crawlId", "../up", expect=2).stderr


@pytest.mark.slow
def test_a_run_whose_every_request_failed_exits_with_1(tmp_path):
    result = run("crawl", f"http://{HOME}:{free_port()}/", "--dir", tmp_path, "--depth", 1, expect=1)
    assert "connection refused" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_second_writer_is_refused_and_a_stopped_run_is_completed(tmp_path, stop):
    def leaf(request):
        # The fourth leaf holds the first command until it is stopped.
        asked.append(request.path)
        return Response(fault="hang") if len(asked) == 4 else page("Leaf", "/beyond-the-depth")

    asked, leaves = [], [f"/{n}" for n in range(8)]
    site = {"/": page("Home", *leaves)} | dict.fromkeys(leaves, leaf)
    with serve({HOME: site}) as web:
        command = [
            "crawl",
            web.url(),
            "--dir",
            tmp_path,
            "--depth=2",
            "-Dfetcher.server.delay=0.2",
            "-Dhttp.timeout=99000",
        ]
        with subprocess.Popen(
            [COMMAND, *command], stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
        ) as first:
            wait_until(lambda: len(asked) == 4)
            assert f"locked by another writer: process {first.pid}" in run(*command, expect=1).stderr
            assert json_lines("status", "--dir", tmp_path, "--json")[0]["open_round"]["round"] == 2
            first.send_signal(stop)
            assert "Traceback" not in first.stderr.read()
        assert "Continuing run 1" in run(*command).stderr
    assert set(web.paths()) == set(site)
    assert len(web.paths()) == len(site) + 1
    assert min(web.gaps(HOME)) >= 0.2
    assert Counter(each["status"] for each in json_lines("export", "--dir", tmp_path)) == {
        "fetched": 9,
        "unfetched": 1,
    }


@pytest.mark.slow
def test_a_crawl_delay_holds_across_a_kill_before_the_first_page(tmp_path):
    with serve({HOME: {"/robots.txt": Response("User-agent: *\nCrawl-delay: 4"), "/": page("Home")}}) as web:
        command = ["crawl", web.url(), "--dir", tmp_path, *NO_DELAY]
        with subprocess.Popen([COMMAND, *command]) as first:
            wait_until(lambda: list(tmp_path.glob("segments/*/delays/*/*.json")))
            first.kill()
        run(*command)
    assert min(web.gaps(HOME)) >= 4


@pytest.mark.slow
def test_a_terminal_gets_a_bar(web, tmp_path):
    ours, theirs = pty.openpty()
    command = [COMMAND, "crawl", web.url(), "--dir", tmp_path, "--depth", "1", "-D", "fetcher.server.delay=0.5"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert "━" in shown.decode()
    assert b"round 1: Fetch" in shown


def test_checks(tmp_path):
    (robots := tmp_path / "robots.txt").write_text("User-agent: crawltune\nDisallow: /no\n")
    assert run("check", "robots", robots, "http://site.test/no").stdout.startswith("denied")
    assert run("check", "robots", robots, "http://site.test/no", "--agent", "other").stdout.startswith("allowed")
    first, second = run("check", "url", "HTTP://Site.test:80/a/../b#c", "http://site.test/x.png").stdout.splitlines()
    assert first == "accepted http://site.test/b"
    assert "skips .png files" in second


def test_help_loads_no_heavy_library():
    code = "import json, sys, crawltune.cli.main; print(json.dumps(list(sys.modules)))"
    loaded = set(json.loads(subprocess.check_output([sys.executable, "-c", code])))
    assert not loaded & {"pyarrow", "numpy", "duckdb", "httptools", "sqlalchemy", "airflow", "requests"}
