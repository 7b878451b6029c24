"""Kerberized HDFS, YARN and JobHistory. Needs the extra `kerberos`, and MIT's KDC."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from crawltune.storage.fs import grants, open_files
from dev.web import page, serve
from dev.web.sites import wide_sites
from tests.crawling import NO_DELAY, comparable, json_lines, launch
from tests.trials.clusters import ON_HADOOP, TRIAL, cluster, crawl_through, new_folder, seed_file, task_environments

pytestmark = TRIAL


@pytest.fixture(scope="module")
def realm():
    with cluster(secure=True):
        yield


@pytest.fixture
def location(realm, monkeypatch):
    """For the principal `crawler`, who has no account on this machine, and so can run no reducer here."""
    keytab = Path(os.environ["KRB5_CLIENT_KTNAME"]).with_name("crawler.keytab")
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(keytab))
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{keytab.with_suffix('.tickets')}")
    return re.sub(r"/user/[^/]+", "/user/crawler", new_folder())


@pytest.fixture
def kinit(location, tmp_path, monkeypatch):
    """Leaves the environment with no keytab and no ticket. The function gets one."""
    keytab = os.environ["KRB5_CLIENT_KTNAME"]
    monkeypatch.delenv("KRB5_CLIENT_KTNAME")
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
    return lambda *options: subprocess.run(["kinit", *options, "-k", "-t", keytab, "crawler"], check=True)


def slow_crawl(location, pages):
    links = [f"/{number}" for number in range(1, pages)]
    with serve({"127.0.0.1": lambda request: page("Any", *links)}) as web:
        launch("crawl", web.url(), "--dir", location, "--depth=2", "-Dfetcher.server.delay=1")


@pytest.mark.timeout(2400)
def test_a_whole_crawl_on_yarn_equals_the_local_one(realm, folder, monkeypatch):
    """Its first site has credentials, as an Airflow connection gives them."""
    sites, location = wide_sites(3, 12), new_folder()
    with serve(sites) as web:
        seeds = [web.url(host=host) for host in sites]
        expected = comparable(folder.crawl(*seeds, depth=2).values())
        web.clear()
        monkeypatch.setenv(grants.VARIABLE, "")
        grants.grant({grants.SITES: grants.Grant(sites={seeds[0]: {"headers": {"X-Key": "sesame"}}})})
        options = ("--depth=2", "--tune=off", "-Dmapreduce.job.reduces=2", *NO_DELAY)
        launch("crawl", seed_file(folder, seeds), "--dir", location, *ON_HADOOP, *options)
    assert comparable(json_lines("export", "--dir", location)) == expected
    assert {hit.host for hit in web.log if hit.headers.get("x-key") == "sesame"} == {next(iter(sites))}
    jobs = {each["job"]: each["details"] for each in json_lines("profiles", "--dir", location, "--json")}
    assert all(jobs[name]["application_id"] for name in ("InjectA", "Fetch", "Parse"))
    assert all(jobs[name]["counters"]["REDUCE_SHUFFLE_BYTES"] for name in ("GenerateB", "UpdateDB", "LinkDBA"))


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
