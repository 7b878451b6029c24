"""The default fetch protocol."""

from __future__ import annotations

import asyncio
import errno
import ssl

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from crawltune.errors import CrawlError
from crawltune.fetch import response as r
from crawltune.fetch.response import FetchError, Response
from crawltune.model.failure import Failure
from crawltune.settings import Settings

# The first that fits names the failure.
_FAILURES: tuple[tuple[type[Exception] | tuple[type[Exception], ...], Failure], ...] = (
    ((aiohttp.ClientConnectorDNSError, UnicodeError), r.NO_ADDRESS),
    ((aiohttp.ClientSSLError, ssl.SSLError), r.NO_HANDSHAKE),
    (aiohttp.ServerTimeoutError, r.NO_ANSWER),
    (TimeoutError, r.TOO_SLOW),
    (aiohttp.ClientConnectorError, r.UNREACHABLE),
    (aiohttp.ClientPayloadError, r.CUT_SHORT),
    ((aiohttp.ClientConnectionError, OSError), r.CLOSED),
)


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
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return FetchError(r.NO_PROXY)
    if code == errno.ECONNREFUSED:
        return FetchError(r.REFUSED)
    message = str(getattr(error, "message", ""))
    other = r.LARGE_HEAD if "more than" in message or "Too many" in message else r.MALFORMED
    return FetchError(next((failure for kinds, failure in _FAILURES if isinstance(error, kinds)), other))


class AiohttpProtocol:
    """Must be made inside a running event loop."""

    def __init__(self, settings: Settings, resolver: AbstractResolver) -> None:
        self._time_limit = settings.requests.time_limit if settings.requests.time_limit > 0 else None
        timeout = settings.requests.timeout_ms / 1000
        self._sessions = {
            keep_alive: aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    resolver=resolver,
                    ttl_dns_cache=300,
                    force_close=not keep_alive,
                    ssl=settings.requests.check_certificates,
                ),
                timeout=aiohttp.ClientTimeout(
                    connect=2 * timeout, sock_connect=timeout, sock_read=timeout, ceil_threshold=1e9
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                middlewares=(_send_once,),
                max_line_size=r.MAX_HEADER_BYTES,
                max_field_size=r.MAX_HEADER_BYTES,
                max_headers=r.MAX_HEADERS,
            )
            for keep_alive in (True, False)
        }

    async def get(self, url: str, headers: dict[str, str], limit: int, proxy: str | None, keep_alive: bool) -> Response:
        try:
            request = self._sessions[keep_alive].get(
                URL(url, encoded=True), allow_redirects=False, headers=headers, proxy=proxy
            )
            async with asyncio.timeout(self._time_limit), request as response:
                chunks = []
                size = 0
                while not 0 <= limit < size and (chunk := await response.content.readany()):
                    chunks.append(chunk)
                    size += len(chunk)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            raise _failure(error) from None
        major, minor = response.version or (1, 1)
        line = f"HTTP/{major}.{minor} {response.status} {response.reason or ''}"
        return Response.of(response.status, line, response.raw_headers, b"".join(chunks), limit)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
