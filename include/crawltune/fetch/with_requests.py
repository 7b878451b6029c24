"""The `requests` fetch protocol, in threads. It takes a user's session, and forgives more than aiohttp does."""

from __future__ import annotations

import asyncio
import errno
import http.client
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.cookiejar import DefaultCookiePolicy
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from crawltune.errors import CrawlError
from crawltune.fetch import response as r
from crawltune.fetch.guard import AddressGuard, RefusedError
from crawltune.fetch.response import FetchError, Response
from crawltune.model.failure import Failure
from crawltune.settings import Settings
from crawltune.settings.user_code import user_function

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
        error = error.__cause__ or error.__context__


def _failure(error: Exception, otherwise: Failure) -> Exception:
    causes = list(_causes(error))
    for cause in causes:
        if getattr(cause, "errno", None) in (errno.EMFILE, errno.ENFILE):
            return CrawlError(r.NO_FILES)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return r.bad_certificate(cause.verify_message)
    fitting = (failure for kinds, failure in _FAILURES if any(isinstance(cause, kinds) for cause in causes))
    return FetchError(next(fitting, otherwise))


class _Call:
    """One request, which another thread can break off."""

    def __init__(self, guard: AddressGuard | None) -> None:
        self.guard = guard
        self.is_stopped = False
        self.socket: socket.socket | None = None

    def stop(self) -> None:
        self.is_stopped = True
        if self.socket:
            with suppress(OSError):
                socket.socket.shutdown(self.socket, socket.SHUT_RDWR)  # below TLS, which the other thread is using


def _watched(pool: Any) -> Any:
    """A pool whose connections check their address before they send, so a second answer from DNS cannot slip past."""

    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        def _new_conn(self) -> socket.socket:
            connected: socket.socket = super()._new_conn()
            address = connected.getpeername()[0]
            guard = _current.call.guard
            if guard and not guard.permits(f"[{self.host}]" if ":" in self.host else self.host, address):
                connected.close()
                raise RefusedError(address)
            return connected

        def getresponse(self) -> Any:
            _current.call.socket = self.sock
            return super().getresponse()

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


_POOLS = {"http": _watched(urllib3.HTTPConnectionPool), "https": _watched(urllib3.HTTPSConnectionPool)}


def _session(settings: Settings) -> requests.Session:
    if settings.access.session:
        session = user_function(settings, "http.requests.session")()
        if not isinstance(session, requests.Session):
            raise CrawlError(f"{settings.access.session} must return a requests.Session.")
    else:
        session = requests.Session()
        session.trust_env = False
        session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # each host's visit keeps its own
        for scheme in _POOLS:
            session.mount(f"{scheme}://", HTTPAdapter(pool_connections=settings.requests.threads, pool_maxsize=1))
    for adapter in session.adapters.values():
        if isinstance(adapter, HTTPAdapter):
            adapter.poolmanager.pool_classes_by_scheme = _POOLS
            adapter.max_retries = urllib3.Retry(0, read=False)  # a repeat would break the host's delay
    if not settings.requests.check_certificates:
        session.verify = False
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif session.verify is True:
        session.verify = ssl.get_default_verify_paths().cafile or True  # the system's, as with aiohttp
    # Even when told not to follow a redirect, requests reads its whole body to prepare the next request.
    session.get_redirect_target = lambda resp: None  # type: ignore[method-assign]
    return session


class RequestsProtocol:
    def __init__(self, settings: Settings, guard: AddressGuard) -> None:
        self._session = _session(settings)
        self._guard = guard
        self._timeout = settings.requests.timeout_ms / 1000
        self._time_limit = settings.requests.time_limit if settings.requests.time_limit > 0 else None
        self._threads = ThreadPoolExecutor(10_000)  # they start as needed, and the fetcher limits the requests

    def _send(self, url: str, headers: dict[str, str], proxy: str | None) -> requests.Response:
        request = self._session.prepare_request(requests.Request("GET", url, headers))
        if not self._session.params:
            request.url = url  # as it is stored, without requests' own quoting
        proxies = dict.fromkeys(_POOLS, proxy) if proxy else {}
        options = self._session.merge_environment_settings(url, proxies, True, None, None)
        return self._session.send(request, allow_redirects=False, timeout=self._timeout, **options)

    def _get(self, call: _Call, url: str, headers: dict[str, str], limit: int, proxy: str | None) -> Response:
        _current.call = call
        otherwise = r.MALFORMED
        try:
            with self._send(url, headers, proxy) as response:
                raw = response.raw
                body = bytearray()
                otherwise = r.CUT_SHORT
                while not (call.is_stopped or 0 <= limit < len(body)) and (piece := raw.read1(1 << 16, False)):
                    body += piece
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _failure(error, otherwise) from None
        finally:
            call.socket = None
        fields = [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in raw.headers.items()]
        line = f"HTTP/{raw.version // 10}.{raw.version % 10} {raw.status} {raw.reason or ''}"
        return Response.of(raw.status, line, fields, bytes(body), limit)

    async def get(self, url: str, headers: dict[str, str], limit: int, proxy: str | None, keep_alive: bool) -> Response:
        call = _Call(None if proxy else self._guard)
        headers = headers if keep_alive else headers | {"Connection": "close"}
        try:
            async with asyncio.timeout(self._time_limit):
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._threads, self._get, call, url, headers, limit, proxy)
        except TimeoutError:
            raise FetchError(r.TOO_SLOW) from None
        finally:
            call.stop()

    async def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._session.close()
