"""Connections, proxies, certificates and the memory that downloads take."""

import asyncio
import resource
import subprocess
import time
from collections import defaultdict
from contextlib import suppress

import psutil
import pytest
import requests

from crawltune.errors import BadInputError
from crawltune.support.certificates import CA_VARIABLES, direct_session
from dev.web import Response, page, serve
from tests.certificates import self_signed
from tests.crawling import COMMAND, NO_DELAY, launch
from tests.fetch.test_guard import status_of

HOME, PROXY = "127.0.0.1", "127.20.0.9"


def hosts(count):
    return [f"127.21.{n // 250}.{n % 250 + 1}" for n in range(count)]


def session_with_cookies():
    session = requests.Session()
    session.cookies.update({"login": "ours", "theme": "dark"})
    return session


def test_a_users_session_keeps_its_cookies(folder):
    home = Response('<a href="/a"></a>', headers={"Set-Cookie": "seen=1\ntheme=light"})
    with serve({HOME: {"/": home}}) as web:
        folder.crawl(web.url(), settings={"http.requests.session": f"{__name__}:session_with_cookies"})
    assert sorted(web.log[-1].headers["cookie"].split("; ")) == ["login=ours", "seen=1", "theme=light"]


@pytest.mark.parametrize(("exception", "host"), [("*.shop.test", HOME), ("x.test, www.*", HOME), ("shop.test", PROXY)])
def test_a_proxy_exception_may_hold_a_star(names, exception, host):
    names["www.shop.test"] = HOME
    with serve({HOME: {}, PROXY: {}}) as web:
        proxy = {"http.proxy.host": PROXY, "http.proxy.port": web.port, "http.proxy.exception.list": exception}
        asyncio.run(status_of(web.url("/", "www.shop.test"), proxy, HOME))
    assert [hit.host for hit in web.log] == [host]


OWN_SESSION = {"http.requests.session": "requests:Session"}


@pytest.mark.parametrize("variable", CA_VARIABLES)
def test_every_client_trusts_the_same_bundles_and_reads_no_proxy_variable(tmp_path, monkeypatch, variable):
    clients = [
        lambda url, given=given: asyncio.run(status_of(url, given, HOME))
        for given in ({}, {"http.protocol": "requests"}, OWN_SESSION)
    ]
    clients.append(lambda url: direct_session().get(url).status_code)  # for index servers and Hadoop
    for name in CA_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with serve({HOME: {"/": page("Home")}, PROXY: {}}, self_signed(tmp_path, HOME)) as web:
        monkeypatch.setenv("https_proxy", f"http://{PROXY}:{web.port}")
        monkeypatch.setenv("no_proxy", "")
        for client in clients:
            with pytest.raises(Exception, match="certificate"):
                client(web.url())
        monkeypatch.setenv(variable, str(tmp_path / "server.pem"))
        assert [client(web.url()) for client in clients] == [200] * 4


def test_a_bundle_that_is_missing_is_named(folder, monkeypatch):
    monkeypatch.setenv("CURL_CA_BUNDLE", "/no/such.pem")
    with pytest.raises(BadInputError, match="CURL_CA_BUNDLE"):
        folder.crawl("https://127.0.0.1:1/")


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_host_that_is_done_gives_its_connections_place_to_another(tmp_path, protocol):
    """With 460 open files, there are places for 50 hosts. The slow ones come after those, and outlast them."""
    sizes = {host: 1 if number < 60 else 12 for number, host in enumerate(hosts(100))}
    with serve({host: lambda request: page("Page") for host in sizes}) as web:
        (tmp_path / "seeds").write_text("".join(web.url(f"/{n}\n", host) for host in sizes for n in range(sizes[host])))
        options = ("fetcher.threads.fetch=2", "mapreduce.job.maps=1", f"http.protocol={protocol}")
        launch(
            *("crawl", tmp_path / "seeds", "--dir", tmp_path / "crawl", *NO_DELAY),
            *(word for option in options for word in ("-D", option)),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (460, 460)),
        )
    connections = defaultdict(set)
    for hit in web.log:
        connections[hit.host].add(hit.connection)
    assert max(map(len, connections.values())) <= 4


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_many_large_downloads_take_little_memory(tmp_path_factory, protocol):
    body = b"0123456789" * 1_000_000
    answer = Response(body, headers={"Content-Type": "application/octet-stream"}, wait=1)
    place, peak = tmp_path_factory.mktemp("large"), 0
    with serve({host: {"/": answer} for host in hosts(256)}) as web:
        (place / "seeds").write_text("\n".join(web.url("/", host) for host in hosts(256)))
        command = [COMMAND, "crawl", place / "seeds", "--dir", place / "crawl", "-D", f"http.protocol={protocol}"]
        with subprocess.Popen([*command, *NO_DELAY], stderr=subprocess.PIPE, text=True) as crawl:
            while crawl.poll() is None:
                with suppress(psutil.Error):
                    family = [top := psutil.Process(crawl.pid), *top.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                time.sleep(0.02)
            assert "256 fetched" in crawl.stderr.read()
    print(f"peak {peak / 1e6:.0f} MB")
    assert 0 < peak < 1e9
