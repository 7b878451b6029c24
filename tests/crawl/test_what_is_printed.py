"""Hints, progress and crawled text on the way to a terminal."""

import json
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest

from crawltune import api
from crawltune.stages import inject
from dev.web import Response, page, serve
from tests.crawling import run

HOME = "127.0.0.1"


def test_the_hinted_next_stage_goes_by_the_same_options(tmp_path):
    (config := tmp_path / "my settings.toml").write_text("fetcher.server.delay = 0")
    options = ["--dir", str(tmp_path / "c"), "--config", str(config), "-D", "http.agent.name=our bot", "--tune", "off"]
    with serve({HOME: {"/": page("Home")}}) as web:
        said = run("inject", web.url(), *options).stderr
        for stage in ("generate", "fetch"):
            words = shlex.split(said.rpartition("Next: crawltune ")[2])
            assert words == [stage, *options[:2]]
            said = run(*words).stderr
    assert web.log[0].headers["user-agent"].startswith("our bot")
    assert "sesame" not in run("parse", *options, "-D", "http.proxy.password=sesame").stderr


def test_crawled_text_cannot_steer_a_terminal(folder):
    steering = "\x1b[2J\x9b\x7f\u202e"
    with serve({HOME: {"/": Response(f'<title>T{steering}</title><a href="/a">A{steering}</a>')}}) as web:
        folder.crawl(web.url())
    for command in (("show", web.url()), ("links",), ("links", "--format", "csv"), ("export", "--format", "csv")):
        assert not set(run(*command, "--dir", folder.location).stdout) & set(steering.replace("[2J", ""))
    assert "\u202e" in json.loads(run("show", web.url(), "--dir", folder.location).stdout)["title"]


def test_a_large_inject_tells_how_far_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(inject, "LINES_PER_SPLIT", 10)
    (tmp_path / "seeds").write_text("".join(f"http://{HOME}/{n}\n" for n in range(150)))
    said = run("inject", tmp_path / "seeds", "--dir", tmp_path / "c").stderr
    assert all(line in said for line in ("20 lines read", "120 lines read", "150 seeds checked"))


@pytest.mark.parametrize("zone", ["EAST-9", "WEST+9"])
def test_a_time_without_a_zone_is_utc_everywhere(folder, monkeypatch, zone):
    with serve({HOME: {"/": page("Home")}}) as web:
        folder.crawl(web.url())
    now = datetime.now(UTC).replace(tzinfo=None)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = [
            len(api.read(folder.location).pages(changed_since=now + timedelta(hours=n)).read_all()) for n in (-1, 1)
        ]
    time.tzset()
    assert found == [1, 0]


def test_nutchs_negative_limits_are_taken(folder):
    long = "/" + "x" * 5000
    with serve({HOME: {"/": page("Home", long), long: page("Long")}}) as web:
        pages = folder.crawl(web.url(), settings={"db.max.outlink.length": -1, "http.redirect.max": -1})
    assert pages[long]["title"] == "Long"
