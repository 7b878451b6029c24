"""However a run goes, the list, the overview, Changes, the exit status and the asset tell the same of it."""

import re
import signal
import subprocess
import threading
import time

import pytest

from crawltune import api
from crawltune.airflow import controller
from crawltune.airflow.assets import event_extra
from crawltune.engines.inline import InlineEngine
from crawltune.model.values import DAY
from dev.web import Response
from tests.airflow_dags.stand_in import StandIn, words
from tests.crawling import COMMAND, heed_interrupts, json_lines, run, wait_until
from tests.released.recorded import RELEASES, unpack
from tests.stories import HOME, QUICK, article, articles

pytestmark = pytest.mark.slow

SETTINGS = {"fetcher.server.delay": 0, "fetcher.retry.delay": 0.02, "fetcher.retry.count": 1}
ALWAYS_DUE = {"settings": SETTINGS | {"db.fetch.interval.default": 0}, "tune": "off"}
DOWN = Response(status=503)


@pytest.fixture
def inputs(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("include")
    (site := tmp_path_factory.mktemp("config") / "site.toml").write_text(f'airflow.input.folders = "{folder}"')
    monkeypatch.setenv("CRAWLTUNE_CONFIG", str(site))
    return folder


@pytest.fixture
def airflow(monkeypatch, tmp_path, inputs, story):
    """Its crawl `crawl` is the story's."""
    story.pages = articles(2)
    return StandIn(monkeypatch, tmp_path)


def crawled(airflow, story, **conf):
    return airflow.run(seeds=[story.web.url()], **ALWAYS_DUE | conf).to_end()


def overview(airflow, crawl="crawl"):
    shown = airflow.get(f"/crawls/{crawl}")
    return words(shown.css_first("h1 .state")), shown


def test_a_renamed_seed_file_fails_the_crawl_until_it_is_back(airflow, story, inputs):
    (seeds := inputs / "seeds.txt").write_text(story.web.url())
    good = airflow.run(seeds="seeds.txt", **ALWAYS_DUE).to_end()
    seeds.rename(inputs / "other.txt")
    bad = airflow.run(seeds="seeds.txt").to_end()
    assert (good.state, bad.failed_task) == ("success", "check_input")
    state, shown = overview(airflow)
    assert (state, airflow.listed()["crawl"][0], json_lines("list", "--json")[0]["state"]) == ("failed",) * 3
    for text in (words(shown.css_first(".bad")), airflow.listed()["crawl"][1]):
        assert "seeds.txt" in text
    assert shown.css_first("#progress a").attrs["href"] == f"/dags/crawl/runs/{bad.run_id}"
    assert shown.css_first(".bad a").attrs["href"] == f"/dags/crawl/runs/{bad.run_id}/tasks/check_input"
    assert "nothing was checked" in words(airflow.get("/crawls/crawl?view=changes").body)
    (inputs / "other.txt").rename(seeds)
    assert bad.to_end().state == "success"  # as when it is cleared
    assert overview(airflow)[0] == "idle"
    assert not list(story.folder.glob("starting/*"))


@pytest.mark.parametrize(
    ("conf", "reason"),
    [
        ({"seeds": ["ftp://ann:hunter2@a.test/"]}, "ftp://"),
        ({"settings": {"sync.url": "postgresql://ann:hunter2@a.test/db"}}, "A form cannot set sync.url"),
        ({"settings": {"http.timeout": "http://ann:hunter2@a.test/?token=hunter2"}}, "http.timeout"),
    ],
)
def test_a_first_run_that_fails_is_shown_without_its_secrets(airflow, story, conf, reason):
    for _ in range(2):
        airflow.run(**conf).to_end()
    state, last = airflow.listed()["crawl"]
    assert (state, reason in last) == ("failed", True)
    for view in ("overview", "failures", "pages", "changes"):
        airflow.get(f"/crawls/crawl?view={view}")
    (record,) = (path for path in story.folder.rglob("*") if path.is_file())
    assert "hunter2" not in record.read_text()
    assert crawled(airflow, story).state == "success"


def test_numbers_are_read_as_they_were_typed_or_refused_in_words(airflow, story):
    typed = crawled(airflow, story, top_n="1,000", depth=" 1 ", max_pages="", delay=".0")
    assert (typed.state, typed.session.options.top_n, story.asked) == ("success", 1000, ["/"])
    for name, text in (("delay", "0,5"), ("top_n", "1.000"), ("depth", "0"), ("rounds", "1,00")):
        assert airflow.run(**{name: text}).to_end().failed_task == "check_input"
        assert re.match(f"{name} must be .* not '{text}'", airflow.listed()["crawl"][1])


def test_a_run_lasts_from_its_first_task_to_its_last_and_may_be_marked_as_failed_at_any(airflow, story):
    going = airflow.run(seeds=[story.web.url()], depth=1, **ALWAYS_DUE)
    for step, said in ((going.check_input, "waits for its turn"), (going.crawl, "has finished 1 round")):
        step()
        state, shown = overview(airflow)
        assert (state, said in words(shown.css_first("#progress"))) == ("running", True)
        assert "Nothing is due" not in words(shown.body)
        airflow.states[going.run_id] = "failed"
        state, last = airflow.listed()["crawl"]
        assert (state, "marked as failed" in last) == ("failed", True)
        airflow.states[going.run_id] = "running"
    assert going.to_end(going.deliver).event["new"] == 1
    assert airflow.listed()["crawl"][0] == "idle"
    assert going.publish.tracking_url == "/crawltune/crawls/crawl?view=changes&run=1"


def test_a_failed_delivery_fails_the_run_on_every_front(airflow, story, tmp_path_factory):
    (in_the_way := tmp_path_factory.mktemp("index") / "file").touch()
    with pytest.raises((api.CrawlError, OSError)):
        api.crawl(story.web.url(), story.folder, index=True, settings=SETTINGS | {"index.path": f"{in_the_way}/index"})
    assert airflow.listed()["crawl"][0] == "failed"
    (late := airflow.run()).to_end()
    assert (late.failed_task, overview(airflow)[0]) == ("index", "failed")
    assert "Its run in Airflow" in words(overview(airflow)[1].body)
    in_the_way.unlink()
    airflow.states[late.run_id] = "running"
    assert (late.to_end(late.deliver).state, overview(airflow)[0]) == ("success", "idle")


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_a_command_that_is_stopped_leaves_an_interrupted_run(airflow, story, sent):
    goes_on = threading.Event()
    story.pages["/p1"] = lambda _: goes_on.wait(60) and article("/p1")
    command = [COMMAND, "crawl", story.web.url(), "--dir", story.folder, *QUICK, "-D", "engine.local.workers=1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=heed_interrupts) as process:
        wait_until(lambda: story.asked)
        assert airflow.listed()["crawl"][0] == "running"
        process.send_signal(sent)
    goes_on.set()
    assert airflow.listed()["crawl"][0] == "interrupted"


def test_a_run_that_checked_nothing_does_not_look_like_one_that_found_nothing(airflow, story):
    del story.pages["/p1"]
    for _ in range(2):
        crawled(airflow, story)
    good, story.pages, story.others = story.pages, {}, DOWN
    assert crawled(airflow, story).failed_task == "publish"
    said = f"Nothing was checked: {HOME} was down (HTTP 503)."
    assert airflow.listed()["crawl"][0] == "failed"
    assert airflow.listed()["crawl"][1].startswith(said)
    assert "-D " not in words(overview(airflow)[1].body)
    story.pages = good
    crawled(airflow, story)
    clean, down = (airflow.get(f"/crawls/crawl?view=changes&run={number}") for number in (2, 3))
    assert ("0 changed" in words(clean.body), "0 changed" in words(down.body)) == (True, False)
    assert words(down.css_first("#found")).startswith(said)
    assert [column.attrs["href"][-1] for column in down.css(".chart a.blind")] == ["3", "3"]
    state, shown = overview(airflow)
    assert (state, [words(cell) for cell in shown.css("#hosts td.name")]) == ("idle", [HOME, ""])
    assert "exhausted" not in words(shown.body)


def test_after_two_runs_in_an_outage_the_next_finds_the_edit(airflow, story):
    crawled(airflow, story)
    good, story.pages, story.others = story.pages, {}, DOWN
    assert [crawled(airflow, story).state for _ in range(2)] == ["failed"] * 2
    story.pages = good | {"/p1": article("/p1", news="An edit")}
    event = crawled(airflow, story).event
    assert (event["changed"], event["checked"], "outages" in event) == (1, 3, False)


@pytest.mark.parametrize("first", ["/", "/robots.txt"])
def test_a_503_with_retry_after_is_an_outage_and_later_runs_are_skipped(airflow, story, first):
    crawled(airflow, story)
    before = story.live()
    story.pages = {first: Response(status=503, headers={"Retry-After": "3600"})}
    story.others = story.pages[first]
    if first == "/robots.txt":  # its copy is good for a day
        story.repeat(day=2, expect=1)
    else:
        assert "is in an outage (HTTP 503); its pages are kept" in crawled(airflow, story).reason
    text = words(overview(airflow)[1].body)
    assert "It is down, and asked not to be called until" in text
    assert "fetcher.server.delay" not in text
    story.web.clear()
    skipped = crawled(airflow, story)
    assert (story.web.log, [each["host"] for each in skipped.event["skipped"]]) == ([], [HOME])
    state, last = airflow.listed()["crawl"]
    assert (state, "asked not to be called" in last) == ("skipped", True)
    assert f"Skipped: {HOME} asked" in story.repeat()
    assert story.live() == before


def test_no_limit_changes_what_an_outage_is_told_as(airflow, story):
    told = []
    limits = ({"depth": 5}, {"depth": 2}, {"depth": 1}, {"rounds": 1})
    for number in range(len(limits)):
        api.crawl(story.web.url(), story.folder.with_name(f"c{number}"), **ALWAYS_DUE)
    story.pages, story.others = {}, DOWN
    for number, limit in enumerate(limits):
        ended = airflow.run(crawl_id=f"c{number}", **limit).to_end()
        extra = event_extra(ended.session.files, ended.session.log.read())
        told.append((ended.failed_task, ended.reason, [(day["host"], day["reason"]) for day in extra["outages"]]))
    reason = f"Every request of this run failed. {HOME} is in an outage (HTTP 503); its pages are kept."
    assert told == [("publish", reason, [(HOME, "HTTP 503")])] * len(limits)


def define(inputs, name, url):
    settings = "".join(f"{key} = {value}\n" for key, value in SETTINGS.items())
    (path := inputs / f"{name}.toml").write_text(
        f'seeds = ["{url}"]\nschedule = "@daily"\ntune = "off"\n[settings]\n{settings}'
    )
    return path


def test_a_daily_schedule_looks_each_day_and_keeps_the_pages_for_seven(airflow, story, inputs):
    definition, today = define(inputs, "crawl", story.web.url()), time.time() // 1
    airflow.readable.add("recrawl_crawl")

    def on(day):
        story.web.clear()
        ended = airflow.run("recrawl_crawl", definition, (today + (day - 1) * DAY, today + day * DAY)).to_end()
        assert story.asked
        return ended

    on(0)
    good, before, story.pages, story.others = story.pages, story.live(), {}, Response(status=403)
    for day in range(1, 8):
        assert (on(day).failed_task, story.live()) == ("publish", before)
        assert airflow.listed()["crawl"][1].startswith("Nothing was checked")
    on(8)
    assert story.live() == {}
    assert "3 gone" in words(airflow.get("/crawls/crawl?view=changes").css_first("#found"))
    story.pages = good
    assert (on(9).state, airflow.listed()["crawl"][0]) == ("success", "idle")
    assert len(airflow.get("/crawls/crawl?view=changes").css(".chart a.blind")) == 2 * 7


def test_a_login_sees_nothing_of_the_crawls_of_other_dags(airflow, story, inputs):
    airflow.run("recrawl_wages", define(inputs, "wages", story.web.url())).to_end()
    airflow.run("their_form", crawl_id="theirs", seeds=[story.web.url()], **ALWAYS_DUE).to_end()
    airflow.run("their_form", crawl_id="unborn", seeds="payroll.txt").to_end()
    crawled(airflow, story, depth=1)
    for name in ("wages", "theirs"):  # a run of one's own that fails opens no other's crawl
        airflow.run(crawl_id=name, seeds="none.txt").to_end()
    assert list(airflow.listed()) == ["crawl"]
    for name in ("wages", "theirs", "unborn"):
        for view in ("overview", "failures", "pages", "changes", "stamp", "search&q=a", f"page&url={story.web.url()}"):
            refusal = airflow.get(f"/crawls/{name}?view={view}", 403)
            assert words(refusal.body) == "All crawlsYou may not read the DAG that runs this crawl."
    airflow.readable = {"recrawl_wages", "their_form"}
    assert sorted(airflow.listed()) == ["theirs", "unborn", "wages"]


@pytest.mark.services
def test_the_dashboard_on_s3(airflow, story, s3_folder, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CRAWLTUNE_ROOT", s3_folder)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setattr("tests.airflow_dags.stand_in.shared_engine", lambda: InlineEngine(1))  # workers have no keys
    assert airflow.run().to_end().failed_task == "check_input"
    assert airflow.listed()["crawl"][0] == "failed"
    crawled(airflow, story)
    story.pages = {"/": story.pages["/"], "/p1": article("/p1", news="An edit")}
    assert crawled(airflow, story).event["changed"] == 1
    assert airflow.listed()["crawl"][0] == overview(airflow)[0] == "idle"
    for view, text in (("changes", "An edit"), ("failures", "HTTP 404"), ("pages", "3 URLs")):
        assert text in words(airflow.get(f"/crawls/crawl?view={view}").body)
    assert "An edit" in words(airflow.get(f"/crawls/crawl?view=page&url={story.web.url('/p1')}").css_first(".content"))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("left", "state"), [("finished", "idle"), ("killed", "interrupted"), ("parsed", "interrupted")]
)
def test_the_crawls_of_earlier_releases_show_how_they_were_left(airflow, monkeypatch, tmp_path, release, left, state):
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(unpack(release, left, tmp_path).parent))
    assert airflow.listed()["crawl"][0] == overview(airflow)[0] == state
    for view in ("failures", "pages", "changes", "changes&run=1"):
        assert "Nothing was checked:" not in words(airflow.get(f"/crawls/crawl?view={view}").body)
    assert "intact" in run("verify", "-crawlId", "crawl").stdout


def test_clearing_only_the_index_of_a_green_run_leaves_the_crawl_free(airflow, story):
    done = crawled(airflow, story, index=True)
    done.to_end(lambda: done._do(controller.Index(task_id="index")))
    assert [(row["state"], row["writer"]) for row in json_lines("list", "--json")] == [("idle", None)]
    later = crawled(airflow, story)
    assert (later.state, done.to_end(done.deliver).state, overview(airflow)[0]) == ("success", "failed", "idle")


def test_the_changes_of_a_run_that_missed_its_event_come_with_the_next(airflow, story):
    first = airflow.run(seeds=[story.web.url()], **ALWAYS_DUE)
    first.to_end(first.check_input, first.crawl)
    airflow.states[first.run_id] = "failed"
    first.session.release()
    event = crawled(airflow, story).event
    assert (event["run"], event["new"], event["includes_runs"]) == (2, 3, [1])
    assert "failed" in words(overview(airflow)[1].css_first("table"))
    assert "includes_runs" not in crawled(airflow, story).event
