"""The `requests` fetch protocol, in threads. It takes a user's session, and forgives more than llhttp does."""

from __future__ import annotations

import asyncio
import errno
import http.client
import re
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.cookiejar import DefaultCookiePolicy
from typing import Any, cast
from urllib.parse import unquote_plus

import requests
import urllib3
from requests.adapters import HTTPAdapter

from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.fetch.auth.cookies import merged
from crawltune.fetch.http import response as r
from crawltune.fetch.http.connections import MOST_KEPT
from crawltune.fetch.http.response import Call, FetchError, Response
from crawltune.model.failure import Failure
from crawltune.plugins import load
from crawltune.support.certificates import use_trust

# The first that fits anything in the chain of causes names the failure.
_FAILURES: tuple[tuple[type[Exception] | tuple[type[Exception], ...], Failure], ...] = (
    (urllib3.exceptions.ProxyError, r.NO_PROXY),
    ((socket.gaierror, UnicodeError), r.NO_ADDRESS),
    (ssl.SSLError, r.NO_HANDSHAKE),
    (TimeoutError, r.NO_ANSWER),
    (ConnectionRefusedError, r.REFUSED),
    (urllib3.exceptions.NewConnectionError, r.UNREACHABLE),
    (http.client.LineTooLong, r.LARGE_HEAD),
    (http.client.IncompleteRead, r.CUT_SHORT),
    (ConnectionError, r.CLOSED),
)
_current = threading.local()  # the request that this thread is making


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        wrapped = (each for each in error.args if isinstance(each, BaseException))  # as urllib3 has it in a tunnel
        error = error.__cause__ or error.__context__ or next(wrapped, None)


def _failure(error: Exception, otherwise: Failure) -> Exception:
    causes = list(_causes(error))
    for cause in causes:
        if getattr(cause, "errno", None) in (errno.EMFILE, errno.ENFILE):
            return CrawlError(r.NO_FILES)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return r.bad_certificate(cause.verify_message)
        if tunnel := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
            return FetchError(r.PROXY_LOGIN if tunnel[1] == "407" else r.NO_TUNNEL)
    fitting = (failure for kinds, failure in _FAILURES if any(isinstance(cause, kinds) for cause in causes))
    return FetchError(next(fitting, otherwise))


class _Exchange:
    """One request, which another thread can break off."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.content_type: str | None = None
        self.is_stopped = False
        self.socket: socket.socket | None = None

    def stop(self) -> None:
        self.is_stopped = True
        if self.socket:
            with suppress(OSError):
                socket.socket.shutdown(self.socket, socket.SHUT_RDWR)  # below TLS, which the other thread is using


def _watched(pool: Any) -> Any:
    """A pool whose connections go to the call's addresses, so that a second answer from DNS cannot slip past."""

    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        def _new_conn(self) -> socket.socket:
            name = self._dns_host  # type: ignore[has-type]
            call = _current.exchange.call
            # A user's own adapter may lead anywhere.
            addresses = call.addresses if name.rstrip(".") == call.host.strip("[].") else [name]
            if not addresses:
                raise FetchError(r.NO_ADDRESS)
            *others, last = addresses
            try:
                for self._dns_host in others:
                    with suppress(urllib3.exceptions.ConnectTimeoutError):  # of which a refusal is a subclass
                        return cast(socket.socket, super()._new_conn())
                self._dns_host = last
                return cast(socket.socket, super()._new_conn())
            finally:
                self._dns_host = name

        def getresponse(self) -> Any:
            _current.exchange.socket = self.sock
            return super().getresponse()

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


_POOLS = {"http": _watched(urllib3.HTTPConnectionPool), "https": _watched(urllib3.HTTPSConnectionPool)}


def _users_session(settings: Settings) -> requests.Session:
    session = load(*settings.code("http.requests.session"))()
    if not isinstance(session, requests.Session):
        raise CrawlError(f"{settings.access.session} must return a requests.Session.")
    if not settings.requests.keeps_cookies:
        session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # it still sends those that it came with
    return _prepared(session, settings)


def _plain_session(settings: Settings, users: requests.Session | None) -> requests.Session:
    """Of the user's it has the way out and the trust. Not even its adapters, which may hold a client certificate."""
    session = requests.Session()
    session.trust_env = False
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # each host's slot keeps its own
    for scheme in _POOLS:
        session.mount(f"{scheme}://", HTTPAdapter(pool_connections=2 * MOST_KEPT, pool_maxsize=1))
    if users:
        session.proxies, session.verify = users.proxies, users.verify
    return _prepared(session, settings)


