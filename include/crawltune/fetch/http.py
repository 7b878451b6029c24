"""One GET request, with aiohttp. Redirects are not followed, and the body stays as it was sent."""

from __future__ import annotations

import asyncio
import errno
import re
import ssl
from dataclasses import dataclass
from importlib.metadata import version

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from crawltune.errors import CrawlError
from crawltune.fetch.guard import AddressGuard, GuardedResolver, RefusedError
from crawltune.parse.compression import ACCEPTED
from crawltune.settings import Settings
from crawltune.urls.normalize import host_of

MAX_HEADER_BYTES = 65_536
MAX_HEADERS = 256
SOFTWARE = f"crawltune/{version('crawltune')}"


@dataclass(slots=True)
class Response:
    status: int
    headers: dict[bytes, bytes]  # by name in lower case; the first of each
    head: bytes  # status line and headers, as they are stored
    body: bytes
    truncated: bool

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    @property
    def cookies(self) -> str:
        """What it sets, as a Cookie header."""
        return "; ".join(
            pair.decode() for pair in re.findall(rb"\r\nset-cookie: ([ -:<-~]+)", self.head, re.IGNORECASE)
        )

    @property
    def location(self) -> str:
        """Servers send raw UTF-8 here, or other bytes that they expect back unchanged."""
        return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], self.headers.get(b"location", b"")).decode()


class FetchError(Exception):
    """No whole response came. The message starts with the kind of failure."""

    seconds: float | None = None  # how long the try took


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a request at once when it meets these errors, which would break the host's delay."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _failure(error) from None


def _failure(error: Exception) -> Exception:
    code = getattr(error, "errno", None)
    if code in (errno.EMFILE, errno.ENFILE):  # this machine's fault, for which no URL should be charged
        return CrawlError("Too many open files. Raise `ulimit -n`, or lower fetcher.threads.fetch.")
    if isinstance(error, aiohttp.ClientConnectorDNSError | UnicodeError):
        return FetchError("dns: the host's name does not resolve")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return FetchError(f"tls: {getattr(error.certificate_error, 'verify_message', 'bad certificate')}")
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
        return FetchError("tls: the handshake failed")
    if isinstance(error, aiohttp.ServerTimeoutError):
        return FetchError("timeout: no answer within http.timeout")
    if isinstance(error, TimeoutError):
        return FetchError("timeout: the response took longer than http.time.limit")
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = code == errno.ECONNREFUSED
        return FetchError("refused: connection refused" if refused else "refused: the host cannot be reached")
    if isinstance(error, aiohttp.ClientPayloadError):
        return FetchError("reset: the body was cut short")
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return FetchError("reset: the server closed the connection without an answer")
    return FetchError(f"protocol: {' '.join(str(getattr(error, 'message', error)).split())[:100]!a}")


def _head(response: aiohttp.ClientResponse, truncated: bool) -> bytes:
    # These would describe a framing that the stored body no longer has.
    stale = (b"transfer-encoding", b"content-length") if truncated else (b"transfer-encoding",)
    major, minor = response.version or (1, 1)
    lines = [f"HTTP/{major}.{minor} {response.status} {response.reason or ''}".encode("utf-8", "surrogateescape")]
    lines += [(b"X-Crawltune-%s: %s" if h[0].lower() in stale else b"%s: %s") % h for h in response.raw_headers]
    return b"\r\n".join(lines) + b"\r\n\r\n"


class HttpClient:
    """Must be made inside a running event loop."""

    def __init__(self, settings: Settings, guard: AddressGuard, resolver: AbstractResolver | None = None) -> None:
        self._guard = guard
        self._time_limit = settings["http.time.limit"] if settings["http.time.limit"] > 0 else None
        timeout, agent = settings["http.timeout"] / 1000, settings["http.agent.name"]
        guarded = GuardedResolver(resolver or aiohttp.ThreadedResolver(), guard)
        self._sessions = {
            keep_alive: aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    resolver=guarded,
                    ttl_dns_cache=300,
                    force_close=not keep_alive,
                    ssl=settings["http.tls.certificates.check"],
                ),
                headers={
                    "User-Agent": SOFTWARE if agent == "crawltune" else f"{agent} ({SOFTWARE})",
                    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
                    "Accept-Encoding": ACCEPTED,
                },
                timeout=aiohttp.ClientTimeout(sock_connect=timeout, sock_read=timeout, ceil_threshold=1e9),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                middlewares=(_send_once,),
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
                max_headers=MAX_HEADERS,
            )
            for keep_alive in (True, False)
        }

    async def get(self, url: str, limit: int, *, keep_alive: bool, cookies: str = "") -> Response:
        """Reads at most `limit` bytes of body (negative: all). Raises FetchError or RefusedError."""
        host = host_of(url)
        if not self._guard.permits(host, host):
            raise RefusedError(host)
        try:
            request = self._sessions[keep_alive].get(
                URL(url, encoded=True), allow_redirects=False, headers={"Cookie": cookies} if cookies else None
            )
            async with asyncio.timeout(self._time_limit), request as response:
                chunks, size = [], 0
                while not 0 <= limit < size and (chunk := await response.content.readany()):
                    chunks.append(chunk)
                    size += len(chunk)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            raise _failure(error) from None
        truncated, body = 0 <= limit < size, b"".join(chunks)
        headers = {name.lower(): value for name, value in reversed(response.raw_headers)}
        return Response(
            response.status, headers, _head(response, truncated), body[:limit] if truncated else body, truncated
        )

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
