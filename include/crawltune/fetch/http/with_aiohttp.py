"""Makes the requests that are no plain GET: those through a proxy, and those with a body."""

from __future__ import annotations

import asyncio
import errno
import socket
import ssl
from collections.abc import Sequence
from contextvars import ContextVar
from http import HTTPStatus

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.fetch.http import response as r
from crawltune.fetch.http.response import Call, FetchError, Response
from crawltune.model.failure import Failure
from crawltune.support.certificates import tls_context

# The first that fits names the failure.
_FAILURES: tuple[tuple[type[Exception] | tuple[type[Exception], ...], Failure], ...] = (
    (UnicodeError, r.NO_ADDRESS),
    ((aiohttp.ClientSSLError, ssl.SSLError), r.NO_HANDSHAKE),
    (TimeoutError, r.NO_ANSWER),
    (aiohttp.ClientConnectorError, r.UNREACHABLE),
    (aiohttp.ClientPayloadError, r.CUT_SHORT),
    ((aiohttp.ClientConnectionError, OSError), r.CLOSED),
)


_addresses = ContextVar[Sequence[str]]("addresses")


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a request at once when it meets these errors, which would break the host's delay."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _failure(error) from None


def _failure(error: Exception) -> Exception:
    code = getattr(error, "errno", None)
    if code in (errno.EMFILE, errno.ENFILE):  # this machine's fault, for which no URL should be charged
        return CrawlError(r.NO_FILES)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return r.bad_certificate(getattr(error.certificate_error, "verify_message", "not trusted"))
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return FetchError(r.PROXY_LOGIN if error.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED else r.NO_TUNNEL)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return FetchError(r.NO_PROXY)
    if code == errno.ECONNREFUSED:
        return FetchError(r.REFUSED)
    message = str(getattr(error, "message", ""))
    other = r.LARGE_HEAD if "more than" in message or "Too many" in message else r.MALFORMED
    return FetchError(next((failure for kinds, failure in _FAILURES if isinstance(error, kinds)), other))


class _Given(AbstractResolver):
    """Answers with the addresses of the call at hand."""

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        families = {address: socket.AF_INET6 if ":" in address else socket.AF_INET for address in _addresses.get()}
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=socket.AI_NUMERICHOST)
            for address, kind in families.items()
        ]

    async def close(self) -> None:
        pass


class AiohttpProtocol:
    """Must be made inside a running event loop. A host that keeps its connection has a session of its own."""

    def __init__(self, settings: Settings) -> None:
        self._time_limit = settings.requests.time_limit if settings.requests.time_limit > 0 else None
        self._verifies = settings.requests.check_certificates
        timeout = settings.requests.timeout_ms / 1000
        self._timeout = aiohttp.ClientTimeout(
            connect=2 * timeout, sock_connect=timeout, sock_read=timeout, ceil_threshold=1e9
        )
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}

    def _session(self, host: str | None) -> aiohttp.ClientSession:
        if host not in self._sessions:
            self._sessions[host] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, resolver=_Given(), use_dns_cache=False, force_close=host is None, ssl=self._verifies
                ),
                timeout=self._timeout,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                middlewares=(_send_once,),
                max_line_size=r.MAX_HEADER_BYTES,
                max_field_size=r.MAX_HEADER_BYTES,
                max_headers=r.MAX_HEADERS,
            )
        return self._sessions[host]

    async def get(self, call: Call) -> Response:
        _addresses.set(call.addresses)
        body = call.body
        response = None
        try:
            request = self._session(call.host if call.keep_alive else None).request(
                call.upload.method if call.upload else "GET",
                URL(call.url, encoded=True),
                allow_redirects=False,
                headers=call.headers,
                data=call.upload.data if call.upload else None,
                proxy=call.proxy,
                ssl=tls_context() if self._verifies and call.url.startswith("https") else self._verifies,
            )
            async with asyncio.timeout(self._time_limit) as limit, request as response:
                while not body.is_full and (chunk := await response.content.readany()):
                    body.add(chunk)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            if type(error) is TimeoutError and limit.expired():
                raise r.too_slow(response.headers.get("content-type") if response else None) from None
            raise _failure(error) from None
        major, minor = response.version or (1, 1)
        line = f"HTTP/{major}.{minor} {response.status} {response.reason or ''}"
        return Response.of(response.status, line, response.raw_headers, await body.whole(), body.limit)

    async def release(self, host: str) -> None:
        if session := self._sessions.pop(host, None):
            await session.close()

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