def _without_params(location: str, session: requests.Session) -> str:
    """A redirect often repeats the query, which would store the session's parameters or take them elsewhere."""
    added = str(requests.Request("GET", "http://host/", params=session.params).prepare().url).partition("?")[2]
    secret = set(map(unquote_plus, added.split("&")))
    url, mark, fragment = location.partition("#")
    path, _, query = url.partition("?")
    kept = "&".join(pair for pair in query.split("&") if unquote_plus(pair) not in secret)
    return path + (f"?{kept}" if kept else "") + mark + fragment


def _pieces(raw: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    if raw.chunked and raw.headers["transfer-encoding"].lower() != "chunked":
        return raw.read_chunked(1 << 16, False)  # http.client sees no chunks in "gzip, chunked"
    return iter(lambda: raw.read1(1 << 16, False), b"")


def _prepared(session: requests.Session, settings: Settings) -> requests.Session:
    for adapter in session.adapters.values():
        if isinstance(adapter, HTTPAdapter):
            adapter.poolmanager.pool_classes_by_scheme = _POOLS
            use_trust(adapter)
            adapter.max_retries = urllib3.Retry(0, read=False)  # a repeat would break the host's delay
    if not settings.requests.check_certificates:
        session.verify = False
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    # Even when told not to follow a redirect, requests reads its whole body to prepare the next request.
    session.get_redirect_target = lambda resp: None  # type: ignore[method-assign]
    return session


class RequestsProtocol:
    def __init__(self, settings: Settings) -> None:
        self._users = _users_session(settings) if settings.access.session else None
        self._plain = _plain_session(settings, self._users)
        self._sessions = [self._plain, *filter(None, [self._users])]
        self._keeps_cookies = settings.requests.keeps_cookies
        self._timeout = settings.requests.timeout_ms / 1000
        self._time_limit = settings.requests.time_limit if settings.requests.time_limit > 0 else None
        self._threads = ThreadPoolExecutor(10_000)  # they start as needed, and the fetcher limits the requests

    def _send(self, call: Call) -> requests.Response:
        session = self._users if self._users and call.is_for_session else self._plain
        headers = call.headers | ({} if call.keep_alive else {"Connection": "close"})
        cookies = headers.pop("Cookie", "")
        method, data = call.upload or ("GET", None)
        request = session.prepare_request(requests.Request(method, call.url, headers, data=data))
        if cookies:  # a user's session keeps its own, unless the site has replaced one
            request.headers["Cookie"] = merged(cookies, str(request.headers.get("Cookie", "")))
        if not session.params:
            request.url = call.url  # as it is stored, without requests' own quoting
        proxies = dict.fromkeys(_POOLS, call.proxy) if call.proxy else dict(session.proxies)
        response = session.send(request, allow_redirects=False, timeout=self._timeout, proxies=proxies, stream=True)
        # The host's slot keeps them, by stricter rules than the session's jar has.
        for cookie in response.cookies if self._keeps_cookies else ():
            with suppress(KeyError):
                session.cookies.clear(cookie.domain, cookie.path, cookie.name)
        if session.params and "location" in response.raw.headers:
            response.raw.headers["Location"] = _without_params(response.raw.headers["location"], session)
        return response

    def _get(self, exchange: _Exchange) -> urllib3.BaseHTTPResponse:
        _current.exchange = exchange
        body = exchange.call.body
        otherwise = r.MALFORMED
        try:
            with self._send(exchange.call) as response:
                exchange.content_type = response.headers.get("content-type")
                otherwise = r.CUT_SHORT
                pieces = _pieces(response.raw)
                while not (exchange.is_stopped or body.is_full) and (piece := next(pieces, b"")):
                    body.add(piece)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _failure(error, otherwise) from None
        finally:
            exchange.socket = None
            _current.exchange = None
        return cast(urllib3.BaseHTTPResponse, response.raw)

    async def get(self, call: Call) -> Response:
        exchange = _Exchange(call)
        try:
            async with asyncio.timeout(self._time_limit):
                raw = await asyncio.get_running_loop().run_in_executor(self._threads, self._get, exchange)
        except TimeoutError:
            raise r.too_slow(exchange.content_type) from None
        finally:
            exchange.stop()
        fields = [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in raw.headers.items()]
        line = f"HTTP/{raw.version // 10}.{raw.version % 10} {raw.status} {raw.reason or ''}"
        return Response.of(raw.status, line, fields, await call.body.whole(), call.body.limit)

    async def release(self, host: str) -> None:
        for adapter in (each for session in self._sessions for each in session.adapters.values()):
            if isinstance(adapter, HTTPAdapter):
                pools = adapter.poolmanager.pools
                for key in [key for key in pools.keys() if key.key_host == host.strip("[]")]:  # noqa: SIM118
                    if pool := pools.pop(key, None):
                        pool.close()

    async def close(self) -> None:
        self._threads.shutdown(wait=False)
        for session in self._sessions:
            session.close()
