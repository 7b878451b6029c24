"""A site's credentials in an Airflow connection."""

import json
from base64 import b64encode
from types import SimpleNamespace

import pytest

from crawltune import api
from crawltune.airflow.form import form_settings
from crawltune.airflow.sites import grant_sites
from crawltune.config import Settings
from crawltune.engines.hadoop.secrets import grants_file
from crawltune.errors import BadInputError
from crawltune.fetch.auth.access import Access
from crawltune.storage.fs import grants, open_files
from dev.web import page, serve
from tests.archives import everything_stored
from tests.certificates import self_signed
from tests.crawl.test_login import Members

pytestmark = pytest.mark.slow

BASIC = {"Authorization": f"Basic {b64encode(b'ann:sesame').decode()}"}
ANN = {"host": "https://a.test", "login": "ann", "password": "sesame"}


@pytest.fixture
def connect(monkeypatch):
    """Each is a URI, or the fields that a secrets backend holds as JSON."""
    monkeypatch.setenv(grants.VARIABLE, "")

    def connect(*connections):
        for number, each in enumerate(connections):
            text = each if isinstance(each, str) else json.dumps({"conn_type": "crawltune", **each})
            monkeypatch.setenv(f"AIRFLOW_CONN_SITE{number}", text)
        grant_sites(Settings({"airflow.site.connections": ", ".join(f"site{n}" for n in range(len(connections)))}))

    return connect


def crawl(url, tmp_path):
    """Its workers are new, and so inherit the grant."""
    settings = {"fetcher.server.delay": 0, "engine.local.workers": 1, "urlfilter.scope": "anywhere"}
    settings["http.private.hosts.allowed"] = "127.0.0.1,127.0.0.2"
    api.crawl([url], tmp_path / "crawl", settings=settings, tune="off")
    return everything_stored(SimpleNamespace(location=tmp_path / "crawl"))


@pytest.mark.parametrize(
    ("connection", "url", "headers"),
    [
        (ANN, "https://a.test/", BASIC),
        (ANN | {"extra": {"token": None, "secret_headers": {}, "login_url": ""}}, "https://a.test/", BASIC),
        (ANN | {"host": "a.test", "schema": "https", "port": 8443}, "https://a.test:8443/", BASIC),
        ("crawltune://ann:sesame@a.test:8443", "https://a.test:8443/", BASIC),
        ("crawltune://https://ann:sesame@a.test", "https://a.test/", BASIC),
        ("crawltune://a.test?token=sesame", "https://a.test/", {"Authorization": "Bearer sesame"}),
        ('crawltune://a.test?secret_headers={"x-key":"sesame"}', "https://a.test/", {"X-Key": "sesame"}),
    ],
)
def test_a_connection_serves_its_own_site_alone(connect, connection, url, headers):
    connect(connection)
    access = Access("", [url.rstrip("/")])
    assert access.headers(url) == headers
    others = (url.replace("https", "http"), url.replace("a.test", "www.a.test"), url.replace("a.test", "b.test"))
    assert [each for each in others if access.headers(each)] == []
    connect()  # the next crawl in this process
    assert Access("").headers(url) == {}


@pytest.mark.parametrize(
    ("connections", "words"),
    [
        (["postgres://ann:sesame@a.test/db"], "has the type postgres"),
        ([ANN | {"host": ""}], "needs a site"),
        ([ANN | {"host": "https://a.test/wiki"}], "must name one host"),
        ([{"host": "a.test"}], "holds no password"),
        ([ANN | {"extra": {"headers": {"X-Key": "sesame"}}}], "has the extra 'headers'"),
        ([ANN | {"extra": {"secret_headers": "sesame"}}], "must be a JSON object"),
        ([ANN | {"extra": {"secret_headers": {"X-Key": "sesame\nX-Other: 1"}}}], "printable ASCII"),
        ([ANN | {"extra": {"token": "sesame"}}], "both a token and"),
        ([ANN | {"extra": {"user_field": "user"}}], "needs a login_url"),
        ([ANN | {"extra": {"login_url": "https://b.test/signin"}}], "must be a page of that site"),
        ([ANN, ANN], "site1 is the second"),
    ],
)
def test_a_bad_connection_is_named_without_its_secret(connect, connections, words):
    with pytest.raises(BadInputError, match=words) as raised:
        connect(*connections)
    assert "sesame" not in str(raised.value)


def test_a_form_cannot_name_a_connection():
    with pytest.raises(BadInputError, match="cannot set"):
        form_settings({"airflow.site.connections": "site0"}, [])


def test_a_connection_logs_in_through_the_sites_form(connect, tmp_path):
    with serve({"127.0.0.1": (site := Members())}) as web:
        extra = {"login_url": "/signin", "user_field": "user", "password_field": "pass"}
        connect({"host": web.url(), "login": "reader", "password": site.password, "extra": extra})
        stored = crawl(web.url(), tmp_path)
    assert b"Page 2" in stored
    assert [each for each in ("horse", *site.sessions) if each.encode() in stored] == []


def test_a_bare_host_that_is_crawled_over_https_gets_nothing_over_http(connect, tmp_path, monkeypatch):
    tls = self_signed(tmp_path, "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    with (
        serve({host: {"/": page(host)} for host in ("127.0.0.1", "127.0.0.2")}) as plain,
        serve({"127.0.0.1": {"/": page("Home", plain.url(), plain.url(host="127.0.0.2"))}}, tls) as secure,
    ):
        connect({"host": "127.0.0.1", "extra": {"token": "sesame"}})
        assert b"sesame" not in crawl(secure.url(), tmp_path)
    assert secure.log[-1].headers["authorization"] == "Bearer sesame"
    assert {(hit.host, hit.headers.get("authorization")) for hit in plain.log} == {
        ("127.0.0.1", None),
        ("127.0.0.2", None),
    }


def test_a_hadoop_task_gets_them_in_the_jobs_private_file(connect, monkeypatch, dead_address):
    connect(ANN)
    files = open_files(f"webhdfs://ann@{dead_address}/crawls")
    with grants_file(files, files) as shipped:
        monkeypatch.setenv(grants.VARIABLE, shipped.read_text())
    assert Access("").headers("https://a.test/") == BASIC
