"""Both clients, through a proxy."""

import socket
from base64 import b64encode

import pytest
import uvloop

from crawltune.config.load import load_settings
from crawltune.fetch.http import response as r
from crawltune.fetch.http.client import HttpClient
from crawltune.fetch.http.guard import AddressGuard
from crawltune.model.failure import FailureKind
from dev.web import Response, serve
from dev.web.proxy import OPEN, serve_tunnels
from tests.certificates import self_signed

HOME = "127.0.0.1"
LOGIN = {"http.proxy.username": "reader", "http.proxy.password": "sésame:@"}
BASIC = "Basic " + b64encode("reader:sésame:@".encode("latin-1")).decode()
both = pytest.mark.parametrize("protocol", ["builtin", "requests"])


def ask(url, port, protocol="builtin", settings=None, times=1, **options):
    """The last response's body, or the failure."""
    given = {"http.proxy.host": HOME, "http.proxy.port": port, "http.protocol": protocol} | (settings or {})

    async def run():
        client = HttpClient(load_settings(None, given), AddressGuard(HOME))
        try:
            for _ in range(times):
                response = await client.get(url, await client.route(HOME), -1, {}, keep_alive=True, **options)
        except r.FetchError as error:
            return error.failure
        finally:
            await client.close()
        return response.body

    return uvloop.run(run())


def echo(request):
    return Response(f"{request.method} {request.path} {request.headers.get('content-length')} {request.body.decode()}")


@pytest.fixture
def secure(tmp_path, monkeypatch):
    with serve({HOME: echo}, self_signed(tmp_path, HOME)) as web:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "server.pem"))
        yield web


@both
def test_one_tunnel_serves_a_host_which_never_sees_the_password(secure, protocol):
    with serve_tunnels() as proxy:
        assert ask(secure.url("/a?b"), proxy.port, protocol, LOGIN, times=3) == b"GET /a?b None "
    (head,) = proxy.heads
    assert head.startswith(f"CONNECT {HOME}:{secure.port} HTTP/1.")
    assert f"Proxy-Authorization: {BASIC}\n".lower() in head.lower()
    assert ["proxy-authorization" in hit.headers for hit in secure.log] == [False] * 3


@both
def test_the_certificate_is_checked_inside_a_tunnel(tmp_path, protocol):
    with serve({HOME: echo}, self_signed(tmp_path, HOME)) as web, serve_tunnels() as proxy:
        assert ask(web.url(), proxy.port, protocol).kind == FailureKind.CERTIFICATE
    assert web.log == []


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (b"HTTP/1.1 100 Continue\r\n\r\n" + OPEN, b"GET / None "),
        (b"HTTP/1.1 407 Who\r\nContent-Length: 2\r\n\r\nno", r.PROXY_LOGIN),
        (b"HTTP/1.0 403 No\n\n", r.NO_TUNNEL),
        (b"SSH-2.0\r\n\r\n", r.NO_TUNNEL),
        (b"HTTP/1.1 200 OK\r\nA: " + b"a" * 2 * r.MAX_HEADER_BYTES, r.NO_TUNNEL),
        (b"", r.CLOSED),
    ],
    ids=["interim", "407", "403", "no HTTP", "endless", "silence"],
)
def test_what_a_proxy_may_answer(secure, answer, result):
    with serve_tunnels(answer) as proxy:
        assert ask(secure.url(), proxy.port) == result


@both
def test_a_proxy_that_is_down_is_named(secure, protocol):
    with socket.socket() as closed:
        closed.bind((HOME, 0))
        assert ask(secure.url(), closed.getsockname()[1], protocol) == r.NO_PROXY


def test_a_proxy_that_never_answers_times_out(secure):
    with socket.create_server((HOME, 0)) as silent:
        assert ask(secure.url(), silent.getsockname()[1], settings={"http.timeout": 100}) == r.NO_ANSWER


@both
@pytest.mark.parametrize("data", ["a=1", ""])
def test_plain_http_names_the_whole_url_and_carries_its_body(protocol, data):
    with serve({HOME: echo}) as web:
        body = ask(web.url("/form"), web.port, protocol, LOGIN, upload=r.Upload("POST", data.encode()))
    assert body.decode() == f"POST {web.url('/form')} {len(data)} {data}"
    assert web.log[0].headers["proxy-authorization"] == BASIC


def test_the_released_name_of_the_protocol_selects_the_builtin_one():
    assert load_settings(None, {"http.protocol": "aiohttp"}).access.protocol == "builtin"
