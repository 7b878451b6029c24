"""Kerberized HDFS, YARN and JobHistory. Needs the extra `kerberos`, and MIT's KDC.

Only jobs without reducers run on YARN, as a secure shuffle needs Hadoop's native library.
"""

import os
import subprocess
import time

import pytest

from crawltune.storage.fs import open_files
from dev.web import page, serve
from tests.crawling import json_lines, launch
from tests.trials.clusters import ON_HADOOP, TRIAL, cluster, crawl_through, new_folder, task_environments

pytestmark = TRIAL


@pytest.fixture(scope="module")
def realm():
    with cluster(secure=True):
        yield


@pytest.fixture
def location(realm):
    return new_folder()


@pytest.fixture
def kinit(realm, tmp_path, monkeypatch):
    """Leaves the environment with no keytab and no ticket. The function gets one."""
    keytab = os.environ["KRB5_CLIENT_KTNAME"]
    monkeypatch.delenv("KRB5_CLIENT_KTNAME")
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
    return lambda *options: subprocess.run(["kinit", *options, "-k", "-t", keytab, "crawler"], check=True)


def slow_crawl(location, pages):
    links = [f"/{number}" for number in range(1, pages)]
    with serve({"127.0.0.1": lambda request: page("Any", *links)}) as web:
        launch("crawl", web.url(), "--dir", location, "--depth=2", "-Dfetcher.server.delay=1")


def test_a_crawl_from_a_keytab_whose_tasks_have_only_tokens(location, folder):
    def look_at_a_task():
        task = task_environments(location)[0]
        assert not os.path.exists(task["KRB5CCNAME"].removeprefix("FILE:"))
        assert not os.path.exists(task["KRB5_CLIENT_KTNAME"])

    fetch = crawl_through(look_at_a_task, location, folder, *ON_HADOOP, pages=24)
    assert fetch["details"]["counters"]["TOTAL_LAUNCHED_MAPS"] > 0  # which JobHistory told
    assert open_files(location).client.status("")["owner"] == "crawler"


def test_a_missing_and_an_expired_ticket_are_named_promptly(location, kinit):
    kinit()
    slow_crawl(location, 1)
    subprocess.run(["kdestroy"], check=True)

    def refusal(*options):
        start = time.monotonic()
        said = launch("generate", "--dir", location, *options, expect=1).stderr
        print(f"After {time.monotonic() - start:.1f} s: {said}")
        assert time.monotonic() - start < 10
        assert "Run kinit, or set KRB5_CLIENT_KTNAME" in said
        return said

    assert "no valid ticket" in refusal()
    assert "no valid ticket" in refusal(*ON_HADOOP)
    kinit("-l", "2s")
    time.sleep(3)
    assert "expired" in refusal()
    kinit()
    assert len(json_lines("export", "--dir", location)) == 1


@pytest.mark.parametrize("source", ["cache", "keytab"])
def test_a_crawl_outlasts_its_ticket(location, request, tmp_path, monkeypatch, source):
    if source == "cache":
        request.getfixturevalue("kinit")("-l", "12s", "-r", "1h")
    else:
        (tmp_path / "short.conf").write_text("[libdefaults]\nticket_lifetime = 12s\n")
        monkeypatch.setenv("KRB5_CONFIG", f"{tmp_path}/short.conf:{os.environ['KRB5_CONFIG']}")
        monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
    slow_crawl(location, 25)
    assert subprocess.run(["klist", "-s"]).returncode == 0
    time.sleep(13)
    assert subprocess.run(["klist", "-s"]).returncode != 0  # so it was the crawl that kept it valid


def test_a_folder_of_another_user_names_the_principal(location):
    said = launch(
        "inject", "http://127.0.0.1:1/", "--dir", location.replace("/user/crawler", "/closed"), expect=1
    ).stderr
    assert "Permission denied: user=crawler" in said
    assert "another principal" in said
