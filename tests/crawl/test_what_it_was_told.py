"""Every command starts from the crawl's stored config, and what was edited takes effect."""

import json
import shutil

import pytest

from crawltune import api
from tests.stories import OTHER, QUICK, article, articles

pytestmark = pytest.mark.slow


def agents(story):
    return {hit.headers["user-agent"].partition("/")[0].split()[0] for hit in story.web.log}


def test_seeds_given_again_keep_all_else(story):
    story.pages = articles(3)
    story.start("--exclude", "/p1", "--index", "-D", "http.agent.name=ourbot", "-D", "fields.name=title")
    story.pages["/p2"] = article("/p2", news="narwhal")
    story.start("--refetch")
    assert (sorted(story.asked), agents(story)) == (["/", "/p0", "/p2"], {"ourbot"})
    assert story.rows("export")["/p2"]["fields"] == {"name": "/p2"}
    assert set(story.rows("search", "narwhal", "--json")) == {"/p2"}


def test_unset_returns_settings_and_options_to_their_defaults(story):
    story.pages = articles(2) | {"/p0": article("/p0", "/far"), "/far": article("/far")}
    story.start("--exclude", "/p1", "--depth", 2, "-D", "http.agent.name=ourbot")
    story.repeat("--unset", "exclude", "--unset=--depth", "--unset", "http.agent.name")
    assert (sorted(story.asked), agents(story)) == (["/far", "/p1"], {"crawltune"})
    assert "Did you mean depth" in story.repeat("--unset", "dept", expect=2)
    assert "both given and unset" in story.repeat("--unset", "depth", "--depth", 3, expect=2)


def test_single_stages_go_by_it_and_add_to_it(story):
    story.pages = articles(2)
    story.run("inject", story.web.url(), *QUICK, "-D", "http.agent.name=ourbot", "-D", "urlfilter.exclude=/p1")
    for stage in ("generate", "fetch", ("parse", "-D", "fields.name=title"), "updatedb"):
        story.run(*([stage] if isinstance(stage, str) else stage))
    story.run("crawl")
    assert (story.asked, agents(story)) == (["/", "/p0"], {"ourbot"})
    assert story.rows("export")["/p0"]["fields"] == {"name": "/p0"}


def test_the_api_keeps_it_and_can_name_a_default(story):
    story.pages = articles(2)
    story.start("--exclude", "/p1", "--index")
    recipe = json.loads((path := story.folder / "recipe/recipe.json").read_text())
    recipe["options"]["engine"] = "hadoop"
    path.write_text(json.dumps(recipe))
    api.crawl(None, story.folder, engine="local", index=False)
    api.crawl([story.web.url()], story.folder, add_days=31)
    assert "/p1" not in story.asked
    assert "# Options: --top-n 50000 --engine local --tune off" in story.run("settings").stdout


def test_a_reader_goes_by_it(story, tmp_path):
    story.pages = articles(1)
    story.start("--index", "-D", f"index.path={tmp_path / 'index'}")
    assert story.found() == {"/", "/p0"}


def test_a_copy_needs_trust_only_for_what_the_command_uses(story, tmp_path):
    story.pages = articles(1)
    story.start("-D", f"http.private.hosts.allowed={OTHER}")
    story.folder = shutil.copytree(story.folder, tmp_path / "copy")
    story.run("prune")
    assert "--trust" in story.start(expect=2)
    assert OTHER in story.run("settings").stdout


def test_a_secret_proxy_is_not_passed_by(story):
    story.pages = articles(1)
    story.start("-D", "index.proxy=http://me:sesame@127.0.0.1:1")
    assert "index.proxy is secret" in story.run("index", expect=2).stderr


@pytest.mark.parametrize(
    ("setting", "day"), [("db.fetch.interval.default=3600", 0.1), ("db.fetch.interval.max=86400", 32.1)]
)
def test_an_edited_interval_holds_for_stored_pages(story, setting, day):
    story.pages = articles(1)
    story.start()
    if day > 1:
        story.repeat(day=31)  # the interval grows to 42 days
    story.repeat("-D", setting, day=day)
    assert sorted(story.asked) == ["/", "/p0"]


def test_an_edited_rule_file_and_extractor_take_effect(story, tmp_path):
    story.pages = articles(2)
    (rules := tmp_path / "rules.txt").write_text("-/p0\n+.")
    (code := tmp_path / "own.py").write_text("def extract(soup): return {'edition': 1}")
    story.start("-D", f"urlfilter.regex.file={rules}", "-D", f"parser.extractor={code}:extract")
    code.write_text("def extract(soup): return {'edition': 2}")
    story.repeat()
    assert story.rows("export")["/"]["fields"] == {"edition": 2}
    rules.write_text("-/p1\n+.")
    story.repeat()
    assert story.live().keys() == {"/", "/p0"}


def test_a_seeds_edited_fields_hold_from_then_on(story, tmp_path):
    story.pages = articles(1)
    (seeds := tmp_path / "seeds.txt").write_text(f"{story.web.url()}\tteam=red\tdesk=1")
    story.repeat(seeds, *QUICK)
    seeds.write_text(f"{story.web.url()}\tteam=blue\tnutch.fetchInterval=60")
    story.run("inject", seeds)
    story.repeat(day=0.01)
    assert story.asked == ["/"]
    assert story.rows("export")["/"]["metadata"] == {"team": "blue"}


def test_what_the_rules_exclude_leaves_and_returns(story):
    story.pages = articles(2) | {"/": article("/", "/p0", "/p1", "/p1/print")}
    story.pages["/p1/print"] = story.pages["/p1"]
    story.start("--index")
    story.repeat("--exclude", "/p1")
    assert story.rows("export").keys() == story.found() == {"/", "/p0", "/p1/print"}
    assert story.changes() == {"/p1": "gone"}
    assert story.rows("export", "--changed-since", "2020-01-01")["/p1"]["change"] == "gone"
    story.repeat("--unset", "exclude")
    assert (story.asked, story.changes(), story.found()) == ([], {"/p1": "new"}, {"/", "/p0", "/p1"})


def test_a_narrower_scope_takes_other_hosts_out_until_a_seed_names_them(story):
    away = story.web.url("/p0", OTHER)
    story.pages = articles(1) | {"/": article("/", away), "/start": article("/start")}
    story.start("--scope", "anywhere", "-D", f"http.private.hosts.allowed={OTHER}")
    story.repeat("--scope", "hosts", "--refetch")
    assert (story.asked, story.live().keys()) == (["/"], {"/"})
    story.repeat(story.web.url("/start", OTHER))
    assert away in story.live()


def test_an_export_without_status_holds_only_live_pages(story):
    story.pages = articles(2) | {"/": article("/", "/p0", "/p1", "/dead")}
    story.start()
    del story.pages["/p1"]
    story.repeat("--refetch")
    assert story.rows("export", "--fields", "url,title").keys() == {"/", "/p0"}
    assert api.read(story.folder).pages(fields=["url"]).read_all().num_rows == 2
    assert story.rows("export", "--fields", "url,status").keys() == {"/", "/p0", "/p1", "/dead"}


def test_a_question_mark_in_a_glob_starts_the_query(story):
    story.pages = {"/": article("/", "/a", "/a?sort=up"), "/a": article("/a")}
    story.start("--exclude", "*?*")
    assert story.asked == ["/", "/a"]
