"""Clusters of other shapes than the tests' own, and a crawl to try on them."""

import json
import os
import shlex
import signal
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from dev.web import serve
from dev.web.sites import wide_sites
from tests.crawling import COMMAND, NO_DELAY, comparable, json_lines, launch, wait_until
from tests.hadoop_cluster import ROOT, STATE

TRIAL = [pytest.mark.services, pytest.mark.trial, pytest.mark.timeout(900)]
ON_HADOOP = ("--engine", "hadoop")


def make(target, **variables):
    command = ["make", target, *(f"{name.upper()}={int(value)}" for name, value in variables.items())]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def cluster(**shape):
    """Its variables are in the environment. The ports are fixed, so a cluster that is up makes way for the while."""
    namenode, started = STATE / "pids/namenode.pid", STATE / "started-by-tests"
    is_the_tests_own = started.exists() and namenode.exists() and started.read_text() == namenode.read_text()
    recorded = STATE / "shape.json"
    before = json.loads(recorded.read_text()) if recorded.exists() else {}
    was_up = "Hadoop is down" in make("hadoop-down")
    try:
        make("hadoop-up", **shape)
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("HADOOP_USER_NAME", raising=False)
            for word in shlex.split((STATE / "env").read_text()):
                if word != "export":
                    patch.setenv(*word.split("=", 1))
            yield
    finally:
        make("hadoop-down")
        if was_up:
            make("hadoop-up", **before)
            if is_the_tests_own:
                started.write_text(namenode.read_text())


def new_folder(variable="CRAWLTUNE_HDFS"):
    return f"{os.environ[variable]}/trial-{uuid.uuid4().hex[:12]}"


def kill(daemon):
    os.kill(int((STATE / f"pids/{daemon}.pid").read_text()), signal.SIGKILL)


def task_environments(location):
    """Those of the Python processes of this crawl's tasks."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().split(b"\0")
            if b"crawltune.engines.hadoop.task" in words and location.rpartition("/")[2].encode() in b" ".join(words):
                pairs = path.with_name("environ").read_text().split("\0")
                found.append(dict(pair.split("=", 1) for pair in pairs if pair))
        except OSError:
            continue
    return found


def seed_file(local, urls):
    path = Path(local.location).with_name("seeds.txt")
    path.write_text("\n".join(urls))
    return path


def crawl_through(mishap, location, local, *options, pages=60, delay=0.5):
    """Crawls with `mishap` in the midst of the second fetch, and compares the result with that in `local`.

    `options` are for that fetch and its parse. Returns the fetch's profile.
    """
    sites = wide_sites(4, pages)
    where = ("--dir", location)
    with serve(sites) as web:
        seeds = [web.url(host=host) for host in sites]
        expected = comparable(local.crawl(*seeds, depth=2).values())
        wanted = {(hit.host, hit.path) for hit in web.log if hit.path != "/robots.txt"}
        # In processes of their own, as the tests' shared workers may lack this cluster's variables.
        launch("inject", seed_file(local, seeds), *where)
        for stage in ("generate", "fetch", "parse", "updatedb", "generate"):
            launch(stage, *where, *NO_DELAY, "-Dmapreduce.job.maps=2")
        web.clear()
        with subprocess.Popen([COMMAND, "fetch", *where, f"-Dfetcher.server.delay={delay}", *options]) as fetch:
            # Late enough for the journals to hold a part of their lists.
            wait_until(
                lambda: min(len(web.paths(host)) for host in sites) >= 8 / delay or fetch.poll() is not None, 400
            )
            assert fetch.poll() is None
            mishap()
        assert fetch.returncode == 0
    launch("parse", *where, *options)
    launch("updatedb", *where, "--engine", "local")  # or the crawl would keep the engine of its fetch
    assert comparable(json_lines("export", *where)) == expected
    asked = [(host, path) for host in sites for path in web.paths(host)]
    assert set(asked) == {(host, path) for host, path in wanted if path != "/"}
    gap = min(gap for host in sites for gap in web.gaps(host))
    print(
        f"{len(expected)} URLs, {len(asked)} requests, {len(asked) - len(set(asked))} repeated, least gap {gap:.3f} s"
    )
    assert gap >= delay
    fetches = [each for each in json_lines("profiles", *where, "--json") if each["job"] == "Fetch"]
    return max(fetches, key=lambda each: each["round"])
