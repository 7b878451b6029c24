import pytest

from crawltune.config import load_settings
from crawltune.config.reference import reference
from crawltune.config.table import SECTIONS, SETTINGS
from crawltune.errors import BadInputError


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "crawl.toml").write_text(text, encoding)
        return str(tmp_path / "crawl.toml")

    return write


def test_the_defaults_are_polite_and_safe():
    settings = load_settings()
    assert (settings["fetcher.server.delay"], settings["http.agent.name"]) == (1.0, "crawltune")
    assert settings["db.ignore.external.links"] is settings["http.tls.certificates.check"] is True


def test_every_default_passes_its_own_checks():
    defaults = {name: setting.default for name, setting in SETTINGS.items() if not setting.is_path}
    assert load_settings(overrides={name: str(value) for name, value in defaults.items()}).given == defaults


def test_the_reference_has_each_setting_once():
    names = [line.split("`")[1] for line in reference().splitlines() if line.startswith("| `")]
    assert names == list(SETTINGS) == [setting.name for section in SECTIONS.values() for setting in section]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_single_value_beats_the_file_which_beats_the_default(file, encoding):
    path = file('"fetcher.server.delay" = 2\n[http]\ntimeout = 5\nagent.name = "a"', encoding)
    settings = load_settings(path, {"http.timeout": "6"})
    assert settings.given == {"fetcher.server.delay": 2.0, "http.timeout": 6, "http.agent.name": "a"}


def test_a_variable_replaces_only_the_default(monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_ROOT", "/from/variable")
    assert load_settings()["storage.root"] == "/from/variable"
    assert load_settings(overrides={"storage.root": "/given"})["storage.root"] == "/given"


def test_a_path_in_a_file_is_relative_to_that_file(file, tmp_path):
    settings = load_settings(file('urlfilter.regex.file = "filter.txt"\nstorage.root = "webhdfs://node/crawls"'))
    assert settings["urlfilter.regex.file"] == str(tmp_path / "filter.txt")
    assert settings["storage.root"] == "webhdfs://node/crawls"


def test_the_metadata_url_does_not_travel_with_tasks():
    settings = load_settings(overrides={"metadata.url": "postgresql://user:secret@db/a", "http.timeout": 5})
    assert settings.for_tasks() == {"http.timeout": 5}


@pytest.mark.parametrize(
    ("name", "raw", "value"),
    [
        ("fetcher.server.delay", " 0.5 ", 0.5),
        ("fetcher.server.delay", 2, 2.0),
        ("http.timeout", "1e3", 1000),
        ("http.content.limit", "-1", -1),
        ("db.ignore.external.links", "False", False),
        ("db.ignore.external.links", "yes", True),
        ("http.agent.name", "bot/1.0 (+http://a.test/)", "bot/1.0 (+http://a.test/)"),
    ],
)
def test_a_value_gets_the_type_of_its_setting(name, raw, value):
    found = load_settings(overrides={name: raw})[name]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "raw", "message"),
    [
        ("fetcher.server.dealy", "1", r"Did you mean fetcher\.server\.delay\?"),
        ("zzz", "1", "Unknown setting 'zzz'"),
        ("fetcher.server.delay", "soon", r"must be a number \(s\), not 'soon'"),
        ("fetcher.server.delay", "nan", "must be a number"),
        ("fetcher.server.delay", True, "must be a number"),
        ("fetcher.server.delay", None, "must be a number"),
        ("fetcher.server.delay", "-1", "at least 0"),
        ("fetcher.server.delay", "1e9", "at most 86400"),
        ("http.timeout", "1.5", "a whole number"),
        ("http.timeout", [1], "a whole number"),
        ("db.ignore.external.links", "maybe", "true or false"),
        ("http.agent.name", 5, "must be text"),
        ("http.agent.name", "", "printable ASCII"),
        ("http.agent.name", "a\r\nCookie: b", "printable ASCII"),
        ("http.private.hosts.allowed", "a.test, 10.0.0.0/99", "networks such as"),
    ],
)
def test_a_wrong_value_is_explained(name, raw, message):
    with pytest.raises(BadInputError, match=message):
        load_settings(overrides={name: raw})


@pytest.mark.parametrize(
    ("text", "message"),
    [("http.timeout 5", "crawl.toml is not valid TOML.*line 1"), ("http.timeout = 0", "in .*crawl.toml must be")],
)
def test_a_faulty_file_is_named(file, text, message):
    with pytest.raises(BadInputError, match=message):
        load_settings(file(text))


@pytest.mark.parametrize(("name", "reason"), [("missing.toml", "No such file"), ("", "Is a directory")])
def test_an_unreadable_file_is_named(tmp_path, name, reason):
    with pytest.raises(BadInputError, match=f"Cannot read the settings file .*{reason}"):
        load_settings(str(tmp_path / name))


def nutch_site(tmp_path, encoding="utf-8", **properties):
    body = "".join(f"<property><name> {k} </name><value>{v}</value></property>" for k, v in properties.items())
    text = f'<?xml version="1.0" encoding="{encoding}"?>\r\n<configuration>{body}</configuration>'
    (path := tmp_path / "nutch-site.xml").write_bytes(text.encode(encoding))
    return str(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_a_nutch_site_file(tmp_path, encoding):
    properties = {"base": "4", "http.timeout": "${base}000", "plugin.includes": "é", "http.agent.name": ""}
    settings = load_settings(nutch_site(tmp_path, encoding, **properties), {"fetcher.server.delay": "2"})
    assert settings.given == {"http.timeout": 4000, "fetcher.server.delay": 2}
    assert settings.ignored == ("base", "plugin.includes")


@pytest.mark.parametrize(
    ("value", "reason"), [("${no}", "not set"), ("${http.timeout}", "itself"), ("<", "not valid XML")]
)
def test_a_faulty_nutch_site_file(tmp_path, value, reason):
    with pytest.raises(BadInputError, match=reason):
        load_settings(nutch_site(tmp_path, **{"http.timeout": value}))
