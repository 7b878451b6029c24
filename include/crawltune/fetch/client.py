"""Makes one request: through the guard, with the crawl's and the host's headers, by the chosen protocol."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from urllib.parse import quote

import aiohttp
from aiohttp.abc import AbstractResolver

from crawltune.fetch.access import Access
from crawltune.fetch.guard import AddressGuard, GuardedResolver, RefusedError
from crawltune.fetch.response import FetchProtocol, Response
from crawltune.fetch.with_aiohttp import AiohttpProtocol
from crawltune.parse.compression import ACCEPTED
from crawltune.settings import Settings
from crawltune.urls.normalize import host_of

SOFTWARE = f"crawltune/{version('crawltune')}"


def user_agent(settings: Settings) -> str:
    name = settings.politeness.agent_name
    url = settings.politeness.agent_url
    notes = filter(None, ("" if name == "crawltune" else SOFTWARE, url and f"+{url}", settings.politeness.agent_email))
    return f"{SOFTWARE if name == 'crawltune' else name} ({'; '.join(notes)})".removesuffix(" ()")


def _proxy_url(settings: Settings) -> str | None:
    user, password = (quote(each, safe="") for each in (settings.access.proxy_username, settings.access.proxy_password))
    host, port = settings.access.proxy_host, settings.access.proxy_port
    return f"http://{f'{user}:{password}@' if user else ''}{host}:{port}" if host else None


class HttpClient:
    """Must be made inside a running event loop."""

    def __init__(self, settings: Settings, guard: AddressGuard, resolver: AbstractResolver | None = None) -> None:
        self._settings = settings
        self._guard = guard
        self._access = Access(settings.access.auth_file)
        self._proxy = _proxy_url(settings)
        self._direct = {host.strip().lower() for host in settings.access.proxy_exceptions.split(",")}
        self._headers = {
            "User-Agent": user_agent(settings),
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": ACCEPTED,
        }
        inner = resolver or aiohttp.ThreadedResolver()
        self._resolver = GuardedResolver(inner, guard)
        self._checked = set[str]()
        self.is_lenient = settings.access.protocol == "requests" or bool(settings.access.session)
        self._strict = AiohttpProtocol(settings, GuardedResolver(inner, guard, settings.access.proxy_host.lower()))

    @cached_property
    def _lenient(self) -> FetchProtocol:
        from crawltune.fetch.with_requests import RequestsProtocol

        return RequestsProtocol(self._settings, self._guard)

    async def _check_name(self, host: str) -> None:
        """For a connection that another makes. A name that only the proxy knows is the proxy's to judge."""
        if host not in self._checked:
            with suppress(OSError, UnicodeError):
                await self._resolver.resolve(host)
            self._checked.add(host)

    async def get(
        self, url: str, limit: int, *, keep_alive: bool, headers: dict[str, str] | None = None, lenient: bool = False
    ) -> Response:
        """Reads at most `limit` bytes of body (negative: all). Raises FetchError or RefusedError."""
        host = host_of(url)
        if not self._guard.permits(host, host):
            raise RefusedError(host)
        proxy = None if host in self._direct else self._proxy
        lenient = lenient or self.is_lenient
        if proxy or lenient:
            await self._check_name(host)
        own = self._access.headers(url)
        headers = headers or {}
        sent = self._headers | headers | own
        if "Cookie" in own and "Cookie" in headers:
            sent["Cookie"] = f"{own['Cookie']}; {headers['Cookie']}"
        return await (self._lenient if lenient else self._strict).get(url, sent, limit, proxy, keep_alive)

    async def close(self) -> None:
        await self._strict.close()
        if "_lenient" in vars(self):
            await self._lenient.close()
