"""The built-in client: opens connections, keeps them for their hosts, and writes the requests."""

from __future__ import annotations

import asyncio
import errno
import math
import re
import socket
import ssl
from functools import cache

import aiohappyeyeballs

from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.fetch.http import response as r
from crawltune.fetch.http.connection import Connection
from crawltune.fetch.http.proxy import Proxy
from crawltune.fetch.http.response import Call, FetchError, Response
from crawltune.support.certificates import tls_context

HEAD_START = 0.25  # seconds that an address has before the next is tried beside it
_PLAIN_URL = re.compile(r"(https?://([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?)(/[!\"$-~]*)", re.ASCII)


@cache
def _trusting_all() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _not_connected(error: OSError | UnicodeError, *, is_proxy: bool) -> Exception:
    if isinstance(error, UnicodeError):
        return FetchError(r.NO_ADDRESS)
    if isinstance(error, ssl.SSLCertVerificationError):
        return r.bad_certificate(getattr(error, "verify_message", "not trusted"))
    if isinstance(error, ssl.SSLError):
        return FetchError(r.NO_HANDSHAKE)
    if error.errno in (errno.EMFILE, errno.ENFILE):  # this machine's fault, for which no URL should be charged
        return CrawlError(r.NO_FILES)
    if is_proxy:
        return FetchError(r.NO_PROXY)
    if isinstance(error, TimeoutError):
        return FetchError(r.NO_ANSWER)
    return FetchError(r.REFUSED if error.errno == errno.ECONNREFUSED else r.UNREACHABLE)


class BuiltinProtocol:
    def __init__(self, settings: Settings) -> None:
        requests = settings.requests
        self._time_limit = requests.time_limit if requests.time_limit > 0 else math.inf
        self._patience = requests.timeout_ms / 1000 or math.inf
        self._verifies = requests.check_certificates
        self._proxy = Proxy.of(settings)
        self._kept: dict[str, dict[str, list[Connection]]] = {}  # by host and origin

    async def _connect(self, call: Call, name: str, port: str | None) -> Connection:
        is_secure = call.url.startswith("https")
        number = int(port or (443 if is_secure else 80))
        first_port = self._proxy.port if call.proxy else number
        places = [
            (socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, first_port))
            for address in call.addresses
        ]
        context = (tls_context() if self._verifies else _trusting_all()) if is_secure else None
        seconds = min(self._patience, self._time_limit)
        opened = None
        try:
            async with asyncio.timeout(seconds if seconds < math.inf else None):
                opened = await aiohappyeyeballs.start_connection(places, happy_eyeballs_delay=HEAD_START)
                if call.proxy and is_secure:
                    await self._proxy.open_tunnel(opened, f"{name}:{number}")
                _, connection = await asyncio.get_running_loop().create_connection(
                    Connection, sock=opened, ssl=context, server_hostname=name.strip("[].") if context else None
                )
        except (OSError, UnicodeError) as error:
            raise _not_connected(error, is_proxy=bool(call.proxy) and not opened) from None
        return connection

    def _idle(self, host: str, origin: str) -> Connection | None:
        kept = self._kept.get(host, {}).get(origin)
        while kept:
            if (connection := kept.pop()).is_usable:
                return connection
            connection.close()
        return None

    async def get(self, call: Call) -> Response | None:
        """None, with nothing sent, for a call with unusual characters in its URL or headers. Raises FetchError."""
        if not (parts := _PLAIN_URL.fullmatch(call.url)):
            return None
        origin, name, port, target = parts.groups()
        method, data = call.upload or ("GET", b"")
        headers = {"Host": origin.partition("//")[2], **call.headers}
        if call.proxy and origin.startswith("http:"):
            target = call.url
            headers |= self._proxy.headers
        if data or method == "POST":
            headers["Content-Length"] = str(len(data))
        if not call.keep_alive:
            headers["Connection"] = "close"
        lines = [f"{method} {target} HTTP/1.1", *map(": ".join, headers.items())]
        if not "".join(lines).isprintable() or len(set(map(str.lower, headers))) < len(headers):
            return None
        deadline = asyncio.get_running_loop().time() + self._time_limit
        connection = (self._idle(call.host, origin) if call.keep_alive else None) or await self._connect(
            call, name, port
        )
        try:
            request = "\r\n".join((*lines, "\r\n")).encode() + data
            return await connection.ask(request, call.body, self._patience, deadline)
        finally:
            if call.keep_alive and connection.is_usable:
                self._kept.setdefault(call.host, {}).setdefault(origin, []).append(connection)
            else:
                connection.close()

    def release(self, host: str) -> None:
        for kept in self._kept.pop(host, {}).values():
            for connection in kept:
                connection.close()

    def close(self) -> None:
        for host in list(self._kept):
            self.release(host)
