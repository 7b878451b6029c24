"""Retries, snoozes, budgets and limits, and how `frontier` explains them."""

import json
import subprocess
import time

import pytest

from crawltune.config import Settings
from crawltune.report.diagnosis import diagnose
from crawltune.report.frontier import read_frontier
from dev.web import Response, page, serve
from tests.crawling import COMMAND, run, wait_until

pytestmark = pytest.mark.slow

HOME, OTHER = "127.0.0.1", "127.20.0.2"


def frontier(folder):
    found = diagnose(read_frontier(folder.snapshot, Settings(), time.time()), False)
    return found, {row["host"]: row for row in found["hosts"]}


def leaves(count, answer=None):
    return {"/": page("Home", *(f"/{n}" for n in range(count)))} | {
        f"/{n}": answer or page(str(n)) for n in range(count)
    }


def test_a_retry_uses_a_round_that_is_open_anyway_and_goes_behind_the_other_urls(folder):
    site = leaves(6) | {"/0": lambda request: Response(fault="drop") if request.count == 1 else page("Back")}
    with serve({HOME: site, OTHER: {"/": page("Other", "/slow"), "/slow": Response(wait=1)}}) as web:
        pages = folder.crawl(web.url(), web.url("/", OTHER), depth=2, settings={"mapreduce.job.maps": 1})
    assert (pages["/0"]["title"], pages["/0"]["error"], pages["/0"]["score"]) == ("Back", None, 1 / 6)
    assert (web.paths(HOME)[-1], len(web.paths(HOME))) == ("/0", 8)


def test_a_retry_does_not_hold_a_round_open(folder):
    with serve({HOME: leaves(2) | {"/0": Response(fault="drop")}}) as web:
        folder.crawl(web.url(), depth=2, settings={"fetcher.retry.delay": 600})
    assert web.paths().count("/0") == 1
    found, hosts = frontier(folder)
    assert (hosts[HOME]["state"], hosts[HOME]["queued"], hosts[HOME]["failure_kinds"]) == ("snoozed", 1, {"reset": 1})
    assert "try again in 10 min" in found["limit"]
    assert "fetcher.retry.delay" in found["advice"]


def test_a_failing_host_is_snoozed_and_its_untried_urls_are_charged_nothing(folder):
    with serve({HOME: (site := leaves(40, Response(fault="drop")))}) as web:
        folder.crawl(web.url())
        assert len(web.paths()) == 1 + 4 * 5
        assert sum(row["fetch_time"] is None and not row["tries"] for row in folder.table("webpage")) == 20
        assert "keeps failing" in frontier(folder)[0]["limit"]
        site.update(leaves(40))
        assert {each["status"] for each in folder.crawl(web.url()).values()} == {"fetched"}


def test_a_long_retry_after_ends_the_round_and_outlasts_the_run(folder):
    with serve({HOME: leaves(3, Response(status=429, headers={"Retry-After": "3600"}))}) as web:
        folder.crawl(web.url())
        folder.crawl(web.url())
    assert len(web.paths()) == 2
    found, hosts = frontier(folder)
    assert (hosts[HOME]["state"], hosts[HOME]["queued"], hosts[HOME]["last_error"]) == ("snoozed", 3, "HTTP 429")
    assert "Retry-After" in found["limit"]


def test_a_struggling_host_gets_more_rest(folder):
    with serve({HOME: leaves(3, Response(status=503))}) as web:
        folder.crawl(web.url(), settings={"fetcher.retry.count": 0})
    assert web.gaps(HOME)[-2] >= 0.1
    assert web.gaps(HOME)[-1] >= 0.2


def test_a_budget_retires_a_host_but_not_its_revisits(folder):
    with serve({HOME: leaves(9)}) as web:
        for days in (0, 0, 45):
            folder.crawl(web.url(), add_days=days, settings={"fetcher.host.budget": 4})
        assert (len(set(web.paths())), len(web.paths())) == (4, 8)
        found, hosts = frontier(folder)
        assert (hosts[HOME]["state"], hosts[HOME]["left_out"]) == ("retired", 6)
        assert "fetcher.host.budget" in found["also"][0]["advice"]
        assert {each["status"] for each in folder.crawl(web.url()).values()} == {"fetched", "notmodified"}
    assert frontier(folder)[1][HOME]["state"] == "exhausted"


def test_a_round_ends_at_its_time_limit_and_loses_nothing(folder):
    with serve({HOME: leaves(3, Response(wait=0.1))}) as web:
        pages = folder.crawl(web.url(), settings={"fetcher.timelimit.mins": 0.001})
    assert sorted(web.paths()) == sorted(pages)
    assert folder.manifest.last_round == 4


def test_an_endless_site_ends_at_the_limit_on_hops(folder):
    with serve({HOME: lambda request: page("Month", f"/{len(request.path) * 'x'}")}) as web:
        folder.crawl(web.url(), settings={"db.max.hops": 3})
    assert len(web.paths()) == 4
    assert "db.max.hops" in frontier(folder)[0]["also"][0]["advice"]


def test_hosts_at_one_address_can_share_a_queue(folder):
    with serve({HOME: leaves(2)}) as web:
        seeds = web.url(), web.url("/", "localhost")
        folder.crawl(*seeds, settings={"fetcher.queue.mode": "byIP", "fetcher.server.delay": 0.2})
    assert len(web.paths()) == 6
    assert min(web.gaps(HOME)) >= 0.2


def test_frontier_follows_a_running_fetch(tmp_path):
    def host_row():
        found = json.loads(run("frontier", "--dir", tmp_path, "--json").stdout)
        return found["hosts"][0]["successes"] > 2 and found

    site = leaves(200) | {"/robots.txt": Response("User-agent: *\nCrawl-delay: 0.5")}
    with serve({HOME: site}) as web:
        command = [COMMAND, "crawl", web.url(), "--dir", tmp_path, "-D", "fetcher.server.delay=0"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as crawl:
            try:
                wait_until(web.paths)
                found, text = wait_until(host_row), run("frontier", "--dir", tmp_path).stdout
            finally:
                crawl.terminate()
    assert found["running"]
    assert found["hosts"][0]["queued"] + found["hosts"][0]["successes"] == 201
    assert 50 < found["seconds_left"] < 150
    assert "its robots.txt asks for 0.5 s" in text
    assert "should be done in about" in text


def test_urls_that_a_tightened_filter_rejects_are_not_called_ready(folder, tmp_path):
    (rules := tmp_path / "rules.txt").write_text("-/[01]$\n+.")
    with serve({HOME: leaves(3)}) as web:
        folder.crawl(web.url(), rounds=1)
        given = json.loads(
            run("frontier", "--dir", folder.location, "--json", f"-Durlfilter.regex.file={rules}").stdout
        )
        assert (given["hosts"][0]["queued"], frontier(folder)[1][HOME]["queued"]) == (1, 3)
        folder.crawl(web.url(), settings={"urlfilter.regex.file": str(rules)})
    found, hosts = frontier(folder)
    assert (hosts[HOME]["state"], hosts[HOME]["queued"], hosts[HOME]["left_out"]) == ("retired", 0, 2)
    assert "2 URLs that today's URL rules reject" in found["also"][0]["text"]
