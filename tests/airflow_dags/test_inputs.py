"""Forms and crawl definitions, without a running Airflow."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from crawltune.airflow import StageOperator, check_definitions, recrawl_dags
from crawltune.airflow.definitions import read_definition
from crawltune.airflow.params import defaults, of_run
from crawltune.airflow.session import Session
from crawltune.config.stored import write_stored
from crawltune.errors import BadInputError, CrawlError

TASK = SimpleNamespace(dag_id="crawl", run_id="run")
VALID = 'seeds = ["http://a.test/"]\nschedule = "@daily"\n'


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    (folder := tmp_path / "inputs").mkdir()
    (folder / "seeds.txt").write_text("http://a.test/")
    (folder / "link").symlink_to(tmp_path)
    monkeypatch.setenv("CRAWLTUNE_INPUT_FOLDERS", f"{folder},hdfs:///seeds")
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(tmp_path / "crawls"))
    return folder


def test_seeds_may_be_pasted_or_named(inputs):
    def seeds(from_form):
        return Session(TASK, {"seeds": from_form}).seeds

    assert seeds(["", " seeds.txt "]) == seeds(str(inputs / "seeds.txt")) == str(inputs / "seeds.txt")
    assert seeds("hdfs:///seeds/a.txt") == "hdfs:///seeds/a.txt"
    assert seeds("example.org") == ["example.org"]


@pytest.mark.parametrize(
    ("from_form", "reason"),
    [
        ({"crawl_id": "../up"}, "cannot be a crawl id"),
        *(({"seeds": path}, "lies outside") for path in ("../x.txt", "/x.txt", "file:///x.txt", "hdfs:///seeds/../x")),
        ({"definition": "/x.toml"}, "lies outside"),
        ({"settings": {"urlfilter.regex.file": "../rules.txt"}}, "lies outside"),
        ({"settings": {"storage": {"root": "/"}}}, "cannot set storage.root"),
        ({"settings": {"http.requests.session": "a:b"}}, "cannot set"),
        ({"settings": {"http.auth.file": "a"}}, "cannot set"),
        ({"unset": ["http.proxy.host"]}, "cannot unset"),
        ({"settings": {"mapreduce.map.java.opts": "-Xmx1g; true"}}, "one word"),
    ],
)
def test_a_form_cannot_lead_outside(from_form, reason):
    with pytest.raises(BadInputError, match=reason):
        _ = (session := Session(TASK, from_form)).files, session.seeds


def test_a_symbolic_link_does_not_lead_outside(inputs, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_INPUT_FOLDERS", str(inputs))
    with pytest.raises(BadInputError, match="lies outside"):
        _ = Session(TASK, {"seeds": "link/other.txt"}).seeds


def test_the_forms_fields_become_settings_and_a_dags_author_has_the_last_word():
    from_form = {"scope": "anywhere", "delay": 3, "settings": {"http.timeout": 5}}
    given = Session(TASK, from_form, {"settings": {"http.timeout": 7}}).settings.given
    assert given == {"urlfilter.scope": "anywhere", "fetcher.server.delay": 3, "http.timeout": 7}
    with pytest.raises(ValueError, match="but not seed"):
        StageOperator(task_id="inject", stage="inject", crawl={"seed": []})


def test_the_scope_comes_from_a_form_or_a_definition(inputs, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_INPUT_FOLDERS", str(inputs))
    asked = {"scope": "path", "include": ["/a/*", "", "/b c/*"], "exclude": ["*.pdf"], "max_pages": 9}
    asked |= {"render": "auto", "assets": True}
    lines = [f"{key} = {json.dumps(value)}" for key, value in asked.items()]
    (inputs / "docs.toml").write_text("\n".join(['seeds = ["http://a.test/"]', 'schedule = "@daily"', *lines]))
    for params in (asked, {"definition": "docs.toml"}):
        scope = Session(TASK, params).settings.scope
        assert (scope.reach, scope.include.split(), scope.exclude) == ("path", ["/a/*", "/b%20c/*"], "*.pdf")
        assert (scope.max_pages, scope.assets, scope.given["fetcher.render"]) == (9, True, "auto")
    assert Session(TASK, {"exclude": ["", " "]}).settings.given == {}


def resolved(params, conf=None):
    context = {"params": defaults() | params, "dag_run": SimpleNamespace(conf=conf or defaults() | params)}
    config = Session(TASK, of_run(context)).config
    write_stored(config.files, config.stored)
    return config.options.depth, config.options.index, config.settings.given


def test_a_form_changes_only_what_is_filled_in():
    resolved({"seeds": "http://a.test/", "depth": 2, "index": True, "scope": "path", "exclude": ["/x"]})
    kept = {"urlfilter.scope": "path", "urlfilter.exclude": "/x", "fetcher.server.delay": 3}
    assert resolved({"seeds": "http://a.test/", "delay": 3}) == (2, True, kept)
    assert resolved({}, conf={"index": False, "scope": "hosts"}) == (2, False, kept | {"urlfilter.scope": "hosts"})
    assert resolved({"unset": ["depth", "scope", "exclude", ""]}) == (None, False, {"fetcher.server.delay": 3})


def test_a_line_that_leaves_a_definition_or_the_sites_file_no_longer_holds(inputs, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_INPUT_FOLDERS", str(inputs))
    monkeypatch.setenv("CRAWLTUNE_CONFIG", str(site := inputs / "site.toml"))
    site.write_text("http.agent.name = 'old'\nhttp.timeout = 5")
    (definition := inputs / "docs.toml").write_text(VALID + 'depth = 2\nexclude = ["/x"]')
    resolved({"definition": "docs.toml"})
    resolved({"crawl_id": "docs", "delay": 3})
    site.write_text("http.agent.name = 'new'")
    definition.write_text(VALID)
    depth, _, settings = resolved({"definition": "docs.toml"})
    own = {name: value for name, value in settings.items() if not name.startswith("db.fetch.")}
    assert (depth, own) == (None, {"fetcher.server.delay": 3, "http.agent.name": "new"})


def test_a_key_below_a_table_is_sent_to_the_top_and_an_unknown_user_harms_no_other_dag(inputs):
    (inputs / "low.toml").write_text('seeds = ["http://a.test/"]\n[settings]\nschedule = "@daily"')
    (inputs / "home.toml").write_text('seeds = "~nobody-at-all/seeds.txt"\nschedule = "@daily"')
    assert [dag.dag_id for dag in recrawl_dags(inputs)] == ["recrawl_home"]
    with pytest.raises(BadInputError, match=r"schedule stands below \[settings\]"):
        check_definitions(inputs)


def test_a_worker_that_cannot_see_the_crawl_says_so():
    with pytest.raises(CrawlError, match="cannot see the crawl"):
        Session(TASK, {}).require_folder()


@pytest.mark.parametrize(
    ("schedule", "seconds"), [("@daily", 86_400), ("0 3 * * 1-5", 86_400), ("*/5 * * * *", 300), ("6h", 21_600)]
)
def test_revisits_start_from_the_schedules_period(inputs, schedule, seconds):
    (path := inputs / "news.toml").write_text(VALID.replace("@daily", schedule))
    assert read_definition(path).settings["db.fetch.interval.default"] == seconds
    assert read_definition(path).schedule in (schedule, timedelta(seconds=seconds))
    path.write_text(VALID + "[settings]\ndb.fetch.interval.default = 9")
    assert read_definition(path).settings["db.fetch.interval.default"] == 9


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (VALID.replace("@daily", "often"), "key schedule"),
        (VALID.replace("@daily", "0 0 31 2 *"), "key schedule"),
        (VALID + "dept = 3", "Did you mean depth"),
        (VALID + "depth = true", "key depth"),
        (VALID + 'timezone = "Mars"', "key timezone"),
        (VALID + '[settings]\nhttp.timeout = "long"', "http.timeout"),
        ('schedule = "1d"', "key seeds"),
        ("seeds = [", "not valid TOML"),
    ],
)
def test_a_broken_definition_is_named_and_takes_no_other_down(inputs, text, named):
    (inputs / "good.toml").write_text(VALID)
    (inputs / "bad.toml").write_text(text)
    assert [dag.dag_id for dag in recrawl_dags(inputs)] == ["recrawl_good"]
    with pytest.raises(BadInputError, match=named) as error:
        check_definitions(inputs)
    assert "bad.toml" in str(error.value)
