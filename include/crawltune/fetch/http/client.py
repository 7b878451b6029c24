"""Makes one request: through the guard, with the crawl's and the host's headers, by the chosen protocol."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from crawltune.config import Settings
from crawltune.config.headers import read_headers
from crawltune.fetch.auth.access import Access
from crawltune.fetch.auth.cookies import merged
from crawltune.fetch.http.body import Body, Spool
from crawltune.fetch.http.builtin import BuiltinProtocol
from crawltune.fetch.http.dns import Names
from crawltune.fetch.http.guard import AddressGuard, as_address
from crawltune.fetch.http.response import NO_PROXY, PROXY_LOGIN, Call, FetchError, Response, Upload
from crawltune.parse.decode.compression import ACCEPTED
from crawltune.storage.archive.warc import software
from crawltune.urls.normalize import host_of

if TYPE_CHECKING:
    from crawltune.fetch.http.with_requests import RequestsProtocol

SOFTWARE = software()


def user_agent(settings: Settings) -> str:
    name = settings.politeness.agent_name
    url = settings.politeness.agent_url
    notes = filter(None, ("" if name == "crawltune" else SOFTWARE, url and f"+{url}", settings.politeness.agent_email))
    return f"{SOFTWARE if name == 'crawltune' else name} ({'; '.join(notes)})".removesuffix(" ()")


def _proxy_url(settings: Settings) -> str | None:
    user, password = (quote(each, safe="") for each in (settings.access.proxy_username, settings.access.proxy_password))
    host, port = settings.access.proxy_host, settings.access.proxy_port
    return f"http://{f'{user}:{password}@' if user else ''}{host}:{port}" if host else None


class Route(NamedTuple):
    addresses: Sequence[str]
    proxy: str | None


class HttpClient:
    """Must be made inside a running event loop."""

    def __init__(
        self, settings: Settings, guard: AddressGuard, scratch: str | None = None, access: Access | None = None
    ) -> None:
        self._settings = settings
        self._guard = guard
        self.access = access or Access(settings.access.auth_file)
        self._proxy = _proxy_url(settings)
        self._direct = re.findall(r"[^\s,|]+", settings.access.proxy_exceptions.lower())
        self.given_headers = read_headers(settings.requests.headers)
        self._headers = {
            "User-Agent": user_agent(settings),
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": ACCEPTED,
            **self.given_headers,
        }
        self._names = Names()
        self._spool = Spool(scratch)
        self.is_lenient = settings.access.protocol == "requests" or bool(settings.access.session)
        self._builtin = BuiltinProtocol(settings)
        self._requests: RequestsProtocol | None = None

    def _with_requests(self) -> RequestsProtocol:
        """It takes a quarter of a second to load, and most crawls never need it."""
        if not self._requests:
            from crawltune.fetch.http.with_requests import RequestsProtocol

            self._requests = RequestsProtocol(self._settings)
        return self._requests

    async def _addresses(self, host: str) -> Sequence[str]:
        return [host.strip("[]")] if as_address(host) else await self._names.addresses(host)

    async def route(self, host: str) -> Route:
        """Raises FetchError or RefusedError. A name that only the proxy knows is the proxy's to judge."""
        is_direct = not self._proxy or any(host == each or fnmatchcase(host, each) for each in self._direct)
        try:
            addresses = self._guard.permitted(host, await self._addresses(host))
        except FetchError:
            if is_direct and not self._settings.access.session:  # a user's session may have a proxy of its own
                raise
            addresses = []
        if is_direct:
            return Route(addresses, None)
        try:
            return Route(await self._addresses(self._settings.access.proxy_host.lower()), self._proxy)
        except FetchError:
            raise FetchError(NO_PROXY) from None

    async def get(
        self,
        url: str,
        route: Route,
        limit: int,
        headers: dict[str, str],
        *,
        keep_alive: bool,
        lenient: bool = False,
        upload: Upload | None = None,
        signed: bool = True,
    ) -> Response:
        """Reads at most `limit` bytes of body (negative: all). Raises FetchError."""
        own = self.access.headers(url) if signed else {}
        sent = self._headers | headers | own
        if "Cookie" in own and "Cookie" in headers:
            sent["Cookie"] = merged(headers["Cookie"], own["Cookie"])
        with closing(Body(limit, self._spool)) as body:
            call = Call(url, host_of(url), sent, body, *route, keep_alive, upload)
            call.is_for_session = signed and self.access.is_for_session(url)
            lenient |= self.is_lenient
            response = (None if lenient else await self._builtin.get(call)) or await self._with_requests().get(call)
        if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            raise FetchError(PROXY_LOGIN)
        if response.headers.get(b"transfer-encoding", b"chunked") != b"chunked":
            response.undo_transfer_codings(limit)
        if b"content-encoding" in response.headers:
            response.open_to_tools(limit)
        return response

    async def release(self, host: str) -> None:
        self._builtin.release(host)
        if self._requests:
            await self._requests.release(host)

    async def close(self) -> None:
        self._builtin.close()
        if self._requests:
            await self._requests.close()
